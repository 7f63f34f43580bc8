/* Reads the parts of one saved row. The first thing that is wrong is kept, and reading goes on. */
#pragma once

#include <json-c/json.h>

#include "profile/profile.h"

struct reading {
	char *problem;
};

__attribute__((format(printf, 2, 3))) void reading_fail(struct reading *reading, const char *format,
							...);
/* These return NULL or 0 for a field that is absent or null. */
json_object *field(struct reading *reading, json_object *object, const char *key, json_type type);
const char *field_text(struct reading *reading, json_object *object, const char *key);
uint64_t field_count(struct reading *reading, json_object *object, const char *key);
double field_real(struct reading *reading, json_object *object, const char *key);
size_t length_of(json_object *array);

void read_histogram(struct reading *reading, json_object *event, struct histogram *histogram);
void read_counts(struct reading *reading, json_object *target, struct row *row);
void read_branches(struct reading *reading, json_object *target, struct row *row);
char *read_parent(struct reading *reading, json_object *target);
labels_t read_labels(struct reading *reading, json_object *target, const struct splits *splits);
struct share read_share(struct reading *reading, json_object *event);
struct label read_value(json_object *value);
/* explanation.c: NULL if the target has none. `run` has the events. */
struct explanation *read_explanation(struct reading *reading, json_object *target,
				     const struct profile *run);
/* sampling.c: NULL if the run has none. */
struct sampling *read_sampling(struct reading *reading, json_object *run);
