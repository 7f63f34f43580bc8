/*
 * The room: what funcstat maps into a running process for the hook runtime. It starts with a record
 * of all that the runtime has done to the process, so that a later funcstat can undo it, in a child
 * of the process too.
 */
#pragma once

#include "hook_results.h"

#define ROOM_MAGIC 0x6d6f6f73044f3ba0ULL

/* Offsets, which suit pages of up to 64 KiB. */
enum {
	ROOM_STACK_END = 0x20000,
	ROOM_UNFORKED = ROOM_STACK_END,
	ROOM_RUNTIME = 0x50000,
	/* A room is first a shared mapping of this size with no access, and its end stays one. */
	ROOM_SIZE = 0xf0000,
	ROOM_THREADS = 256,
};

/* What the runtime does on a thread of its own, which then ends. */
enum errand {
	ERRAND_NONE,
	ERRAND_JOIN,	 /* takes the plan, and maps the places that funcstat then writes code to */
	ERRAND_WITHDRAW, /* puts the file's pages back, once the patches are gone */
	ERRAND_VACATE,	 /* unmaps all but the room, once no thread is in it */
	ERRAND_REPLACE,	 /* after joining: puts copies in the place of the pages to be patched */
};

struct room_object {
	__u64 base; /* where its `low` is, or 0 if the process does not have it */
	__u64 code, code_size;
	__u64 parked; /* where the file's own pages wait, */
	__u64 parked_count, parked_size;
};

struct room {
	__u64 magic, entry;
	__u64 unwind_table;	   /* of the runtime */
	__u64 memory, memory_size; /* of the plan */
	__s32 sockets[2];
	__s32 error, failure; /* of joining: an errno, or an enum hook_failure */
	__s32 id_offset; /* from a thread's pointer to a word that tells it from an earlier one */
	bool joined, patched, withdrawn;
	bool deserted; /* no thread is in the runtime or the trampolines */
	bool counters_closed;
	bool placed;				   /* the first half of `joined` */
	__u32 thread_count, threads[ROOM_THREADS]; /* the only ones that count, if any */
	struct room_object objects[HOOK_OBJECTS];
	struct hook_loaded files[HOOK_FILES];
};

_Static_assert(sizeof(struct room) < ROOM_STACK_END * 3 / 4, "the rest is a stack");
/* Any later funcstat reads these, so nothing in them moves, and an errand keeps its number. */
_Static_assert(offsetof(struct room, objects) == 1096 && offsetof(struct room, files) == 50248 &&
		       offsetof(struct hooks, head.holder) == 24 &&
		       offsetof(struct hooks, objects) == HOOK_OBJECTS_AT &&
		       offsetof(struct hook_object, page_bytes) == 80 &&
		       sizeof(struct hook_object) == 96 && sizeof(struct hook_patch) == 40 &&
		       sizeof(struct room) == 66632 && HOOK_UNIT == 256,
	       "the hooks of an earlier release could not be undone");
