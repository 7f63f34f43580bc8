/* Targets are found as the user means them. */
#include "e2e/e2e.h"

TEST(static_functions_aliases_and_clones)
{
	json_object *run =
		measure("-e time helper real_name other_name partial specialised with_cold "
			"picked -- ./names");

	assert_int_equal(row_count(run), 7);
	assert_calls(row(run, "helper (names.c)"), 10, 10);
	assert_calls(row(run, "helper (other.c)"), 20, 20);
	assert_calls(row(run, "real_name"), 10, 10);
	assert_string_equal(string(row(run, "real_name"), "aliases/0"), "other_name");
	/* 10 through its head, of which 4 go on into the part, and 10 straight into the part. */
	assert_calls(row(run, "partial"), 20, 20);
	assert_calls(row(run, "specialised"), 10, 10);
	assert_calls(row(run, "with_cold"), 10, 10);
	assert_calls(row(run, "picked"), 10, 10);
	must("grep -q partial.part.0 names && grep -q specialised.constprop names");
#ifdef __x86_64__
	must("grep -q with_cold.cold names");
#endif
	must("funcstat list './names:*'");
	assert_lacks(out, ".cold");
	assert_lacks(out, ".part");
}

TEST(programs_that_are_not_pie_or_are_static)
{
	assert_calls(row(measure("-e time real_name -- ./names-fixed"), "real_name"), 10, 10);
	json_object *run = measure("-e time real_name picked strlen -- ./names-static 1000");

	assert_calls(row(run, "real_name"), 10, 10);
	assert_calls(row(run, "picked"), 10, 10);
	int64_t others = number(measure("-e time strlen -- ./names-static 0"), "targets/0/calls");

	assert_calls(row(run, "strlen"), others + 1000, others + 1000);
}

TEST(stripped_programs_by_debug_link_and_build_id)
{
	json_object *run = measure("-e time helper with_cold -- ./names-linked");
	const char *id = string(run, "targets/0/build_id");

	assert_calls(row(run, "helper (other.c)"), 20, 20);
	assert_calls(row(run, "with_cold"), 10, 10);
	must("cp names-stripped bare");
	refuses(1, "The file is stripped", "list ./bare:helper");
	must("mkdir -p debug/.build-id/%.2s && cp names.debug debug/.build-id/%.2s/%s.debug", id,
	     id, id + 2);
	must("unshare -m sh -c 'mount --bind debug /usr/lib/debug && "
	     "funcstat stat --json -e time real_name -- ./bare'");
	assert_calls(row(parse_report(out), "real_name"), 10, 10);
}

TEST(a_stripped_go_program_still_has_its_names)
{
	json_object *run = measure("main.grow 'main.(*Pages).touch' -- ./goroutines-stripped");

	assert_calls(row(run, "main.grow"), 41, 41);
	assert_calls(row(run, "main.(*Pages).touch"), 30, 30);
	assert_string_equal(out, "820\n");
}

TEST(debuginfod_is_asked_only_if_the_environment_names_it)
{
	need_program("debuginfod-find");
	const char *id = string(measure("-e time real_name -- ./names"), "targets/0/build_id");

	must("cp names-stripped bare; mkdir -p served/buildid/%s; cp names.debug "
	     "served/buildid/%s/debuginfo",
	     id, id);
	refuses(1, "DEBUGINFOD_URLS", "list ./bare:real_name");
	must("DEBUGINFOD_CACHE_PATH=$PWD/cache DEBUGINFOD_URLS=file://$PWD/served "
	     "funcstat stat --json -e time real_name -- ./bare");
	assert_calls(row(parse_report(out), "real_name"), 10, 10);
}

TEST(versions_in_a_library_that_is_loaded_later)
{
	pid_t target = start_waiting("PLUGIN=./libplugin.so ./names");
	json_object *run = measure("-e time libplugin:versioned --ready-file ready -p %d", target);

	assert_contains(err, "is not loaded yet");
	assert_calls(row(run, "versioned"), 7, 7);
	assert_calls(row(run, "versioned@V1"), 2, 2);
	must("funcstat list ./libplugin.so:versioned@V1");
	assert_ptr_equal(strchr(out, '\n'), strrchr(out, '\n'));
}

