/* compare, -r, and what diff makes of repeated runs. Verdicts are tested on page faults. */
#include "e2e/e2e.h"

#define SOME(old, new)                                                                             \
	"-e faults touch_some --old './faults some " old "' --new './faults some " new "'"

static json_object *change_of(const char *json, const char *event)
{
	json_object *changes = at(json_tokener_parse(json), "changes");

	for (size_t i = 0; i < json_object_array_length(changes); i++)
		if (!strcmp(string(changes, text("%zu/event", i)), event))
			return json_object_array_get_idx(changes, i);
	fail_msg("no %s in %s", event, json);
	return NULL;
}

static double real(json_object *object, const char *path)
{
	return json_object_get_double(at(object, path));
}

ARM64_TEST(compare_gives_a_verdict_with_a_range)
{
	must("funcstat compare -r 3 --json " SOME("50", "45"));
	json_object *change = change_of(out, "faults");

	assert_string_equal(string(change, "verdict"), "lower");
	assert_string_equal(string(change, "finding"),
			    "touch_some: 10.0% less faults (10.0% to 10.0%), 50 to 45");
	assert_float_equal(real(change, "p50/low"), -0.1, 1e-9);
	assert_float_equal(real(change, "p50/high"), -0.1, 1e-9);
	assert_int_equal(number(change, "runs/new"), 3);
	assert_int_equal(number(change, "total/old"), 3 * 20 * 50);
	assert_int_equal(number(change, "mean/new"), 45);
	must("funcstat compare -r 2 --json " SOME("50", "50"));
	assert_string_equal(string(change_of(out, "faults"), "finding"),
			    "touch_some: the same within 2%, 50 to 50");
}

#define WORK(old, new) "-r 3 -e faults work --old './regress " old "' --new './regress " new "'"

TEST(the_gate_sees_more_calls_and_a_slower_tail)
{
	need_host();
	assert_int_equal(sh("funcstat compare --json --fail-above 5%% " WORK("20 4 4", "60 4 4")),
			 1);
	assert_contains(err, "the total faults of work went from 80 to 240");
	json_object *change = change_of(out, "faults");

	assert_string_equal(string(change, "verdict"), "higher");
	assert_string_equal(string(change, "p50/verdict"), "same");
	assert_string_equal(string(change, "total/verdict"), "higher");
	assert_contains(string(change, "finding"), "as its calls went from 20 to 60");
	assert_int_equal(sh("funcstat compare --json --fail-above 5%% " WORK("20 4 4", "20 4 44")),
			 1);
	change = change_of(out, "faults");
	assert_string_equal(string(change, "p50/verdict"), "same");
	assert_string_equal(string(change, "mean/verdict"), "higher");
	assert_float_equal(real(change, "mean/change"), 2, 1e-9);
}

TEST(the_gate_judges_the_figure_that_it_is_given)
{
	need_host();
	measure("-r 2 -e faults work -- ./regress 20 4 4");
	must("mv run.json old.json");
	measure("-r 2 -e faults work -- ./regress 60 4 44");
	const char *gate = "funcstat diff -e faults --fail-above %s old.json run.json";

	assert_int_equal(sh(gate, "p50=5%"), 0);
	assert_int_equal(sh(gate, "calls=150%"), 1);
	assert_int_equal(sh(gate, "calls=250% --fail-above p99=1100%"), 0);
	assert_int_equal(sh(gate, "calls=250% --fail-above p99=900%"), 1);
	assert_int_equal(sh(gate, "median=5%"), 2);
}

TEST(compare_stops_by_itself_and_leads_with_a_sentence)
{
	need_host();
	must("cp timed other && funcstat compare mix --old './timed 2000 2000' --new './other 2000 "
	     "20000'");
	assert_true(!strncmp(out, "mix: ", 5));
	assert_contains(out, "% slower (");
	assert_contains(out, "\nmix                     old                         new\n");
	for (char *rest = out, *line; (line = strsep(&rest, "\n"));)
		assert_true(strstr(line, " .. ") || strlen(line) <= 80);
}

TEST(compare_takes_turns_in_a_shuffled_order_after_a_warm_up)
{
	need_host();
	must("funcstat compare -r 30 libc:write --old 'echo o >>order' --new 'echo n >>order' && "
	     "tr -d '\\n' <order");
	const char *order = read_file("order");
	int old_first = 0;

	assert_int_equal(strlen(order), 2 * 2 * (1 + 30));
	for (const char *pair = order; *pair; pair += 4) {
		assert_int_not_equal(pair[0], pair[2]);
		old_first += *pair == 'o';
	}
	assert_in_range(old_first, 2, 30);
}

TEST(a_command_that_fails_stops_compare_with_its_error)
{
	need_host();
	assert_int_equal(
		sh("funcstat compare libc:write --old 'echo fine' --new 'echo broken >&2; exit 3'"),
		3);
	assert_contains(err, "broken\nfuncstat: the new command failed with status 3");
	assert_string_equal(out, "");
	refuses(1, "cannot run ./absent", "compare leaf --old ./plain --new ./absent");
	refuses(1, "no function matches 'leef'", "compare leef --old ./plain --new ./plain");
	refuses(1, "no function was measured in both",
		"compare -r 2 burn --old ./plain --new ./plain");
	refuses(2, "takes two commands", "compare leaf --old ./plain");
}

