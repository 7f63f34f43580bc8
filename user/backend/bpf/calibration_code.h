/* Empty functions for calibration, one for each way of entering and leaving. */
#pragma once

#include <stddef.h>
#include <stdint.h>

enum {
	STUB_INSTRUCTIONS = 3, /* from a stub's first instruction to its exit, both included */
	SKIPPED_EXIT = 3,
};

/* Offsets in stub_code, which can run at any address. */
struct stub {
	uint32_t entry, exit;
	uint32_t twin; /* the same code, never probed */
};

extern const char stub_code[], stub_code_end[];

/* By entry (emulated, stepped) and exit (emulated, stepped, uretprobe, and a ret that is skipped).
 */
extern const struct stub calibration_stubs[2][SKIPPED_EXIT + 1];

static inline size_t stub_size(void)
{
	return stub_code_end - stub_code;
}