TEST(a_program_that_was_replaced_or_deleted)
{
	for (const char **change = (const char *[]){ "rm app; cp cxx app", "rm app", NULL };
	     *change; change++) {
		must("rm -f app; cp plain app");
		pid_t target = start_waiting("./app 30");

		must("%s", *change);
		json_object *run =
			measure("-e time ./app:leaf from_left --ready-file ready -p %d", target);

		assert_calls(row(run, "leaf"), 30, 30);
		assert_calls(row(run, "from_left"), 8, 8);
	}
}

/* mempcpy shares memcpy's code, past its entry. */
ARM64_TEST(ifuncs_of_libc_measure_the_implementation)
{
	json_object *idle = measure("-e time libc:memcpy libc:strlen -- ./names");
	json_object *busy = measure("-e time libc:memcpy libc:strlen -- ./names 600");

	for (const char **name = (const char *[]){ "memcpy", "strlen", NULL }; *name; name++) {
		int64_t calls = number(row(idle, *name), "calls") + 600;

		assert_calls(row(busy, *name), calls, calls);
	}
	/* As for a process that may have chosen another implementation: all of them are probed. */
	must("funcstat list libc:memcpy 'libc:str*'");
	assert_lacks(out, "cannot be probed");
#ifdef __x86_64__
	busy = measure("-e time libc:memcpy -- ./names 0 500");
	assert_int_equal(number(row(busy, "memcpy"), "calls"),
			 number(row(idle, "memcpy"), "calls"));
#endif
}

TEST(overloads_and_templates_are_rows_of_their_own)
{
	json_object *run =
		measure("-e time ./cxx:ns::Table::find ns::twice 'ns::Table::operator*' -- ./cxx");

	assert_int_equal(row_count(run), 5);
	assert_calls(row(run, "ns::Table::find(int) const"), 12, 12);
	assert_calls(row(run, "ns::Table::find(char const*) const"), 5, 5);
	assert_calls(row(run, "ns::twice<int>(int)"), 3, 3);
	assert_calls(row(run, "ns::twice<double>(double)"), 7, 7);
	assert_calls(row(run, "ns::Table::operator*() const"), 5, 5);
	run = measure("-e time _ZNK2ns5Table4findEi 'ns::twice<double>' -- ./cxx");
	assert_int_equal(row_count(run), 2);
	assert_calls(row(run, "ns::Table::find(int) const"), 12, 12);
}

TEST(inlined_calls_count_and_their_places_are_said)
{
	json_object *run = measure("-e time partly everywhere -- ./names");

	assert_calls(row(run, "partly"), 20, 20);
	assert_calls(row(run, "everywhere"), 10, 10);
	assert_contains(err, "partly is inlined in main (names.c:");
	assert_calls(row(measure("-e time 'partl[y]' -- ./names"), "partly"), 10, 10);
	assert_contains(err, "inlined calls of partly are not counted");
	must("funcstat list ./names:everywhere");
	assert_contains(out, "everywhere  inlined in main (names.c:");
}
UNDER_HOOKS(NULL, inlined_calls_count_and_their_places_are_said)

TEST(a_bare_name_is_the_programs_else_its_libraries)
{
	json_object *run = measure("-e time fib printf -- ./recursion");

	assert_contains(string(row(run, "fib"), "object"), "/recursion");
	assert_contains(string(row(run, "printf"), "object"), "/libc.so.6");
	assert_calls(row(run, "printf"), 1, 1);
	must("PATH=$PWD:$PATH funcstat list 'recursion:f?b' libc:qsort");
	assert_contains(out, "/recursion:fib\n");
	assert_contains(out, "/libc.so.6:qsort");
}

TEST(paths_with_spaces_and_other_letters)
{
	must("mkdir 'my földer'; cp plain 'my földer/prögram 1'");
	json_object *run = measure("-e time 'my földer/prögram 1:leaf' -- 'my földer/prögram 1'");

	assert_calls(row(run, "leaf"), 100, 100);
	assert_contains(string(run, "targets/0/object"), "my földer/prögram 1");
}

