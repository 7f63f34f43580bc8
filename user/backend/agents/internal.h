/* What the files that deal with agents share. */
#pragma once

#include <pthread.h>

#include "agent_board.h"
#include "backend/agents/agents.h"
#include "support/carried.h"

#define CARRIED(name) name, name##_end - name

extern const unsigned char java_agent[], java_agent_end[], java_weaver[], java_weaver_end[],
	python_agent[], python_agent_end[], python_entry_code[], python_entry_code_end[];

/* A socket at which agents get their memory, in a folder that their process can see. */
struct meeting {
	struct carried_folder folder;
	char *name, *path;
	int listener, fds[AGENT_MEMORIES];
	pid_t ancestor; /* of the processes that may come */
	bool only_lists;
};

struct agents {
	enum language language;
	bool only_lists, running;
	int board_fd;
	struct agent_board *board; /* the programs can write anything to it */

	/* Of a command. */
	struct meeting meeting;
	pthread_t host;
	pthread_mutex_t lock; /* for the next two */
	unsigned joined;
	struct strings refusals;

	/* What has been read from the board. */
	size_t read;
	struct strings posts[POST_NOTE + 1];
	size_t notes_told;
	bool told[ARENA_PATTERNS];   /* that a pattern has no match: so far, */
	bool failed[ARENA_PATTERNS]; /* or for good */
	bool told_of_resumes;
};

/* meeting.c */
int meeting_open(struct meeting *meeting, const char *root);
void meeting_close(struct meeting *meeting);
/* Serves one agent, and gives its answer to free. NULL if none has come in that time, or with -1
 * ever. */
char *meeting_hold(const struct meeting *meeting, int ms);

/* These give what the runtime takes to load the agent: the file, or the file and its options. */
char *java_install(const struct meeting *meeting);
char *python_install(const struct meeting *meeting);
/* These return the agent's answer, or else NULL once they have reported why there is none. */
char *java_enter(const struct meeting *meeting, const struct program *program);
char *python_enter(const struct meeting *meeting, const struct program *program);

enum {
	AGENT_PATIENCE_MS = 30000
};
