/*
 * What the files of the hook runtime share. It runs between any two instructions of a program, so
 * it calls nothing of libc and uses only the general registers.
 */
#pragma once

#include <link.h>
#include <linux/filter.h>
#include <stdint.h>

#include "injection.h"
#include "runtime/hooks/gate.h"
#include "runtime/inner_log.h"
#include "runtime/own_counters.h"

/* So that the runtime needs no relocation. */
#pragma GCC visibility push(hidden)

#define INLINE static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)

enum {
	DESTINATION_BITS = 6,
	LABELLED_BITS = 7,
	BUCKET_BITS = 15,
	FIRST_PATIENCE = 1 << 18 /* see struct sampler. These hits take some 3 ms */
};

/* The program's registers, as a trampoline and then the gate have pushed them. */
struct hit {
	uint64_t preserved[HOOK_PRESERVED];
#ifdef __x86_64__
	uint64_t first, second, r8, r9, r10, r11, flags, third, rax, trampoline;
	uint64_t rcx, site, destination;
	char red_zone[128];
#else
	uint64_t first, second, third, others[13], x18, flags, trampoline, site;
	uint64_t x16, link, destination, x17;
#endif
};

struct frame_value {
	uint64_t start;
	int64_t spent; /* the thread's, by then */
	int64_t nested;
};

/* A call, a pass of a span or a region, that is open. */
struct frame {
	/* The stack pointer at its function's entry, or 0 if it can outlast that call. */
	uint64_t position;
	uint64_t returns_to;
	struct hook_row *row; /* or NULL if it is not measured */
	uint32_t function, target;
	hook_ref around; /* the row of the innermost frame that counts */
	uint32_t epoch;	 /* of the counters */
	/* Under a budget: how many calls it stands for, and the thread's `counted` at its start. */
	uint32_t weight;
	union {
		uint32_t counted;
		uint32_t nesting; /* in a trace: the frames that count, up to this one */
	};
	union {
		uint64_t unusual;
		struct {
			uint16_t links; /* frames below that have jumped here, and end with it */
			bool jumped, again, part, revived;
			bool is_pass; /* and no call, so that entries and exits look past it */
			bool callee : 1, leaf : 1;
			bool is_root : 1;   /* of a trace's tree */
			bool ends_pass : 1; /* the second of the two functions of a span */
		};
	};
	struct frame_value values[];
};

/* How often a thread calls a target. The sums are of the recent timed calls, and decay. */
struct pace {
	uint64_t last, time, duration; /* in ticks */
	uint32_t calls;
	uint16_t gap, mean_gap; /* the calls up to the next timed one; 0 is as 1 */
};

/* What a thread needs to time only some calls. */
struct sampler {
	struct hook_tally *tally, **slot; /* NULL if there was no memory for them */
	struct pace *paces;
	hook_ref tally_ref;
	uint32_t counted, reviewed_count; /* calls that were not timed */
	uint64_t seen;			  /* the tally's `calls`, as far as they are in that */
	uint64_t random;
	uint64_t limit;	  /* as it was last given to the tally */
	uint64_t spacing; /* the ticks that are wanted between two timed calls of a target */
	uint64_t reviewed_at, swept_at, cpu_time;
	uint32_t timed;		/* since the review */
	int32_t patience;	/* hits, for which parked calls are still watched */
	uint64_t lowest_parked; /* or 0 */
	bool has_fibers;
	bool exit_is_timed; /* as far as the top frame tells */
};

struct thread {
	struct thread *previous;
	uint64_t claim;		  /* the number of its process << 32 | its id */
	struct hook_owner *owner; /* in the results */
	char *frames;		  /* the first is a sentinel */
	uint32_t depth, capacity;
	int32_t until_calibration, period; /* calls */
	uint64_t calibrated_at;
	uint32_t identity;	      /* tells its rows from those of others */
	uint32_t epoch;		      /* changes whenever the counters have had a gap */
	uint32_t valid;		      /* a bit for each value of `now` */
	int64_t half_cost, idle_cost; /* of an entry or an exit, and of any other hit */
	int64_t late;		      /* what an exit has spent since its reading, beyond that */
	uint64_t now[MAX_VALUES], after[MAX_VALUES]; /* at the start and the end of this hit */
	int64_t spent[MAX_VALUES];		     /* by all hooks so far */
	int64_t floor[MAX_VALUES];		     /* what an empty function reads */
	struct frame_value *stamp;		     /* takes the reading at the end of this hit */
	struct frame_value unstamped[MAX_VALUES];
	char *parked;
	uint32_t unpushed; /* passes between markers that were too deep, and whose ends are to come
			    */
	struct sampler sampler;
	struct inner_log inner;
	uint64_t inner_end;	   /* of the last such call that had a frame */
	struct recorder *recorder; /* or NULL, and then inner calls have frames */
	hook_ref owner_ref;
	uint32_t process; /* the number of the one that has the counters and the rows */
	struct counters counters;
	uint64_t lag; /* of their last reading */
	struct {
		uint64_t calls, calls_before, began;
		uint32_t set;
		bool is_over;
	} turn; /* of the sets of events */
	char comm[COMM_SIZE];
	struct {
		uint64_t address;
		uint32_t function;
	} destinations[1 << DESTINATION_BITS]; /* of recent indirect jumps */
	struct labelled {
		uint64_t key;
		uint32_t site;
		hook_ref row;
	} labelled[1 << LABELLED_BITS]; /* recent rows whose label follows from one register */
	struct given begun;
	hook_ref recent[]; /* for each target, its last row */
};

