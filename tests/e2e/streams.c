/* Intervals, trace and events. */
#include "e2e/e2e.h"

static size_t length_of(json_object *array)
{
	return json_object_array_length(array);
}

static void add_buckets(json_object *sums, json_object *event)
{
	for (size_t i = 0; i < length_of(at(event, "buckets")); i++) {
		const char *key = string(event, text("buckets/%zu/0", i));

		json_object_object_add(
			sums, key,
			json_object_new_int64(
				json_object_get_int64(json_object_object_get(sums, key)) +
				number(event, text("buckets/%zu/2", i))));
	}
}

TEST(intervals_add_up_to_the_total)
{
	pid_t funcstat =
		start("funcstat stat --json -o runs -I 20 -e faults leaf -- ./plain 0 4 >counts");

	await("test $(grep -c '\"calls\":[1-9]' runs) -ge 15");
	must("touch stop");
	assert_int_equal(finish(funcstat), 0);
	json_object *runs = parse_lines(read_file("runs")), *parts = json_object_new_object();
	json_object *whole = json_object_new_object();
	json_object *total = json_object_array_get_idx(runs, length_of(runs) - 1);
	int64_t calls = 0, sum = 0, duration = 0, made = 0;

	for (size_t i = 0; i + 1 < length_of(runs); i++) {
		json_object *run =
			parse_report(json_object_to_json_string(at(runs, text("%zu", i))));

		assert_int_equal(number(run, "interval"), i + 1);
		assert_int_equal(number(run, "ts_ns"), number(total, "ts_ns") + duration);
		calls += number(run, "targets/0/calls");
		sum += json_object_get_int64(at(run, "targets/0/events/time/sum"));
		duration += number(run, "duration_ns");
		add_buckets(parts, at(run, "targets/0/events/time"));
	}
	for (char *counts = read_file("counts"); *counts; counts++)
		made += strtol(counts, &counts, 10);
	assert_calls(row(total, "leaf"), made, made);
	assert_int_equal(calls, made);
	assert_int_equal(sum, number(total, "targets/0/events/time/sum"));
	assert_int_equal(duration, number(total, "duration_ns"));
	add_buckets(whole, at(total, "targets/0/events/time"));
	assert_true(json_object_equal(parts, whole));
}

TEST(intervals_in_text_and_csv)
{
	must("funcstat hist -e time -I 10ms nap -- ./faults nap");
	assert_contains(out, "Z  0.000s to ");
	assert_contains(out, "nap: 3 calls");
	must("funcstat stat --csv -e time -I 10ms nap -- ./faults nap | cut -d, -f1,7,25");
	assert_memory_equal(out, "name,calls,interval\nnap,", strlen("name,calls,interval\nnap,"));
	assert_lacks(out + 1, "name");
	assert_contains(out, "\nnap,3,total\n");
}

TEST(trace_gives_each_call_in_order)
{
	int64_t earlier = now();

	must("funcstat trace --json -e faults touch_some -- ./faults ramp");
	json_object *rows = parse_lines(out);

	assert_int_equal(length_of(rows), 200);
	for (size_t i = 0; i < 200; i++) {
		json_object *call = json_object_array_get_idx(rows, i);

		assert_int_equal(number(call, "events/faults"), i + 1);
		assert_in_range(number(call, "ts_ns"), earlier, now());
		assert_int_equal(number(call, "tid"), number(rows, "0/pid"));
		assert_in_range(number(call, "cpu"), 0, sysconf(_SC_NPROCESSORS_CONF) - 1);
		assert_string_equal(string(call, "comm"), "faults");
		assert_string_equal(string(call, "name"), "touch_some");
		earlier = number(call, "ts_ns") + number(call, "events/time");
	}
}

TEST(trace_filters_by_minimum)
{
	must("funcstat trace --csv -e faults --min faults=198 touch_some -- ./faults ramp | cut "
	     "-d, -f5,6,8");
	assert_string_equal(out, "comm,name,faults\nfaults,touch_some,198\nfaults,touch_some,199\n"
				 "faults,touch_some,200\n");
	must("funcstat trace --json -e time --min 25ms nap -- ./faults nap");
	assert_int_equal(length_of(parse_lines(out)), 3);
	must("funcstat trace --json -e time --min 1h nap -- ./faults nap");
	assert_string_equal(out, "");
}

