/* What a request must have, and what does not go together. */
#include "run/request.h"

#include "arena.h"
#include "run/planner.h"
#include "support/system.h"

enum {
	SHORTEST_INTERVAL = 10 * MILLISECOND
};

static int check_backend(const struct request *request, const struct backend *backend)
{
	const char *obstacle = planner_obstacle(request, backend);

	return obstacle ? fail("%s", obstacle) : 0;
}

static int check_regions(const struct request *request)
{
	size_t processes = request->pids.count + request->tids.count, length = 1;
	const char *prefix = languages[request->language].prefix;

	EACH (name, request->regions) {
		if (!(*name)[**name == *INSIDE_MARK])
			return fail("%s needs a name, or a glob such as '%s*'", prefix, prefix);
		length += strlen(*name) + 1;
	}
	if (length > ARENA_PATTERNS || request->tids.count > ARENA_THREADS)
		return fail("regions take at most 4,095 bytes of names, and 64 threads with -t");
	if (check_backend(request, &region_backend))
		return -1;
	if ((request->limit || request->skip) && (request->targets.count || processes > 1))
		return fail(
			"with -n or --skip, regions must be the only targets, and of one process");
	return 0;
}

static int check_values(const struct request *request)
{
	if (request_has_values(request) && !request->targets.count)
		return fail("expressions read a function's arguments, so they need functions as "
			    "targets");
	if (request->product == PRODUCT_CALLS &&
	    splits_mask(&request->splits) & ~(1 << SPLIT_VALUE))
		return fail("each row of trace has its thread, process and CPU, so its --by takes "
			    "only expressions. --stack gives callers");
	if (request->query.key &&
	    (request_names_events(request) || request->off_cpu || request->tree))
		return fail("a span with --key can pass from thread to thread, so it has only a "
			    "time, and no tree");
	return 0;
}

int request_check(const struct request *request)
{
	if (request->user && !request->argv)
		return fail("--user is for a command. Give one after --");
	if (request->argv && !*request->argv)
		return fail("no command follows --");
	if ((request->hook && check_backend(request, &hook_backend)) ||
	    (request->regions.count && check_regions(request)) || check_values(request))
		return -1;
	if (request->hook && !request->targets.count && !request_samples(request) &&
	    !request_counts_all(request))
		return fail("--hook needs a function to hook, such as libc:malloc");
	if (request->interval && request->interval < SHORTEST_INTERVAL)
		return fail("the shortest interval is 10ms");
	if (request->product == PRODUCT_BRANCHES && request->minimums.count &&
	    (!request->paths || request->hardware))
		return fail("--min chooses the calls of --path, and does not go with --hw");
	if (request->budget > 0 && request->tree && planner_choose(request, NULL) == &probe_backend)
		return fail(NO_TREE_IN_WINDOWS ". Hooks can: add --hook");
	if (request->inside.count && !request->targets.count)
		return fail(
			"a native function can be inside only where another is among the targets. "
			"For one of Java or Python, write java: or py: before it");
	if (request->inside.count && request->product == PRODUCT_EXPLANATION)
		return fail("explain has the stacks of native code anyway, so its --inside is for "
			    "java:, py: and region:");
	if (request->inherit && request->no_inherit)
		return fail("give only one of --inherit and --no-inherit");
	return 0;
}
