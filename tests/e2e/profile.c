/* profile and annotate, on a program whose time has known shares. */
#include "e2e/e2e.h"

/* Of some 500 samples, a share is known to about two points. */
#define assert_share(share, truth)                                                                 \
	assert_in_range((long)(100 * (share) + 100.5), (truth) + 90, (truth) + 110)

FORMAT static json_object *sample(const char *format, ...)
{
	va_list arguments;
	char *words;

	va_start(arguments, format);
	assert_true(vasprintf(&words, format, arguments) > 0);
	va_end(arguments);
	int command = (int)strcspn(keep_text(words), " ");

	must("funcstat %.*s --json -o run.json%s", command, words, words + command);
	return keep_json(json_tokener_parse(read_file("run.json")));
}

static json_object *find(json_object *list, const char *key, const char *part)
{
	for (size_t i = 0; i < json_object_array_length(list); i++) {
		json_object *item = json_object_array_get_idx(list, i);
		const char *value = json_object_get_string(json_object_object_get(item, key)) ?: "";

		if (!strcmp(key, "name") ? !strcmp(value, part) : strstr(value, part) != NULL)
			return item;
	}
	return NULL;
}

static json_object *function(json_object *run, const char *name)
{
	json_object *found = find(at(run, "profile/functions"), "name", name);

	if (!found)
		fail_msg("no samples in %s: %.600s", name, json_object_to_json_string(run));
	return found;
}

static double share(json_object *run, const char *name, const char *figure)
{
	return (double)number(function(run, name), figure) /
	       (double)number(run, "profile/total_ns");
}

/* The share of the running time in the stacks that match, as --folded has them. */
static double folded_share(const char *pattern)
{
	must("funcstat report --folded run.json | awk '!/blocked/ { all += $NF } !/blocked/ && "
	     "/%s/ { "
	     "part += $NF } END { print part / all }'",
	     pattern);
	return strtod(out, NULL);
}

static double line_share(json_object *run, const char *comment, const char *figure)
{
	json_object *line = find(at(run, "targets/0/lines"), "source", comment);

	assert_non_null(line);
	return json_object_get_double(at(line, figure));
}

static long line_of(const char *comment)
{
	must("grep -nF '/* %s */' spends.c", comment);
	return strtol(out, NULL, 10);
}

static void check_shares(json_object *run)
{
	double work = share(run, "outer", "total_ns");

	assert_json(at(function(run, "hidden"), "inlined"), "true");
	assert_json(at(function(run, "heavy"), "inlined"), "false");
	assert_true(folded_share("main;outer;hidden") > 0);
	assert_share(share(run, "outer", "self_ns") / work, 0);
	/* Equal loops take unequal times in a guest whose clock does not count instructions. */
	if (getenv("FUNCSTAT_GUEST") && !has_exact_pmu())
		return;
	assert_string_equal(string(run, "profile/functions/0/name"), "heavy");
	assert_share(share(run, "heavy", "self_ns") / work, 50);
	assert_share(share(run, "hidden", "self_ns") / work, 30);
	assert_share(share(run, "light", "self_ns") / work, 20);
	assert_share(folded_share("main;outer;hidden") / work, 30);
}

ARM64_TEST(profile_finds_functions_and_inlined_ones_with_no_frame_pointers)
{
	json_object *run = sample("profile -- ./spends shares 1000");

	check_shares(run);
	assert_null(json_object_object_get(function(run, "heavy"), "calls"));
	assert_json(at(run, "profile/stacks/0/state"), "'running'");
	assert_json(at(run, "profile/stacks/0/frames/1"), "'outer'");
	const char *first = string(run, "profile/functions/0/name");

	must("funcstat report run.json");
	assert_contains(out, text("\n%s ", first));
	assert_contains(out, " hidden (inlined)\n");
	assert_contains(out,
			text("\n  sudo funcstat annotate %s -- ./spends shares 1000\n", first));
}

TEST(profile_takes_running_processes_and_children)
{
	pid_t target = start_waiting("./spends shares 1000");

	check_shares(sample("profile -p %d --ready-file ready", target));
	assert_int_equal(finish(target), 0);
	must("funcstat report run.json");
	assert_contains(out, text(" -p %d\n", target));
	check_shares(sample("profile -- sh -c './spends shares 1000; true'"));
	must("funcstat report run.json");
	assert_contains(out, "/spends:");
	assert_contains(out, " -- sh -c './spends shares 1000; true'\n");
}

