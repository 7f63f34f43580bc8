/* Spans between tracepoints, and work in interrupts. */
#include "e2e/e2e.h"

#include <sys/syscall.h>

#define REQUESTS "t:block:block_rq_issue..block_rq_complete --key rq"

static int64_t reads_of(const char *disk)
{
	must("awk '{ print $1 }' /sys/block/%s/stat", disk);
	return strtol(out, NULL, 10);
}

/* Eight readers at once make NVMe complete requests in batches. The kernel counts them too. */
GUEST_TEST(every_block_request_is_measured)
{
	need_disk();
	EACH_OF (disk, "vda", "nvme0n1") {
		int64_t before = reads_of(*disk);
		pid_t funcstat = start("funcstat hist --json " REQUESTS
				       " --by 'log2(rq->__data_len)' --where "
				       "'rq->cmd_flags %% 256 == 0' --ready-file %s >report",
				       *disk);

		await("test -e %s", *disk);
		must("for i in 1 2 3 4 5 6 7 8; do dd if=/dev/%s of=/dev/null iflag=direct "
		     "count=100 "
		     "skip=${i}00 bs=$((4096 << i %% 2)) & done; wait",
		     *disk);
		kill(funcstat, SIGINT);
		assert_int_equal(finish(funcstat), 0);
		json_object *run = parse_report(read_file("report"));

		assert_calls(row_labelled(run, "{'log2(rq->__data_len)': 4096}"), 400, 400);
		assert_calls(row_labelled(run, "{'log2(rq->__data_len)': 8192}"), 400, 400);
		assert_int_equal(reads_of(*disk) - before, 800);
	}
}

GUEST_TEST(a_commands_requests_end_in_whoever_is_interrupted)
{
	need_disk();
	json_object *run = measure(REQUESTS " --by error,nr_bytes -- dd if=/dev/nvme0n1 "
					    "of=/dev/null iflag=direct count=50 bs=8k");

	assert_calls(row_labelled(run, "{'error': 0, 'nr_bytes': 8192}"), 50, 50);
	assert_string_equal(string(run, "targets/0/probe"), "tracepoints");
}

GUEST_TEST(tracepoints_on_one_thread_have_counters_and_arguments)
{
	need_guest();
	json_object *run =
		measure("-e cs t:syscalls:sys_enter_clock_nanosleep..sys_exit_clock_nanosleep --by "
			"'rqtp->tv_nsec / 1000000' -- ./planted sleep 300");

	assert_calls(row_labelled(run, "{'rqtp->tv_nsec / 1000000': 30}"), 3, 3);
	assert_true(number(run, "targets/0/events/time/min") > 29000000);
	assert_true(number(run, "targets/0/events/cs/min") > 0);
	run = measure("-e time tracepoint:raw_syscalls:sys_enter..sys_exit --where 'id == %d' -- "
		      "./pointers 20",
		      SYS_prctl);
	assert_calls(at(run, "targets/0"), 20, 20);
}

GUEST_TEST(tracepoints_are_listed_and_mistakes_explained)
{
	need_guest();
	must("funcstat list -v 't:block:block_rq_issue'");
	assert_string_equal(out, "t:block:block_rq_issue(struct request *rq)\n");
	refuses(1, "Did you mean block:block_rq_issue",
		"stat t:block:block_rq_isue..block_rq_complete -d 1");
	refuses(1, "not of the form t:GROUP:BEGIN..END", "stat t:block:block_rq_issue -d 1");
	refuses(2, "there is no 'req'. It has rq",
		"stat t:block:block_rq_issue..block_rq_complete --key req -d 1");
}

/* On x86 a timer that lands in user code runs on the task's own stack. */
GUEST_TEST(an_interrupt_is_not_the_work_of_the_program_that_it_lands_in)
{
	need_guest();
	pid_t spinner = start("sh -c 'while :; do :; done'");

	EACH_OF (way, "", "--without fentry") {
		json_object *run =
			measure("%s -e time hrtimer_interrupt -p %d -d 0.5", *way, spinner);

		assert_calls(row(run, "hrtimer_interrupt"), 0, 0);
		assert_contains(err, "in interrupts, which belong to no process");
	}
	json_object *run = measure("-e time hrtimer_interrupt --by comm -d 0.5");

	assert_true(number(row_with(run, "comm", "[interrupt]"), "measured") > 0);
	assert_lacks(json_object_to_json_string_ext(run, 0), "\"comm\":\"sh\"");
	must("funcstat trace -e time --stack -n 50 hrtimer_interrupt");
	assert_contains(out, " [interrupt] ");
	EACH_OF (interrupted, " sh ", "swapper", "busybox", "do_idle")
		assert_lacks(out, *interrupted);
}
