/*
 * The control socket, where a new program gets the plan, and a forked child hands in the memory of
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

struct check_in {
	pid_t pid;
	int error; /* why it is not measured after all, or 0 for a program that has come */
};

typedef ARRAY(struct arrival) arrivals_t;
typedef ARRAY(struct check_in) check_ins_t;

struct control_address {
	char token[HOOK_TOKEN + 1]; /* keeps out all but the processes of this run */
	char *name;		    /* abstract */
	char *path;		    /* or NULL */
};

/* Its path is to be in that folder, if one is given. */
struct control_socket *control_new(const char *folder);
const struct control_address *control_address(const struct control_socket *control);
/* `fds` are the plan and the run's counters. Only the process `only` gets them, unless that is 0.
 */
int control_open(struct control_socket *control, const int *fds, pid_t only);
/* Lets the children of a running process in, if it has another network namespace. */
void control_extend_to(struct control_socket *control, pid_t pid);
/*
 * Makes results for a process, and sends them with the plan and the run's counters. Returns 0 or an
 * errno.
 */
int control_hand_out(struct control_socket *control, int socket, pid_t pid);

/* What has come since the last time. The caller frees it. */
arrivals_t control_take_arrivals(struct control_socket *control);
check_ins_t control_take_check_ins(struct control_socket *control);

/* What has been sent by now can still be taken. */
void control_shut(struct control_socket *control);
void control_free(struct control_socket *control);
