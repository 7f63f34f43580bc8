/* How branches went. */
#include "e2e/e2e.h"

static json_object *branches(const char *arguments)
{
	must("funcstat branches --json -o run.json %s", arguments);
	return parse_report(read_file("run.json"));
}

static json_object *first_of_kind(json_object *target, const char *kind)
{
	json_object *all = at(target, "branches");

	for (size_t i = 0; i < json_object_array_length(all); i++)
		if (!strcmp(string(all, text("%zu/kind", i)), kind))
			return json_object_array_get_idx(all, i);
	fail_msg("no branch of the kind %s", kind);
	return NULL;
}

/* The program prints how often the CPU itself did not jump. */
TEST(branch_counts_are_exact_for_every_condition)
{
	json_object *run = branches("'condition_*' -- ./shapes conditions");
	char *stayed = out;

	assert_true(row_count(run) >= 17);
	for (size_t i = 0; i < row_count(run); i++) {
		json_object *target = row(run, text("condition_%02zu", i));
		long not_taken = strtol(stayed, &stayed, 10);

		assert_int_equal(json_object_array_length(at(target, "branches")), 1);
		assert_int_equal(number(target, "branches/0/not_taken"), not_taken);
		assert_int_equal(number(target, "branches/0/taken"),
				 number(target, "calls") - not_taken);
	}
}

TEST(branches_have_their_lines_changes_and_destinations)
{
	pid_t target = start_waiting("./ways 9");
	json_object *turn = row(branches(text("turn -p %d --ready-file ready", target)), "turn");
	json_object *test = first_of_kind(turn, "conditional"), *call = first_of_kind(turn, "call");

	/* Of 0, 0, 1 ... 8, two pass the test. The compiler chooses which way is taken. */
	assert_calls(turn, 10, 10);
	assert_int_equal(number(test, "taken") * number(test, "not_taken"), 2 * 8);
	assert_int_equal(number(test, "changes"), 1);
	assert_contains(string(test, "file"), "ways.c");
	assert_int_equal(number(call, "line"), number(test, "line") + 2);
	assert_int_equal(number(call, "destinations/left"), 4);
	assert_int_equal(number(call, "destinations/right"), 6);
	must("funcstat branches turn -- ./ways 19");
	assert_contains(out, " 14 to right\n");
	if (!getenv("FUNCSTAT_GUEST"))
		assert_contains(out, "if (n % 10 >= 7)");
	must("funcstat branches --csv by_table -- ./shapes exits");
	assert_contains(out, ",jump,");
	refuses(1, "takes whole functions", "branches turn+0..turn+0 -- ./ways");
}

TEST(the_path_of_each_call_is_in_order)
{
	must("funcstat branches --path --json turn -- ./ways 3");
	json_object *calls = parse_lines(out);

	assert_int_equal(json_object_array_length(calls), 4);
	assert_int_equal(json_object_array_length(at(calls, "2/path")), 2);
	assert_string_equal(string(calls, "1/path/1/to"), "left");
	assert_string_equal(string(calls, "2/path/1/to"), "right");
	assert_true(number(calls, "2/path/0/ts_ns") > number(calls, "2/ts_ns"));
	assert_true(number(calls, "2/path/1/ts_ns") > number(calls, "2/path/0/ts_ns"));
	assert_true(number(calls, "2/path/0/to") <= number(calls, "2/path/1/from"));
	assert_int_equal(number(calls, "2/lost_branches"), 0);
	must("funcstat branches --path --min 290ms turn -- ./ways 20");
	assert_contains(out, "-> right     call      ways.c:");
	must("funcstat branches --path --min 1h turn -- ./ways 5");
	assert_lacks(out, "->");
}

/* One call with more branches than can wait for its end. */
TEST(branches_that_a_path_loses_are_counted)
{
	need_host();
	must("funcstat branches --path --json spin -- ./ways -1100000 | jq '.lost_branches, (.path "
	     "| length) + .lost_branches' | xargs");
	char *rest;

	assert_true(strtol(out, &rest, 10) > 0);
	assert_int_equal(strtol(rest, NULL, 10), 1100000);
}

