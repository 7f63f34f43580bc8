/* Names the frames of samples, each address once. */
#pragma once

#include "backend/plan.h"
#include "process/unwind.h"
#include "profile/sampling.h"

struct frame_names *frame_names_new(const struct plan *plan);
void frame_names_free(struct frame_names *names);

/* Replaces the list with the stack's frames, and there is at least one. They last to the end. */
void frame_names_of(struct frame_names *names, const struct unwound *stack,
		    sampled_frames_t *frames);
