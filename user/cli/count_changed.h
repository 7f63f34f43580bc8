/* Tells whether the functions that a sampled comparison has found are called more, or cost more. */
#pragma once

#include "profile/compare/shifts.h"
#include "run/repeats.h"

/* Runs each command once more, with hooks. Where that fails, the calls stay unknown. */
void count_changed(struct shifts *shifts, const struct repeats sides[SIDES]);