GUEST_TEST(branches_of_a_kernel_function)
{
	need_guest();
	pid_t target = start_waiting("./syscalls 13");
	json_object *read =
		row(branches(text("k:vfs_read -p %d --ready-file ready", target)), "vfs_read");
	json_object *first = first_of_kind(read, "conditional"), *all = at(read, "branches");
	int64_t reads = 0;

	/* Each call goes the same way, to the driver of /dev/zero. */
	assert_calls(read, 13, 13);
	assert_int_equal(number(first, "taken") + number(first, "not_taken"), 13);
	for (size_t i = 0; i < json_object_array_length(all); i++) {
		json_object *branch = json_object_array_get_idx(all, i), *count;

		assert_int_equal(number(branch, "taken") % 13, 0);
		if (!json_pointer_get(branch, "/destinations/read_zero", &count))
			reads += json_object_get_int64(count);
	}
	assert_int_equal(reads, 13);
}

/* callgrind gives each instruction's count, and before that of a branch how often it was taken. */
TEST(branch_counts_agree_with_callgrind)
{
	const char *sums =
		"/^fn=/ { mine = /^fn=inflate$/ } !mine { next } "
		"/^calls=/ { getline; next } /^jump=/ { getline; next } "
		"/^jcnd=/ { split(substr($1, 6), n, \"/\"); getline; taken[$1] += n[1]; next } "
		"/^0x/ { ran[$1] += $2 } END { for (a in ran) print a, taken[a] + 0, ran[a] }";
	int64_t passes = 0;

	need_host();
	must("cc -o inflates $SOURCE/tests/workloads/inflates.c -lz && valgrind -q "
	     "--tool=callgrind --collect-jumps=yes --dump-instr=yes --dump-line=no "
	     "--compress-pos=no --compress-strings=no --callgrind-out-file=jumps ./inflates");
	json_object *inflate = row(branches("-i inflate -- ./inflates"), "inflate");

	must("nm -D %s | grep ' inflate$'", string(inflate, "object"));
	long start = strtol(out, NULL, 16);

	must("echo; awk '%s' jumps", sums);
	for (size_t i = 0; i < json_object_array_length(at(inflate, "branches")); i++) {
		json_object *branch = at(inflate, text("branches/%zu", i));
		char *line = strstr(out, text("\n%#lx ", start + number(branch, "offset")));
		long taken = line ? strtol(strchr(line, ' '), &line, 10) : 0,
		     ran = line ? strtol(line, NULL, 10) : 0;

		if (strcmp(string(branch, "kind"), "conditional") != 0)
			continue;
		assert_int_equal(number(branch, "taken"), taken);
		assert_int_equal(number(branch, "not_taken"), ran - taken);
		passes += ran;
	}
	assert_true(passes > 1000);
}

static void check_hardware(const char *kind, const char *what)
{
	int status = sh("funcstat branches --json -o run.json --hw=%s burn -- ./plain 0 & sleep 1; "
			"touch stop; wait $!",
			kind);

	if (status) {
		assert_contains(err, "Leave --hw out: probes count branches exactly");
		need(false, what);
	}
	json_object *loop =
		first_of_kind(row(parse_report(read_file("run.json")), "burn"), "conditional");

	/* It goes round 200,000 times for each time that it ends. */
	assert_true(number(loop, "taken") > 100 * (number(loop, "not_taken") + 1));
}

TEST(branches_from_the_cpus_stacks)
{
	check_hardware("lbr", "LBR");
}

TEST(branches_from_the_cpus_trace)
{
	check_hardware("bts", "BTS");
}

TEST(without_the_hardware_the_way_by_probes_is_named)
{
	need(access("/sys/bus/event_source/devices/intel_bts", F_OK), "a CPU without BTS");
	refuses(1, "Leave --hw out", "branches --hw=bts turn -- ./ways");
	refuses(2, "bad value 'pt' for --hw", "branches --hw=pt turn -- ./ways");
}
