/* A name means all of its code, and a value is right or null, whichever compiler has made them. */
#include "e2e/e2e.h"

#define FROM "$SOURCE/tests/workloads/toolchains/"
static void build_twins(const char *compiler, const char *name)
{
	must("%1$s -w -O2 -g -D_GNU_SOURCE -DFIRST -c -o a.o " FROM "twins.c && %1$s -w -O2 -g "
	     "-D_GNU_SOURCE -c -o b.o " FROM "twins.c && %1$s -w -O2 -o %2$s a.o b.o",
	     compiler, name);
}

static int64_t all_calls(json_object *run)
{
	int64_t calls = 0;

	for (size_t i = 0; i < row_count(run); i++)
		calls += number(run, text("targets/%zu/measured", i));
	return calls;
}

TEST(link_time_optimisation_hides_no_namesake)
{
	need_host();
	EACH_OF (compiler, "clang -flto -fuse-ld=lld", "clang -flto=thin -fuse-ld=lld",
		 "clang -funique-internal-linkage-names", "gcc -flto -flto-partition=max") {
		build_twins(*compiler, "twins");
		assert_int_equal(all_calls(measure("-e time step -- ./twins")), 3 + 7);
	}
}

TEST(functions_are_paired_across_builds_whatever_their_hashes)
{
	need_host();
	build_twins("clang -flto=thin -fuse-ld=lld", "old");
	build_twins("clang -flto=thin -fuse-ld=lld -DPAGES=8", "new");
	assert_int_equal(
		sh("funcstat compare -r 2 -e faults --fail-above 5 step --old ./old --new ./new"),
		1);
	assert_contains(err, "faults of step (step.llvm) went from 4 to 8");
	assert_lacks(out, "not measured in the");
}

TEST(thunks_clones_and_symbols_with_no_size_are_measured)
{
	need_host();
	EACH_OF (compiler, "g++ -fno-devirtualize", "clang++") {
		must("%s -w -O2 -g -o copies " FROM "copies.cc", *compiler);
		EACH_OF (name, "outer::hidden", "versioned", "sizeless")
			assert_int_equal(all_calls(measure("-e time %s -- ./copies", *name)), 6);
		assert_int_equal(all_calls(measure("-e time Square::draw -- ./copies")), 18);
	}
}
UNDER_HOOKS(NULL, thunks_clones_and_symbols_with_no_size_are_measured)

TEST(an_allocator_that_stands_in_for_libcs_is_named)
{
	need_host();
	must("g++ -w -O2 -o copies " FROM "copies.cc -l:libjemalloc.so.2");
	measure("-e time libc:malloc -- ./copies");
	assert_contains(err, "For its calls, give libjemalloc.so.2:malloc");
}

TEST(an_async_function_has_its_body_and_rust_its_own_convention)
{
	need_host();
	EACH_OF (option, "", "-C symbol-mangling-version=v0") {
		must("/usr/bin/rustc --edition 2021 -O -g %s " FROM "futures.rs", *option);
		json_object *run = measure("-e time futures::load -- ./futures");

		assert_calls(at(run, "targets/0"), 10, 10);
		assert_true(number(run, "targets/0/events/time/sum") > 5 * 1900000);
		assert_contains(err, "futures::load is async");
		assert_int_equal(all_calls(measure("-e time futures::Pause::poll -- ./futures")),
				 10);
	}
	assert_json(
		at(trace("--show halves.low,halves.high,last unmangled -- ./futures"), "0/values"),
		"{'halves.low': 11, 'halves.high': 21, 'last': 31}");
}

TEST(a_fortran_procedure_is_found_in_its_module)
{
	need_host();
	must("gfortran -O2 -g -fno-inline -o modules " FROM "modules.f90");
	EACH_OF (name, "refine", "mesh::refine")
		assert_json(at(trace("--show cells,passes %s -- ./modules", *name), "3/values"),
			    "{'cells': 12, 'passes': 5}");
}

TEST(a_call_that_has_returned_is_not_unwound)
{
	need_host();
	must("cp " FROM "handled.ml . && ocamlopt -g -o handled handled.ml");
	assert_calls(at(measure("-e time 'camlHandled*guarded*' 'camlHandled*risky*' -- ./handled"),
			"targets/0"),
		     30, 30);
	EACH_OF (compiler,
		 "gcc -fcf-protection=none -mindirect-branch=thunk -mfunction-return=thunk",
		 "gcc -fcf-protection=none -mindirect-branch=thunk-inline", "clang -mretpoline") {
		must("%s -O2 -o indirect " FROM "indirect.c", *compiler);
		EACH_OF (way, "--return sites", "--hook")
			assert_calls(row(measure("%s dispatch -- ./indirect", *way), "dispatch"), 8,
				     8);
	}
}

