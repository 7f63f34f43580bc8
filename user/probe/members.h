/* Tells the BPF programs whose calls count, and has them follow those processes. */
#pragma once

#include "probe/internal.h"

int members_attach(struct probes *probes);
