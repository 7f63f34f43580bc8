/* The command line. */
#pragma once

#include <sched.h>

#include "profile/compare.h"
#include "session/session.h"
#include "view/rows.h"

enum {
	EXIT_USAGE = 2
};

#define DEFAULT_ADDRESS "127.0.0.1:9469"

enum command_id {
	STAT = 1 << 0,
	HIST = 1 << 1,
	TOP = 1 << 2,
	TRACE = 1 << 3,
	EVENTS = 1 << 4,
	LIST = 1 << 5,
	DOCTOR = 1 << 6,
	BRANCHES = 1 << 7,
	REPORT = 1 << 8,
	DIFF = 1 << 9,
	SERVE = 1 << 10,
	EXPLAIN = 1 << 11,
	COMPARING = 1 << 12,
};

struct options;

struct command {
	const char *name, *arguments, *summary, *details;
	enum command_id id;
	int (*run)(struct options *options); /* gives the exit status */
};

/* The shares by which --fail-above lets figures rise, or NAN. */
struct gate {
	bool given;
	double any, of[COMPARED]; /* the first names no figure */
};

struct options {
	const struct command *command;
	struct strings targets, regions, event_lists, minimums;
	pids_t pids, tids;
	cpu_set_t cpus;
	struct strings words; /* all, as they were given */
	char **argv;	      /* after "--" */
	const char *cgroup, *output, *ready_file, *user, *listen, *base;
	const char *old, *new;		    /* commands */
	uint64_t duration, delay, interval; /* in ns */
	uint64_t limit, skip, period, callees, repeats;
	double budget;
	struct gate gate;
	enum hardware hardware;
	struct splits splits;
	struct query_words query;
	enum return_mode returns;
	enum format format;
	bool verify, tree, paths, histograms, each_interval, list_names;
	bool hook, raw, off_cpu, inherit, no_inherit, stacks, batch, list_events, list_lines, help;
};

/* The first word is the command's name. */
int options_parse(struct options *options, const struct command *command, int count, char **words);
void options_free(struct options *options);
void options_print_help(const struct command *command);
extern const char *const hardware_names[];
