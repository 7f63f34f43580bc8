/*
 * What funcstat shares with its agents, which make regions of Java's and Python's functions. An
 * agent connects to a socket, and gets one byte, which is true if it is only to list, with the
 * descriptors below. It answers with an error or with nothing, and hangs up.
 */
#pragma once

#include "arena.h"

#define PYTHON_VARIABLE "FUNCSTAT_PYTHON" /* the socket, for a command */
#define PYTHON_ENTRY "funcstat_python_enter"

enum agent_memory {
	AGENT_ARENA,
	AGENT_ORDERS,
	AGENT_BOARD,
	AGENT_MEMORIES
};

/* The first byte of a line on the board. It is written last. */
enum post {
	POST_NONE,
	POST_FUNCTION,
	POST_RESUMABLE, /* a generator or a coroutine */
	POST_OWNER,	/* a class or a module */
	POST_COMPLETE,	/* an owner whose functions have all been posted */
	POST_NOTE,
};

enum {
	BOARD_BYTES = 8 << 20,
	LONGEST_POST = 512,
	AGENT_PATH = 256
};

/* All agents of a run write to it. */
struct agent_board {
	__u64 used;
	__u64 overhead;		      /* ns, for calls that are not measured */
	bool matched[ARENA_PATTERNS]; /* by the offset of a pattern */
	char posts[BOARD_BYTES];      /* each ends with a 0 */
};

/* What funcstat writes into a running Python, for the code of runtime/python/entry.c. */
struct python_entry {
	int (*create)(unsigned long *thread, const void *attributes, void *(*start)(void *),
		      void *argument);
	int (*detach)(unsigned long thread);
	void *(*open)(const char *path, int flags);
	void *(*find)(void *library, const char *name);
	const char *(*explain)(void);
	char library[AGENT_PATH], socket[AGENT_PATH], name[sizeof(PYTHON_ENTRY)];
	int error; /* of making the thread */
	char problem[LONGEST_POST];
};