GUEST_TEST(profile_and_annotate_take_the_whole_machine_and_its_kernel)
{
	need_guest();
	start("dd if=/dev/urandom of=/dev/null bs=1M");
	json_object *run = sample("profile -d 1");

	assert_json(at(run, "profile/functions/0/kernel"), "true");
	assert_true(share(run, "vfs_read", "total_ns") > 0.5);
	run = sample("annotate k:vfs_read -d 1");
	assert_string_equal(string(run, "targets/0/object"), "kernel");
	must("funcstat report --csv run.json | awk -F, '$5 ~ /^call/ { sum += $6 } END { print sum "
	     "}'");
	assert_true(strtod(out, NULL) > 0.5);
}

ARM64_TEST(blocked_time_is_apart_and_idle_threads_are_left_out)
{
	json_object *run = sample("profile -- ./spends naps 20");

	assert_true(number(function(run, "long_nap"), "blocked_ns") >= 20 * 29000000L);
	assert_true(number(function(run, "short_nap"), "self_blocked_ns") >= 20 * 9000000L);
	assert_true(number(function(run, "long_nap"), "total_ns") < 20 * 10000000L);
	assert_true(number(run, "profile/blocked_ns") < 4 * number(run, "duration_ns"));
	assert_in_range(number(run, "profile/idle_threads"), 27, 30);
	assert_true(number(find(at(run, "profile/stacks"), "state", "blocked"), "kernel_frames") >
		    0);
	assert_contains(string(run, "profile/finding"), "It waits more than it runs.");
}

static double blocked_share(json_object *run, const char *name)
{
	return (double)number(function(run, name), "blocked_ns") /
	       (double)number(run, "duration_ns");
}

GUEST_TEST(a_block_that_began_before_the_run_is_seen_to_its_end)
{
	must("mkfifo line");
	pid_t target = start("./spends stuck <>line");

	await("test $(grep -l '^State:.S' /proc/%d/task/*/status | wc -l) = 5", target);
	json_object *run = sample("profile -p %d -d 1", target);

	assert_share(blocked_share(run, "await_turn") / 4, 100);
	assert_share(blocked_share(run, "stuck"), 100);
	assert_true(blocked_share(run, "main") == blocked_share(run, "stuck"));
	assert_int_equal(number(run, "profile/idle_threads"), 0);
	must("funcstat report run.json");
	assert_contains(out, " fourth_waiter\n");
	/* The line ends the process, and another keeps the run going. */
	pid_t other = start("sleep 1000"),
	      funcstat = start("funcstat profile --json -o run.json -p %d,%d --ready-file ready",
			       target, other);

	await("test -e ready");
	must("sleep 1 && echo >line");
	assert_int_equal(finish(target), 0);
	must("sleep 1");
	kill(funcstat, SIGINT);
	finish(funcstat);
	run = keep_json(json_tokener_parse(read_file("run.json")));
	assert_in_range(number(function(run, "stuck"), "blocked_ns"), 1000000000,
			number(run, "duration_ns") - 1000000000);
}

TEST(a_long_block_among_many_short_ones_keeps_its_stack)
{
	json_object *run = sample("profile -- ./spends chatter 10");

	assert_true(number(function(run, "long_nap"), "blocked_ns") >= 10 * 29000000L);
	assert_null(find(at(run, "profile/functions"), "name", "[unknown]"));
}

TEST(profile_and_annotate_sample_another_event)
{
	json_object *run = sample("profile -e page-faults -- ./spends faults");

	assert_string_equal(string(run, "profile/event"), "page-faults");
	assert_string_equal(string(run, "profile/functions/0/name"), "touch");
	assert_null(find(at(run, "profile/functions"), "name", "light"));
	refuses(2, "samples are of one perf event", "profile -e faults,cs -- true");
	need_host();
	assert_share(line_share(sample("annotate -e page-faults touch -- ./spends faults"),
				"faults", "share"),
		     100);
}

TEST(a_stack_that_is_too_deep_is_marked)
{
	sample("profile -- ./spends deep 200 40");
	assert_true(folded_share("main;.*descend;heavy") > 0.5);
	assert_true(folded_share("deeper") == 0);
	sample("profile -- ./spends deep 200 100");
	assert_true(folded_share("^.deeper stack.;descend.*heavy") > 0.5);
}

