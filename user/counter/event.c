#include "counter/event.h"

#include <ctype.h>
#include <string.h>

#include "counter/pmu.h"
#include "counter/vendor.h"
#include "layout.h"
#include "support/diag.h"

#define HARDWARE(id) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##id
#define SOFTWARE(id) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##id

static const struct {
	const char *name, *alias;
	unsigned type, config;
} generic[] = {
	{ "cycles", "cpu-cycles", HARDWARE(CPU_CYCLES) },
	{ "instructions", "", HARDWARE(INSTRUCTIONS) },
	{ "cache-references", "", HARDWARE(CACHE_REFERENCES) },
	{ "cache-misses", "", HARDWARE(CACHE_MISSES) },
	{ "branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS) },
	{ "branch-misses", "", HARDWARE(BRANCH_MISSES) },
	{ "bus-cycles", "", HARDWARE(BUS_CYCLES) },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND) },
	{ "stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND) },
	{ "ref-cycles", "", HARDWARE(REF_CPU_CYCLES) },
	{ "cpu-clock", "", SOFTWARE(CPU_CLOCK) },
	{ "task-clock", "", SOFTWARE(TASK_CLOCK) },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS) },
	{ "minor-faults", "", SOFTWARE(PAGE_FAULTS_MIN) },
	{ "major-faults", "", SOFTWARE(PAGE_FAULTS_MAJ) },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES) },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS) },
	{ "alignment-faults", "", SOFTWARE(ALIGNMENT_FAULTS) },
	{ "emulation-faults", "", SOFTWARE(EMULATION_FAULTS) },
	{ "cgroup-switches", "", SOFTWARE(CGROUP_SWITCHES) },
};

/* Both in the order of the kernel's numbers. */
static const char *const caches[] = { "L1-dcache", "L1-icache", "LLC", "dTLB",
				      "iTLB",	   "branch",	"node" };
static const char *const accesses[][2] = { { "loads", "load-misses" },
					   { "stores", "store-misses" },
					   { "prefetches", "prefetch-misses" } };

enum {
	CACHE_EVENTS = ARRAY_SIZE(caches) * ARRAY_SIZE(accesses) * 2
};

static char *cache_event(unsigned index, __u64 *config)
{
	unsigned result = index % 2, access = index / 2 % ARRAY_SIZE(accesses);
	unsigned cache = index / 2 / ARRAY_SIZE(accesses);

	*config = cache | access << 8 | result << 16;
	return concat(caches[cache], "-", accesses[access][result], NULL);
}

struct strings event_generic_names(void)
{
	struct strings names = {};
	__u64 config;

	APPEND(names, xstrdup("time"));
	APPEND(names, xstrdup("off-cpu"));
	for (size_t i = 0; i < ARRAY_SIZE(generic); i++)
		APPEND(names, xstrdup(generic[i].name));
	for (unsigned i = 0; i < CACHE_EVENTS; i++)
		APPEND(names, cache_event(i, &config));
	return names;
}

static bool find_generic(const char *name, struct perf_event_attr *attr)
{
	for (size_t i = 0; *name && i < ARRAY_SIZE(generic); i++) {
		if (!strcmp(name, generic[i].name) || !strcmp(name, generic[i].alias)) {
			attr->type = generic[i].type;
			attr->config = generic[i].config;
			return true;
		}
	}
	for (unsigned i = 0; i < CACHE_EVENTS; i++) {
		SCOPED char *candidate = cache_event(i, &attr->config);

		attr->type = PERF_TYPE_HW_CACHE;
		if (!strcasecmp(name, candidate))
			return true;
	}
	attr->config = 0;
	return false;
}

static bool find_raw(const char *name, struct perf_event_attr *attr)
{
	if (*name++ != 'r')
		return false;
	name += starts_with(name, "0x") ? 2 : 0;
	if (!*name || strlen(name) > 16 || name[strspn(name, "0123456789abcdefABCDEF")])
		return false;
	attr->type = PERF_TYPE_RAW;
	attr->config = strtoull(name, NULL, 16);
	return true;
}

/* Cuts "u", "k" or both off the name. libpfm's names have other things after a colon. */
static void take_modifiers(char *name, struct perf_event_attr *attr)
{
	char *colon = strrchr(name, ':'), *slash = strrchr(name, '/');
	char *letters = colon && (!slash || colon > slash) ? colon : slash;

	if (!letters || !*++letters || letters[strspn(letters, "uk")])
		return;
	attr->exclude_user = !strchr(letters, 'u');
	attr->exclude_kernel = !strchr(letters, 'k');
	attr->exclude_hv = true;
	letters[letters[-1] == ':' ? -1 : 0] = '\0';
}

static int explain_unknown(const char *name)
{
	SCOPED_STRINGS known = event_generic_names();
	SCOPED char *base = xstrndup(name, strcspn(name, ":"));
	struct suggestions suggestions = { .word = base };
	struct perf_event_attr attr;

	if (find_generic(base, &attr))
		return fail("unknown modifier in '%s'. There are :u and :k", name);
	if (!strcmp(name, "tsc"))
		return fail("this machine has no tsc event. Use task-clock");
	EACH (candidate, known)
		suggestions_offer(&suggestions, *candidate);
	SCOPED char *near = suggestions_finish(&suggestions);

	return fail("unknown event '%s'.%s See funcstat list --events", name, near);
}

static int encode(const char *spelling, struct perf_event_attr *attr)
{
	SCOPED char *name = xstrdup(spelling);

	take_modifiers(name, attr);
	if (strchr(name, '/'))
		return pmu_parse(name, attr);
	if (find_generic(name, attr) || find_raw(name, attr) || pmu_find(name, attr))
		return 0;
	struct vendor_code code;

	/* libpfm knows the generic names too, and would take modifiers that mean nothing here. */
	SCOPED char *base = xstrndup(name, strcspn(name, ":"));

	if (find_generic(base, attr) || !vendor_encode(name, &code))
		return explain_unknown(name);
	attr->type = code.type;
	attr->config = code.config;
	attr->config1 = code.config1;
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
