/* Calls that are filtered and split by their values. Each round of `store` has seven sizes. */
#include "e2e/e2e.h"

#define STORES "-e faults store -- ./given-O2 store"

GUEST_TEST(where_keeps_the_calls_for_which_it_holds)
{
	json_object *run = measure("--where 'size >= 1024 && str(name) != \"small\"' " STORES);

	assert_calls(row(run, "store"), 30, 30);
	assert_int_equal(number(row(run, "store"), "events/faults/sum"), 10 * (3 + 4 + 7));
	assert_int_equal(number(run, "filtered_out"), 40);
	run = measure("--where 'retval < 0' --where size " STORES);
	assert_calls(row(run, "store"), 10, 10);
	assert_always(row(run, "store"), "faults", 3);
	assert_int_equal(number(run, "filtered_out"), 60);
	assert_int_equal(number(run, "undecided"), 0);
}
UNDER_HOOKS("arm64", where_keeps_the_calls_for_which_it_holds)

TEST(skip_and_limit_count_the_calls_that_where_keeps)
{
	assert_calls(row(measure("--where 'size == 1' --skip 3 " STORES), "store"), 7, 7);
	assert_calls(row(measure("--where 'retval == 4096' -n 4 " STORES), "store"), 4, 4);
}
UNDER_HOOKS(NULL, skip_and_limit_count_the_calls_that_where_keeps)

GUEST_TEST(rows_are_split_by_values)
{
	static const int sizes[] = { 0, 1, 1024, 2048, 4096 }, calls[] = { 10, 10, 20, 10, 20 },
			 faults[] = { 0, 0, 20, 30, 110 };
	json_object *run = measure("--by 'log2(size)' " STORES);

	assert_int_equal(row_count(run), 5);
	for (int i = 0; i < 5; i++) {
		json_object *target = at(run, text("targets/%d", i));

		assert_json(at(target, "labels"), text("{'log2(size)': %d}", sizes[i]));
		assert_calls(target, calls[i], calls[i]);
		assert_int_equal(number(target, "events/faults/sum"), faults[i]);
	}
	run = measure("--by 'str(name), retval < 0' " STORES);
	assert_int_equal(row_count(run), 4);
	assert_calls(row_labelled(run, "{'str(name)': 'small', 'retval < 0': 0}"), 30, 30);
	assert_always(row_labelled(run, "{'str(name)': 'large', 'retval < 0': 1}"), "faults", 3);
}
UNDER_HOOKS("arm64", rows_are_split_by_values)

TEST(values_go_with_other_keys_and_with_time_alone)
{
	json_object *run = measure("-e time --by 'caller,size & 1' store -- ./given-O0 store");

	assert_int_equal(row_count(run), 2);
	assert_calls(row_labelled(run, "{'caller': 'store_all', 'size & 1': 1}"), 30, 30);
	run = measure("-e time --where 'size > 1' --by 'size & 1' store -- ./given-O0 store");
	assert_calls(row_labelled(run, "{'size & 1': 0}"), 30, 30);
	assert_calls(row_labelled(run, "{'size & 1': 1}"), 20, 20);
	run = measure(
		"-e time --tree --by value forwards negate --where 'value < 7' -- ./given-O0");
	assert_json(at(node(run, "forwards;negate"), "labels"), "{'value': 5}");
}
UNDER_HOOKS(NULL, values_go_with_other_keys_and_with_time_alone)

