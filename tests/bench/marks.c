/* marks WAY: prints the nanoseconds that an empty block takes when it is measured that way. */
#include <linux/perf_event.h>
#include <papi.h>
#include <sys/syscall.h>

#include "bench/clock.h"
#include "funcstat.h"
#include "workloads/workload.h"

static struct funcstat_region region = FUNCSTAT_REGION("empty");

static int open_counter(int config, int leader)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = PERF_TYPE_SOFTWARE,
					.config = config,
					.read_format = PERF_FORMAT_GROUP };

	return (int)syscall(SYS_perf_event_open, &attr, 0, -1, leader, 0);
}

#define TIME(count, ...)                                                                           \
	do {                                                                                       \
		long start = now();                                                                \
		for (long i = 0; i < (count); i++) {                                               \
			__VA_ARGS__;                                                               \
		}                                                                                  \
		printf("%.2f\n", (double)(now() - start) / (count));                               \
	} while (0)

static int by_papi(void)
{
	int set = PAPI_NULL;
	long long values[2];

	if (PAPI_library_init(PAPI_VER_CURRENT) != PAPI_VER_CURRENT || PAPI_create_eventset(&set) ||
	    PAPI_add_named_event(set, "perf::PAGE-FAULTS") ||
	    PAPI_add_named_event(set, "perf::CONTEXT-SWITCHES") || PAPI_start(set))
		return 1;
	TIME(300000, PAPI_read(set, values), PAPI_read(set, values));
	return 0;
}

int main(int argc, char **argv)
{
	const char *way = argv[argc - 1];
	long values[3];

	if (!strcmp(way, "papi"))
		return by_papi();
	if (!strcmp(way, "reads")) {
		int leader = open_counter(PERF_COUNT_SW_PAGE_FAULTS, -1);

		open_counter(PERF_COUNT_SW_CONTEXT_SWITCHES, leader);
		TIME(300000, for (int twice = 0; twice < 2;
				  twice++) if (read(leader, values, sizeof(values)) < 0) return 1);
	} else if (!strcmp(way, "dormant")) {
		TIME(100000000, funcstat_begin(&region), funcstat_end(&region));
	} else {
		TIME(1000000, funcstat_begin(&region), funcstat_end(&region));
	}
}
