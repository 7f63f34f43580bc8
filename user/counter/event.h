/* Events, by the names that perf has for them. */
#pragma once

#include <linux/perf_event.h>

#include "support/array.h"
#include "support/text.h"

enum event_kind {
	EVENT_COUNTER,
	EVENT_TIME,
	EVENT_OFF_CPU,
};

struct event {
	char *name; /* as the user spelled it */
	const char *unit;
	enum event_kind kind;
	struct perf_event_attr attr;
	double per_ns; /* if it only stands in for cycles: its count while a thread runs; else 0 */
	unsigned set;  /* counted from 1, if it takes turns with others; else 0 */
};

struct events {
	struct event *at;
	size_t count, capacity;
};

int event_parse(struct event *event, const char *name);

/* Adds those of a comma-separated list that are not there yet. */
int events_add(struct events *events, const char *list);
void events_free(struct events *events);

/* The names that need no PMU tables. */
struct strings event_generic_names(void);

bool event_is(const struct event *event, unsigned type, unsigned config);
bool event_is_clock(const struct event *event);
bool event_counts_switches(const struct event *event);
bool event_counts_user_faults(const struct event *event);
