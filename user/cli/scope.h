/* Which processes get probes, and whether the probes could harm them. */
#pragma once

#include "cli/run.h"

/* Before the targets are found. */
void scope_of_command(struct run *run);
void scope_of_processes(struct run *run);

/* After that. Adds notes on who else is slowed, and reports why if the run must not start. */
int scope_settle(struct run *run);
