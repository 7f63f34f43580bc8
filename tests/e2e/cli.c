/* Options, errors, exit statuses and the forms of a report. */
#include "e2e/e2e.h"

TEST(wrong_calls_exit_2_and_name_the_cause)
{
	refuses(2, "Usage:", "");
	refuses(2, "Did you mean stat", "sttat");
	refuses(2, "needs a function", "stat -- true");
	refuses(2, "no option --nope", "stat leaf --nope");
	refuses(2, "no option --stack", "hist leaf --stack");
	refuses(2, "Put -- before a command", "stat libc:malloc ls -R");
	refuses(2, "-p needs a value", "stat leaf -p");
	refuses(2, "bad value '5x' for -d", "stat leaf -d 5x");
	refuses(2, "bad value 'cpu,,moon' for --by", "stat leaf --by cpu,,moon");
	refuses(2, "only one of", "stat leaf --json --csv");
	refuses(2, "no command follows", "stat leaf --");
	refuses(2, "Did you mean page-faults", "stat -e page-fault leaf -- ./plain");
	refuses(2, "takes one perf event", "events -- ./plain");
	refuses(2, "Add -e cs", "trace -e time --min cs=1 leaf -- ./plain");
}

TEST(failures_exit_1_and_do_not_run_the_command)
{
	refuses(1, "no such process: 4194000", "stat leaf -p 4194000");
	refuses(1, "no such command on PATH", "stat leaf -- absent");
	refuses(1, "CPU 1000 is not online", "stat libc:malloc -C 1000 -- touch ran");
	refuses(1, "Did you mean leaf", "stat ./plain:laef -- touch ran");
	refuses(1, "cannot write absent/out", "stat ./plain:leaf -o absent/out -- touch ran");
	refuses(1, "no probes that can reach it",
		"stat --without uprobes ./plain:leaf -- touch ran");
	assert_int_equal(access("ran", F_OK), -1);
}

/* A new user namespace has none of root's powers over the kernel. */
TEST(without_privileges_it_says_sudo)
{
	/* Without privileges, the build may be out of reach in its owner's home. */
	must("mkdir own; cp \"$(which funcstat)\" plain own");
	assert_int_equal(sh("unshare -U own/funcstat stat own/plain:leaf -d 1"), 1);
	assert_contains(err, "with sudo");
	assert_int_equal(sh("unshare -U own/funcstat stat k:vfs_read -- own/plain"), 1);
	assert_contains(err, "sudo");
	assert_int_equal(sh("unshare -U own/funcstat doctor"), 1);
	assert_contains(out, "privileges    missing");
	must("unshare -U own/funcstat list own/plain:leaf");
}

TEST(the_exit_status_is_the_commands)
{
	assert_int_equal(sh("funcstat stat -e time ./plain:leaf -- sh -c 'exit 7'"), 7);
	assert_int_equal(sh("funcstat stat -e time ./plain:leaf -- sh -c 'kill -9 $$'"), 137);
	assert_contains(out, "leaf");
}

static void assert_fits(const char *report)
{
	for (const char *end; (end = strchr(report, '\n')); report = end + 1)
		assert_in_range(end - report, 0, 80);
}

TEST(text_reports_fit_80_columns_and_say_what_was_not_measured)
{
	must("LC_ALL=C funcstat stat --off-cpu -e faults may_throw catches 'ns::*' -- ./cxx");
	assert_fits(out);
	assert_lacks(out, "\033");
	assert_contains(out, "off CPU");
	assert_contains(out, "! 10 calls of may_throw not measured, unwound");
	assert_contains(out, "They made a call ");
	must("funcstat stat -e time tail_indirect tail_direct -- ./shapes exits");
	assert_fits(out);
	assert_contains(out, "! 10 calls of tail_indirect cut short at a tail call");
	must("LC_ALL=C funcstat hist -e faults outer -- ./faults nested");
	assert_fits(out);
	assert_contains(out, "outer: 10 calls\n\n  faults: mean 11, p50 11, p90 11, p99 11\n");
	assert_contains(out, "       11                    10  100% ####");
}

TEST(csv_has_a_line_for_each_row_and_event)
{
	must("funcstat stat --csv -e faults outer -- ./faults nested | cut -d, -f1,5-18 | grep -v "
	     ",time,");
	assert_string_equal(
		out,
		"name,event,unit,calls,measured,count,sum,self,floor,mean,min,p50,p90,p99,max\n"
		"outer,faults,count,10,10,10,110,110,0,11.00,11,11,11,11,11\n");
}

TEST(a_report_that_cannot_be_written_is_not_lost)
{
	assert_int_equal(sh("funcstat stat -e time leaf --json -o /dev/full -- ./plain"), 1);
	assert_contains(err, "No space left");
	assert_calls(row(parse_report(out), "leaf"), 100, 100);
	must("echo old >kept");
	refuses(1, "no function", "stat ./plain:absent -o kept -- ./plain");
	assert_string_equal(read_file("kept"), "old\n");
}