ARM64_TEST(profile_counts_calls_and_gives_trampolines_to_their_functions)
{
	json_object *run = sample("profile --hook -- ./spends tiny 1000");
	long cycles = strtol(out, NULL, 10);

	assert_int_equal(number(function(run, "tiny"), "calls"), cycles * 20000);
	assert_int_equal(number(function(run, "many_tiny"), "calls"), cycles);
	assert_true(share(run, "tiny", "self_ns") > 0.2);
	assert_true(folded_share("main;many_tiny;tiny") > 0.2);
	assert_true(folded_share("^.(anon|unknown).") < 0.02);
	pid_t target = start_waiting("./spends tiny 500 >cycles");

	run = sample("profile --hook -p %d --ready-file ready", target);
	assert_int_equal(finish(target), 0);
	assert_int_equal(number(function(run, "tiny"), "calls"),
			 strtol(read_file("cycles"), NULL, 10) * 20000);
	assert_true(folded_share("main;many_tiny;tiny") > 0.2);
	assert_true(folded_share("^.(anon|unknown).") < 0.02);
}

TEST(annotate_gives_each_line_what_it_calls_and_what_was_inlined_there)
{
	need_host();
	json_object *run = sample("annotate outer -- ./spends shares 1000");

	assert_share(line_share(run, "half", "share"), 50);
	assert_share(line_share(run, "inlined", "share"), 30);
	assert_share(line_share(run, "inlined", "self_share"), 0);
	assert_share(line_share(run, "first", "share") + line_share(run, "second", "share"), 20);
	assert_string_equal(string(run, "targets/0/lines/0/source"), "MEASURED void outer(void)");
	char *span = text("spends.c:%ld", line_of("half"));

	assert_string_equal(string(run, "targets/0/span"), span);
	must("eval \"$(funcstat report run.json | tail -1 | sed 's/1000$/50/')\"");
	assert_contains(out, text("%s: ", span));

	run = sample("annotate hidden -- ./spends shares 1000");
	assert_share(line_share(run, "twice", "self_share"), 67);
	assert_share(line_share(run, "once", "share"), 33);
	assert_share(line_share(sample("annotate long_nap -- ./spends naps 3"), "naps", "share"),
		     100);
	must("funcstat annotate idle -- ./spends shares 10");
	assert_contains(out, "idle had no sample");
	refuses(1, "Did you mean outer", "annotate outre -- ./spends");
}

TEST(annotate_does_without_the_source_and_without_debug_information)
{
	need_host();
	must("cp spends.c gone.c; cc -O2 -g -D_GNU_SOURCE -I$SOURCE/tests/workloads gone.c -o "
	     "gone; rm "
	     "gone.c; objcopy --strip-debug spends bare");
	json_object *run = sample("annotate outer -- ./gone shares");
	json_object *line = find(at(run, "targets/0/lines"), "line", text("%ld", line_of("half")));

	assert_null(json_object_object_get(line, "source"));
	assert_share(json_object_get_double(at(line, "share")), 50);
	run = sample("annotate outer -- ./bare shares 1000");
	assert_share(line_share(run, "call heavy", "share"), 50);
	const char *span = string(run, "targets/0/span");

	run = measure("--hook %s -- ./bare shares 50", span);
	assert_int_equal(number(run, "targets/0/measured"), strtol(out, NULL, 10));
}

TEST(a_line_that_only_makes_an_inlined_call_is_a_span)
{
	need_host();
	long line = line_of("inlined");

	must("clang -O2 -g -D_GNU_SOURCE -I$SOURCE/tests/workloads spends.c -o by-clang");
	json_object *run = measure("--hook spends.c:%ld -- ./by-clang shares 20", line);

	assert_calls(at(run, "targets/0"), strtol(out, NULL, 10), strtol(out, NULL, 10));
}

TEST(callsite_tells_a_callers_calls_apart)
{
	long first = line_of("first");
	json_object *run = measure("light --by callsite -- ./spends shares 20");
	long cycles = strtol(out, NULL, 10);

	for (long line = first; line <= first + 1; line++)
		assert_calls(row_labelled(run, text("{'callsite': 'spends.c:%ld'}", line)), cycles,
			     cycles);
	need_host();
	must("objcopy --strip-debug spends bare");
	run = measure("heavy --by callsite -- ./bare shares 20");
	must("objdump -d bare | awk '/<outer>:/ { start = $1 } start && /call.*<heavy>/ { print "
	     "\"0x\" "
	     "$1 \"-0x\" start; start = \"\" }' | tr -d : | { read sum; printf %%#x $(($sum)); }");
	assert_string_equal(string(run, "targets/0/callsite"), text("outer+%s", out));
}
UNDER_HOOKS(NULL, callsite_tells_a_callers_calls_apart)

