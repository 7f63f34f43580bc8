/* Call trees and callees. */
#include "e2e/e2e.h"

static void check_node(json_object *run, const char *path, const char *event, int calls, int each,
		       int own)
{
	json_object *found = node(run, path);

	assert_calls(found, calls, calls);
	assert_int_equal(number(found, text("events/%s/min", event)), each);
	assert_int_equal(number(found, text("events/%s/max", event)), each);
	assert_int_equal(number(found, text("events/%s/self", event)), calls * own);
}

TEST(a_tree_splits_calls_by_their_path)
{
	json_object *run = measure("--tree -e faults branch_out touch -- ./ways");

	check_node(run, "branch_out", "faults", 10, 3, 2);
	check_node(run, "branch_out;touch", "faults", 10, 1, 1);
	check_node(run, "touch", "faults", 100, 1, 1);
	assert_calls(row(run, "touch"), 110, 110);
	must("funcstat stat --folded -e faults nest -- ./faults nested");
	assert_contains(out, "nest 10\nnest;nest 10\nnest;nest;nest 10\n");
	must("funcstat stat --tree -e faults branch_out touch -- ./ways");
	assert_contains(out, "\n  branch_out ");
	assert_contains(out, "\n    touch ");
}
UNDER_HOOKS(NULL, a_tree_splits_calls_by_their_path)

TEST(callees_count_only_under_their_root_also_through_the_plt)
{
	json_object *run = measure("--callees=2 -e faults branch_out -- ./ways");

	check_node(run, "branch_out", "faults", 10, 3, 1);
	check_node(run, "branch_out;touch", "faults", 10, 1, 1);
	check_node(run, "branch_out;memset", "faults", 10, 1, 1);
	assert_contains(string(node(run, "branch_out;memset"), "object"), "libc.so");
	assert_calls(row(run, "touch"), 10, 10);
	assert_calls(row(run, "turn"), 10, 10);
	assert_calls(row(measure("--callees -n 3 -e time branch_out -- ./ways"), "touch"), 3, 3);
	if (!hooked)
		return;
	run = measure("--callees=2 -e faults branch_out -- ./ways");
	assert_contains(err, "1 indirect call is not followed by hooks");
	assert_lacks(err, "turn+0x");
	assert_contains(json_object_to_json_string(at(run, "note_lists")), "\"turn+0x");
	must("funcstat report -v run.json");
	assert_contains(err, "funcstat:   turn+0x");
}
UNDER_HOOKS(NULL, callees_count_only_under_their_root_also_through_the_plt)

TEST(time_off_the_cpu_does_not_lead_the_report_of_callees)
{
	must("funcstat stat --callees --json -o run.json branch_out -- ./ways 10");
	json_object *run = parse_report(read_file("run.json"));
	const char *lead = has("pmu") ? "cycles" : "tsc";

	assert_non_null(at(node(run, "branch_out"), "events/off-cpu"));
	if (!json_object_object_get(at(node(run, "branch_out"), "events"), lead))
		lead = "task-clock";
	must("funcstat report --folded run.json");
	assert_contains(out, text("branch_out;memset %ld\n", number(node(run, "branch_out;memset"),
								    text("events/%s/self", lead))));
}

/* libc calls its own strlen through a slot that the resolver fills. */
TEST(a_callee_that_is_an_ifunc_is_its_implementation)
{
	need_host();
	json_object *run = measure("-i --callees -e time libc:strdup -- ./ways 0 text");
	json_object *tree = at(run, "tree");
	int64_t calls = 0;

	for (size_t i = 0; i < json_object_array_length(tree); i++)
		if (strstr(string(tree, text("%zu/name", i)), "strlen"))
			calls += number(tree, text("%zu/calls", i));
	assert_calls(node(run, "strdup"), 5, 5);
	assert_int_equal(calls, 5);
}
UNDER_HOOKS(NULL, a_callee_that_is_an_ifunc_is_its_implementation)

