/* Kernel functions, which only guests have probes for. */
#include "e2e/e2e.h"

static void check_reads(const char *options, const char *probe)
{
	pid_t target = start_waiting("./syscalls 123");
	json_object *run = measure(
		"%s -e page-faults vfs_read k:vfs_write -p %d --ready-file ready", options, target);

	assert_calls(row(run, "vfs_read"), 123, 123);
	assert_calls(row(run, "vfs_write"), 123, 123);
	assert_always(row(run, "vfs_read"), "page-faults", 5);
	assert_string_equal(string(row(run, "vfs_read"), "object"), "kernel");
	assert_string_equal(string(row(run, "vfs_read"), "probe"), probe);
}

GUEST_TEST(kernel_calls_by_fentry)
{
	need_guest();
	need(has("fentry"), "fentry");
	check_reads("", "fentry+fexit");
}

GUEST_TEST(kernel_calls_by_kprobe)
{
	need_guest();
	check_reads("--without fentry", "kprobe+kretprobe");
	if (has("kprobe-multi"))
		check_reads("--without fentry --without kprobe-multi", "kprobe+kretprobe");
}

TEST(a_kernel_without_probes_is_explained_and_the_command_does_not_run)
{
	refuses(1, "this kernel has no kprobes and refuses fentry",
		"stat --without kprobes --without fentry vfs_read -- touch ran");
	assert_int_equal(access("ran", F_OK), -1);
}

GUEST_TEST(kernel_calls_nest_in_user_calls)
{
	need_guest();
	pid_t target = start_waiting("./syscalls 20");
	json_object *run = measure("-e page-faults fill vfs_read -p %d --ready-file ready", target);

	assert_always(row(run, "fill"), "page-faults", 5);
	assert_int_equal(number(row(run, "fill"), "events/page-faults/self"), 0);
	assert_int_equal(number(row(run, "vfs_read"), "events/page-faults/self"), 100);
}

ARM64_TEST(kernel_callers_and_stacks)
{
	need_guest();
	json_object *run = measure("-e time --by caller vfs_write -- ./syscalls 9");

	assert_calls(row_with(run, "caller", "ksys_write"), 9, 9);
	must("funcstat trace -e time --stack vfs_write -- ./syscalls 1");
	assert_contains(out, "\tksys_write\n");
	assert_contains(out, "\tput\n\tmain\n");
}

GUEST_TEST(everyones_kernel_calls)
{
	need_guest();
	pid_t funcstat = start(
		"funcstat stat --json -e time --by process vfs_write --ready-file ready >report");

	await("test -e ready");
	pid_t target = start("./syscalls 77");

	finish(target);
	kill(funcstat, SIGINT);
	assert_int_equal(finish(funcstat), 0);
	assert_calls(row_with(parse_report(read_file("report")), "pid", text("%d", target)), 77,
		     77);
}

/* Timers interrupt whatever runs, the idle task too. The kernel counts them itself. */
GUEST_TEST(functions_in_interrupts_are_measured)
{
	const char *ticks = "awk '/LOC:|arch_timer/ { for (i = 2; $i ~ /^[0-9]+$/; i++) n += $i } "
			    "END { print n }' /proc/interrupts";

	need_guest();
	must("%s", ticks);
	long before = strtol(out, NULL, 10);
	json_object *tick = row(measure("-e time hrtimer_interrupt -d 1.5"), "hrtimer_interrupt");

	must("%s", ticks);
	assert_in_range(number(tick, "measured"), 1, number(tick, "calls"));
	assert_true(number(tick, "calls") <= strtol(out, NULL, 10) - before);
	assert_null(json_object_object_get(at(tick, "unmeasured"), "unwound"));
}

/* Each reading of /proc/net/dev asks the module's one device for its statistics. */
GUEST_TEST(functions_of_a_module)
{
	need_guest();
	must("insmod /dummy.ko");
	json_object *run = measure(
		"-e time dummy_get_stats64 -- cat /proc/net/dev /proc/net/dev /proc/net/dev");

	assert_calls(row(run, "dummy_get_stats64"), 3, 3);
	assert_string_equal(string(run, "targets/0/object"), "dummy");
	run = measure("-e time 'dummy:*stats64' -- cat /proc/net/dev");
	assert_int_equal(row_count(run), 1);
	assert_calls(row(run, "dummy_get_stats64"), 1, 1);
	refuses(1, "no function matches 'vfs_read' in the module dummy",
		"stat dummy:vfs_read -d 1");
}

