/* The CPU's own event names, from libpfm4. Its headers clash with the kernel's. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

#include "support/array.h"

struct vendor_code {
	uint32_t type;
	uint64_t config, config1;
	bool exclude_user, exclude_kernel;
};

bool vendor_encode(const char *name, struct vendor_code *code);
struct strings vendor_event_names(void);
