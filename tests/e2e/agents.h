/* What the tests of Java's and Python's functions share. */
#pragma once

#include "e2e/servers.h"

/* In its own pid namespace, with a /tmp that funcstat does not see. It keeps the test's folder. */
#define IN_CONTAINER                                                                               \
	"unshare --mount --pid --net --fork --kill-child --mount-proc sh -c 'mount --bind . /mnt " \
	"&& "                                                                                      \
	"mount --bind $SERVERS/.. /media && mount -t tmpfs none /tmp && mkdir -p $SERVERS && "     \
	"mount --bind /media $SERVERS/.. && cd /mnt && exec \"$@\"' sh "

static inline pid_t only_child(pid_t parent)
{
	return (pid_t)strtol(read_file(text("/proc/%d/task/%d/children", parent, parent)), NULL,
			     10);
}

/* Each of the shops calls these in its checkout, and the last one's save takes 100 ms. */
static inline void assert_slow_checkout(json_object *rows, const char *price, const char *save)
{
	int found = 0;

	for (size_t i = 0; i < json_object_array_length(rows); i++) {
		json_object *call = json_object_array_get_idx(rows, i);

		assert_int_equal(json_object_array_length(at(call, "calls")), 3);
		assert_int_equal(number(call, "lost_calls"), 0);
		assert_string_equal(string(call, "calls/1/name"), price);
		assert_string_equal(string(call, "calls/2/name"), save);
		found += number(call, "calls/2/events/time") >= 99000000;
	}
	assert_int_equal(found, 1);
}

static inline void assert_explained(const char *arguments, const char *cause)
{
	must("funcstat explain --json -o run.json --min 90ms %s", arguments);
	json_object *run = parse_report(read_file("run.json")), *slow = at(run, "targets/0/slow");

	assert_int_equal(row_count(run), 1);
	assert_int_equal(number(slow, "calls") + number(run, "targets/0/typical/calls"), 100);
	assert_contains(string(run, "targets/0/finding"), cause);
	assert_true(number(slow, "blocked_ns") >= 95000000);
	assert_int_equal(number(slow, "running_ns") + number(slow, "waiting_ns") +
				 number(slow, "blocked_ns"),
			 number(slow, "events/time/sum"));
}
