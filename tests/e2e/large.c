/* funcstat itself, at its limits. */
#include "e2e/e2e.h"

TEST(a_tree_of_the_greatest_depth_prints)
{
	need_host();
	must("funcstat stat --hook --tree -e time --json -o run.json deep -- ./limits deep 4095");
	for (const char **format =
		     (const char *[]){ "", "--folded", "--csv", "--markdown", "--html", NULL };
	     *format; format++)
		must("funcstat report %s -o shown run.json", *format);
	must("funcstat report run.json | grep -c ' deep '");
	assert_string_equal(out, "4095\n");
	must("funcstat stat --tree -e time --folded deep -- ./limits deep 4096 | tail -1 | tr ';' "
	     "'\\n' | wc -l");
	assert_string_equal(out, "4096\n");
}

TEST(a_limit_on_files_gets_a_message)
{
	need_host();
	must("(ulimit -f 100; funcstat stat -e time work --by label --json -o big.json -- ./limits "
	     "labels 2000 >/dev/null; echo status $?) 2>&1 | cat");
	assert_contains(out, "larger than ulimit -f allows\nstatus 1");
	must("(ulimit -f 1; funcstat stat --hook work -- ./limits labels 1; echo status $?) 2>&1 | "
	     "cat");
	assert_contains(out, "larger than ulimit -f allows\nstatus 1");
	assert_int_equal(sh("funcstat stat ./limits:work -- sh -c 'ulimit -f 0; echo full >file'"),
			 128 + SIGXFSZ);
}

TEST(a_slowdown_is_said_while_it_lasts)
{
	for (const char **way = (const char *[]){ "", "--hook", NULL }; *way; way++) {
		pid_t funcstat =
			start("funcstat stat %s -e time work -- ./limits labels 1000000000000 "
			      "2>said >/dev/null",
			      *way);

		await("grep -q 'slowing the target more than twofold' said");
		kill(-funcstat, SIGINT);
		finish(funcstat);
		must("rm said");
	}
	measure("-e time leaf -- sh -c './plain; sleep 0.5'");
	assert_lacks(err, "slowing");
}