/* Several files have a static m_show. That of /proc/self/mounts runs once for each mount. */
GUEST_TEST(kernel_functions_of_one_name)
{
	need_guest();
	must("grep -c ' t m_show$' /proc/kallsyms");
	long namesakes = strtol(out, NULL, 10);

	assert_true(namesakes > 1);
	/* Newer kernels have a mount below the root, which shows only as a parent's id. */
	must("cut -d' ' -f1,2 /proc/self/mountinfo | tr ' ' '\\n' | sort -u | wc -l");
	long mounts = strtol(out, NULL, 10);
	json_object *run = measure("-e time k:m_show -- cat /proc/self/mounts");

	assert_int_equal(row_count(run), namesakes);
	assert_calls(at(run, "targets/0"), mounts, mounts);
	assert_calls(at(run, "targets/1"), 0, 0);
	assert_string_not_equal(string(run, "targets/0/name"), string(run, "targets/1/name"));
}

/* BTF has one name for an address, and none for a clone. */
GUEST_TEST(kernel_functions_that_btf_lacks)
{
	need_guest();
	must("grep -m1 -E ' t (tcp|shmem)_[a-z_]*[.](isra|constprop)[.]0$' /proc/kallsyms "
	     "| cut -d' ' -f3 | cut -d. -f1");
	char *cloned = text("%.*s", (int)strcspn(out, "\n"), out);
	json_object *run = measure("-e time k:%s 'k:__*_sys_getppid' -- sh -c true", cloned);

	assert_string_equal(string(row(run, cloned), "probe"), "kprobe+kretprobe");
	assert_calls(at(run, "targets/0"), 1, 1);
}

GUEST_TEST(a_glob_leaves_out_what_is_unsafe_and_goes_on)
{
	need_guest();
	/* Without multi links each probe takes a grace period to remove, so take fewer. */
	json_object *run = measure("-e task-clock '%s' -- ./syscalls 50",
				   has("kprobe-multi") ? "k:*lock*" : "k:*[en_]_lock");

	assert_contains(err, "left out ");
	assert_true(row_count(run) > 20);
	assert_true(number(run, "targets/0/measured") > 0);
	assert_lacks(read_file("run.json"), "__pfx_");
	assert_lacks(read_file("run.json"), "\"name\":\"__rcu_read_lock");
	refuses(1, "the probes themselves depend on it",
		"stat k:migrate_disable k:bpf_ktime_get_ns -- true");
	assert_int_equal(sh("dmesg | grep -E 'BUG:|WARNING:|rcu_.*stall'"), 1);
}

/* The first instruction after that offset, which is odd, unless one begins there. */
static long offset_in(const char *function, long offset)
{
	sh("funcstat stat k:%s+%ld..%s+0xfffff -d 1", function, offset, function);
	const char *next = strstr(err, "will do is +");

	return next ? strtol(next + strlen("will do is +"), NULL, 16) : offset;
}

/* ksys_read() saves its registers for longer than that. */
GUEST_TEST(offsets_in_a_kernel_function)
{
	need_guest();
	long first = offset_in("ksys_read", 9), last = offset_in("ksys_read", 21);
	char *span = text("ksys_read+%ld..ksys_read+%ld", first, last);
	pid_t target = start_waiting("./syscalls 31");
	json_object *run =
		measure("-e faults k:%s k:ksys_read -p %d --ready-file ready", span, target);

	assert_calls(row(run, span), 31, 31);
	assert_always(row(run, span), "faults", 0);
	assert_always(row(run, "ksys_read"), "faults", 5);
	assert_string_equal(string(row(run, span), "probe"), "kprobes");
	refuses(1, "the probes themselves depend on it",
		text("stat k:bpf_check+%1$ld..bpf_check+%1$ld", offset_in("bpf_check", 9)));
	refuses(1, "needs the kernel's debug information", "stat k:read_write.c:450");
}

GUEST_TEST(sym_names_the_kernels_functions_and_variables)
{
	need_guest();
	json_object *run =
		measure("-e time vfs_write --by 'sym(file->f_op),sym(file->f_op->write)' --where "
			"'count == 512' -- dd if=/dev/zero of=/dev/null count=7");
	json_object *labels = at(run, "targets/0/labels");

	assert_calls(at(run, "targets/0"), 7, 7);
	assert_string_equal(string(labels, "sym(file->f_op->write)"), "write_null");
	/* Not every kernel lists its variables. */
	assert_contains(string(labels, "sym(file->f_op)"),
			sh("grep -q ' null_fops$' /proc/kallsyms") ? "0xffff" : "null_fops");
}