ARM64_TEST(each_node_of_a_tree_has_its_exact_instructions)
{
	need_exact_pmu();
	json_object *run = measure("--callees=2 -e instructions:u grandparent -- ./shapes exits");
	int64_t selves = 0;

	check_node(run, "grandparent", "instructions:u", 10, 6 + 1002 + 2 * 41013, 6);
	check_node(run, "grandparent;thousand", "instructions:u", 10, 1002, 1002);
	check_node(run, "grandparent;caller", "instructions:u", 20, 41013, 6);
	check_node(run, "grandparent;caller;two", "instructions:u", 20, 2, 2);
	check_node(run, "grandparent;caller;thousand", "instructions:u", 20, 1002, 1002);
	check_node(run, "grandparent;caller;forty_thousand", "instructions:u", 20, 40003, 40003);
	for (size_t i = 0; i < json_object_array_length(at(run, "tree")); i++)
		selves += number(run, text("tree/%zu/events/instructions:u/self", i));
	assert_int_equal(selves, number(run, "tree/0/events/instructions:u/sum"));
}
UNDER_HOOKS("arm64", each_node_of_a_tree_has_its_exact_instructions)

/* Writes go through rw_verify_area() too, and those are not under the root. */
GUEST_TEST(a_kernel_function_has_its_callees)
{
	need_guest();
	pid_t target = start_waiting("./syscalls 17");
	json_object *run =
		measure("--callees=2 -e faults k:ksys_read -p %d --ready-file ready", target);

	check_node(run, "ksys_read", "faults", 17, 5, 0);
	check_node(run, "ksys_read;vfs_read", "faults", 17, 5, 0);
	check_node(run, "ksys_read;vfs_read;read_zero", "faults", 17, 5, 5);
	check_node(run, "ksys_read;vfs_read;rw_verify_area", "faults", 17, 0, 0);
	assert_calls(row(run, "rw_verify_area"), 17, 17);
}

TEST(a_tree_is_split_by_the_labels_of_its_root)
{
	json_object *run = measure("--tree --by thread -e time from_right leaf -- ./plain 100 2");
	json_object *tree = at(run, "tree");
	int checked = 0;

	for (size_t i = 0; i < json_object_array_length(tree); i++) {
		if (json_object_array_length(at(tree, text("%zu/path", i))) < 2)
			continue;
		assert_string_equal(string(tree, text("%zu/name", i - 1)), "from_right");
		assert_int_equal(number(tree, text("%zu/tid", i)),
				 number(tree, text("%zu/tid", i - 1)));
		assert_int_equal(number(tree, text("%zu/calls", i)),
				 number(tree, text("%zu/calls", i - 1)));
		checked += (int)number(tree, text("%zu/calls", i));
	}
	assert_int_equal(checked, 75 + 150);
	must("funcstat report --json run.json | cmp - run.json");
	must("funcstat hist --tree -e faults branch_out touch -- ./ways");
	assert_contains(out, "\nbranch_out > touch: 10 calls\n\n  faults: mean 1,");
}

TEST(a_span_is_a_parent_in_a_tree)
{
	must("grep -n '/\\* calls \\*/\\|/\\* calls end \\*/' lines.c | cut -d: -f1 | paste -sd-");
	char *span = text("lines.c:%.*s", (int)strlen(out) - 1, out);
	json_object *run = measure("--tree -e faults main %s touch -- ./lines-O0", span);
	int64_t selves = 0;

	check_node(run, text("main;%s", span), "faults", 10, 3, 2);
	check_node(run, text("main;%s;touch", span), "faults", 10, 1, 1);
	for (size_t i = 0; i < json_object_array_length(at(run, "tree")); i++)
		selves += number(run, text("tree/%zu/events/faults/self", i));
	assert_int_equal(selves, number(node(run, "main"), "events/faults/sum"));
}
UNDER_HOOKS(NULL, a_span_is_a_parent_in_a_tree)

TEST(a_region_is_a_parent_in_a_tree)
{
	json_object *run = measure("--tree -e faults 'region:*' -- ./regions");

	check_node(run, "outer", "faults", 20, 11, 5);
	check_node(run, "outer;touch \"3\"", "faults", 40, 3, 3);
}