/* Where one register decides, only the first call with each of its values is worked out. */
GUEST_TEST(later_calls_find_the_row_of_their_value)
{
	json_object *run = measure("-e time --by size store -- ./given-O2 store");

	assert_int_equal(row_count(run), 7);
	assert_calls(row_labelled(run, "{'size': 0}"), 10, 10);
	assert_calls(row_labelled(run, "{'size': 2047}"), 10, 10);
	run = measure("-e time --by 'log2(size + 1)' store -- ./given-O2 store");
	assert_int_equal(row_count(run), 6);
	assert_calls(row_labelled(run, "{'log2(size + 1)': 2048}"), 20, 20);
	assert_calls(row_labelled(run, "{'log2(size + 1)': 8192}"), 10, 10);
	run = measure("-e time --by 'log2(size), size & 1' store -- ./given-O2 store");
	assert_int_equal(row_count(run), 7);
	run = measure("-e time --by 'log2(size)' store -- ./given-O2 store");
	assert_calls(row_labelled(run, "{'log2(size)': 0}"), 10, 10);
	assert_calls(row_labelled(run, "{'log2(size)': 1}"), 10, 10);
	assert_calls(row_labelled(run, "{'log2(size)': 4096}"), 20, 20);
}
UNDER_HOOKS(NULL, later_calls_find_the_row_of_their_value)

TEST(rows_are_bounded_and_the_rest_are_others)
{
	json_object *run = measure("-e time --by value negate -- ./given-O2 many 60000");
	int64_t calls = 0;

	assert_in_range(row_count(run), 10000, 40000);
	for (size_t i = 0; i < row_count(run); i++)
		calls += number(json_object_array_get_idx(at(run, "targets"), i), "calls");
	assert_int_equal(calls, 60000);
	must("funcstat report run.json | grep -c 'negate / others'");
}
UNDER_HOOKS(NULL, rows_are_bounded_and_the_rest_are_others)

TEST(a_call_that_never_returns_has_no_result)
{
	json_object *run = measure("-e time main.mayPanic --by 'i == 10' -- ./goroutines");

	assert_int_equal(number(row_labelled(run, "{'i == 10': 1}"), "unmeasured/unwound"), 1);
	run = measure("-e time libc:exit --by 'arg0,(s32)arg0 + 1' -- ./given-O2");
	assert_calls(row_labelled(run, "{'arg0': 0, '(s32)arg0 + 1': 1}"), 1, 0);
}

TEST(per_gives_each_event_for_a_unit)
{
	json_object *run = measure("--per size " STORES);

	assert_int_equal(number(run, "targets/0/events/faults/per_unit/units"), 10 * 18431);
	assert_int_equal(number(run, "targets/0/events/faults/per_unit/sum"), 160);
	measure("--per retval --where 'size == 4096 || size == 3072' " STORES);
	must("funcstat report run.json");
	assert_contains(out, " 0.000977\n");
	assert_contains(out, "! 10 calls of store left out of the figures per unit");
}
UNDER_HOOKS(NULL, per_gives_each_event_for_a_unit)

TEST(sizes_read_as_a_curve)
{
	must("LC_ALL=C funcstat hist --by 'log2(size)' " STORES
	     " | grep -A6 '^  faults ' | tr -s ' #'");
	assert_string_equal(
		out, " faults calls mean p99 p50\n 0 10 0 0 0\n 1 10 0 0 0\n 1K .. <2K 20 1 1 1 #\n"
		     " 2K .. <4K 10 3 3 3 #\n 4K .. <8K 20 5.50 7 4 #\n\n");
}

TEST(labels_are_saved_merged_and_compared)
{
	measure("--by 'process,retval,str(name)' " STORES " 5");
	must("mv run.json old.json");
	measure("--by 'process,retval,str(name)' " STORES " 7");
	must("funcstat report --json run.json | cmp - run.json");
	measure("--by 'retval,str(name)' " STORES " 7");
	must("funcstat report --json run.json run.json");
	assert_calls(row_labelled(parse_report(out), "{'retval': -5, 'str(name)': 'large'}"), 14,
		     14);
	must("funcstat diff -e faults --json old.json run.json");
	json_object *changes = at(json_tokener_parse(out), "changes");

	assert_int_equal(json_object_array_length(changes), 1 + 7);
	assert_int_equal(number(changes, "0/calls/old"), 35);
	for (int i = 1; i <= 7; i++) {
		assert_non_null(at(changes, text("%d/labels/retval", i)));
		assert_int_equal(number(changes, text("%d/calls/old", i)), 5);
		assert_int_equal(number(changes, text("%d/p50/change", i)), 0);
	}
	measure("--where size " STORES);
	refuses(1, "not made with the same --where", "report old.json run.json");
}

