/* The PMUs that the kernel describes in sysfs. */
#pragma once

#include <linux/perf_event.h>
#include <stdbool.h>

#include "arena.h"
#include "support/array.h"

/* Where they are. Tests have their own. */
extern const char *pmu_folder;

/* "pmu/event/" or "pmu/term=value,.../" */
int pmu_parse(const char *text, struct perf_event_attr *attr);

/* An event of any PMU, by its bare name. */
bool pmu_find(const char *name, struct perf_event_attr *attr);
struct strings pmu_event_names(void);

struct core_kinds pmu_core_kinds(void);
/* Whether a CPU's own counters count events of that type. */
bool pmu_is_of_cpu(unsigned type);
/* On a machine with several kinds of core, the type of this CPU's PMU. Otherwise 0. */
unsigned pmu_of_hybrid_cpu(int cpu);

/* Whether the PMU counts for a package or a device, and so not for a thread. */
bool pmu_is_shared(unsigned type);