TEST(a_process_in_a_container)
{
	must("mkdir -p root/bin; cp names-static root/bin/app; ln -s /bin/app root/link; ln -s "
	     "root/started .");
	pid_t outside = start("env AWAIT=ready unshare -m -p -f chroot root /bin/app");

	await("test -e root/started");
	must("cat /proc/%d/task/%d/children", outside, outside);
	pid_t target = (pid_t)strtol(out, NULL, 10);
	json_object *run = measure(
		"-e time --by process /link:real_name with_cold -p %d --ready-file root/ready",
		target);

	assert_calls(row(run, "real_name"), 10, 10);
	assert_calls(row(run, "with_cold"), 10, 10);
	assert_string_equal(string(run, "targets/0/object"), "/bin/app");
	assert_int_equal(number(run, "targets/0/pid"), target);
}

TEST(funcstat_inside_a_pid_namespace)
{
	must("unshare -m -p -f --mount-proc sh -c 'AWAIT=ready ./plain 40 & echo $! >pid; "
	     "until test -e started; do sleep 0.1; done; "
	     "funcstat stat --json -e time --by process leaf --ready-file ready -p $! && "
	     "funcstat stat --json -e time ./plain:leaf -- sh -c \"./plain 5; ./plain 6\"'");
	json_object *runs = parse_lines(out);

	assert_calls(at(runs, "0/targets/0"), 40, 40);
	assert_int_equal(number(runs, "0/targets/0/pid"), strtol(read_file("pid"), NULL, 10));
	assert_calls(at(runs, "1/targets/0"), 11, 11);
}

TEST(files_that_cannot_be_measured_get_a_clear_error)
{
	must("head -c 3000 plain >cut; head -c 30 plain >stub; echo '#!/bin/sh' >script; echo text "
	     ">text; "
	     "touch empty; mkdir folder; mkfifo pipe; cp plain narrow; cp plain foreign; "
	     "printf '\\1' | dd of=narrow bs=1 seek=4 conv=notrunc; "
	     "printf '\\363' | dd of=foreign bs=1 seek=18 conv=notrunc");
	refuses(1, "is truncated or corrupt", "list ./cut:leaf");
	refuses(1, "is truncated or corrupt", "list ./stub:leaf");
	refuses(1, "is a script", "list ./script:leaf");
	refuses(1, "is a 32-bit binary", "stat leaf -- ./narrow");
	refuses(1, "is not an ELF", "list ./text:leaf");
	refuses(1, "is empty", "list ./empty:leaf");
	refuses(1, "is a directory", "list ./folder:leaf");
	refuses(1, "is not a regular file", "list ./pipe:leaf");
	refuses(1, "is a 32-bit binary", "list ./narrow:leaf");
	refuses(1, "another architecture", "list ./foreign:leaf");
	refuses(1, "holds no code", "list ./names.debug:helper");
	refuses(1, "No such file", "list ./absent:leaf");
	refuses(1, "no library is named 'libabsent'", "list libabsent:leaf");
	refuses(1, "a_variable is data", "stat a_variable -- ./names");
	refuses(1, "has no size", "stat endless -- ./names");
	refuses(1, "Did you mean real_name", "stat ./names:reel_name -- ./names");
}

TEST(control_characters_never_reach_the_terminal)
{
	static const char *const commands[] = { "stat --by thread",
						"hist --by thread --csv",
						"stat --by thread --json",
						"trace --stack",
						"trace --chrome",
						"top --batch",
						"list" };

	for (size_t i = 0; i < sizeof(commands) / sizeof(*commands); i++) {
		must("funcstat %s '*evil*' -- ./names 2>&1", commands[i]);
		assert_contains(out, "=evil");
		assert_null(strpbrk(out, "\033\a\233\377"));
		if (strstr(commands[i], "--csv"))
			assert_contains(out, "\n\"'=evil\\x1b[2J\\xc2\\x9b,\\xff\",");
		if (strstr(commands[i], "--json"))
			assert_contains(out, "\"=evil\\u001b[2J\\u009b,\\\\xff\"");
	}
}
