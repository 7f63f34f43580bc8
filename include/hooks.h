/*
 * What funcstat gives the hook runtime: the plan, the trampolines and the patches. That memory is
 * sealed against writing, as the processes of a run can belong to different users. funcstat carries
 * the runtime inside itself, so the layout can change with any release, except as injection.h says.
 */
#pragma once

#include "arena.h"
#include "formula.h"
#include "site.h"
#include "ticks.h"

#define HOOKS_MAGIC 0x736b6f6f686e7566ULL
#define HOOKS_FILE "funcstat-hooks" /* the name of that memory */
/* "FILTERS:TOKEN:PATH": the seccomp filters that the command starts with, and funcstat's control
 * socket. */
#define HOOKS_VARIABLE "FUNCSTAT_HOOKS"

/* A place in the plan or in a process's results, counted in units from the start. 0 is none. */
typedef __u32 hook_ref;

enum {
	HOOK_UNIT = sizeof(struct chunk),
	HOOK_OBJECTS = 1024,
	HOOK_OBJECTS_AT = 912,
	HOOK_DEPTH = 4096,
	HOOK_STACK_POINTER = 0xff, /* in a formula, whose other registers are words of a hit */
	HOOK_FILES = 1024,
	HOOK_PATCH = 5, /* the most bytes of one */
	HOOK_TOKEN = 32,
#ifdef __x86_64__
	HOOK_PRESERVED = 6,	/* the first words of a hit: the registers that calls preserve, */
	HOOK_FRAME_POINTER = 1, /* and this one among them */
#else
	HOOK_PRESERVED = 12,
	HOOK_FRAME_POINTER = 10,
#endif
	HOOK_SYMBOL_FILE = 512, /* bytes before an unwind table, that describe it to a debugger */
};

/* The functions that the runtime hooks for its own use. */
enum hook_service {
	SERVICE_NONE,
	SERVICE_LOADER, /* the list of libraries has changed */
	SERVICE_EXECVE,
	SERVICE_EXECVEAT,
	SERVICE_FEXECVE,
	SERVICE_PRCTL,
	SERVICE_SYSCALL,
	SERVICE_RETURN,	     /* of any of those five */
	SERVICE_RAW_SECCOMP, /* a function that makes that system call itself */
	SERVICE_FORKED,
	SERVICE_SIGNAL_STACK,
	SERVICE_UNWINDER, /* it asks for the table of an address */
	SERVICE_REGION_BEGIN,
	SERVICE_REGION_END,
};

/* The ways into the runtime. Their addresses are the first page of an object's trampolines. */
enum hook_gate {
	GATE_PLAIN,
	GATE_ENTRY,
	GATE_EXIT,
	GATE_SERVICE, /* stays open once funcstat is gone */
	HOOK_GATES
};

/*
 * A function that tail calls lead to, such as free(), is mostly called in other ways. So its
 * trampolines call no gate unless a measured call has ever jumped at that stack pointer. They look
 * its low bits up in a table, which is aligned to its size and holds false once one has.
 *
 * Where the flags are free, a single comparison comes first. It lets the calls pass that are deeper
 * in the stack than any jump to that function has been, which another word of the first page tells.
 */
enum {
	HOOK_UNJUMPED = HOOK_GATES, /* the word of the first page that points to it */
	HOOK_POSITIONS = 1 << 16,
	HOOK_TEST_DEPTH = 144, /* how far they have lowered the stack pointer by then */
};

/*
 * Under a budget, a trampoline counts a call in its thread's tally, and calls no gate unless that
 * call is to be timed. It finds the tally by two more words of the first page. The second page
 * begins with an empty function that does the same, for calibration.
 */
enum {
	/* From the thread pointer: to the runtime's variables, or in a running process to an id. */
	HOOK_LOCAL = HOOK_UNJUMPED + 1,
	HOOK_SLOTS, /* the table in which the low bits of that id lead to the tally */
	HOOK_SLOT_COUNT = 1 << 16,
	HOOK_TALLY_DEPTH = 160, /* how far a trampoline has lowered the stack pointer by then */
};

/* The sites of the runtime's own empty functions, which come first. */
enum own_site {
	OWN_ENTRY,
	OWN_EXIT,
	OWN_JUMP,
	OWN_UNTIMED_ENTRY,
};

struct hook_site {
	__u32 flags, target, function, goes_to; /* as in struct site */
	hook_ref parent_mask;			/* all ones in a tree, and else 0 */
	__u32 formula;
	__u32 past_lowest; /* how far a jump's hook is past the word that it lowers, or 0 */
	__u16 object;
	__u8 service;
	bool indirect;	  /* a jump whose destination comes with the hit */
	__u8 passed;	  /* the function's instructions before the hook, */
	__u8 lead, trail; /* and the trampoline's own, before and after it */
	/* Of a span: what tells its passes apart, and where that register was at the function's
	 * entry. */
	__u8 frame, copy;
	__s32 frame_offset;
	struct {
		__u32 start, size;
	} inside[GUARD_RANGES];
};

