/* The back end of hooks: jumps in a program's code, to a runtime that counts inside it. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "arena/claim.h"
#include "counter/counter.h"
#include "hook/internal.h"
#include "runtime/own_counters.h"
#include "session/subjects.h"
#include "support/system.h"

enum {
	FEW_TARGETS = 256,
	LEAST_TIMING = 2 * MILLISECOND, /* to find the clock's rate */
	LAST_HOOKS_US = 1000
};

/* The closest of several tries, as any one may be interrupted. */
static struct moment this_moment(void)
{
	struct moment best = {};

	for (uint64_t try = 0, closest = UINT64_MAX; try < 16; try++) {
		uint64_t before = read_ticks(), ns = now_ns(), width = read_ticks() - before;

		if (width < closest) {
			closest = width;
			best = (struct moment){ ns, before + width / 2 };
		}
	}
	return best;
}

static uint64_t length_of_tick(struct moment since)
{
	while (now_ns() - since.ns < LEAST_TIMING)
		usleep(500);
	struct moment now = this_moment();

	return ((unsigned __int128)(now.ns - since.ns) << 32) / (now.ticks - since.ticks);
}

static bool accepts(const struct plan *plan)
{
	return plan->patcher;
}

static void *open_hooks(const struct plan *plan)
{
	int low = memfd_create(HOOKS_FILE, MFD_ALLOW_SEALING),
	    fd = fcntl(low, plan->patcher->attaches ? F_DUPFD_CLOEXEC : F_DUPFD, HIGH_FD);

	if (fd < 0) {
		note("cannot make memory to share with the program: %s", strerror(errno));
		return NULL;
	}
	close(low);
	if (!plan->patcher->attaches && preload_prepare(plan->environment, fd))
		return NULL;
	struct hooked *hooked = xmalloc(sizeof(*hooked));

	*hooked = (struct hooked){ plan, fd, .opened = this_moment() };
	return hooked;
}

static bool keeps_givens(const struct plan *plan)
{
	return plan_shows_values(plan) || plan->query->per.root || query_is_late(plan->query);
}

static int make_memory(struct hooked *hooked)
{
	const struct plan *plan = hooked->plan;
	size_t size = plan->tree || plan->targets->count > FEW_TARGETS || keeps_givens(plan)
			      ? MOST_MEMORY
			      : LEAST_MEMORY;
	SCOPED char *filters = read_field("Seccomp_filters", "/proc/self/status");

	if (ftruncate(hooked->fd, (off_t)size) ||
	    fcntl(hooked->fd, F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL) ||
	    !(hooked->memory = shared_map(hooked->fd, size)))
		return fail("cannot make memory to share with the program: %s", strerror(errno));
	hooked->units = size / HOOK_UNIT;
	shared_watch(hooked->memory);
	shared_watch((char *)hooked->memory + offsetof(struct hooks_head, holder) -
		     offsetof(struct hooks_head, owner));
	hooked->memory->head =
		(struct hooks_head){ HOOKS_MAGIC, .units = hooked->units, .holder = gettid(),
				     .filters = strtoul(filters ?: "0", NULL, 10) };
	hooks_take(hooked->memory, sizeof(*hooked->memory));
	return 0;
}

