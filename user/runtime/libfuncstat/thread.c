/* A thread's first use in a run: its state, its counters, and what reading them costs. */
#include <errno.h>
#include <pthread.h>
#include <string.h>
#include <sys/param.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "runtime/libfuncstat/internal.h"

enum {
	CALLS = 31
};

__thread struct thread *current;
__thread bool busy;
uint32_t mark_cost[MAX_VALUES];
static pthread_key_t exit_key;
static uint32_t descriptors; /* that counters hold */

void thread_release(void)
{
	struct thread *thread = current;

	current = NULL;
	if (!thread)
		return;
	counters_close(&thread->counters, thread->generation, true);
	inner_release(&thread->inner);
	munmap(thread, sizeof(*thread));
}

static void end_thread(void *unused)
{
	(void)unused;
	set_busy(true);
	for (struct thread *thread = current; thread && thread->depth;) {
		const struct open_region *open = &thread->open[--thread->depth];

		if (open->counted)
			count_loss(thread, open, REASON_UNWOUND);
	}
	thread_release();
	set_busy(false);
}

static void make_exit_key(void)
{
	pthread_key_create(&exit_key, end_thread);
}

/* It has the same instructions between begin and end as a program's own region has. */
static __attribute__((noinline)) void pass_empty(struct funcstat_region *region)
{
	funcstat_begin(region);
	funcstat_end(region);
	__asm__ volatile("");
}

static __attribute__((noinline)) void pass_nested(struct funcstat_region *region)
{
	funcstat_begin(region);
	funcstat_begin(region);
	funcstat_end(region);
	funcstat_end(region);
	__asm__ volatile("");
}

static void measure(struct thread *thread, void (*pass)(struct funcstat_region *), int64_t *medians)
{
	static struct funcstat_region empty = { "", REGION_IDS - 1 };
	uint64_t sorted[MAX_VALUES][CALLS];

	thread->rows[empty.id] = ROW_CALIBRATION;
	for (int call = 0; call < CALLS; call++) {
		pass(&empty);
		for (uint32_t v = 0; v < thread->values; v++) {
			uint64_t value = thread->last.valid >> v & 1 ? thread->last.values[v] : 0;
			int at = call;

			for (; at && sorted[v][at - 1] > value; at--)
				sorted[v][at] = sorted[v][at - 1];
			sorted[v][at] = value;
		}
	}
	for (uint32_t v = 0; v < thread->values; v++) {
		uint64_t spread = sorted[v][CALLS * 9 / 10] - sorted[v][CALLS / 10];

		medians[v] = (int64_t)sorted[v][CALLS / 2];
		/* How much of an agent's way lies inside the region is not known. */
		if (pass == pass_empty && (spread || !v || mark_cost[v]))
			arena->progress.noise[v] =
				noise_bound(floor_error(medians[v], spread) + mark_cost[v] / 2);
	}
	thread->last.valid = 0;
}

static bool is_wanted(const struct thread *thread)
{
	for (int i = 0; i < ARENA_THREADS; i++)
		if (given_plan->only_tids[i] == thread->tid)
			return true;
	return !given_plan->only_tids[0] &&
	       (!given_plan->only_pid || given_plan->only_pid == thread->pid);
}

void thread_calibrate(struct thread *thread)
{
	thread->calibrating = true;
	thread->subtract = false;
	memset(thread->residue, 0, sizeof(thread->residue));
	set_busy(false);
	measure(thread, pass_empty, thread->floor);
	thread->subtract = !given_plan->raw;
	if (thread->subtract)
		measure(thread, pass_nested, thread->residue);
	set_busy(true);
	/* Half of each way is inside the region, and half around it. */
	for (uint32_t v = 0; v < thread->values; v++) {
		thread->floor[v] += mark_cost[v];
		thread->residue[v] += thread->subtract ? mark_cost[v] : 0;
	}
	thread->calibrating = false;
	thread->calibrated_on = thread->counters.current;
	thread->depth = 0;
}

static struct thread *start_thread(uint32_t generation)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	struct thread *thread = mmap(NULL, sizeof(*thread), PROT_READ | PROT_WRITE,
				     MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1, 0);

	if (thread == MAP_FAILED)
		return NULL;
	madvise(thread, LARGEST_PAGE, MADV_WIPEONFORK);
	thread->generation = generation;
	thread->values = MIN(given_plan->values, MAX_VALUES);
	thread->states = first_state();
	thread->pid = getpid();
	thread->tid = gettid();
	current = thread;
	pthread_once(&once, make_exit_key);
	pthread_setspecific(exit_key, thread);
	thread->wanted = is_wanted(thread);
	if (!thread->wanted)
		return thread;
	prctl(PR_GET_NAME, thread->comm);
	thread->counters.held = &descriptors;
	counters_open(&thread->counters, given_plan->events, thread->values, &given_plan->kinds,
		      arena->progress.errors);
	thread_calibrate(thread);
	return thread;
}

struct thread *thread_renew(uint32_t generation)
{
	int error = errno;

	/* The run has changed under the marks of a calibration, which still needs the state. */
	if (current && current->calibrating)
		return NULL;
	thread_release();
	struct thread *thread = generation & 1 ? start_thread(generation) : NULL;

	errno = error;
	return thread;
}
