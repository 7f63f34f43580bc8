/*
 * What the files of the hook runtime share. It runs between any two instructions of a program, so
 * it calls nothing of libc and uses only the general registers.
 */
#pragma once

#include <link.h>
#include <stdint.h>

#include "room.h"
#include "runtime/hooks/gate.h"
#include "runtime/own_counters.h"

/* So that the runtime needs no relocation. */
#pragma GCC visibility push(hidden)

#define INLINE static inline __attribute__((always_inline))
#define RARELY(condition) __builtin_expect(!!(condition), 0)

enum {
	DESTINATION_BITS = 6,
	LABELLED_BITS = 7
};

/* The program's registers, as a trampoline and then the gate have pushed them. */
struct hit {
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

/* A call, or a region, that is open. */
struct frame {
	uint64_t position, returns_to;
	struct hook_row *row; /* or NULL if it does not count */
	uint32_t function, target;
	hook_ref around; /* the row of the innermost frame that counts */
	uint32_t epoch;	 /* of the counters */
	union {
		uint64_t unusual;
		struct {
			uint16_t links; /* frames below that have jumped here, and end with it */
			bool jumped, again, part, callee, region, revived;
		};
	};
	struct frame_value values[];
};

/* It is in the shared memory, but its pointers are those of its owner's process. */
struct thread {
	struct hook_owner owner;
	char *frames; /* the first is a sentinel */
	uint32_t depth, room;
	int32_t until_calibration, period; /* calls */
	uint32_t identity;		   /* tells its rows from those of others */
	uint32_t epoch;			   /* changes whenever the counters have had a gap */
	uint32_t valid;			   /* a bit for each value of `now` */
	int64_t half_cost, idle_cost;	   /* of an entry or an exit, and of any other hit */
	int64_t late; /* what an exit has spent since its reading, beyond that */
	uint64_t now[MAX_VALUES], after[MAX_VALUES]; /* at the start and the end of this hit */
	int64_t spent[MAX_VALUES];		     /* by all hooks so far */
	int64_t floor[MAX_VALUES];		     /* what an empty function reads */
	struct frame_value *stamp;		     /* takes the reading at the end of this hit */
	struct frame_value unstamped[MAX_VALUES];
	hook_ref self, frames_ref, parked;
	uint32_t process; /* the number of the one that has the counters */
	struct counters counters;
	uint64_t lag; /* of their last reading */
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

struct locals {
	struct thread *thread; /* or NULL, and then calls count under `refusal` */
	uint64_t busy;	       /* the position of the hook that is under way, or 0 */
	uint64_t unread;       /* takes a reading that no call needs */
	uint64_t signal_stack, signal_stack_size;
	uint32_t process, refusal;
};

/* No loader has made room for it in the threads of a running process. */
__attribute__((const)) struct locals *injected_local(void);
#ifdef INJECTED
#define local (*injected_local())
#else
extern __thread struct locals local;
#endif

struct process {
	struct hooks *hooks;
	const struct hook_site *sites;
	uint32_t *number;      /* of this process, in a page that a fork clears */
	uint32_t first_number; /* what that was before any fork */
	char comm[COMM_SIZE];
	struct hook_plan plan;
	bool careful;		      /* each hook measures its own cost */
	bool sealed, clockless;	      /* system calls, or reading the clock, could kill it */
	uint64_t bases[HOOK_OBJECTS]; /* where each one's `low` is, while it is hooked */
	char *trampolines[HOOK_OBJECTS];
	const struct hook_loaded *files; /* for naming callers */
	bool *unjumped;			 /* see HOOK_UNJUMPED. None is ever set again */
	struct room *room;		 /* NULL in a command */
};

extern struct process process;

INLINE void *shared(hook_ref ref)
{
	return hooks_at(process.hooks, ref);
}

INLINE hook_ref ref_of(const void *place)
{
	return ((const char *)place - (const char *)process.hooks) / HOOK_UNIT;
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
	return (const struct formula *)shared(process.plan.formulas) + given->formula;
}

/* The depth is bounded here, as a signal handler may have left a hook half done. */
INLINE struct frame *frame_at(const struct thread *thread, uint32_t depth, uint32_t values)
{
	return (struct frame *)(thread->frames + (depth & (thread->room - 1)) * frame_size(values));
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

/* A hash of so many bits. */
INLINE uint32_t spread_bits(uint64_t key, int bits)
{
	return key * 0x9e3779b97f4a7c15 >> (64 - bits);
}

/* gate.S */
void plain_gate(void), entry_gate(void), careful_entry_gate(void), exit_gate(void);
extern void (*gates[HOOK_GATES])(void);
void own_empty(void), own_nesting(void), own_idling(void);

/* calls.c */
void hook_hit(const struct hit *hit);
/* Gives the place for the gate's reading. */
uint64_t *enter_timed(const struct hit *hit);
void leave_timed(const struct hit *hit, uint64_t ticks);

/* quick.c: the same, for the gates. */
uint64_t *hook_entry(const struct hit *hit);
void hook_exit(const struct hit *hit, uint32_t low, uint32_t high);

/* threads.c */
void thread_renew(void);
bool thread_deepen(struct thread *thread);
void thread_park(struct thread *thread, const struct frame *frame);
struct frame *thread_parked(const struct thread *thread, uint64_t position, uint32_t function);

/* calibration.c */
void calibrate(struct thread *thread);

/* rows.c */
hook_ref row_find(struct thread *thread, uint32_t target, hook_ref parent, uint64_t caller,
		  const struct given *labels);
hook_ref chunk_new(struct thread *thread);
void refuse_call(uint32_t target, enum reason reason);
void send_record(const struct thread *thread, struct call_record *record,
		 const struct given *given);

/* formulas.c: with no hit, what the phase reads is unknown. */
enum verdict work_out(const struct thread *thread, struct given *given, uint32_t phase,
		      const struct hit *hit);
/* Acts on what a call's end has shown, and takes its row away if it does not count after all. */
void judge_end(struct thread *thread, struct frame *frame, const struct hit *hit);

/* regions.c: gives the target, or 0 for a region that is not measured. */
uint32_t region_target(uint64_t region);

/* process.c: gives false if the process cannot be measured. `number` is a page of its own. */
bool process_join(struct hooks *hooks, uint32_t *number);
void process_name_caller(struct hook_row *row);

/* trampolines.c: gives NULL, or an object's trampolines with what has gone wrong with them. */
char *trampolines_map(const struct hook_object *object, uint64_t base, enum hook_failure *failure);
/* Has all of them take the gate that reads no clock. */
void trampolines_avoid_clock(void);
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

/* services.c */
void serve(enum hook_service service, const struct hit *hit);
void exec_arrived(void);
void see_signal_stack(void);

/* These depend on how the runtime has got in. */
void serve_own(enum hook_service service, const struct hit *hit);
/* At a thread's first call. Gives false if its calls count under `local.refusal` instead. */
bool thread_is_welcome(uint32_t tid);

#pragma GCC visibility pop
