/* What the files of libfuncstat share. */
#pragma once

#include <linux/perf_event.h>
#include <stdint.h>
#include <time.h>

#include "arena.h"
#include "funcstat.h"
#include "runtime/inner_log.h"
#include "runtime/own_counters.h"

enum {
	REGION_DEPTH = 1024,
	REGION_IDS = 1 << 16,
	NESTED_ROWS = 1 << 10,
	LARGEST_PAGE = 1 << 16,
	/* In place of a row's index plus 1. */
	ROW_UNKNOWN = 0,
	ROW_NONE = ARENA_ROWS + 1, /* the table was full */
	ROW_CALIBRATION,
	ROW_UNWANTED,
	ROW_INSIDE = 1 << 15, /* beside an index: it counts only inside another region */
};

struct reading {
	uint64_t values[MAX_VALUES];
	uint64_t lag;	/* the time for which the counters have stood still */
	uint32_t valid; /* a bit for each value */
};

/* Inside a region, what has a cost that no reading brackets, and that calibration stands in for. */
struct unseen_work {
	uint64_t passes; /* of regions */
	uint64_t ways;	 /* to an agent, for functions that are not measured */
};

struct open_region {
	const struct funcstat_region *region;
	uintptr_t key;
	struct reading before, start; /* the first only if it is nested */
	int64_t nested[MAX_VALUES], overhead[MAX_VALUES];
	struct unseen_work unseen;
	uint32_t row;
	uint16_t nesting; /* the regions that count around it, and itself if it does */
	bool counted;
	bool inside; /* it counts because one around it does, and no filter applies */
};

/* The row of a region inside another, by that one's row and its own as a root. */
struct nested_row {
	uint16_t parent, root, row;
};

struct thread {
	/* Any kind of fork clears this page, as the child lacks those of the counters. */
	uint32_t generation;
	char rest_of_page[LARGEST_PAGE - sizeof(uint32_t)];
	uint32_t values, pid, tid;
	uint32_t calibrated_on; /* that kind of core */
	uint32_t depth, excess; /* open regions, and those beyond REGION_DEPTH */
	bool calibrating, wanted, subtract;
	uint32_t states; /* see first_state() */
	struct {
		int64_t away; /* the clock less the CPU time, when `waited` was read */
		uint64_t waited;
		bool known;
	} schedule;
	char comm[16];
	struct counters counters;
	int64_t floor[MAX_VALUES];   /* what an empty region reads */
	int64_t residue[MAX_VALUES]; /* and what it adds to the one around it, beyond its readings
				      */
	struct reading first, after; /* of the mark under way */
	struct call_record last;
	struct inner_log inner;
	uint16_t rows[REGION_IDS];
	struct nested_row nested_rows[NESTED_ROWS];
	struct open_region open[REGION_DEPTH];
};

/* thread.c: measures what reading the counters costs, on the kind of core that it is on. */
void thread_calibrate(struct thread *thread);

/* An agent sets these: what its way to a mark adds, and what tells interleaved calls apart. */
extern uint32_t mark_cost[MAX_VALUES];
extern uintptr_t mark_key;

/* states.c */
void read_states(struct thread *thread, struct reading *reading);

/* process.c, or an agent's session.c */
extern struct arena *arena;
/* The arena's own, unless other processes can write to that. */
extern const struct arena_plan *given_plan;
/* For a program that measures itself. */
void plan_take(const struct arena_plan *own);

/* For explain: the first of the two values of ARENA_STATES, or 0. */
static inline uint32_t first_state(void)
{
	uint32_t first = given_plan->values - 2;

	return first < MAX_VALUES - 1 && given_plan->events[first].type == ARENA_STATES ? first : 0;
}

/* thread.c */
extern __thread struct thread *current __attribute__((tls_model("initial-exec")));
/* Keeps a signal handler's marks away from `current`. */
extern __thread bool busy __attribute__((tls_model("initial-exec")));

static inline void set_busy(bool now)
{
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
	busy = now;
	__atomic_signal_fence(__ATOMIC_SEQ_CST);
}

/* Brings the thread's state in line with that generation. Returns it, or NULL when dormant. */
struct thread *thread_renew(uint32_t generation);
void thread_release(void);

/* results.c */
uint32_t row_for(struct thread *thread, struct funcstat_region *region);
uint32_t row_under(struct thread *thread, uint32_t parent, uint32_t root);
/* Decides whether the region counts. */
void count_entry(struct thread *thread, struct open_region *open);
/* Returns false for a pass that is below the minimum. */
bool count_pass(struct thread *thread, const struct open_region *open);
void count_loss(struct thread *thread, const struct open_region *open, enum reason loss);

/* records.c: the first is for a row, and hands over what its call had inside. */
void send_row(struct thread *thread, const struct call_record *pass);
void keep_inner(struct thread *thread, const struct call_record *pass);
/* For explain: sends a pass's values less those of the regions in it, and then any row. */
void send_self(struct thread *thread, const struct open_region *open,
	       const struct call_record *pass);
void inner_release(struct inner_log *log);
/* Whether open regions can go on in another thread, so that no inner call is sent before its row.
 */
extern bool regions_migrate;

static inline bool traces_trees(const struct thread *thread)
{
	return given_plan->trace && given_plan->tree && !thread->states;
}

/* alone.c */
struct run {
	char names[MAX_VALUES][48];
	uint64_t started_ns, stopped_ns;
	time_t started_seconds;
	uint32_t generation;
};

extern struct run own_run;
__attribute__((format(printf, 1, 2))) int refuse(const char *format, ...);

static inline uint64_t clock_ns(void)
{
	struct timespec now;

	clock_gettime(CLOCK_MONOTONIC, &now);
	return now.tv_sec * 1000000000ULL + now.tv_nsec;
}

/* The clock's own instructions do vary, so it is read outside the counters. */
static inline void read_inward(struct thread *thread, struct reading *reading)
{
	reading->valid = 1;
	if (thread->states)
		read_states(thread, reading);
	reading->values[0] = clock_ns();
	if (thread->counters.count)
		reading->valid |=
			counters_read(&thread->counters, true, reading->values, &reading->lag);
}

static inline void read_outward(struct thread *thread, struct reading *reading)
{
	reading->valid = 1;
	if (thread->counters.count)
		reading->valid |=
			counters_read(&thread->counters, true, reading->values, &reading->lag);
	reading->values[0] = clock_ns();
	if (thread->states)
		read_states(thread, reading);
}
