/* Each process of a command is measured, or named with its cause; and so is the way that it ends.
 */
#include "e2e/e2e.h"

static json_object *work_after(const char *options, const char *mode)
{
	return row(measure("-e time %s ./execs:work -- ./execs %s", options, mode), "work");
}

ARM64_TEST(hooks_follow_an_exec_with_an_environment_of_its_own)
{
	must("chmod 755 .");
	for (const char **mode =
		     (const char *[]){ "fexecve", "syscall", "execveat", "spawn", "user", NULL };
	     *mode; mode++) {
		assert_calls(work_after("--hook", *mode), 1010, 1010);
		assert_string_equal(out, "OWN=1\nLD_PRELOAD=libm.so.6\n");
		assert_lacks(err, "did not reach");
	}
}

ARM64_TEST(hooks_follow_a_child_in_a_chroot)
{
	assert_calls(work_after("--hook", "chroot"), 1010, 1010);
}

ARM64_TEST(a_program_that_hooks_do_not_reach_has_its_cause)
{
	assert_calls(work_after("--hook", "instruction"), 10, 10);
	assert_contains(err, "did not reach 1 process (execs), whose calls are missing. The parent "
			     "called exec without libc");
	assert_calls(work_after("--hook", "few"), 10, 10);
	assert_contains(err, "The runtime could not start: there were too few descriptors");
}

TEST(hooks_reach_the_children_of_go)
{
	need_host();
	must("echo 'package main; import \"os/exec\"; func main() { exec.Command(\"./plain\", "
	     "\"5\").Run(); c := exec.Command(\"./names\"); c.Env = []string{}; c.Run() }' "
	     ">parent.go; "
	     "GOCACHE=$SOURCE/.cache/go CGO_ENABLED=0 go build parent.go");
	assert_calls(row(measure("--hook ./plain:leaf -- ./parent"), "leaf"), 5, 5);
	assert_contains(err, "(parent), whose calls are missing. A static program");
	assert_contains(err,
			"(names), whose calls are missing. The parent called exec without libc");
}

TEST(a_program_that_cannot_see_the_runtime_is_not_warned_by_the_loader)
{
	need_host();
	measure("--hook ./plain:leaf -- unshare --mount sh -c 'mount -t tmpfs none /tmp/funcstat-0 "
		"&& "
		"exec ./plain'");
	assert_lacks(err, "ld.so");
	assert_contains(err, "The runtime's file cannot be seen from there");
}

TEST(a_daemon_is_waited_for_or_said_to_run)
{
	assert_calls(work_after("-d 600", "daemon"), 1010, 1010);
	assert_calls(work_after("--inherit", "daemon"), 1010, 1010);
	assert_lacks(err, "still run");
	json_object *run = measure("-e time ./execs:work -- env AWAIT=go ./execs daemon");

	assert_calls(row(run, "work"), 10, 10);
	must("touch go");
	assert_contains(json_object_to_json_string(at(run, "notes")),
			"1 process of the command still runs (execs)");
}
UNDER_HOOKS(NULL, a_daemon_is_waited_for_or_said_to_run)

GUEST_TEST(probes_come_back_after_an_exec_by_a_second_thread)
{
	pid_t target = start_waiting("./execs thread");

	assert_calls(row(measure("-e time work -p %d --ready-file ready", target), "work"), 1000,
		     1000);
	assert_contains(err, "a second thread called exec, and the probes were back");
	assert_lacks(err, "the main thread ended");
}

TEST(a_death_by_a_signal_is_said_first)
{
	assert_int_equal(sh("funcstat stat -e time --json -o run.json get -- ./limits crash"), 139);
	assert_contains(string(parse_report(read_file("run.json")), "notes/0"),
			"limits died of SIGSEGV");
	assert_contains(err, "can be the cause");
	assert_int_equal(sh("funcstat stat --hook ./limits:get -- sh -c './limits crash; exit'"),
			 139);
	assert_contains(err, "child died of SIGSEGV. The hooks run inside it");
	assert_int_equal(sh("funcstat stat ./limits:get -- sh -c 'kill -USR1 $$'"), 138);
	assert_contains(
		err, "died of SIGUSR1, so the figures are of an unfinished run. funcstat did not");
}

TEST(a_core_dump_has_its_true_backtrace)
{
	need_host();
	need(!sh("grep -qx core /proc/sys/kernel/core_pattern"), "cores in the current folder");
	must("gcc -D_GNU_SOURCE -O1 -g -o crash -xc - <<END\n"
	     "__attribute__((noipa)) long get(long *pair) { return pair[0] * 3 + pair[1]; }\n"
	     "__attribute__((noipa)) long between(long *pair) { return get(pair) + 1; }\n"
	     "int main(void) { return between(0) != 0; }\nEND");
	for (const char **way = (const char *[]){ "", "--hook", NULL }; *way; way++) {
		assert_int_equal(
			sh("rm -f core*; ulimit -c unlimited; funcstat stat %s get -- ./crash",
			   *way),
			139);
		must("gdb -batch -ex 'echo frames\\n' -ex bt crash core* | sed '1,/^frames/d' | "
		     "grep -oE "
		     "'[a-z_?]+ \\(' | grep -v funcstat_trampoline | tr -d '(\\n'");
		assert_string_equal(out, "get between main ");
	}
}

TEST(an_object_is_named_by_the_link_that_started_it)
{
	must("mkdir here there; cp plain here/real; ln -s real here/served; cp plain there/served");
	pid_t target = start_waiting("here/served");

	must("PATH=$PWD/there:$PATH funcstat stat -e time --json -o run.json served:leaf -p %d "
	     "--ready-file ready",
	     target);
	assert_calls(row(parse_report(read_file("run.json")), "leaf"), 100, 100);
}
