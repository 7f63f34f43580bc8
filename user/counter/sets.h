/* Sets of events that take turns, where the PMU cannot count all at once. */
#pragma once

#include <stdint.h>

#include "counter/event.h"

/*
 * Gives each event its set. `always` has a bit for each that is not to take turns, and
 * `partners[v]` one for each that is to be in the set of event v if they fit.
 */
void sets_assign(struct events *events, uint32_t always, const uint32_t *partners);
/* 1 if none takes turns. */
unsigned sets_count(const struct events *events);
/* A bit for each event that is off during the turn of a set, which counts from 0 here. */
uint32_t sets_others(const struct events *events, unsigned set);
