/* Empty functions for calibration, one for each way of entering and leaving. */
#pragma once

#include <stdint.h>

/* From a stub's first instruction to its exit, both included. */
enum {
	STUB_INSTRUCTIONS = 3
};

struct stub {
	void (*probed)(void);
	uintptr_t exit;
	void (*twin)(void); /* the same code, never probed */
};

/* By entry (emulated, stepped) and exit (emulated, stepped, uretprobe). */
extern const struct stub calibration_stubs[2][3];
