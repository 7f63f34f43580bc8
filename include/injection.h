/*
 * The injection: what funcstat maps into a running process for the hook runtime. It starts with a
 * record of all that the runtime has done to the process, so that a later funcstat can undo it, in
 * a child of the process too.
 */
#pragma once

#include "hook_results.h"

#define INJECTION_MAGIC 0x6d6f6f73044f3ba0ULL

/* Offsets, which suit pages of up to 64 KiB. */
enum {
	INJECTION_STACK_END = 0x20000,
	INJECTION_UNFORKED = INJECTION_STACK_END,
	/* A word that is set while the runtime hooks a library that has just been loaded. */
	INJECTION_LOADING = INJECTION_UNFORKED + 4,
	INJECTION_RUNTIME = 0x50000,
	/* An injection is first a shared mapping of this size with no access, and its end stays
	 * one. */
	INJECTION_SIZE = 0xf0000,
	INJECTION_THREADS = 256,
};

/* What the runtime does on a thread of its own, which then ends. */
enum remote_call {
	REMOTE_NONE,
	REMOTE_JOIN,	 /* takes the plan, and maps the places that funcstat then writes code to */
	REMOTE_WITHDRAW, /* puts the file's pages back, once the patches are gone */
	REMOTE_VACATE,	 /* unmaps all but the injection, once no thread is in it */
	REMOTE_REPLACE,	 /* after joining: puts copies in the place of the pages to be patched */
};

struct injected_object {
	__u64 base; /* where its `low` is, or 0 if the process does not have it */
	__u64 code, code_size;
	__u64 parked; /* where the file's own pages wait, */
	__u64 parked_count, parked_size;
};

struct injection {
	__u64 magic, entry;
	__u64 unwind_table;	   /* of the runtime */
	__u64 memory, memory_size; /* of the plan */
	__s32 sockets[2];
	__s32 error, failure; /* of joining: an errno, or an enum hook_failure */
	__s32 id_offset; /* from a thread's pointer to a word that tells it from an earlier one */
	bool joined, patched, withdrawn;
	bool quiescent; /* no thread is in the runtime or the trampolines */
	bool counters_closed;
	bool placed;					/* the first half of `joined` */
	__u32 thread_count, threads[INJECTION_THREADS]; /* the only ones that count, if any */
	struct injected_object objects[HOOK_OBJECTS];
	struct hook_loaded files[HOOK_FILES];

	/* Only the funcstat that has made the injection reads these. */
	__u64 loader_list;	  /* its struct r_debug, or 0 if libraries are not followed */
	bool tried[HOOK_OBJECTS]; /* it is loaded, and may be running with no hooks */
};

_Static_assert(sizeof(struct injection) < INJECTION_STACK_END * 3 / 4, "the rest is a stack");
/* Any later funcstat reads these, so nothing in them moves, and a remote call keeps its number. */
_Static_assert(offsetof(struct injection, objects) == 1096 &&
		       offsetof(struct injection, files) == 50248 &&
		       offsetof(struct hooks, head.holder) == 24 &&
		       offsetof(struct hooks, objects) == HOOK_OBJECTS_AT &&
		       offsetof(struct hook_object, page_bytes) == 80 &&
		       sizeof(struct hook_object) == 96 && sizeof(struct hook_patch) == 40 &&
		       offsetof(struct injection, loader_list) == 66632 && HOOK_UNIT == 256,
	       "the hooks of an earlier release could not be undone");
