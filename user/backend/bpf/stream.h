/* Programs on perf events, and what comes back from them and from the ring buffer. */
#pragma once

#include "backend/bpf/internal.h"

int stream_open(struct probes *probes);
/* Returns the number of rows read. The reader may be NULL where only counts are wanted. */
int stream_read(struct probes *probes, const struct stream_reader *reader);
void stream_status(const struct probes *probes, struct session_status *status);
void stream_close(struct probes *probes);