TEST(text_from_the_target_stays_text)
{
	const char *note = "a \"note\"\n\033<b>";
	json_object *run = measure("handle --by 'str(note)' -- ./given-O2");

	assert_string_equal(string(run, "targets/0/labels/str(note)"), note);
	must("funcstat report run.json; funcstat report --csv run.json; funcstat trace handle "
	     "--args -- ./given-O2; "
	     "funcstat trace --csv handle --show 'str(note)' -- ./given-O2");
	assert_contains(out, "handle / a \"note\"\\x0a\\x1b<b>");
	assert_contains(out, ",str(note)\n");
	assert_contains(out, ",\"a \"\"note\"\"\\x0a\\x1b<b>\"\n");
	assert_lacks(out, "\033");
	must("funcstat report --html run.json");
	assert_contains(out, "\\x1b&#60;b&#62;");
	assert_lacks(out, "<b>");
	must("funcstat trace --chrome handle --by 'str(note)' --show 'request->id' -- ./given-O2");
	assert_string_equal(string(json_tokener_parse(out), "traceEvents/0/args/labels/str(note)"),
			    note);
	assert_int_equal(number(json_tokener_parse(out), "traceEvents/0/args/values/request->id"),
			 8);
}

TEST(a_glob_goes_on_without_functions_that_lack_a_name)
{
	json_object *run = measure("--by job '*_job' '*_request' -- ./given-O2 jobs 1");

	assert_contains(err, "left out 2 functions that the expressions do not fit");
	assert_int_equal(row_count(run), 3);
}

GUEST_TEST(a_span_lasts_from_one_function_to_another)
{
	json_object *run = measure("-e faults begin_job..end_job -- ./given-O2 jobs");

	assert_calls(row(run, "begin_job..end_job"), 6, 6);
	assert_always(row(run, "begin_job..end_job"), "faults", 7);
	assert_int_equal(number(run, "unbegun"), 1);
	run = measure(
		"-e faults begin_job..end_job --where 'job > 3' --by retval -- ./given-O0 jobs");
	assert_int_equal(row_count(run), 2);
	assert_always(row_labelled(run, "{'retval': 50}"), "faults", 7);
}
UNDER_HOOKS("arm64", a_span_lasts_from_one_function_to_another)

GUEST_TEST(a_key_matches_ends_across_threads)
{
	json_object
		*run = measure(
			"open_request..close_request --key retval..arg0 -- ./given-O2 requests"),
		*span = at(run, "targets/0");

	assert_calls(span, 10, 9);
	assert_int_equal(number(span, "unmeasured/in_flight"), 1);
	assert_int_equal(number(run, "unbegun"), 1);
	assert_in_range(number(span, "events/time/min"), 19000000, number(run, "duration_ns"));
	assert_contains(err, "came 1 time with no beginning of its key");
}

TEST(a_span_takes_values_from_either_end)
{
	json_object *rows = trace("open_request..close_request --key 'id..request->id' --show "
				  "id,retval --where 'id == 3' -- ./given-O2 requests");

	assert_int_equal(json_object_array_length(rows), 1);
	assert_json(at(rows, "0/values"), "{'id': 3, 'retval': 202}");
	json_object *run = measure("open_request..close_request --key retval..request --by status "
				   "-- ./given-O2 requests");

	assert_calls(row_labelled(run, "{'status': 200}"), 5, 5);
	assert_calls(row_labelled(run, "{'status': 201}"), 4, 4);
	assert_calls(row_labelled(run, "{'status': null}"), 1, 0);
	assert_calls(at(measure("usdt:job:start..done --key arg1 -- ./given-O2 jobs"), "targets/0"),
		     6, 6);
	refuses(2, "it has only a time",
		"stat -e faults begin_job..end_job --key job -- ./given-O2");
	refuses(2, "--key is for a span", "stat begin_job --key job -- ./given-O2");
	refuses(1, "have a function in common", "stat begin_job..end_job end_job -- ./given-O2");
	refuses(1, "'*_job' matches several", "stat '*_job..store' -- ./given-O2");
}

