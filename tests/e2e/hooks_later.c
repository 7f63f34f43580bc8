/* Hooks in the libraries that a running process loads later. */
#include "e2e/e2e.h"

#define PLUGIN "--hook -e time ./libplugin.so:new_one"

ARM64_TEST(a_running_process_gets_hooks_in_what_it_loads_later)
{
	pid_t target = start_waiting("./loads 5"), funcstat = start_funcstat(PLUGIN, target);

	await("test -e loaded");
	assert_calls(row(stop_funcstat(funcstat), "new_one"), 100, 100);
	assert_lacks(read_file("said"), "missing");
	/* Probes need the file's own pages, and the next run finds nothing in its way. */
	funcstat = start_funcstat(PLUGIN, target);
	assert_calls(row(stop_funcstat(funcstat), "new_one"), 0, 0);
	funcstat = start_funcstat("./libplugin.so:new_one", target);
	must("touch stop");
	assert_int_equal(finish(target), 0);
	assert_int_equal(finish(funcstat), 0);
	assert_calls(row(parse_report(read_file("run.json")), "new_one"), 10, 10);
}
UNDER_BUDGET(NULL, a_running_process_gets_hooks_in_what_it_loads_later)

TEST(a_library_that_is_never_loaded_is_named)
{
	pid_t target = start_waiting("./plain 0");

	measure("%s -d 10ms -p %d", PLUGIN, target);
	assert_contains(err, "no process loaded ");
}

/* The library may go just as funcstat comes, which is then refused. */
static void come_and_go_beside(const char *workload, int rounds)
{
	pid_t target = start_waiting("%s", workload);
	int measured = 0;

	must("touch ready");
	rounds = getenv("SOAK") ? 1000 : getenv("FUNCSTAT_GUEST") ? 6 : rounds;
	for (int i = 0; i < rounds || !measured; i++) {
		assert_true(i < 2000);
		unlink("run.json");
		if (!sh("%s funcstat stat --json -o run.json %s -d 20ms -p %d",
			i % 4 == 3 ? "timeout -s KILL 0.05" : "", PLUGIN, target))
			measured += number(row(parse_report(read_file("run.json")), "new_one"),
					   "calls") > 0;
	}
	must("touch stop");
	assert_int_equal(finish(target), 0);
}

TEST(hooks_come_and_go_while_a_library_does)
{
	come_and_go_beside("./loads 0", 40);
}

TEST(hooks_come_and_go_while_a_library_is_half_loaded)
{
	come_and_go_beside("./loads 0 slowly", 250);
}

TEST(a_semaphore_is_raised_only_while_hooks_are_in_a_running_process)
{
	need_host();
	pid_t target = start("/usr/bin/python3 -c 'import gc, time; open(\"started\", \"w\")\n"
			     "while 1: time.sleep(0.01); gc.collect()'");

	await("test -e started");
	json_object *run = measure("--hook usdt:python:gc__start..gc__done -n 5 -p %d", target);

	assert_int_equal(number(run, "targets/0/measured"), 5);
	assert_true(number(run, "targets/0/events/time/min") > 0);
	must("readelf -n /usr/bin/python3 | grep -A1 'Name: gc__start' | grep -o 'Semaphore: "
	     ".*'");
	must("dd if=/proc/%d/mem bs=1 count=2 skip=%ld status=none | od -An -tu2 | tr -d ' '",
	     target, strtol(out + strlen("Semaphore: "), NULL, 16));
	assert_string_equal(out, "0\n");
}
