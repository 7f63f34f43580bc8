/* Sorts what calls did by how long they took, in bounded memory. */
#pragma once

#include "profile/occurrence.h"

/* With no minimum above 0, the slowest 1% are slow. */
struct explainer *explainer_new(const uint64_t *minimums, size_t values);
void explainer_free(struct explainer *explainer);

/* What a thread did comes before the end of its call. */
void explainer_take_slice(void *explainer, const struct slice *slice);
void explainer_take_call(void *explainer, const struct traced_call *call);
/* The least time that a call needs, to be among the slowest of any function. */
uint64_t explainer_bar(const struct explainer *explainer, size_t functions);
/* Gives each row its explanation. */
void explainer_finish(struct explainer *explainer, struct profile *profile);
/* The time slices that were dropped for lack of memory, or had no stack. */
uint64_t explainer_dropped(const struct explainer *explainer);
