/* Where the indirect calls under a target have gone. */
#pragma once

#include "backend/bpf/internal.h"

/* The function that the row of an indirect call stands for. */
const struct subject *destination_subject(struct probes *probes, const struct row_key *key);
/* Has a target that is added later share the rows of its function, if there are any. */
void destinations_adopt(struct probes *probes, struct probed *probed);
/* These are those of struct live_backend. */
destinations_t destinations_take(void *self);
void destinations_open_up(void *self, const struct destination_found *function);
void destinations_begin_anew(void *self);
void destinations_free(struct probes *probes);
