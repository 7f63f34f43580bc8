/* trace --tree and --inside: what one call had inside. */
#include "e2e/servers.h"

#define ALL "--inside './inside:*'"

/* Probes, the recorder of hooks, and hooks with a frame for each call. */
#define EACH_WAY(way) EACH_OF (way, "", "--hook", "--hook -e page-faults")

static size_t length_of(json_object *array)
{
	return json_object_array_length(array);
}

/* "a(b c!)", where c was unwound. */
// NOLINTNEXTLINE(misc-no-recursion)
static char *outline(json_object *call)
{
	json_object *calls = at(call, "calls");
	char *all = text("%s%s", string(call, "name"),
			 json_object_object_get(call, "unmeasured") ? "!" : "");

	for (size_t i = 0; i < length_of(calls); i++)
		all = text("%s%s%s", all, i ? " " : "(",
			   outline(json_object_array_get_idx(calls, i)));
	return length_of(calls) ? text("%s)", all) : all;
}

/* Of that name, or with NULL of any. */
// NOLINTNEXTLINE(misc-no-recursion)
static int64_t count_inside(json_object *call, const char *name)
{
	json_object *calls = json_object_object_get(call, "calls");
	int64_t count = 0;

	for (size_t i = 0; i < length_of(calls); i++) {
		json_object *inner = json_object_array_get_idx(calls, i);

		count += count_inside(inner, name) +
			 (!name ||
			  !strcmp(json_object_get_string(json_object_object_get(inner, "name")),
				  name));
	}
	return count;
}

static json_object *last_of(json_object *call)
{
	return json_object_array_get_idx(at(call, "calls"), length_of(at(call, "calls")) - 1);
}

#define QUICK "parse(leaf leaf leaf)"
#define BY_CALL "handle(" QUICK " flush(nap) write_quickly(leaf))"
#define BY_POINTER "handle(" QUICK " write_slowly(flush(nap)))"

/* A busy machine can make any call slow, so this passes over those with no nap in them. */
static void assert_planted(json_object *rows, int threads)
{
	int by_call = 0, by_pointer = 0;

	for (size_t i = 0; i < length_of(rows); i++) {
		json_object *call = json_object_array_get_idx(rows, i);
		char *tree = outline(call);

		assert_true(number(call, "events/time") >= 99000000);
		assert_int_equal(number(call, "lost_calls"), 0);
		by_call += !strcmp(tree, BY_CALL);
		by_pointer += !strcmp(tree, BY_POINTER);
		if (!strcmp(tree, BY_CALL))
			assert_in_range(number(call, "calls/1/calls/0/events/time"), 99000000,
					number(call, "events/time") * 11 / 10);
	}
	assert_int_equal(by_call, 2 * threads);
	assert_int_equal(by_pointer, 2 * threads);
	assert_in_range(length_of(rows), 4 * threads, 5 * threads);
}

ARM64_TEST(only_slow_calls_leave_their_trees)
{
	EACH_WAY(way)
	assert_planted(trace("%s --min 100ms handle " ALL " -- ./inside serve 100 2", *way), 2);
}

ARM64_TEST(a_running_process_has_its_slow_calls_recorded)
{
	pid_t target = start_waiting("./inside serve 100 2");

	assert_planted(trace("--hook --min 100ms handle " ALL " -p %d --ready-file ready", target),
		       2);
	assert_int_equal(finish(target), 0);
}

ARM64_TEST(a_tree_is_true_through_tail_calls_exceptions_jumps_and_signals)
{
	EACH_WAY(way)
	{
		json_object *rows = trace("%s shapes " ALL " -- ./inside shapes", *way);

		assert_int_equal(length_of(rows), 1);
		assert_string_equal(outline(at(rows, "0")),
				    "shapes(tail_start(tail_middle(tail_end(leaf))) "
				    "descend(descend(descend(leaf))) "
				    "catcher(descend!(descend!(thrower!)) leaf "
				    "descend!(descend!(jumper!)) leaf) "
				    "raiser(on_signal(leaf)) raiser(on_signal(leaf)) "
				    "tail_middle(tail_end(leaf)))");
		assert_int_equal(number(rows, "0/lost_calls"), 0);
		assert_null(at(rows, "0/calls/2/calls/0/events/time"));
	}
}

TEST(a_target_inside_a_target_is_in_its_tree_and_an_unwound_one_has_a_tree)
{
	need_host();
	EACH_WAY(way)
	{
		json_object *rows =
			trace("%s --tree descend thrower leaf -- ./inside shapes", *way);
		char *all = "";

		for (size_t i = 0; i < length_of(rows); i++)
			all = text("%s%s ", all, outline(json_object_array_get_idx(rows, i)));
		assert_string_equal(
			all, "leaf leaf descend(descend(descend(leaf))) "
			     "descend!(descend!(thrower!)) leaf descend!(descend!) leaf leaf "
			     "leaf leaf leaf ");
	}
}

