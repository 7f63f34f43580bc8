/* What a probe does when it is hit. A probe's cookie is the index of its site. */
#pragma once

#include <linux/types.h>

enum site_flag {
	SITE_ENTER = 1 << 0,
	SITE_LEAVE = 1 << 1,
	SITE_AGAIN = 1 << 2,	  /* jumps to an entry of its own function: no new call follows */
	SITE_RESCHEDULE = 1 << 3, /* in Go's scheduler, which does its `go_event` */
	SITE_PART = 1 << 4,	  /* enters a .part clone */
	SITE_HIJACKED = 1 << 5,	  /* a return probe ends the call, after its tail calls */
	SITE_GO = 1 << 6,
	SITE_KERNEL = 1 << 7,
	SITE_CALIBRATION = 1 << 8,

	/* Of a span, where SITE_AGAIN lets a pass that is open go on. */
	SITE_SPAN = 1 << 9,
	SITE_CLOSE = 1 << 10, /* ends a pass before this instruction; SITE_LEAVE ends it after */
	SITE_FORGET = 1 << 11,
	SITE_CALLEE = 1 << 12, /* counts only inside a call that does */
	SITE_BRANCH = 1 << 13, /* has a struct branch_site */
	SITE_PAIRED = 1 << 14, /* a SITE_CLOSE that the user named, and expects a beginning for */

	SITE_TAIL = 1 << 15, /* the call goes on in another function, whose exits are sites */
	SITE_CUT = 1 << 16,  /* a SITE_LEAVE that is a tail call, to a place that is not known */

	SITE_SERVICE = 1 << 17, /* a hook that the runtime needs for itself */
	SITE_VALUES = 1 << 18,	/* a hook that has a formula */

	/* The entries of the two functions that a span lies between. Their own calls do not count.
	 */
	SITE_BEGINS = 1 << 19,
	SITE_BEGINS_LATE = 1 << 20, /* its key is known only once it returns */
	SITE_ENDS = 1 << 21,
	SITE_ON_JUMP = 1 << 22,	   /* an entry, whose jump the kernel takes in the CPU's place */
	SITE_AFTER_JUMP = 1 << 23, /* in a function that only tail calls are followed into */
	SITE_CGO = 1 << 24,	   /* a goroutine is about to call C */
	SITE_ON_EDGE = 1 << 25,	   /* a pass begins only if the guard holds */
	/*
	 * An indirect call, which is measured from here to the instruction after it, whatever it
	 * leads to. With SITE_HIJACKED it is a jump, and ends with the call that it is in.
	 */
	SITE_INDIRECT = 1 << 26,
	SITE_SKIPS =
		1 << 27, /* the handler does its `instruction`, so that the kernel need not step */
	SITE_LEAF = 1 << 28, /* a callee whose own have no probes, so that none under it is known to
				be one */
	SITE_GATED =
		1
		<< 29, /* a hook that has the runtime count even the calls that it does not time */
	SITE_UNTIMED = 1 << 30, /* a calibration call that stands for one of those */
	SITE_BOUNDS = SITE_BEGINS | SITE_BEGINS_LATE | SITE_ENDS,
};

/* What tells the passes of a recursive function apart. */
enum frame_rule {
	FRAME_BY_DEPTH,
	FRAME_BY_SP,
	FRAME_BY_FP,
	FRAME_UNKNOWN,
	FRAME_BY_KEY, /* in any thread */
};

/* The ways of being probed, which each have their own cost. */
enum trap {
	TRAP_EMULATED,
	TRAP_STEPPED,
	TRAP_URETPROBE,
	TRAP_FENTRY,
	TRAP_KPROBE,
	TRAP_KERNEL_SITE, /* a kprobe inside a function */
	TRAP_TRACEPOINT,
	TRAPS,
};

/* Those of x86 that a handler can do itself. */
enum instruction {
	INSTRUCTION_OTHER,
	INSTRUCTION_RET,
	INSTRUCTION_ENDBR,
};

enum go_event {
	GO_SWITCHES, /* to another goroutine */
	GO_RUNS,     /* the one that is its argument, as with the next two */
	GO_YIELDS,
	GO_READIES,
	GO_PARKS, /* the current one */
};

enum guard_kind {
	GUARD_ALWAYS,
	GUARD_FLAGS,	/* `mask` has a bit for each state of the flags in which it jumps */
	GUARD_ZERO,	/* base & mask is zero */
	GUARD_NONZERO,	/* base & mask is not */
	GUARD_REGISTER, /* jumps to base, which is outside the function */
	GUARD_MEMORY,	/* jumps to *(base + index * scale + displacement), likewise */
};

/* The ids of functions count from 1. These bits mark those that are made up. */
enum {
	FUNCTION_OF_TARGET = 1 << 29, /* with a target's id, where no tail call is followed */
	FUNCTION_IN_CHAIN = 1 << 30,  /* with a frame's `links`, once another frame carries on */
};

enum {
	NO_REGISTER = 0xff,
	GUARD_RANGES = 2,
	IN_PAGE = 0xfff, /* the bits of an address that loading leaves as they are */
};

/* When a jump leaves its function. Registers are indexes of words in pt_regs. */
struct guard {
	__u64 mask;
	__s32 displacement;
	__u8 kind, base, index, scale;
	struct {
		__s32 start; /* from the jump */
		__u32 size;
	} inside[GUARD_RANGES];
};

struct site {
	__u32 target, flags;
	__u32 function; /* the id of the one that it is in, which a tail call may have led to */
	__u32 goes_to;	/* that of a SITE_TAIL's destination */
	__u8 trap;
	__u8 passed; /* instructions of the function that run before its entry probe, */
	__u8 pushed; /* and the bytes that they put on the stack */
	__u8 instruction;
	__u32 place; /* the same for all sites on one instruction. It ends with its IN_PAGE bits */
	__u32 entry; /* the IN_PAGE bits of the address at which its function begins */
	struct guard guard;
	__s32 frame_offset;
	__u16 frame, go_event;
	__u32 formula; /* counted from 1 */
	__u64 strays;  /* hits of a SITE_AFTER_JUMP that no measured call has made */
};

/* One for each site, used by those with SITE_BRANCH. */
struct branch_site {
	struct guard guard; /* when it is taken, or where it goes */
	__u64 ways[2];	    /* not taken, taken */
	__u64 changes;
	__u32 number; /* among the run's branches */
};