TEST(doctor_list_and_help)
{
	must("funcstat doctor --without kprobes");
	assert_fits(out);
	assert_contains(out, "btf           ok");
	assert_contains(out, "CONFIG_KPROBE_EVENTS");
	must("funcstat list --events");
	assert_contains(out, "\npage-faults\n");
	assert_int_equal(!!strstr(out, "\ninstructions\n"), has("pmu"));
	must("funcstat --help; for c in stat hist top trace events list; do funcstat $c -h; done");
	assert_fits(out);
}

TEST(a_closed_standard_output_is_an_error_before_the_run)
{
	refuses(1, "standard output: it is closed", "stat libc:malloc -i -- touch ran >&-");
	assert_int_equal(access("ran", F_OK), -1);
	refuses(1, "cannot write to standard output", "list ./plain:leaf >&-");
	refuses(1, "No space left", "--help >/dev/full");
	assert_calls(row(measure("-e time leaf -- ./plain <&- >&- 2>&-"), "leaf"), 100, 100);
}

TEST(a_link_that_was_planted_is_not_followed)
{
	must("mkdir private; ln -s private/file ready; ln -s private folder; chown -h 4242 ready "
	     "folder");
	refuses(1, "is a symbolic link", "stat --ready-file ready leaf -- ./plain");
	refuses(1, "folder is a symbolic link of another user",
		"stat --ready-file folder/file leaf -- ./plain");
	refuses(1, "ready is a symbolic link of another user", "stat -o ready leaf -- ./plain");
	must("ls private");
	assert_string_equal(out, "");
}

TEST(the_command_line_takes_what_people_type)
{
	pid_t first = start_waiting("./plain 3"), second = start_waiting("./plain 50");

	refuses(2, "stat has no option --duraton. Did you mean --duration",
		"stat leaf --duraton=1");
	refuses(2, "bad value '' for -p", "stat leaf -p \"$(pidof absent)\"");
	must("funcstat help stat");
	assert_contains(out, "Usage: funcstat stat ");
	must("funcstat list -p %d %d leaf", first, second);
	json_object *run =
		measure("-e time leaf --by pid --ready-file ready -p '%d %d'", first, second);

	assert_int_equal(row_count(run), 2);
	assert_calls(row_with(run, "process", text("plain %d", second)), 50, 50);
	assert_int_equal(row_count(measure("-e time leaf --by tid -- ./plain 5 3")), 3);
	must("ln plain other || ln -s plain other");
	run = measure("-e time main --by comm -- sh -c './plain; ./plain; ./other; true'");
	assert_calls(row_with(run, "comm", "plain"), 2, 2);
	assert_calls(row_with(run, "comm", "other"), 1, 1);
	must("funcstat report --json run.json | cmp - run.json");
	assert_calls(node(measure("-e time work --callees 2 -- ./plain 4"), "work;from_left;leaf"),
		     1, 1);
	must("funcstat stat --html leaf -- ./plain && funcstat hist --html leaf -- ./plain");
	assert_contains(out, "<svg");
}

TEST(rows_are_sorted_by_any_column)
{
	const char *names =
		"funcstat stat -e faults --sort %s step inner descend -- ./cases | awk "
		"'/^faults/ { getline a; getline b; getline c; print a, b, c }' | tr -dc "
		"'a-z ' | xargs";

	must(names, "calls");
	assert_string_equal(out, "descend inner step\n");
	must(names, "max");
	assert_contains(out, "step ");
	assert_int_equal(*out, 's');
	must("funcstat stat -e time --json --sort name step risky guard -- ./cases");
	assert_string_equal(string(parse_report(out), "targets/0/name"), "guard");
	refuses(2, "bad value 'size' for --sort", "stat --sort size step");
}

TEST(a_tree_leads_with_time_and_folds_what_is_small)
{
	measure("--tree -e faults step inner -- ./cases");
	must("sed 's/\"sum\":[0-9]*,\"self\":[0-9]*,\"floor\"/\"sum\":800,\"self\":0,\"floor\"/g' "
	     "run.json | sed 's/\\(\"step\",\"inner\"\\][^[]*\"sum\":\\)800/\\1200/' >known.json");
	must("funcstat report known.json");
	assert_true(strstr(out, "\ntime ") < strstr(out, "\nfaults "));
	assert_contains(out, "calls  share   total");
	assert_contains(out, " 20  25.0%");
	must("funcstat report --min-share 30%% known.json");
	assert_lacks(out, "inner");
	assert_contains(out, "(1 node folded, each under 30% of its root's time)");
}

TEST(top_gives_whole_names_in_a_batch)
{
	need_host();
	const char *name =
		"a_function_whose_name_is_far_too_long_for_any_column_of_the_table_of_top";

	must("objcopy --redefine-sym leaf=%s plain wordy && funcstat top --batch 'a_f*' -- ./wordy",
	     name);
	assert_contains(out, name);
}
