/* System calls that do next to nothing when given -1, for calibration. */
#pragma once

#include "sites/target.h"

/* Each way of probing has its own. With TRAPS, one that is never probed. */
long kernel_stub_call(enum trap trap);
const char *kernel_stub_name(enum trap trap);
int kernel_stub_target(enum trap trap, struct target *target);