TEST(cgo_nests_in_one_tree_and_go_has_parameters_with_no_name)
{
	need_host();
	must("GOCACHE=$SOURCE/.cache/go go build -o mixed " FROM "mixed.go");
	json_object *run = measure("-e time --tree main.inGo in_c main.callback -- ./mixed");

	assert_calls(node(run, "main.inGo;in_c;main.callback"), 9, 9);
	json_object *rows = trace("--args main.second 'main.(*table).find' -- ./mixed");

	assert_json(at(rows, "0/values"), "{'kept': 60, 'retval': 61}");
	assert_json(at(rows, "1/values"), "{'key': 700, 'retval': 702}");
	refuses(2, "there is no 'arg0'", "trace main.second --show arg0 -- ./mixed");
}

static void assert_right_or_null(json_object *values, const char *name, int64_t expected)
{
	json_object *value = json_object_object_get(values, name);

	assert_int_equal(value ? json_object_get_int64(value) : expected, expected);
}

TEST(copy_constructors_and_virtual_bases_give_no_wrong_value)
{
	need_host();
	EACH_OF (compiler, "g++ -O0", "g++ -O2", "clang++ -O0", "clang++ -O2") {
		must("%s -w -g -o passing " FROM "passing.cc", *compiler);
		json_object *values = at(trace("--args punch -- ./passing"), "0/values");

		assert_right_or_null(values, "ticket.number", 41);
		assert_right_or_null(values, "retval.number", 92);
		assert_right_or_null(values, "hole", 51);
		assert_true(!strcmp(*compiler, "g++ -O0") ||
			    json_object_object_get(values, "hole"));
		assert_json(at(trace("--show 'whole->depth,whole->width' inspect -- ./passing"),
			       "0/values"),
			    "{'whole->depth': 31, 'whole->width': 32}");
	}
}

/* Each line is "//FUNCTION NAME VALUE NEEDED". Gives how many values were known. */
static int check_signatures(json_object *rows, char *lines, const char *build)
{
	int known = 0;

	for (char *line; (line = strsep(&lines, "\n")) && *line;) {
		const char *function = strsep(&line, " ") + 2, *name = strsep(&line, " ");
		long expected = strtol(line, &line, 10), needed = strtol(line, NULL, 10);

		for (size_t i = 0; i < json_object_array_length(rows); i++) {
			json_object *call = json_object_array_get_idx(rows, i);
			json_object *value = json_object_object_get(at(call, "values"), name);

			if (strcmp(string(call, "name"), function) != 0)
				continue;
			if (value ? json_object_get_int64(value) != expected : needed)
				fail_msg("%s: %s of %s is %s, and not %ld", build, name, function,
					 json_object_to_json_string(value), expected);
			known += value != NULL;
		}
	}
	return known;
}

TEST(generated_signatures_give_right_values_or_null)
{
	need_host();
	must("gcc -o signatures " FROM "signatures.c");
	for (int seed = 1; seed <= (getenv("SOAK") ? 100 : 5); seed++) {
		must("./signatures %d >made.c && grep ^// made.c >expected", seed);
		EACH_OF (compiler, "gcc -O0", "gcc -O2", "clang -O0", "clang -O2") {
			must("%s -w -g -o made made.c", *compiler);
			json_object *rows = trace("-e time --args $(seq -f f%%g 0 59) -- ./made");

			assert_true(check_signatures(rows, read_file("expected"),
						     text("%s, seed %d", *compiler, seed)) > 150);
		}
	}
}

TEST(a_whole_loop_is_one_pass_with_no_trap_in_its_rounds)
{
	need_host();
	must("grep -n '/\\* \\(first\\|last\\) ' " FROM "loops.c | cut -d: -f1 | paste -sd-");
	char *loop = text("loops.c:%s", strtok(out, "\n"));

	EACH_OF (compiler, "gcc -O0", "gcc -O2", "gcc -O3", "clang -O2") {
		must("%s -g -o loops " FROM "loops.c", *compiler);
		EACH_OF (target, loop, "past_word") {
			json_object *passes =
				at(measure("-e time %s -- ./loops", *target), "targets/0");
			int64_t pair = number(row(measure("-e time %s emit -- ./loops",
							  hooked ? "" : "--return sites"),
						  "emit"),
					      "overhead_ns");

			assert_calls(passes, 30, 30);
			assert_null(json_object_object_get(passes, "calls_are_low"));
			/* What a pass costs includes each trap inside it. */
			assert_true(number(passes, "overhead_ns") < 6 * pair);
		}
	}
}
UNDER_HOOKS(NULL, a_whole_loop_is_one_pass_with_no_trap_in_its_rounds)

TEST(a_count_that_unrolling_can_lower_is_marked)
{
	need_host();
	must("clang -O2 -g -o loops " FROM "loops.c");
	json_object *tally = row(measure("-e time tally -- ./loops"), "tally");

	assert_in_range(number(tally, "calls"), 1, 600);
	assert_true(json_object_get_boolean(at(tally, "calls_are_low")));
	must("funcstat report run.json");
	assert_contains(out, text(" >%ld ", number(tally, "calls")));
}
UNDER_HOOKS(NULL, a_count_that_unrolling_can_lower_is_marked)
