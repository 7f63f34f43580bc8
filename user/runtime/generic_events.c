/* The table of perf's generic events. */
#include "runtime/generic_events.h"

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define COUNT(array) (sizeof(array) / sizeof(*(array)))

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
	NAMED = COUNT(generic),
	CACHE_EVENTS = COUNT(caches) * COUNT(accesses) * 2
};

bool generic_event(unsigned index, char name[GENERIC_NAME], struct perf_event_attr *attr)
{
	if (index < NAMED) {
		attr->type = generic[index].type;
		attr->config = generic[index].config;
		return snprintf(name, GENERIC_NAME, "%s", generic[index].name);
	}
	index -= NAMED;
	if (index >= CACHE_EVENTS)
		return false;
	unsigned result = index % 2, access = index / 2 % COUNT(accesses);
	unsigned cache = index / 2 / COUNT(accesses);

	attr->type = PERF_TYPE_HW_CACHE;
	attr->config = cache | access << 8 | result << 16;
	return snprintf(name, GENERIC_NAME, "%s-%s", caches[cache], accesses[access][result]);
}

bool generic_find(const char *name, struct perf_event_attr *attr)
{
	char candidate[GENERIC_NAME];

	for (unsigned i = 0; *name && generic_event(i, candidate, attr); i++)
		if (i < NAMED ? !strcmp(name, candidate) || !strcmp(name, generic[i].alias)
			      : !strcasecmp(name, candidate))
			return true;
	attr->config = 0;
	return false;
}

bool generic_find_raw(const char *name, struct perf_event_attr *attr)
{
	if (*name++ != 'r')
		return false;
	name += strncmp(name, "0x", 2) ? 0 : 2;
	if (!*name || strlen(name) > 16 || name[strspn(name, "0123456789abcdefABCDEF")])
		return false;
	attr->type = PERF_TYPE_RAW;
	attr->config = strtoull(name, NULL, 16);
	return true;
}

void generic_take_modifiers(char *name, struct perf_event_attr *attr)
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