GUEST_TEST(kernel_spans_between_functions)
{
	need_guest();
	for (int i = 0; i < 2; i++) {
		const char *options = i ? "--without fentry" : "";
		pid_t target = start_waiting("./syscalls 11");
		json_object *run = measure("%s -e faults vfs_read..vfs_write -p %d --ready-file "
					   "ready --where 'count > 1000'",
					   options, target);

		assert_calls(at(run, "targets/0"), 11, 11);
		assert_always(at(run, "targets/0"), "faults", 5);
		target = start_waiting("./syscalls 11");
		run = measure(
			"%s vfs_read..vfs_write --key file -p %d --ready-file ready --by retval",
			options, target);
		assert_calls(row_labelled(run, "{'retval': 1}"), 11, 11);
	}
}

GUEST_TEST(addresses_are_shown_as_people_write_them)
{
	json_object *rows = trace("-e time greet --show 'ntop(four->sin_addr), "
				  "ntop(four->sin_addr.s_addr), ntohs(four->sin_port)' "
				  "--show 'ntop(six->sin6_addr), sym(then), sym(counter), sym(b), "
				  "comm' -- ./pointers 4");

	assert_json(at(rows, "3/values"),
		    "{'ntop(four->sin_addr)': '10.1.2.200', 'ntop(four->sin_addr.s_addr)': "
		    "'10.1.2.200', "
		    "'ntohs(four->sin_port)': 8080, 'ntop(six->sin6_addr)': '2001:db8::7', "
		    "'sym(then)': 'large', "
		    "'sym(counter)': 'counters+0x10', 'sym(b)': '0x3', 'comm': 'pointers'}");
	json_object *run = measure("-e time greet --by 'sym(then)' --where 'comm != \"renamed\" && "
				   "ntop(six->sin6_addr) == \"2001:db8:0::7\" && "
				   "ntop(four->sin_addr) != \"10.1.2.3\"' "
				   "-- sh -c './pointers 8; ./pointers 4'");

	assert_int_equal(row_count(run), 2);
	assert_calls(row_labelled(run, "{'sym(then)': 'small'}"), 6, 6);
	assert_calls(row_labelled(run, "{'sym(then)': 'large'}"), 3, 3);
	refuses(2, "this is no IPv4 address",
		"stat greet --where 'ntop(four->sin_addr) == \"::1\"' -- ./pointers");
	refuses(2, "ntop takes an address of 4 or 16 bytes",
		"stat greet --by 'ntop(four->sin_port)' -- ./pointers");
}
UNDER_HOOKS(NULL, addresses_are_shown_as_people_write_them)

#define AS_IN_C(expression)                                                                        \
	{                                                                                          \
#expression, expression                                                            \
	}

GUEST_TEST(arithmetic_is_that_of_c)
{
	const long a = -10;
	const unsigned long b = 3;
	const struct {
		const char *text;
		long value;
	} cases[] = { AS_IN_C(a * 5 + 2),   AS_IN_C(a / 3),	  AS_IN_C(a % 3),
		      AS_IN_C(a / -4),	    AS_IN_C(a >> 1),	  AS_IN_C(b << 40),
		      AS_IN_C(100 / b % 7), AS_IN_C((b | 8) ^ 1), AS_IN_C(~a),
		      AS_IN_C(~b >> 60),    AS_IN_C(1 << b < 9) };
	char *list = "a / (b - 3)";

	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
		list = text("%s,%s", list, cases[i].text);
	json_object *values =
		at(trace("-e time greet --show '%s' -- ./pointers 4", list), "3/values");

	assert_null(json_object_object_get(values, "a / (b - 3)"));
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++)
		assert_int_equal(
			json_object_get_int64(json_object_object_get(values, cases[i].text)),
			cases[i].value);
}
UNDER_HOOKS(NULL, arithmetic_is_that_of_c)
