/* The forms of a profile that programs read. */
#pragma once

#include <json-c/json.h>

#include "profile/compare/shifts.h"
#include "view/format.h"

void print_json(FILE *file, const struct profile *profile);
void print_csv(FILE *file, const struct profile *profile, bool with_header, bool with_buckets);
void print_branches_csv(FILE *file, const struct profile *profile);
void print_metrics(FILE *file, const struct profile *profile);
void print_folded(FILE *file, const struct profile *profile);
void print_explanations_folded(FILE *file, const struct profile *profile);
void print_diff_json(FILE *file, const comparisons_t *comparisons);
void print_diff_csv(FILE *file, const comparisons_t *comparisons);
void print_sampling_csv(FILE *file, const struct sampling *sampling);
void print_sampling_folded(FILE *file, const struct sampling *sampling);
void print_shifts_json(FILE *file, const struct shifts *shifts);
void print_shifts_csv(FILE *file, const struct shifts *shifts);

/* Parts of those. */
/* Unless it is `whole`, it has only what a comparison needs of one run. */
void put_sampling(json_object *run, const struct profile *profile, bool whole);
void add_annotations(json_object *targets, const struct sampling *sampling);
void put_explanation(json_object *target, const struct profile *profile, const struct row *row);
void print_csv_field(FILE *file, const char *text);
void print_csv_value(FILE *file, const struct label *value);
/* Frames as a line of folded stacks can have them. */
char *folded_text(const char *frames);
void print_folded_frame(FILE *file, const char *name, bool first);
