/* --callees through pointers, in user code and in the kernel. */
#include "e2e/e2e.h"

static void check_faults_of(json_object *run, const char *path, int calls, int faults)
{
	assert_calls(node(run, path), calls, calls);
	assert_always(node(run, path), "faults", faults);
}

GUEST_TEST(an_indirect_call_is_measured_from_the_first_one_on)
{
	json_object *run = measure("-e faults --callees dispatch in_a_row leave_by -- ./pointers");

	check_faults_of(run, "dispatch;small", 75, 1);
	check_faults_of(run, "dispatch;large", 25, 3);
	assert_int_equal(number(node(run, "dispatch"), "events/faults/self"), 0);
	check_faults_of(run, "in_a_row;empty", 100, 0);
	check_faults_of(run, "in_a_row;small", 100, 1);
	assert_calls(row(run, "small"), 175, 175);
	assert_calls(node(run, "leave_by;empty"), 50, 50);
	assert_int_equal(number(node(run, "leave_by;escape"), "unmeasured/unwound"), 50);
	assert_lacks(err, "not followed");
	run = measure("-e time --callees rejoin -- ./pointers");
	if (!strstr(err, "1 indirect call is not followed"))
		assert_calls(node(run, "rejoin;escape"), 100, 0);
}

GUEST_TEST(a_destination_that_has_probes_of_its_own_counts_once)
{
	json_object *run = measure("-e faults --callees dispatch small -- ./pointers");

	check_faults_of(run, "dispatch;small", 75, 1);
	check_faults_of(run, "dispatch;small;touch", 75, 1);
	assert_calls(row(run, "small"), 175, 175);
	/* touch has probes, but those of large's callees were not asked for. */
	assert_lacks(json_object_to_json_string_ext(at(run, "tree"), 0), "\"large\",\"touch\"");
	assert_lacks(json_object_to_json_string_ext(at(run, "tree"), 0), "\"dispatch\",\"touch\"");
}

/* Calls that are under way at either end of the run have only some of their callees. */
static void check_three_each(json_object *run)
{
	int64_t callers = number(node(run, "dispatch;large"), "calls");

	assert_true(callers > 0);
	assert_in_range(number(node(run, "dispatch;large;touch"), "calls"), 3 * callers - 3,
			3 * callers + 3);
}

GUEST_TEST(the_callees_of_a_destination_are_found_before_counting_begins)
{
	pid_t target = start_waiting("./pointers 1000000");

	must("touch ready");
	measure("-e time --callees=2 dispatch -p %d -n 100000 -d 0.1", target);

	/* -n counts from the first call, so there is no time for that. */
	assert_contains(err, "got probes only after its first call");
	json_object *run = measure("-e time --callees=2 dispatch -p %d -D 2s -d 1", target);

	check_three_each(run);
	assert_lacks(json_object_to_json_string(run), "calls_are_low");
	assert_lacks(err, "only after");
}

GUEST_TEST(callees_that_come_late_are_marked_as_lower_bounds)
{
	json_object *run = measure("-e time --callees=2 dispatch -- ./pointers 2000");
	json_object *touch = node(run, "dispatch;large;touch");

	assert_calls(node(run, "dispatch;large"), 500, 500);
	assert_in_range(number(touch, "calls"), 1, 1499);
	assert_true(json_object_get_boolean(at(touch, "calls_are_low")));
	must("funcstat report --json run.json | cmp - run.json && funcstat report run.json");
	assert_contains(out, " >");
	assert_lacks(out, "unrolled");
}

ARM64_TEST(an_indirect_call_has_the_instructions_of_its_destination)
{
	need_exact_pmu();
	int64_t own = number(measure("-e instructions:u large -- ./pointers"),
			     "targets/0/events/instructions:u/min");
	int64_t whole = number(measure("-e instructions:u dispatch -- ./pointers"),
			       "targets/0/events/instructions:u/sum");
	json_object *run = measure("-e instructions:u --callees dispatch -- ./pointers");

	assert_always(node(run, "dispatch;large"), "instructions:u", own);
	assert_int_equal(number(node(run, "dispatch"), "events/instructions:u/sum"), whole);
}

/* Writes the paths of at most four functions that most calls of the root have, one a line. */
#define PATHS_OF_GRAPH                                                                             \
	"awk -F'|' '$2 ~ /\\(\\)( \\{|;)/ { depth = (match($2, /[^ ]/) - 3) / 2; name = $2; "      \
	"gsub(/^ *|[.(].*| \\[.*/, \"\", name); path[depth] = (depth ? path[depth - 1] \";\" : "   \
	"\"\") name; "                                                                             \
	"n[path[depth]]++; roots += !depth } END { for (p in n) if (2 * n[p] > roots) print p }'"

static char *graph_of(const char *root, pid_t pid)
{
	must("mkdir -p t && mount -t tracefs none t && cd t && echo %s >set_graph_function && echo "
	     "%d "
	     ">set_ftrace_pid && echo 4 >max_graph_depth && echo function_graph >current_tracer && "
	     "echo nofuncgraph-irqs >trace_options && echo >trace && "
	     "until [ $(grep -c ' %s()' trace) -gt 20 ]; do sleep 0.2; done; echo 0 >tracing_on; "
	     "echo; " PATHS_OF_GRAPH " trace; echo nop >current_tracer; echo 1 >tracing_on; "
	     "echo >set_ftrace_pid; cd .. && umount t",
	     root, pid, root);
	return out;
}