TEST(compare_with_no_target_finds_what_changed_and_why)
{
	need_host();
	json_object *run =
		sample("compare -r 6 --old './spends build 2 1' --new './spends build 8 1'");

	assert_string_equal(string(run, "changes/0/name"), "heavy");
	assert_string_equal(string(run, "changes/0/verdict"), "higher");
	assert_string_equal(string(run, "changes/0/cause"), "cost");
	assert_json(at(run, "changes/0/calls"), "{'old': 200, 'new': 200, 'change': 0}");
	assert_in_range((long)json_object_get_double(at(run, "changes/0/self/change")), 2, 5);
	must("cp spends renamed; funcstat compare -r 6 --old './spends build 2 5' --new './renamed "
	     "build 2 1'");
	assert_contains(out, "heavy has ");
	assert_contains(out, "% less self time");
	assert_contains(out, "Its calls went from 1,000");
	run = sample("compare -r 4 --old './spends naps 2' --new './spends naps 6'");
	assert_string_equal(string(run, "changes/0/name"), "long_nap");
	assert_string_equal(string(run, "changes/0/event"), "off-cpu");
	refuses(2, "need a function", "compare --fail-above 5% --old true --new true");
}

TEST(with_a_glob_what_changed_comes_first)
{
	need_host();
	json_object *run = sample("compare -r 6 './spends:[lh]*' --old './spends build 1 1' --new "
				  "'./spends build 5 1'");

	assert_string_equal(string(run, "changes/0/name"), "heavy");
}

TEST(profiles_are_saved_merged_and_shown_again)
{
	EACH_OF (command, "annotate outer", "profile --hook", "profile -r 2", "profile") {
		sample("%s -- ./spends shares 50", *command);
		must("funcstat report --json run.json | cmp - run.json");
	}
	json_object *once = keep_json(json_tokener_parse(read_file("run.json")));

	must("funcstat report --json run.json run.json");
	json_object *twice = keep_json(json_tokener_parse(out));

	EACH_OF (figure, "total_ns", "functions/0/self_ns", "stacks/0/ns")
		assert_int_equal(number(twice, text("profile/%s", *figure)),
				 2 * number(once, text("profile/%s", *figure)));
	must("funcstat report --csv run.json");
	assert_contains(out, text("/spends,0,%ld,", number(function(once, "heavy"), "self_ns")));
	must("funcstat diff run.json run.json");
	assert_contains(out, "No function has changed");
	must("sed 's/\"functions\":\\[[0-9]/&9999/' run.json >broken.json; mv run.json "
	     "sampled.json");
	refuses(1, "are not among those of its profile", "report broken.json");
	measure("light -- ./spends shares 1");
	refuses(1, "only some are of profile", "report run.json sampled.json");
	refuses(2, "run: sudo funcstat profile -- ./spends shares", "stat -- ./spends shares");
	refuses(2, "profile takes no function", "profile ./spends");
}

#define FRAME(name) "all('.flames div').find(d => d.textContent == '" name "')"

TEST(the_flame_graph_zooms_searches_and_leads_to_the_source)
{
	need_host();
	sample("profile -- ./spends shares");
	must("sed 's,\"light\",\"</script><img>\",g' run.json >named.json; funcstat report --html "
	     "-o "
	     "page.html named.json");
	assert_string_equal(
		in_browser("all('img').length, shown('article h2')[0].textContent.split(' ')[0], "
			   "(i => (i.value = 'HEAV', i.dispatchEvent(new Event('input', {bubbles: "
			   "true})), shown('.found').map(d => d.textContent)))(all('input')[0]), "
			   "Math.abs(parseFloat(all('output')[0].value) - 50) < 12, "
			   "(" FRAME("hidden") ".click(), " FRAME("hidden") ".style.width), " FRAME(
				   "heavy") ".hidden, shown('article tr').filter(r => "
					    "r.textContent.includes('twice')).length, "
					    "(dispatchEvent(new KeyboardEvent('keydown', {key: "
					    "'Escape'})), " FRAME("heavy") ".hidden)"),
		"0|heavy|heavy|true|100%|true|1|false\n");
	must("funcstat compare -r 6 --html -o page.html --old './spends build 1 1' --new './spends "
	     "build 8 1'");
	assert_string_equal(in_browser(FRAME("heavy") ".style.backgroundColor, " FRAME(
				    "main") ".style.backgroundColor"),
			    "rgb(245, 77, 61)|rgb(221, 221, 221)\n");
}
