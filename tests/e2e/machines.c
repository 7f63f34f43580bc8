/* doctor --verify, the static build, and other distributions. */
#include "e2e/e2e.h"

static const char *result_of(const char *json, const char *name)
{
	json_object *checks = at(json_tokener_parse(json), "checks");

	for (size_t i = 0; i < json_object_array_length(checks); i++)
		if (!strcmp(string(checks, text("%zu/name", i)), name))
			return string(checks, text("%zu/result", i));
	fail_msg("no check %s in %s", name, json);
	return NULL;
}

GUEST_TEST(verify_passes)
{
	const char *ways[] = { "probes", "hooks", "regions" };
	bool pmu = has("pmu"), kernel = has("kprobes");

	must("funcstat doctor --verify --json");
	for (int i = 0; i < 3; i++) {
		assert_string_equal(result_of(out, text("%s: page-faults", ways[i])), "pass");
		assert_string_equal(result_of(out, text("%s: time", ways[i])), "pass");
		assert_string_equal(result_of(out, text("%s: instructions:u", ways[i])),
				    pmu ? "pass" : "skipped");
	}
	assert_string_equal(result_of(out, "kernel: page-faults"), kernel ? "pass" : "skipped");
}

/* A library takes the page faults before the function can. */
TEST(verify_fails_when_a_reading_is_wrong)
{
	need_host();
	must("echo 'int madvise(char *at, unsigned long size, int advice) { if (advice == 15) *at "
	     "= 1; return 0; }' | cc -shared -fPIC -x c -o early.so -");
	assert_int_equal(sh("LD_PRELOAD=$PWD/early.so funcstat doctor --verify >report; status=$?; "
			    "tr -s ' ' <report; exit $status"),
			 1);
	assert_contains(out, "\nprobes: page-faults 7 6 fail\n");
	assert_contains(out, "\nhooks: page-faults 7 6 fail\n");
	assert_contains(out, "\nregions: page-faults 7 6 fail\n");
	assert_contains(out, " 3 failed, ");
}

TEST(verify_passes_on_a_busy_cpu)
{
	need_host();
	for (int i = 0; i < 2; i++)
		start("taskset -c 0 sh -c 'while :; do :; done'");
	for (int i = 0; i < 3; i++)
		must("taskset -c 0 funcstat doctor --verify");
}

TEST(verify_needs_no_root_for_hooks_and_regions)
{
	need_host();
	must("chmod 777 . && cp $(command -v funcstat) . && setpriv --reuid nobody --regid nogroup "
	     "--clear-groups ./funcstat doctor --verify --json");
	assert_string_equal(result_of(out, "probes: time"), "skipped");
	assert_string_equal(result_of(out, "hooks: time"), "pass");
	assert_string_equal(result_of(out, "regions: time"), "pass");
}

GUEST_TEST(a_static_funcstat_needs_no_libraries)
{
	need_guest();
	must("mkdir -p bare/proc bare/sys bare/dev bare/tmp && cp funcstat-static bare/funcstat && "
	     "for name in proc sys dev; do mount --bind /$name bare/$name; done");
	int status = sh("chroot bare /funcstat doctor --verify --json");
	char *report = out;

	must("for name in proc sys dev; do umount bare/$name; done");
	assert_int_equal(status, 0);
	assert_string_equal(result_of(report, "probes: page-faults"), "pass");
	assert_string_equal(result_of(report, "regions: page-faults"), "pass");
	assert_string_equal(result_of(report, "kernel: page-faults"), "pass");
}

ARM64_TEST(a_static_funcstat_hooks_and_says_what_it_lacks)
{
	must("./funcstat-static stat --hook --json -e faults store --by 'str(name)' -- ./given-O2 "
	     "store");
	assert_calls(row_labelled(parse_report(out), "{'str(name)': 'large'}"), 30, 30);
	must("./funcstat-static stat --json -e time libc:strlen -- ./given-O2");
	assert_int_equal(sh("./funcstat-static serve --listen 0 leaf -- ./plain"), 1);
	assert_contains(err, "serve needs libmicrohttpd: a static funcstat cannot load it");
}