/* The call of libc that a thread is in, as far as its end matters. */
struct attempt {
	bool execs, seals, stops_clock;
	const struct sock_fprog *filter; /* or NULL */
};

struct locals {
	/* A command's trampolines read these two. A fork clears what the first points to. */
	struct hook_tally *const *slot;
	int64_t negated_limit;
	struct thread *thread; /* or NULL, and then calls count under `refusal` */
	uint64_t busy;	       /* the position of the hook that is under way, or 0 */
	uint64_t signal_stack, signal_stack_size;
	const char *trampolines; /* that it is in, under a budget */
	uint32_t process, refusal;
	bool calibrating; /* inside a hook, which is not busy meanwhile */
	struct attempt attempt;
};

/* The threads of a running process have no thread-local storage for it. */
__attribute__((const)) struct locals *injected_local(void);
#ifdef INJECTED
#define local (*injected_local())
#else
extern __thread struct locals local;
#endif

/* Memory that grows a stretch at a time, and is never given back. */
struct pool {
	char *origins[STRETCHES]; /* of a mapped one: where unit 0 would be */
	uint64_t used, units;
	bool exhausted;
};

/* What a fork clears. */
struct unforked {
	uint32_t number;  /* of the process: 0 in a child until its first call */
	uint32_t loading; /* see INJECTION_LOADING */
	hook_ref buckets[1 << BUCKET_BITS] __attribute__((aligned(CACHE_LINE)));
};

_Static_assert(sizeof(struct unforked) <= INJECTION_RUNTIME - INJECTION_UNFORKED,
	       "an injection has no space for it");
_Static_assert(offsetof(struct unforked, loading) == INJECTION_LOADING - INJECTION_UNFORKED,
	       "funcstat looks for it there");

enum {
	FIRST_PROCESS = 1, /* the number of the one that has loaded the runtime */
	SETTLING = INT32_MAX,
};

struct process {
	const struct hooks *hooks;
	const struct hook_site *sites;
	struct unforked *unforked;
	struct run_counters *run_counters;
	struct hook_results *results; /* NULL in a child that has got none */
	struct pool shared, own;      /* the first has the results */
	uint32_t number, serial;
	uint32_t descriptors; /* that counters hold */
	struct thread *last_thread, *next_to_look_at;
	char comm[COMM_SIZE];
	struct hook_plan plan;
	bool careful;		      /* each hook measures its own cost */
	bool filtered;		      /* it has set a seccomp filter */
	uint32_t sealed, clockless;   /* system calls, or reading the clock, could kill it */
	uint64_t bases[HOOK_OBJECTS]; /* where each one's `low` is, while it is hooked */
	char *trampolines[HOOK_OBJECTS];
	const struct hook_loaded *files; /* for naming callers */
	bool *unjumped;			 /* see HOOK_UNJUMPED. None is ever set again */
	struct hook_tally **slots;	 /* see HOOK_SLOTS. A fork clears them */
	uint32_t slots_taken;		 /* in a command */
	struct injection *injection;	 /* NULL in a command */
};

extern struct process process;

INLINE const void *planned(hook_ref ref)
{
	return hooks_at(process.hooks, ref);
}

INLINE void *pool_at(const struct pool *pool, hook_ref ref)
{
	return pool->origins[stretch_of(ref)] + (size_t)ref * HOOK_UNIT;
}

INLINE void *shared(hook_ref ref)
{
	return pool_at(&process.shared, ref);
}

/* A child of a running process counts only with --inherit. */
INLINE bool is_followed(void)
{
	return !process.plan.only_pid || LOAD(process.unforked->number) == FIRST_PROCESS;
}

INLINE size_t frame_size(uint32_t values)
{
	return sizeof(struct frame) + values * sizeof(struct frame_value) + process.plan.given_size;
}