/* Each path of the graph, but for those through a function that `refused` names after `before`. */
static void assert_has_graph(const char *paths, char *graph, const char *refused,
			     const char *before)
{
	for (char *path; (path = strsep(&graph, "\n"));) {
		bool is_excused = !*path;

		for (char *rest = text("%s", path), *name; (name = strsep(&rest, ";"));)
			is_excused |= strstr(refused, text("%s%s (", before, name)) ||
				      strstr(refused, text("%s%s.", before, name));
		if (!is_excused)
			assert_contains(paths, text("\n%s\n", path));
	}
}

/* The two differ in what they cannot see: funcstat its own machinery, and ftrace what is notrace.
 */
static void check_against_graph(const char *root, pid_t pid, const char *through)
{
	char *graph = graph_of(root, pid);
	json_object *run = measure("-e time %s --callees=3 -p %d -D 20s -d 2", root, pid);
	const char *refused = json_object_to_json_string(at(run, "note_lists"));
	json_object *tree = at(run, "tree");
	char *paths = "\n";

	for (size_t i = 0; i < json_object_array_length(tree); i++) {
		json_object *one = json_object_array_get_idx(tree, i), *names = at(one, "path");
		char *path = text("%s", string(names, "0"));

		for (size_t depth = 1; depth < json_object_array_length(names); depth++)
			path = text("%s;%s", path, string(names, text("%zu", depth)));
		paths = text("%s%s\n", paths, path);
		if (2 * number(one, "calls") > number(node(run, root), "calls") &&
		    json_object_array_length(names) <= 4)
			assert_contains(graph, text("\n%s\n", path));
	}
	assert_contains(paths, text("\n%s", through));
	assert_has_graph(paths, graph, refused, "\"");
}

GUEST_TEST(the_tree_of_a_write_to_ext4_is_that_of_function_graph)
{
	need_disk();
	must("mkdir disk && mount -t ext4 /dev/nvme0n1 disk");
	pid_t writer =
		start("sh -c 'exec 3>disk/file; while :; do echo words >&3; usleep 5000; done'");

	check_against_graph("vfs_write", writer,
			    "vfs_write;ext4_file_write_iter;ext4_buffered_write_iter;");
	kill(writer, SIGKILL);
	finish(writer);
	must("umount -l disk");
}

/* Adds the paths of the calls under it, a line each. */
// NOLINTNEXTLINE(misc-no-recursion)
static char *add_paths(char *paths, const char *path, json_object *call)
{
	json_object *calls = at(call, "calls");

	for (size_t i = 0; i < json_object_array_length(calls); i++) {
		json_object *inner = json_object_array_get_idx(calls, i);
		const char *name = string(inner, "name");
		const char *bare = strchr(name, ':') ? strchr(name, ':') + 1 : name;
		char *own = text("%s;%.*s", path, (int)strcspn(bare, "."), bare);

		paths = add_paths(strstr(paths, text("\n%s\n", own)) ? paths
								     : text("%s%s\n", paths, own),
				  own, inner);
	}
	return paths;
}

GUEST_TEST(the_inside_of_a_slow_fsync_is_that_of_function_graph)
{
	need_disk();
	must("mkdir disk && mount -t ext4 /dev/nvme0n1 disk");
	/* Linux 7 has the function inlined in fsync, so there the writes are with O_SYNC. */
	pid_t writer = start("./inside fsync $(uname -r | grep -vc '^[56]\\.') disk/file");
	char *graph = graph_of("vfs_fsync_range", writer), *paths = "\nvfs_fsync_range\n";
	json_object *rows =
		trace("-v --min 1ms vfs_fsync_range --callees=3 -p %d -D 8s -d 2", writer);
	const char *refused = text("%s", err);

	/* The writer has at most one call open. */
	assert_true(!strstr(err, "no row for") || strstr(err, "no row for 1 call "));
	for (size_t i = 0; i < json_object_array_length(rows); i++) {
		paths = add_paths(paths, "vfs_fsync_range", json_object_array_get_idx(rows, i));
		assert_int_equal(number(rows, text("%zu/lost_calls", i)), 0);
	}
	assert_contains(paths, "\nvfs_fsync_range;ext4_sync_file;file_write_and_wait_range;");
	assert_contains(read_file("rows.json"), "\"in\":\"jbd2_log_wait_commit\"");
	assert_has_graph(paths, graph, refused, " ");
	kill(writer, SIGKILL);
	finish(writer);
	must("umount -l disk");
}

GUEST_TEST(the_tree_of_a_write_to_tcp_is_that_of_function_graph)
{
	need_disk();
	must("ip link set lo up");
	check_against_graph("sock_write_iter", start("./pointers 10000000 tcp"),
			    "sock_write_iter;");
	assert_contains(read_file("run.json"), "\"tcp_sendmsg\"");
}
