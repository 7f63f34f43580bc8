/* Keeps the steps of each call until it ends. */
#pragma once

#include "backend/bpf/internal.h"

struct paths *paths_new(const struct probes *probes);
void paths_add_step(struct paths *paths, const struct step_record *step);
/* Passes the call on with its path, if it reaches the minimums. */
void paths_end_call(struct paths *paths, const struct path_record *record, struct traced_call *call,
		    const struct stream_reader *reader);
void paths_free(struct paths *paths);
