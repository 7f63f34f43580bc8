/* The events that need no PMU's tables. This needs only libc, as libfuncstat has it too. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define SOFTWARE(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id

enum {
	GENERIC_NAME = 32
};

/* Returns false past the last. */
bool generic_event(unsigned index, char name[GENERIC_NAME], struct perf_event_attr *attr);
bool generic_find(const char *name, struct perf_event_attr *attr);
bool generic_find_raw(const char *name, struct perf_event_attr *attr);
/* Cuts "u", "k" or both off the name. libpfm's names have other things after a colon. */
void generic_take_modifiers(char *name, struct perf_event_attr *attr);
