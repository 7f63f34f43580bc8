/*
 * The door: a socket where a new program gets the plan, and a forked child hands in the memory of
 * its results. It has a thread of its own, as programs wait there.
 */
#pragma once

#include <sys/types.h>

#include "hook_results.h"
#include "support/array.h"

struct arrival {
	pid_t pid;
	int fd; /* of its results, which are locked for as long as it maps them */
};

struct visit {
	pid_t pid;
	int error; /* why it is not measured after all, or 0 for a program that has come */
};

typedef ARRAY(struct arrival) arrivals_t;
typedef ARRAY(struct visit) visits_t;

struct door_address {
	char token[HOOK_TOKEN + 1]; /* keeps out all but the processes of this run */
	char *name;		    /* abstract */
	char *path;		    /* or NULL */
};

/* Its path is to be in that folder, if one is given. */
struct door *door_new(const char *folder);
const struct door_address *door_address(const struct door *door);
/* `fds` are the plan and the tally. Only the process `only` gets them, unless that is 0. */
int door_open(struct door *door, const int *fds, pid_t only);
/* Lets the children of a running process in, if it has another network namespace. */
void door_extend_to(struct door *door, pid_t pid);
/* Makes results for a process, and sends them with the plan and the tally. Gives 0 or an errno. */
int door_hand_out(struct door *door, int socket, pid_t pid);

/* What has come since the last time. The caller frees it. */
arrivals_t door_take_arrivals(struct door *door);
visits_t door_take_visits(struct door *door);

/* What has been sent by now can still be taken. */
void door_shut(struct door *door);
void door_free(struct door *door);