/* It follows the frame's values, in a run that keeps them. */
INLINE struct given *given_of(const struct frame *frame)
{
	return (struct given *)&frame->values[process.plan.values];
}

INLINE const struct formula *formula_of(const struct given *given)
{
	return (const struct formula *)planned(process.plan.formulas) + given->formula;
}

/* The depth is bounded here, as a signal handler may have left a hook half done. */
INLINE struct frame *frame_at(const struct thread *thread, uint32_t depth, uint32_t values)
{
	return (struct frame *)(thread->frames +
				(depth & (thread->capacity - 1)) * frame_size(values));
}

/* Takes work that is no part of a hook's usual cost out of the calls around it. */
INLINE void discount_since(struct thread *thread, uint64_t start)
{
	thread->spent[0] += process.careful ? 0 : (int64_t)(read_ticks() - start);
}

INLINE uint64_t label_of(const struct given *given)
{
	return given ? given->slots[formula_of(given)->label % SLOTS] : 0;
}

/* Whether trampolines have to be told where a call that has a frame may end. */
INLINE bool is_watching(void)
{
	return process.plan.budget || process.plan.recorder;
}

/* A hash of so many bits. */
INLINE uint32_t spread_bits(uint64_t key, int bits)
{
	return key * 0x9e3779b97f4a7c15 >> (64 - bits);
}

INLINE uint64_t thread_pointer(void)
{
	uint64_t pointer;

#ifdef __x86_64__
	__asm__("mov %%fs:0, %0" : "=r"(pointer));
#else
	__asm__("mrs %0, tpidr_el0" : "=r"(pointer));
#endif
	return pointer;
}

/* gate.S */
void plain_gate(void), entry_gate(void), careful_entry_gate(void), exit_gate(void);
void sampled_entry_gate(void), sampled_exit_gate(void);
extern void (*gates[HOOK_GATES])(void);
typedef void own_function(void (*argument)(void));
own_function own_empty, own_nesting, own_idling, own_counting, own_tallying;

/* hits.c */
void hook_hit(const struct hit *hit);
/* Returns the place for the gate's reading, or NULL. */
uint64_t *enter_timed(const struct hit *hit);
void leave_timed(const struct hit *hit, uint64_t ticks);
void leave_sampled(const struct hit *hit);

/* quick.c: the same, for the gates. */
uint64_t *hook_entry(const struct hit *hit);
void hook_exit(const struct hit *hit, uint32_t low, uint32_t high);

/* threads.c */
void thread_renew(void);
/* Makes the system calls of the thread's first call now. */
void thread_prepare(void);
bool thread_deepen(struct thread *thread);
void thread_park(struct thread *thread, const struct frame *frame);
void thread_forget_parked(struct thread *thread);
bool thread_has_ended(uint32_t tid);
struct frame *thread_parked(const struct thread *thread, uint64_t position, uint32_t function);

/* The first counts a call. If that ends the turn, the next calibration calls the second. */
void thread_count_turn(struct thread *thread);
void thread_next_turn(struct thread *thread);

/* tallies.c: gives the thread one, unless that of the state's last owner will do. */
void tally_attach(struct thread *thread, bool keeps_rows);
void tally_detach(struct thread *thread);
/* Lets that many more calls go untimed, or fewer. */
void tally_allow(struct thread *thread, uint32_t target, int calls);
/* Before a hit: takes what the trampolines' counting has cost out of the open calls. */
void tally_settle(struct thread *thread);
/* After it: tells the trampolines where a timed call may end. */
void tally_watch(struct thread *thread);

/* sampling.c */
bool sampling_is_due(const struct thread *thread, const struct hook_site *site);
/* Returns how many calls this one is to stand for, or 0 once it has been counted instead. */
uint32_t sampling_draw(struct thread *thread, const struct hook_site *site, struct hook_row *row,
		       bool may_time);
/* Once a timed call has ended. */
void sampling_learn(struct thread *thread, const struct frame *frame);
/* Adds the calls that a timed one stands for. */
void sampling_add(struct thread *thread, const struct frame *frame, uint32_t v,
		  struct sample sample);
/* Ends the gaps of targets that are no longer hot. */
void sampling_sweep(struct thread *thread, uint64_t now);

/* calibration.c */
void calibrate(struct thread *thread);

/* rows.c */
hook_ref row_find(struct thread *thread, uint32_t target, hook_ref parent, uint64_t caller,
		  const struct given *labels);
hook_ref chunk_new(struct thread *thread);
void refuse_call(uint32_t target, enum reason reason);