/* How a word is corrected, once it is known where an object and its trampolines are. */
enum hook_fix {
	FIX_NONE,
	FIX_DISTANCE, /* x86: 32 bits, in bytes */
	FIX_BRANCH,   /* arm64: b */
	FIX_PAGE,     /* arm64: adrp */
	FIX_ADDRESS,  /* 64 bits */
	FIX_LOCAL,    /* x86, in a command: 32 bits, that get the word HOOK_LOCAL added */
};

/* Places in an object are counted from its `low`. */
struct hook_fixup {
	__u32 at, kind; /* in the trampolines */
	__s64 to;	/* in the object */
};

struct hook_patch {
	__u32 at, to; /* in the object, and in the trampolines */
	__u32 origin; /* the instruction that it stands for: `at`, unless it is a relay */
	__u64 offset; /* in the file */
	__u8 length, kind, before[HOOK_PATCH], after[HOOK_PATCH];
};

/* One whose exits are hooked. */
struct hook_function {
	__u32 at, id;
};

enum hook_failure {
	FAILED_NOT,
	FAILED_CHANGED, /* its code is not that of its file */
	FAILED_NO_PLACE,
	FAILED_FORBIDDEN,
	FAILED_FILTERED,
	FAILED_LATE, /* a running process loaded it while the hooks went in */
};

struct hook_object {
	__u64 device, inode, dynamic;
	__u64 low, high; /* all of it, as it is linked */
	hook_ref code, fixups, patches, functions;
	__u32 code_size, fixup_count, patch_count, function_count;
	__u32 unwind_at; /* in the code */
	/* For a running process: where each page with a patch is, and the file's bytes of each. */
	hook_ref pages, page_bytes;
	__u32 page_count;
	hook_ref semaphores; /* where those of its USDT markers are */
	__u32 semaphore_count;
};

/* The variables that have a program load the runtime. */
enum hook_setting {
	SETTING_PRELOAD,
	SETTING_SANITIZER,
	SETTING_SOCKET,
	HOOK_SETTINGS
};

struct hook_plan {
	struct arena_event events[MAX_VALUES]; /* the first stands for time */
	struct core_kinds kinds;
	__u64 skip, limit, minimum[MAX_VALUES];
	__u64 tick;		    /* in ns, with 32 bits after the point */
	__u32 values, instructions; /* the second has a bit for each value that counts those */
	__u32 targets;		    /* the runtime's own comes next, and then the regions */
	__u32 objects, site_count;
	__u32 only_pid; /* in running processes 1, for each to put in its own */
	__u32 page;
	__u32 sets, off_in_set[MAX_VALUES]; /* that take turns; a bit for each value */
	__u64 longest_turn;		    /* in ns, or 0 for any */
	__u32 record_count, given_size;	    /* the second is 0 unless frames keep their values */
	__u32 budget;			    /* for timing calls, in millionths; or 0 to time all */
	__u32 label_limit; /* the units of results from which on rows get no labels */
	hook_ref sites, patterns, formulas;
	hook_ref settings[HOOK_SETTINGS];    /* "NAME=VALUE", where VALUE goes before any other */
	hook_ref control_path, control_name; /* the second is an abstract address */
	char token[HOOK_TOKEN];
	bool records, record_givens;
	bool raw, by_thread, by_process, by_caller, by_value, per;
	bool reads_memory, may_read_memory;
	bool tree;
	bool tallies; /* trampolines count the calls that are not timed, or record them */
	bool inner_calls,
		holds_inner; /* the second until it is known whether their tree is wanted */
	bool recorder;	     /* trampolines write those calls' entries and exits */
	bool waits;	     /* for the reader, rather than lose a record */
};

struct hooks_head {
	__u64 magic;
	/* Set only while calls count. It is a robust futex, so the kernel clears it if funcstat
	 * dies. */
	__u32 owner;
	__u64 size;
	__u32 holder; /* another such futex, set for as long as the run lasts */
};

struct hooks {
	union {
		struct {
			struct hooks_head head;
			struct hook_plan plan;
		};
		char before_objects[HOOK_OBJECTS_AT];
	};
	struct hook_object objects[HOOK_OBJECTS];
};

/* A file that a process has loaded. A list of them ends with one that has no file. */
struct hook_loaded {
	__u64 bias;
	__u32 file; /* counted from 1, in a list of paths */
};

static inline const void *hooks_at(const struct hooks *hooks, hook_ref ref)
{
	return (const char *)hooks + (size_t)ref * HOOK_UNIT;
}

static inline __u64 hook_units(size_t size)
{
	return size / HOOK_UNIT + (size % HOOK_UNIT || !size);
}

static inline __u64 ticks_to_ns(__u64 ticks, __u64 tick)
{
	return (unsigned __int128)ticks * tick >> 32;
}

/* Once all earlier instructions have run. See TICK_SHIFT. */
static inline __u64 read_ticks(void)
{
#ifdef __x86_64__
	__u32 low, high;

	__asm__ volatile("lfence; rdtsc" : "=a"(low), "=d"(high) : : "memory");
	return (__u64)high << 32 | low;
#else
	__u64 ticks;

	__asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(ticks) : : "memory");
	return ticks << TICK_SHIFT;
#endif
}

/* As a recorder's trampolines read it: earlier instructions may still be under way. */
static inline __u64 read_ticks_unordered(void)
{
#ifdef __x86_64__
	return __builtin_ia32_rdtsc();
#else
	return read_ticks();
#endif
}
