/* A run goes on when the file or the cgroup that it measures is replaced. */
#include "e2e/e2e.h"

static pid_t start_following(const char *command, const char *arguments)
{
	pid_t funcstat = start("funcstat %s --json -e time --ready-file began %s >run 2>said",
			       command, arguments);

	await("test -e began");
	return funcstat;
}

static char *stop(pid_t funcstat)
{
	kill(funcstat, SIGINT);
	assert_int_equal(finish(funcstat), 0);
	return read_file("run");
}

GUEST_TEST(a_process_of_the_old_file_still_counts_beside_the_new)
{
	need_guest();
	must("cp plain app");
	pid_t old = start_waiting("./app 7"),
	      funcstat = start_following("stat", "./app:leaf --by n");

	must("cp plain new && mv new app");
	await("grep -q 'app was replaced, and the new one is measured' said");
	must("./app 300 && touch ready");
	assert_int_equal(finish(old), 0);
	json_object *run = parse_report(stop(funcstat)), *first = row_labelled(run, "{'n': 0}");

	assert_calls(first, 2, 2);
	assert_int_equal(row_count(run), 300);
	assert_int_equal(number(run, "reattachments"), 1);
	assert_float_equal(json_object_get_double(at(first, "observed")),
			   1 - (double)number(run, "gap_ns") / (double)number(run, "duration_ns"),
			   1e-6);
	must("funcstat report --json run | cmp - run");
}

GUEST_TEST(a_trace_waits_for_a_build_that_has_its_function)
{
	need_guest();
	must("cp plain app");
	pid_t funcstat = start_following("trace", "./app:leaf");

	must("./app 3 && cp faults new && mv new app");
	await("grep -q 'the new ./app cannot be measured' said");
	must("cp plain new && mv new app");
	await("grep -q 'the new one is measured' said");
	must("./app 40");
	assert_int_equal(json_object_array_length(parse_lines(stop(funcstat))), 43);
}

GUEST_TEST(a_cgroup_that_is_made_again_is_followed)
{
	need_guest();
	const char *serve = "sh -c 'echo $$ >/sys/fs/cgroup/unit/cgroup.procs; exec ./plain %d'";

	must("mkdir /sys/fs/cgroup/unit");
	pid_t funcstat = start_following("stat", "./plain:leaf -G unit");

	must(serve, 5);
	await("rmdir /sys/fs/cgroup/unit");
	must("mkdir /sys/fs/cgroup/unit");
	await("grep -q 'unit was replaced' said");
	must(serve, 60);
	must("./plain 700");
	json_object *run = parse_report(stop(funcstat));

	assert_calls(row(run, "leaf"), 65, 65);
	assert_int_equal(number(run, "reattachments"), 1);
}