TEST(where_chooses_trees_and_args_are_of_each_call)
{
	EACH_OF (way, "", "--hook") {
		json_object *rows =
			trace("%s --where 'retval < 0' handle " ALL " -- ./inside serve", *way);

		assert_int_equal(length_of(rows), 2);
		assert_string_equal(outline(at(rows, "1")), BY_POINTER);
		rows = trace("%s --args --where 'id == 99' handle " ALL " -- ./inside serve 7",
			     *way);
		assert_int_equal(length_of(rows), 1);
		assert_json(at(rows, "0/values"), "{'id': 99, 'retval': 0}");
		assert_json(at(rows, "0/calls/1/calls/0/values"), "{'ms': 7}");
		assert_json(at(rows, "0/calls/0/calls/2/values"), "{'value': 99}");
	}
}

static void assert_outer_levels(const char *way, int calls)
{
	json_object *huge =
		at(trace("%s --min 10ms huge " ALL " -- ./inside huge %d", way, calls), "0");
	int64_t lost = number(huge, "lost_calls");

	assert_true(lost > 0);
	assert_int_equal(count_inside(huge, NULL) + lost, 2 * calls + 6);
	assert_int_equal(length_of(at(huge, "calls")), 4);
	assert_string_equal(outline(at(huge, "calls/1")), "flush(nap)");
	assert_true(number(huge, "calls/1/events/time") >= 19000000);
	assert_string_equal(outline(last_of(at(huge, "calls/2"))), QUICK);
	assert_string_equal(outline(last_of(huge)), "last(leaf)");
	assert_int_equal(count_inside(at(huge, "calls/2"), "parse"),
			 length_of(at(huge, "calls/2/calls")));
}

ARM64_TEST(a_call_that_outgrows_its_record_keeps_its_outer_levels_and_its_end)
{
	assert_outer_levels("", 12000);
	assert_outer_levels("--hook", 100000);
	assert_outer_levels("--hook --args", 12000);
}

/* They land in trampolines, and while the runtime makes room. */
TEST(a_timers_signals_leave_a_tree_whole)
{
	need_host();
	must("funcstat trace --hook --json -o rows huge " ALL " -- ./inside ticking 200000");
	int64_t ticks = strtol(out, NULL, 10);
	json_object *huge = at(parse_lines(read_file("rows")), "0");
	int64_t handled = count_inside(huge, "on_signal");

	assert_int_equal(count_inside(huge, "parse"), 100000);
	assert_int_equal(count_inside(huge, "leaf"), 300001 + handled);
	assert_in_range(handled, 1, ticks);
}

TEST(a_tree_shows_where_the_thread_blocked_and_reads_at_a_glance)
{
	need_host();
	json_object *nap = at(trace("--where 'id == 99' handle " ALL " -- ./inside serve 100"),
			      "0/calls/1/calls/0");
	int64_t blocked = 0;

	for (size_t i = 0; i < length_of(at(nap, "waits")); i++)
		if (strstr(string(nap, text("waits/%zu/in", i)) ?: "", "nanosleep"))
			blocked += number(nap, text("waits/%zu/ns", i));
	assert_in_range(blocked, 50000000, number(nap, "events/time") * 11 / 10);
	must("funcstat trace --where 'id == 99' handle " ALL " -- ./inside serve 300");
	assert_contains(out, "%  flush\n");
	assert_contains(out, "%      [blocked in do_nanosleep]\n");
	assert_contains(out, "%  ... 2 small calls\n");
	must("funcstat trace --hook --where 'id == 0' --min-share 0%% handle " ALL
	     " -- ./inside serve");
	assert_contains(out, "%    leaf");
	must("funcstat trace --hook --tree many parse -- ./inside many 4000 | grep -E 'parse "
	     "x(1,000|99[0-9])$'");
	refuses(2, "as text, with --json", "trace --tree --csv handle -- ./inside");
	refuses(2, "--inside adds to a target", "trace --inside leaf -- ./inside");
}

TEST(a_timeline_has_each_inner_call_within_its_caller)
{
	need_host();
	EACH_OF (way, "", "--hook") {
		must("funcstat trace %s --chrome --where 'id == 199' handle " ALL
		     " -- ./inside serve 5",
		     *way);
		json_object *slices = at(keep_json(json_tokener_parse(out)), "traceEvents");
		double start[2] = {}, end[2] = {};
		int calls = 0;

		for (size_t i = 0; i < length_of(slices); i++) {
			json_object *slice = json_object_array_get_idx(slices, i);
			const char *name = string(slice, "name");
			bool root = !strcmp(name, "handle");

			calls += *name != '[';
			if (!root && strcmp(name, "nap") != 0)
				continue;
			start[root] = json_object_get_double(at(slice, "ts"));
			end[root] = start[root] + json_object_get_double(at(slice, "dur"));
		}
		assert_int_equal(calls, 8);
		assert_true(start[true] < start[false] && start[false] + 5000 <= end[false] &&
			    end[false] < end[true]);
	}
}