TEST(trace_says_what_its_rows_leave_out)
{
	must("funcstat trace -e time tail_indirect tail_direct -- ./shapes exits");
	assert_contains(out, " tail_indirect (cut short at a tail call)\n");
	assert_contains(out, " tail_direct\n");
	pid_t funcstat =
		start("env AWAIT=never funcstat trace -e time work -- ./plain >rows 2>said");

	await("test -e started");
	kill(funcstat, SIGINT);
	finish(funcstat);
	assert_contains(read_file("said"),
			"funcstat: no row for 1 call still running at the end\n");
}

ARM64_TEST(trace_unwinds_stacks_without_frame_pointers)
{
	must("funcstat trace --json --stack -n 1 touch_some -- ./faults nested");
	json_object *stack = at(parse_lines(out), "0/stack");

	assert_string_equal(string(stack, "0"), "touch_some");
	assert_string_equal(string(stack, "1"), "outer");
	assert_string_equal(string(stack, "2"), "main");
	assert_string_equal(string(stack, text("%zu", length_of(stack) - 1)), "_start");
}

TEST(chrome_slices_nest_and_unwound_calls_have_rows)
{
	must("funcstat trace --chrome -o trace -e time catches may_throw -- ./cxx");
	json_object *slices = at(json_object_from_file("trace"), "traceEvents");

	assert_int_equal(length_of(slices), 200);
	for (size_t i = 0; i < 200; i += 2) {
		json_object *inner = at(slices, text("%zu", i)),
			    *outer = at(slices, text("%zu", i + 1));
		double lead = json_object_get_double(at(inner, "ts")) -
			      json_object_get_double(at(outer, "ts"));

		assert_string_equal(string(outer, "name"), "catches");
		assert_true(lead > 0);
		if (i % 20)
			assert_true(lead + json_object_get_double(at(inner, "dur")) <
				    json_object_get_double(at(outer, "dur")));
		else
			assert_string_equal(string(inner, "args/unmeasured"), "unwound");
	}
}

/* Rows with stacks are large, so a few thousand fill the buffer. The target ends unhindered. */
TEST(rows_and_lost_add_up_with_a_reader_that_stalls)
{
	must("funcstat trace --json --stack -e time ./plain:leaf -- sh -c './plain 6000; touch "
	     "ended' | "
	     "(until test -e ended; do sleep 0.1; done; cat)");
	json_object *rows = parse_lines(out);
	int64_t lost = number(rows, text("%zu/lost", length_of(rows) - 1));

	assert_true(lost > 0);
	assert_int_equal(length_of(rows) - 1 + lost, 6000);
	assert_contains(err, text("lost %ld rows", lost));
}

TEST(head_ends_a_stream_cleanly)
{
	pid_t target = start("./plain 0 >/dev/null");

	await("grep -q plain /proc/%d/comm", target);
	must("(funcstat trace -e time leaf -p %d; echo $? >status) | head -3", target);
	assert_string_equal(read_file("status"), "0\n");
	assert_string_equal(err, "");
	assert_contains(out, " leaf\n");
}

TEST(events_inside_a_target)
{
	must("funcstat events --json -e page-faults touch -- ./faults");
	json_object *rows = parse_lines(out);

	assert_int_equal(length_of(rows), 7400);
	for (size_t i = 0; i < 7400; i++) {
		json_object *fault = json_object_array_get_idx(rows, i);

		assert_string_equal(string(fault, "symbol"), "touch");
		assert_string_equal(string(fault, "event"), "page-faults");
		assert_int_equal(number(fault, "pid"), number(rows, "0/tid"));
	}
	assert_int_equal(strtoul(string(rows, "1/address"), NULL, 16) -
				 strtoul(string(rows, "0/address"), NULL, 16),
			 4096);
	must("funcstat events --csv -e page-faults -c 10 touch -- ./faults | grep -c ,touch,");
	assert_string_equal(out, "740\n");
}

TEST(events_without_a_target)
{
	must("funcstat events -e page-faults -- ./faults nested >rows; grep -c ' outer$' rows; "
	     "grep -c ' nest$' rows");
	assert_string_equal(out, "50\n200\n");
	must("funcstat events --json -e page-faults -n 5 -- ./plain");
	assert_int_equal(length_of(parse_lines(out)), 5);
}

GUEST_TEST(throttling_is_said)
{
	need_guest();
	must("sysctl kernel.perf_event_max_sample_rate=250");
	sh("funcstat events --json -e cpu-clock -c 1000000 -d 0.5 -- ./plain 0");
	char *rows = out, *notes = err;

	must("sysctl kernel.perf_event_max_sample_rate=100000");
	assert_contains(rows, "{\"throttled\":");
	assert_contains(notes, "the kernel throttled the event");
}
