/* The command line. */
#pragma once

#include "profile/compare/compare.h"
#include "run/run.h"
#include "view/data/rows.h"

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
	PROFILE = 1 << 13,
	ANNOTATE = 1 << 14,
};

struct options;

struct command {
	const char *name, *arguments, *summary, *details;
	enum command_id id;
	int (*run)(const struct options *options); /* returns the exit status */
	enum product product;
};

/* The shares by which --fail-above lets figures rise, or NAN. */
struct gate {
	bool given;
	double any, of[COMPARED]; /* the first names no figure */
};

struct options {
	const struct command *command;
	struct request request; /* of report and diff, the targets are files */
	const char *output, *listen, *base;
	const char *old, *new; /* commands */
	uint64_t repeats;
	struct gate gate;
	enum format format;
	struct arrangement arrangement;
	bool verify, histograms, each_interval, batch, list_names, list_events, list_lines, help;
};

/* The first word is the command's name. */
int options_parse(struct options *options, const struct command *command, int count, char **words);
void options_free(struct options *options);
void options_print_help(const struct command *command);