static void choose_settings(struct hooked *hooked)
{
	const struct plan *plan = hooked->plan;
	struct hook_plan *settings = &hooked->settings;

	*settings = (struct hook_plan){
		.kinds = counter_kinds(plan->events),
		.skip = plan->skip,
		.limit = plan->limit,
		.values = plan->events->count,
		.targets = plan->targets->count,
		.only_pid = hooked_attaches(hooked) ? !plan->inherit
			    : plan->no_children	    ? plan->command
						    : 0,
		.page = getpagesize(),
		.refused = hooks_take(hooked->memory,
				      (plan->targets->count + 1) * sizeof(struct hook_refusals)),
		.raw = plan->raw,
		.by_thread = splits_have(&plan->splits, SPLIT_THREAD),
		.by_process = splits_have(&plan->splits, SPLIT_PROCESS),
		.by_caller = splits_have(&plan->splits, SPLIT_CALLER),
		.by_value = splits_have(&plan->splits, SPLIT_VALUE),
		.per = plan->query->per.root,
		.given_size = keeps_givens(plan) ? sizeof(struct given) : 0,
		.record_count = plan_shows_values(plan) ? HOOK_GIVEN_RECORDS : HOOK_RECORDS,
	};
	for (uint32_t v = 0; v < settings->values; v++) {
		settings->events[v] = arena_event_of(&plan->events->at[v].attr);
		settings->minimum[v] = plan->minimum[v];
		settings->instructions |= (v && counter_counts_instructions(&plan->events->at[v]))
					  << v;
	}
	if (plan->stream == STREAM_CALLS)
		settings->records = hooks_take(hooked->memory,
					       settings->record_count * sizeof(struct call_record));
	if (plan_shows_values(plan))
		settings->record_givens =
			hooks_take(hooked->memory, settings->record_count * sizeof(struct given));
	if (!plan->hooks_regions)
		return;
	char *end = hooks_at(hooked->memory,
			     settings->patterns = hooks_take(hooked->memory, ARENA_PATTERNS));

	EACH (pattern, *plan->regions)
		end = stpcpy(end, *pattern) + 1;
}

static int attach_hooks(void *self)
{
	struct hooked *hooked = self;
	const struct plan *plan = hooked->plan;

	if (make_memory(hooked))
		return -1;
	choose_settings(hooked);
	hooked->subjects = xcalloc(hooked_subjects(hooked), sizeof(struct subject));
	for (uint32_t i = 0; i < hooked->settings.targets; i++) {
		hooked->subjects[i] = subject_of_target(&plan->targets->at[i], i);
		hooked->subjects[i].probe = "hook";
	}
	hooked->reader = reader_new(hooked);
	if (formulas_write(hooked) || layout_write(hooked))
		return -1;
	hooked->settings.tick = length_of_tick(hooked->opened);
	hooked->memory->plan = hooked->settings;
	if (hooked_attaches(hooked))
		return running_attach(hooked);
	hooked->memory->execs[0].pid = plan->command;
	snprintf(hooked->memory->execs[0].path, sizeof(hooked->memory->execs[0].path), "%s",
		 lbasename(plan->command_path));
	return 0;
}

static void start_hooks(void *self)
{
	struct hooked *hooked = self;

	hooked->started = true;
	STORE(hooked->memory->head.owner, gettid());
}

static void stop_hooks(void *self)
{
	struct hooked *hooked = self;

	STORE(hooked->memory->head.owner, FUTEX_OWNER_DIED);
	usleep(LAST_HOOKS_US);
	hooked->stopped = true;
	running_detach(hooked);
	STORE(hooked->memory->head.holder, FUTEX_OWNER_DIED);
	gaps_note(hooked);
}

static void close_hooks(void *self)
{
	struct hooked *hooked = self;

	if (!hooked->stopped)
		running_detach(hooked);
	if (hooked->memory) {
		STORE(hooked->memory->head.holder, FUTEX_OWNER_DIED);
		munmap(hooked->memory, hooked->units * HOOK_UNIT);
	}
	EACH (object, hooked->objects) {
		free(object->moves.at);
		free(object->pages.at);
	}
	for (size_t i = 0; hooked->subjects && i < hooked_subjects(hooked); i++)
		subject_free(&hooked->subjects[i]);
	reader_free(hooked->reader);
	close(hooked->fd);
	free(hooked->subjects);
	free(hooked->objects.at);
	free(hooked->processes.at);
	free(hooked->elders.at);
	free(hooked);
}

const struct backend hook_backend = {
	.accepts = accepts,
	.open = open_hooks,
	.attach = attach_hooks,
	.start = start_hooks,
	.stream = hooks_read_stream,
	.stop = stop_hooks,
	.collect = hooks_collect,
	.status = hooks_status,
	.close = close_hooks,
};
