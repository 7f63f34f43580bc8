/* doctor --verify: measures work with known counts, by each way that funcstat has. */
#pragma once

#include "cli/options.h"

/* Returns the exit status. */
int verify_machine(const struct options *options);