TEST(callees_behind_a_pointer_join_a_trace)
{
	need_host();
	json_object *rows = trace("--min 500ms handle --callees=3 -- ./inside serve 600");

	assert_contains(outline(at(rows, "1")), " write_slowly");
	assert_contains(outline(json_object_array_get_idx(rows, length_of(rows) - 1)),
			" write_slowly(flush(nap");
}

TEST(inside_counts_only_under_a_target)
{
	need_host();
	json_object *run = measure("-e time parse --inside leaf --inside nap -- ./inside serve");

	assert_calls(node(run, "parse;leaf"), 1500, 1500);
	assert_calls(row(run, "leaf"), 1500, 1500);
	assert_int_equal(row_count(run), 2);
	must("funcstat hist %s -e time flush --inside nap -- ./inside serve",
	     hooked ? "--hook" : "");
	assert_contains(out, "nap: 4 calls");
	must("funcstat top --batch %s -e time flush --inside nap -- ./inside serve",
	     hooked ? "--hook" : "");
	assert_contains(out, "nap");
}
UNDER_HOOKS(NULL, inside_counts_only_under_a_target)

TEST(lines_can_be_inside_a_call)
{
	need_host();
	must("grep -n 'flush(20)' $SOURCE/tests/workloads/inside.cc");
	long line = strtol(out, NULL, 10);

	EACH_OF (way, "", "--hook")
		assert_contains(outline(at(trace("%s huge --inside nap --inside inside.cc:%ld -- "
						 "./inside huge",
						 *way, line),
					   "0")),
				text("inside.cc:%ld(nap))", line));
}

/* Each is several times what the stream holds. */
TEST(a_trace_of_hooks_to_a_file_is_whole)
{
	need_host();
	must("funcstat trace --hook --csv -o rows leaf -- ./inside many 800000 && grep -c leaf "
	     "rows");
	assert_string_equal(out, "600002\n");
	must("funcstat trace --hook --chrome -o rows many " ALL
	     " -- ./inside many 800000 && grep -c '\"X\"' rows");
	assert_string_equal(out, "800001\n");
	assert_contains(read_file("rows"), "\"lost_calls\":0");
	must("funcstat trace --hook --csv --wait leaf -- ./inside many 800000 | (sleep 1; grep -c "
	     "leaf)");
	assert_string_equal(out, "600002\n");
	assert_contains(err, "the program waited");
}

TEST(a_program_that_waits_for_its_rows_outlives_funcstat)
{
	need_host();
	must("mkfifo rows");
	pid_t funcstat = start(
		"funcstat trace --hook --wait many " ALL
		" --chrome -- sh -c 'touch began; ./inside many 4000000; touch ended' 1<>rows");

	await("test -e began");
	usleep(300000);
	assert_int_not_equal(access("ended", F_OK), 0);
	kill(funcstat, SIGKILL);
	finish(funcstat);
	await("test -e ended");
}

TEST(regions_have_trees_and_can_be_inside_each_other)
{
	need_host();
	EACH_OF (way, "", "--hook main") {
		json_object *rows =
			trace("%s region:outer --inside 'region:t*' --min 1ns -- ./regions", *way);

		assert_contains(outline(at(rows, "0")), "outer(touch \"3\" touch \"3\")");
		assert_int_equal(length_of(rows), **way ? 1 : 20);
	}
	assert_calls(node(measure("region:outer --inside 'region:t*' -- ./regions"),
			  "outer;touch \"3\""),
		     40, 40);
	assert_int_equal(row_count(measure("region:inner --inside 'region:t*' -- ./regions")), 1);
}

TEST(redis_shows_the_command_that_met_a_large_key)
{
	need_servers();
	pid_t server = start(SERVER "redis-server --port 0 --unixsocket socket --save '' "
				    "--slowlog-log-slower-than 5000 >log");

	await(SERVER "redis-cli -s socket eval 'for i = 1, 300000 do redis.call(\"sadd\", \"big\", "
		     "\"m\" .. i) end return 1' 0 | grep -x 1");
	pid_t funcstat = start("funcstat trace --hook --json -o rows --min 5ms call --inside "
			       "'redis-server:*' -p %d --ready-file ready",
			       server);

	await("test -e ready");
	must(SERVER "sh -c 'redis-cli -s socket -r 200 del small; redis-cli -s socket del big; "
		    "redis-cli -s socket slowlog get 1 | sed -n 3p >took'");
	kill(funcstat, SIGINT);
	assert_int_equal(finish(funcstat), 0);
	json_object *rows = parse_lines(read_file("rows"));
	int64_t took = 1000 * strtol(read_file("took"), NULL, 10), found = 0;

	for (size_t i = 0; i < length_of(rows); i++) {
		json_object *call = json_object_array_get_idx(rows, i);

		if (!count_inside(call, "dictRelease"))
			continue;
		found++;
		assert_int_equal(count_inside(call, "delCommand"), 1);
		assert_true(count_inside(call, NULL) + number(call, "lost_calls") > 600000);
		/* Its own log has the time with the recording. */
		assert_in_range(number(call, "events/time"), 0, took);
	}
	assert_int_equal(found, 1);
}