TEST(compare_takes_probes_for_both_if_one_cannot_be_hooked)
{
	must("funcstat compare -r 2 --json -e faults main.grow --old ./goroutines --new "
	     "./goroutines");
	assert_true(number(change_of(out, "time"), "calls/new") >= 2 * 41);
}

/* The recipe of the manual, as a user without privilege. */
TEST(the_gate_for_ci_needs_no_root)
{
	need_host();
	must("chmod 777 . && cp $(command -v funcstat) . && cp timed app-old && cp timed app-new "
	     "&& "
	     "sed -n '/^## A gate for CI/,/^## /s/^    //p' $SOURCE/docs/runs.md >recipe");
	const char *run =
		"sed 's/parse/mix/; s/app-old input/app-old 1000 %d/; s/app-new input/app-new 1000 "
		"%d/' recipe >gate && "
		"PATH=$PWD:$PATH setpriv --reuid nobody --regid nogroup --clear-groups sh gate";

	assert_int_equal(sh(run, 5000, 50000), 1);
	assert_contains(err, "the median time of mix went from");
	assert_contains(read_file("comment.md"), "| mix | time | ");
	assert_contains(read_file("comment.md"), " | higher |\n");
	assert_int_equal(sh(run, 50000, 5000), 0);
	assert_contains(read_file("comment.md"), "% faster (");
}

TEST(repeats_are_saved_each_with_their_sum)
{
	json_object *run = measure("-r 3 -e faults touch_some -- ./faults some 7");

	assert_calls(row(run, "touch_some"), 60, 60);
	assert_int_equal(json_object_array_length(at(run, "runs")), 3);
	assert_int_equal(number(run, "runs/2/targets/0/calls"), 20);
	assert_int_equal(number(run, "runs/2/targets/0/events/faults/sum"), 140);
	must("funcstat report --json run.json | cmp - run.json && funcstat report run.json && mv "
	     "run.json old.json");
	assert_contains(out, " in 3 runs\n");
	assert_contains(
		out,
		"deviation of the median faults from run to run\n  touch_some          0.0%\n");
	measure("-r 2 -e faults touch_some -- ./faults some 8");
	assert_int_equal(sh("funcstat diff --json -e faults --fail-above 10 old.json run.json"), 1);
	assert_string_equal(string(change_of(out, "faults"), "verdict"), "higher");
	assert_int_equal(number(change_of(out, "faults"), "runs/old"), 3);
	assert_lacks(err, "one run cannot");
}
UNDER_HOOKS(NULL, repeats_are_saved_each_with_their_sum)

TEST(repeats_stop_at_a_failure_and_keep_what_they_have)
{
	assert_int_equal(sh("funcstat hist -r 5 libc:write -- sh -c 'echo x >>ran; test $(wc -l "
			    "<ran) -lt 2'"),
			 1);
	assert_contains(err, "stopped after 2 of 5 runs, as the command failed");
	assert_contains(out, " in 2 runs\n");
	must("printf '#!/bin/sh\\nrm once' >once; chmod +x once");
	assert_int_equal(sh("funcstat stat -r 3 libc:write -- ./once"), 1);
	assert_contains(err, "cannot run ./once: No such file");
	refuses(2, "needs one after --", "stat -r 2 libc:write");
}

TEST(diff_gives_no_percentage_between_noise_and_says_so_at_its_gate)
{
	need_host();
	measure("-e time leaf -- ./plain 1000");
	must("jq -c '.targets[0].events.time.noise_below = 1e9' run.json >noisy.json");
	assert_int_equal(sh("funcstat diff --fail-above 5 noisy.json noisy.json"), 1);
	assert_contains(out, "leaf: cannot tell, ~");
	assert_contains(out, "change      0%        -        -        -        -        -\n");
	assert_contains(out, "cannot show how the machine");
	assert_contains(err, "the gate could not judge leaf");
	must("funcstat diff --json noisy.json noisy.json");
	assert_string_equal(string(change_of(out, "time"), "verdict"), "unsure");
	assert_null(json_object_object_get(at(change_of(out, "time"), "p50"), "change"));
}

TEST(markdown_keeps_names_as_text)
{
	measure("-e faults touch_some -- ./faults some 7");
	must("sed 's/\"touch_some\"/\"a|*b*<i>\"/' run.json >odd.json && funcstat report "
	     "--markdown odd.json && funcstat diff --markdown odd.json odd.json");
	assert_contains(out,
			"| a&#124;&#42;b&#42;&#60;i&#62; | faults | 20 | 140 | 7 | 7 | 7 | 7 |\n");
	assert_contains(out, "| faults | 7 | 7 | 0% | +0.0% to +0.0% | 0% | same |\n");
	assert_lacks(out, "<i>");
}
