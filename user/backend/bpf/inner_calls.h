/* What has happened inside the calls of trace --tree. */
#pragma once

#include "backend/bpf/internal.h"

void inner_calls_read(struct probes *probes, const struct inner_chunk *chunk,
		      const struct stream_reader *reader);
void inner_calls_free(struct probes *probes);
