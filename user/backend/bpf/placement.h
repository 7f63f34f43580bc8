/* The `place` and `place_exits` of the BPF back end. */
#pragma once

#include "backend/bpf/internal.h"

bool placement_allows_uretprobes(const struct scope *scope);
const char *placement_place(void *self, struct target *target, const struct function_code *code);
const char *placement_place_exits(void *self, struct target *target,
				  const struct function_code *code);