/* The largest programs that the verifier is given. */
GUEST_TEST(each_option_loads_with_the_others)
{
	must("funcstat stat -e faults,cs,task-clock,migrations,minor-faults,off-cpu --tree --by "
	     "thread,caller,job --per job --where job "
	     "--min 1ns -I 1s begin_job..end_job -- ./given-O2 jobs 2");
	must("funcstat trace -e faults,cs --stack --args --where 'retval != 1' forwards negate "
	     "begin_job..end_job -- ./given-O2");
	assert_contains(out, "forwards value=5 retval=-6");
	must("funcstat trace -e faults,cs --stack --args --min 1ns --callees main.wander "
	     "--inside main.grow -- ./goroutines");
	must("funcstat trace -e faults --args --min 1ns begin_job..end_job --inside negate -- "
	     "./given-O2 jobs 2");
}

TEST(a_kernel_that_lacks_something_is_told_what)
{
	refuses(1, "this needs BPF ring buffers. Use Linux 5.15",
		"stat --without ring-buffer leaf -- ./plain");
	refuses(1, "this needs BPF's access to a thread's registers",
		"stat --without registers leaf -- ./plain");
	refuses(1, "CONFIG_BPF_EVENTS", "stat --without perf-events leaf -- ./plain");
}

TEST(deps_elsewhere_lists_what_is_missing_and_installs_nothing)
{
	need_host();
	must("echo ID=fedora >release && mkdir hidden && echo '#error' >hidden/gelf.h");
	assert_int_equal(sh("OS_RELEASE=release CPATH=hidden $SOURCE/tests/deps.sh deps"), 1);
	assert_contains(out, "and then run make:\n  the library libdw, with <elfutils/libdwfl.h>\n "
			     " the library libelf, with <gelf.h>\n");
	must("OS_RELEASE=release $SOURCE/tests/deps.sh deps");
	assert_contains(out, "All that the build needs is here");
}

TEST(vendor_names_keep_their_user_and_kernel_bits)
{
	need_host();
	must("echo '#include \"counter/vendor.h\"\nint main(int n, char **w) { struct vendor_code "
	     "c; while (*++w) "
	     "if (vendor_encode(*w, &c)) printf(\"%%d%%d \", c.exclude_user, c.exclude_kernel); }' "
	     "| "
	     "cc -D_GNU_SOURCE -DHAVE_DECL_BASENAME=1 -I$SOURCE/user -x c - "
	     "$SOURCE/user/counter/vendor.c -lpfm -liberty -o encode && "
	     "LIBPFM_FORCE_PMU=skl ./encode inst_retired.any_p inst_retired.any_p:u:c=1 "
	     "inst_retired.any_p:u=1 inst_retired.any_p:k=1");
	assert_string_equal(out, "00 01 01 10 ");
}

TEST(each_arm64_register_has_a_landing_pad)
{
	need_host();
	must("echo '#include \"runtime/machine.h\"\nlong get(int n) { return read_cpu_register(n); "
	     "}' | "
	     "aarch64-linux-gnu-gcc -O2 -I$SOURCE/user -x c -c - -o get.o && "
	     "aarch64-linux-gnu-objdump -d get.o | grep -B1 mrs | grep -c 'bti.j'");
	assert_string_equal(out, "32\n");
}

ARM64_TEST(a_child_that_was_forked_behind_libcs_back_has_its_own_counters)
{
	need_exact_pmu();
	must("echo 1 >/proc/sys/kernel/perf_user_access");
	json_object *run = measure("-e instructions:u region:forked -- ./regions raw-fork");

	must("echo 0 >/proc/sys/kernel/perf_user_access");
	assert_calls(row(run, "forked"), 2, 2);
	assert_int_equal(number(row(run, "forked"), "events/instructions:u/count"), 2);
}
