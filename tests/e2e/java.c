/* Regions from Java, and the manual's examples. */
#include "e2e/e2e.h"

#define JAR "$STAGE/lib/funcstat/funcstat.jar"

static void compile(void)
{
	need_host();
	must("javac -cp " JAR " -d . $SOURCE/tests/workloads/Work.java");
}

/* Interpreted, as the JIT's own requests take page faults at times of its choosing. */
TEST(java_blocks_have_exact_faults_and_no_garbage)
{
	compile();
	json_object *run = measure("-e faults 'region:*' -- java -Xint -cp " JAR ":. Work block");

	assert_string_equal(out, "0 7\n");
	assert_calls(row(run, "block é😀"), 100, 100);
	assert_always(row(run, "block é😀"), "faults", 7);
}

static void check_methods(json_object *run)
{
	assert_int_equal(row_count(run), 2);
	assert_calls(row(run, "Work.stepDown"), 500, 500);
	assert_calls(row(run, "Work.stepOrThrow"), 100, 100);
}

TEST(the_java_agent_makes_regions_of_methods_that_return_or_throw)
{
	compile();
	check_methods(
		measure("-e time 'region:*' -- java -javaagent:" JAR "='Work.step*' Work now"));
	assert_string_equal(out, "25400\n");
	must("java -javaagent:" JAR " Work now");
	assert_contains(err, "name the methods");
}

TEST(the_java_agent_attaches_to_a_running_jvm)
{
	compile();
	pid_t target = start_waiting("java Work late >printed");

	must("java -jar " JAR " %d 'Work.stepDown,*.stepOr?hrow'", target);
	check_methods(measure("-e time 'region:*' -p %d --ready-file ready", target));
	assert_int_equal(finish(target), 0);
	assert_string_equal(read_file("printed"), "25400\n25400\n");
}

static void extract(const char *language, const char *file)
{
	must("sed -n '/^```%s$/,/^```$/p' $SOURCE/docs/regions.md | grep -v '^```' >%s", language,
	     file);
}

TEST(the_examples_of_the_manual_compile_and_run)
{
	const char *flags =
		"-Wall -Wextra -Werror -O2 -Wl,-rpath,$STAGE/lib "
		"$(PKG_CONFIG_PATH=$STAGE/lib/pkgconfig pkg-config --cflags --libs funcstat)";

	need_host();
	extract("c", "app.c");
	extract("cpp", "app.cc");
	extract("java", "App.java");
	must("cc -o c app.c %s && cc -static -o static app.c %s && c++ -o cc app.cc %s", flags,
	     flags, flags);
	must("./c && ./static");
	assert_contains(out, "256 page faults\n256 page faults\n");
	assert_calls(row(parse_report(read_file("run.json")), "fill"), 1, 1);
	assert_calls(row(measure("-e time region:parse -- ./cc"), "parse"), 3, 3);
	must("java -cp " JAR " App.java");
	assert_calls(row(parse_report(read_file("run.json")), "sort"), 10, 10);
	must("readelf -d $STAGE/lib/libfuncstat.so | grep NEEDED | grep -vc 'libc.so\\|ld-linux' "
	     "|| true");
	assert_string_equal(out, "0\n");
	must("nm -g --defined-only $STAGE/lib/libfuncstat.a | grep ' [A-Z] ' | grep -vc ' "
	     "funcstat_' || true");
	assert_string_equal(out, "0\n");
}
