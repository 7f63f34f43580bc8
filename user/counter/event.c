/* Parses lists of events. */
#include "counter/event.h"

#include <ctype.h>
#include <errno.h>
#include <string.h>

#include "counter/pmu.h"
#include "counter/tracepoint.h"
#include "counter/vendor.h"
#include "layout.h"
#include "runtime/generic_events.h"
#include "support/diag.h"

struct strings event_generic_names(void)
{
	struct perf_event_attr attr;
	struct strings names = {};
	char name[GENERIC_NAME];

	APPEND(names, xstrdup("time"));
	APPEND(names, xstrdup("off-cpu"));
	for (unsigned i = 0; generic_event(i, name, &attr); i++)
		APPEND(names, xstrdup(name));
	return names;
}

static int explain_unknown(const char *name)
{
	SCOPED_STRINGS known = event_generic_names();
	SCOPED char *base = xstrndup(name, strcspn(name, ":"));
	struct suggestions suggestions = { .word = base };
	struct perf_event_attr attr;

	if (generic_find(base, &attr))
		return fail("unknown modifier in '%s'. There are :u and :k", name);
	if (!strcmp(name, "tsc"))
		return fail("this machine has no tsc event. Use task-clock");
	EACH (candidate, known)
		suggestions_offer(&suggestions, *candidate);
	SCOPED char *near = suggestions_finish(&suggestions);

	return fail("unknown event '%s'.%s See funcstat list --events", name, near);
}

static int encode_tracepoint(const char *name, struct perf_event_attr *attr)
{
	int error = tracepoint_find(name, attr);

	if (!error || error == ENOENT)
		return error ? explain_unknown(name) : 0;
	return fail("unknown event '%s'. If it is a tracepoint, those cannot be looked up: %s%s",
		    name, strerror(error), error == EPERM ? ". Try sudo" : "");
}

static int encode(const char *spelling, struct perf_event_attr *attr)
{
	SCOPED char *name = xstrdup(spelling);

	generic_take_modifiers(name, attr);
	if (strchr(name, '/'))
		return pmu_parse(name, attr);
	if (generic_find(name, attr) || generic_find_raw(name, attr) || pmu_find(name, attr))
		return 0;
	struct vendor_code code;

	/* libpfm knows the generic names too, and would take modifiers that mean nothing here. */
	SCOPED char *base = xstrndup(name, strcspn(name, ":"));

	if (generic_find(base, attr))
		return explain_unknown(name);
	if (!vendor_encode(name, &code))
		return encode_tracepoint(name, attr);
	attr->type = code.type;
	attr->config = code.config;
	attr->config1 = code.config1;
	attr->exclude_user |= code.exclude_user;
	attr->exclude_kernel |= code.exclude_kernel;
	attr->exclude_hv |= code.exclude_user || code.exclude_kernel;
	return 0;
}

int event_parse(struct event *event, const char *name)
{
	*event = (struct event){ .unit = "ns", .attr.size = sizeof(event->attr) };
	if (!strcmp(name, "time"))
		event->kind = EVENT_TIME;
	else if (!strcmp(name, "off-cpu"))
		event->kind = EVENT_OFF_CPU;
	else if (encode(name, &event->attr))
		return -1;
	else if (!event_is_clock(event))
		event->unit = "count";
	event->name = xstrdup(name);
	return 0;
}

static int add_one(struct events *events, const char *name)
{
	struct event event;

	EACH (known, *events)
		if (!strcmp(known->name, name))
			return 0;
	if (events->count == MAX_VALUES)
		return fail("too many events: at most %d can be measured beside time",
			    MAX_VALUES - 1);
	if (event_parse(&event, name))
		return -1;
	APPEND(*events, event);
	return 0;
}

int events_add(struct events *events, const char *list)
{
	bool in_terms = false;

	for (const char *start = list, *c = list;; c++) {
		in_terms ^= *c == '/';
		if (*c && (*c != ',' || in_terms))
			continue;
		/* All events are read together, so perf's groups say nothing new. */
		const char *end = c;

		start += strspn(start, "{ ");
		while (end > start && strchr("} ", end[-1]))
			end--;
		if (end <= start)
			return fail("the event list '%s' has an empty name", list);
		SCOPED char *name = xstrndup(start, end - start);

		if (add_one(events, name))
			return -1;
		if (!*c)
			return 0;
		start = c + 1;
	}
}

void events_free(struct events *events)
{
	EACH (event, *events)
		free(event->name);
	free(events->at);
}

bool event_is(const struct event *event, unsigned type, unsigned config)
{
	return event->kind == EVENT_COUNTER && event->attr.type == type &&
	       event->attr.config == config;
}

bool event_is_clock(const struct event *event)
{
	return event_is(event, SOFTWARE(CPU_CLOCK)) || event_is(event, SOFTWARE(TASK_CLOCK));
}

bool event_counts_switches(const struct event *event)
{
	return event_is(event, SOFTWARE(CONTEXT_SWITCHES)) ||
	       event_is(event, SOFTWARE(CPU_MIGRATIONS)) ||
	       event_is(event, SOFTWARE(CGROUP_SWITCHES));
}

bool event_counts_user_faults(const struct event *event)
{
	return !event->attr.exclude_user && (event_is(event, SOFTWARE(PAGE_FAULTS)) ||
					     event_is(event, SOFTWARE(PAGE_FAULTS_MIN)));
}
