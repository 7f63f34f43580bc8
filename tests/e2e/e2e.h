/* Each test runs in a new folder that has the workloads in it, with funcstat on PATH. */
#pragma once

#include <json-c/json.h>
#include <signal.h>
#include <sys/types.h>
#include <time.h>
#include <unistd.h>

#include "harness.h"

#define FORMAT __attribute__((format(printf, 1, 2)))

#define EACH_OF(name, ...)                                                                         \
	for (const char **name = (const char *[]){ __VA_ARGS__, NULL }; *name; name++)

#define NOBODY "setpriv --reuid nobody --regid nogroup --clear-groups "

/* Of the last command. */
extern char *out, *err;

/* Texts and JSON last until the test ends. A long loop lets go of those of each turn. */
char *keep_text(char *text);
json_object *keep_json(json_object *json);
struct kept *kept_so_far(void);
void forget_since(struct kept *mark);

/* These take shell commands. */
FORMAT int sh(const char *format, ...);
FORMAT void must(const char *format, ...);
FORMAT pid_t start(const char *format, ...);
int finish(pid_t pid);

/* Repeats a command until it succeeds. */
FORMAT void await(const char *format, ...);

/* Starts a workload, which then waits for the file "ready". */
FORMAT pid_t start_waiting(const char *format, ...);

/* Runs funcstat, which must fail with this status and message. */
void refuses(int status, const char *message, const char *arguments);

/* In ns, by CLOCK_MONOTONIC. */
int64_t now(void);
char *read_file(const char *path);
FORMAT char *text(const char *format, ...);

/* Runs `funcstat stat` with these arguments, and loads its report. */
FORMAT json_object *measure(const char *format, ...);

/* The same for a running process, until it is stopped. Its messages go to the file "said". */
pid_t start_funcstat(const char *arguments, pid_t process);
json_object *stop_funcstat(pid_t funcstat);

/* Runs a test once more, with measure() taking hooks. */
#define UNDER_HOOKS(place, name)                                                                   \
	TEST_FOR(place, name##_under_hooks)                                                        \
	{                                                                                          \
		hooked = true;                                                                     \
		name(state);                                                                       \
	}
/* The same, with a budget. That times the first 200 calls of a function. */
#define UNDER_BUDGET(place, name)                                                                  \
	TEST_FOR(place, name##_under_a_budget)                                                     \
	{                                                                                          \
		hooked = true;                                                                     \
		budget = "--max-overhead 10%";                                                     \
		name(state);                                                                       \
	}
extern bool hooked;
extern const char *budget; /* that option, or "" */

/* Also checks what holds for every report. */
json_object *parse_report(const char *json);
json_object *parse_lines(const char *lines);
json_object *row(json_object *report, const char *name);
json_object *row_with(json_object *report, const char *key, const char *value);
/* The row that has exactly these labels, written as JSON with ' for ". */
json_object *row_labelled(json_object *report, const char *labels);
/* Runs `funcstat trace`, and loads its rows. */
FORMAT json_object *trace(const char *format, ...);
/* The JSON is written with ' for ". */
json_object *json_of(const char *json);
#define assert_json(object, json)                                                                  \
	assert_string_equal(json_object_to_json_string(object),                                    \
			    json_object_to_json_string(json_of(json)))
size_t row_count(json_object *report);
/* Of a tree. The path is written as in folded stacks. */
json_object *node(json_object *run, const char *wanted);
/* Checks each function that both have. Gives how many were called. */
size_t assert_same_calls(json_object *by_hooks, json_object *by_probes);

/* By a JSON pointer without its first slash. */
json_object *at(json_object *object, const char *path);
int64_t number(json_object *object, const char *path);
const char *string(json_object *object, const char *path);

#define assert_calls(target, all, measured)                                                        \
	do {                                                                                       \
		json_object *checked = target;                                                     \
		if (number(checked, "calls") != (all) ||                                           \
		    number(checked, "measured") != (measured))                                     \
			printf("# %.600s\n", json_object_to_json_string(checked));                 \
		assert_int_equal(number(checked, "calls"), all);                                   \
		assert_int_equal(number(checked, "measured"), measured);                           \
	} while (0)

/* Every call has this value. */
#define assert_always(target, event, value)                                                        \
	do {                                                                                       \
		json_object *checked = target;                                                     \
		assert_int_equal(number(checked, "events/" event "/count"),                        \
				 number(checked, "calls"));                                        \
		assert_int_equal(number(checked, "events/" event "/min"), value);                  \
		assert_int_equal(number(checked, "events/" event "/max"), value);                  \
	} while (0)

/* Gives the items of a JavaScript array, worked out in page.html, with a | between them. */
char *in_browser(const char *items);

/* Whether `funcstat doctor` finds it. */
bool has(const char *feature);
void need_guest(void);
/* The x86 guests have /dev/vda and /dev/nvme0n1, each with an ext4. */
void need_disk(void);
/* Compilers and other tools, with $SOURCE and $STAGE, where funcstat is installed. */
void need_host(void);
/* QEMU's arm64 PMU counts exactly, with a cycle for each instruction. */
bool has_exact_pmu(void);
void need_exact_pmu(void);
void need_program(const char *name);