/* records.c */
void send_record(const struct thread *thread, struct call_record *record,
		 const struct given *given);
/* Sends an inner call's, or keeps it until the call around it has ended. */
void keep_inner(struct thread *thread, struct call_record *record, const struct given *given);
/* Sends what a root has had inside. Its own record follows. */
void hand_over_inner(struct thread *thread);

/* recorder.c: returns the tally that has the events, or NULL. */
struct hook_tally *recorder_attach(struct thread *thread);
/* With no root, it records for calibration. */
void recorder_start(struct thread *thread, const struct hit *hit, const struct frame *root);
void recorder_stop(struct thread *thread);
/* Returns whether that is all that the hit needs. */
bool recorder_takes(struct thread *thread, const struct hit *hit, uint64_t position);
bool recorder_is_on(const struct thread *thread);
/* In sixteenths of a tick: of an event that a trampoline writes, and of one that the runtime does.
 */
int64_t *recorder_costs(struct thread *thread);
/* The time of the last event that was inside the root. */
uint64_t recorder_latest(const struct thread *thread);
/* The ticks that recording has taken since it started. */
int64_t recorder_spent(const struct thread *thread);
/* Pairs the events that are left, and sends their calls. */
void recorder_hand_over(struct thread *thread);

/* formulas.c: with no hit, what the phase reads is unknown. */
enum verdict work_out(const struct thread *thread, struct given *given, uint32_t phase,
		      const struct hit *hit);
/* Acts on what a call's end has shown, and takes its row away if it does not count after all. */
void judge_end(struct thread *thread, struct frame *frame, const struct hit *hit);

/* regions.c: returns the target, or 0 for a region that is not measured. */
uint32_t region_target(uint64_t region, bool *only_inside);

/* pools.c: these two return zeroed memory, or none. */
hook_ref take_shared(size_t size);
void *take_own(size_t size);
/* Makes that file the results of this process. Returns 0 or a negative errno, as all below do. */
long results_adopt(long fd);
/* Maps ahead, for a time in which no system call can be made. */
void pools_reserve(void);
/* In a child, which lacks its parent's results: puts blank memory where they were. */
void results_blank(void);
void pools_unmap(void);

/*
 * control_socket.c: takes the descriptors of enum hook_memory. Some may have come even if it fails.
 */
long control_receive(long socket, int flags, int fds[HOOK_MEMORIES]);
/* Returns a socket. */
long control_connect(const char *name, bool abstract);
long control_request_plan(long socket, const char *token, enum knock_kind kind, int error_or_fd);

/* process.c */
long process_join(const int fds[HOOK_MEMORIES], struct unforked *unforked);
/* At the first call in a forked child. */
void process_settle(void);
void process_name_caller(struct hook_row *row);

/* trampolines.c: returns a place for those of an object, or NULL. */
char *trampolines_map(const struct hook_object *object, uint64_t base);
/* Fills in their first page. */
void trampolines_open(char *code);
/* Raises those of an object's USDT markers, or with -1 lowers them. */
void semaphores_change(const struct hook_object *object, uint64_t base, int change);
/* Has all of them take the gates that suit the process now. */
void trampolines_choose_gates(void);
/* Has those of a site call no gate. */
void trampolines_close(const struct hook_site *site);

/* The start of glibc's struct dl_find_object. */
struct found_object {
	uint64_t flags;
	void *start, *end;
	const struct link_map *map;
	void *unwind_table;
};

bool trampolines_find(uint64_t address, struct found_object *found);

/* filters.c: before and after a call of libc that may set a seccomp filter. */
void see_prctl(int option, uint64_t mode, uint64_t filter);
void see_seccomp(uint32_t operation, uint32_t flags, uint64_t filter);
void see_outcome(bool failed);
void seal_for_good(void);

/* execs.c */
struct exec_call {
	long folder; /* as execveat() has them */
	const char *path;
	char *const *words, *const *variables;
	long flags;
};

void exec_begins(const struct exec_call *call);
/* Once the call has failed, or the new program has loaded the runtime. */
void exec_forget(void);

/* services.c */
void serve(enum hook_service service, const struct hit *hit);
void see_signal_stack(void);

/* These depend on how the runtime has got in. */
void serve_own(enum hook_service service, const struct hit *hit);
/* At a thread's first call. Returns false if its calls count under `local.refusal` instead. */
bool thread_is_welcome(uint32_t tid);
/* Has the new program load the runtime. It may make the call itself, and so not return. */
void exec_pass_on(const struct exec_call *call, struct hook_exec *record);
/* What funcstat knows a file of `process.files` by, or 0. */
uint32_t name_of_file(uint32_t file);

#pragma GCC visibility pop
