/* Adds up samples that have stacks, and the time for which threads are blocked. */
#pragma once

#include "backend/bpf/frame_names.h"

struct stack_samples *stack_samples_new(const struct plan *plan, struct unwinder *unwinder);
void stack_samples_free(struct stack_samples *samples);

void stack_samples_add(struct stack_samples *samples, const struct place_record *record);
/* For a thread that blocked before the run, and so has not run in it. */
void stack_samples_add_blocked(struct stack_samples *samples, const struct place_record *record);
void stack_samples_resume(struct stack_samples *samples, const struct resume_record *record);
/* What has come since the last time, with the blocks that are open up to `now`. */
struct sampling *stack_samples_take(struct stack_samples *samples, uint64_t now);
