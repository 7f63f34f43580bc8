/* Names resolve as people build and type them. */
#include <elfutils/version.h>

#include "e2e/e2e.h"

#define SOURCES "$SOURCE/tests/workloads/names.c $SOURCE/tests/workloads/other.c"

static void check_debug_information(const char *program)
{
	must("grep -n 'out_of_line(' $SOURCE/tests/workloads/names.c | tail -1");
	char *line = text("names.c:%ld", strtol(out, NULL, 10));
	json_object *run = measure("-e time everywhere %s -- ./%s", line, program);

	assert_calls(row(run, "everywhere"), 10, 10);
	assert_calls(row(run, line), 10, 10);
}

TEST(split_dwarf_by_gcc_and_clang)
{
	need_host();
	for (const char **cc = (const char *[]){ "gcc -gdwarf-5", "clang -gdwarf-4",
						 "clang -gdwarf-5", "gcc -gdwarf-4", NULL };
	     *cc; cc++) {
		must("%s -w -D_GNU_SOURCE -O2 -gsplit-dwarf -c " SOURCES
		     " && cc -o split names.o other.o",
		     *cc);
		check_debug_information("split");
	}
	must("dwp -o split.dwp names.dwo other.dwo && rm *.dwo");
	if (_ELFUTILS_PREREQ(0, 191))
		check_debug_information("split");
	else
		refuses(1, "in a .dwp package, which takes libdw 0.191. Keep the .dwo",
			"stat everywhere -- ./split");
	must("rm split.dwp");
	refuses(1, "a .dwo file of its split DWARF is missing", "stat everywhere -- ./split");
	measure("-e time partly -- ./split");
	assert_contains(err, "inlined calls in split do not count");
}

TEST(debug_sections_that_are_compressed)
{
	need_host();
	must("for way in zlib zstd; do objcopy --compress-debug-sections=$way names $way; done");
	check_debug_information("zlib");
	if (_ELFUTILS_PREREQ(0, 189)) {
		check_debug_information("zstd");
		return;
	}
	refuses(1, "compressed with zstd", "stat everywhere -- ./zstd");
	refuses(1, "objcopy --decompress-debug-sections", "stat names.c:20 -- ./zstd");
}

TEST(a_command_behind_a_wrapper_or_a_script)
{
	must("mkdir bin; cp plain bin/app; printf '#!/bin/sh\\n# ./names\\nexec \"${0%%%%/*}/app\" "
	     "\"$@\"\\n' "
	     ">bin/run; chmod +x bin/run");
	for (const char **command = (const char *[]){ "env A=1 taskset 1 ./plain 9", "bin/run 9",
						      "sh -c 'true; ./plain 9'", NULL };
	     *command; command++)
		assert_calls(row(measure("-e time leaf -- %s", *command), "leaf"), 9, 9);
	refuses(1, "no function matches 'real_name'", "stat real_name -- bin/run");
	must("funcstat list leaf -- timeout 5 sh bin/run");
	assert_contains(out, "/bin/app:leaf");
}

static unsigned long address_of(const char *function)
{
	must("nm plain | grep ' %s$'", function);
	return strtoul(out, NULL, 16);
}

TEST(a_stripped_function_goes_by_its_address)
{
	need_host();
	unsigned long left = address_of("from_left"), leaf = address_of("leaf");

	must("strip -o bare plain");
	json_object *run = measure("-e time --callees ./bare:%#lx -- ./bare", left);

	assert_calls(row(run, text("bare+%#lx", left)), 25, 25);
	assert_calls(row(run, text("bare+%#lx", leaf)), 25, 25);
	assert_calls(at(measure("-e time bare+%#lx -- ./bare", leaf), "targets/0"), 100, 100);
	assert_calls(row(measure("-e time ./plain:%#lx -- ./plain", leaf), "leaf"), 100, 100);
	refuses(1, text("which begins at %#lx", leaf), text("list ./bare:%#lx", leaf + 1));
	refuses(1, "no function of", "list ./bare:0x10");
}

TEST(the_spellings_of_bcc_and_bpftrace)
{
	must("funcstat list :leaf uprobe:./plain:burn u:./plain:from_left "
	     "uretprobe:./plain:from_right "
	     "c:qsort pthread:pthread_mutex_lock kprobe:vfs_read p::vfs_write "
	     "fentry:vmlinux:vfs_open -- ./plain");
	for (const char **line = (const char *[]){ "/plain:leaf", "/plain:burn", "/plain:from_left",
						   "/plain:from_right", "/libc.so.6:qsort",
						   "/libc.so.6:pthread_mutex_lock", "\nk:vfs_read",
						   "\nk:vfs_write", "\nk:vfs_open", NULL };
	     *line; line++)
		assert_contains(out, *line);
	refuses(1, "no function matches 'vfs_read'", "list :vfs_read -- ./plain");
	refuses(1, "needs a program", "list :leaf");
}

TEST(markers_are_listed_as_readelf_has_them)
{
	need_host();
	must("readelf -n /usr/bin/python3 | sed -n 's/ *Name: /usdt:python:/p' | sort -u");
	char *expected = out;

	must("funcstat list --names 'usdt:*' -- /usr/bin/python3 | sort");
	assert_contains(out, "usdt:python:gc__start\n");
	assert_string_equal(out, expected);
	must("funcstat list 'usdt:/usr/bin/python3:python:gc*' | wc -l");
	assert_string_equal(out, "2\n");
	refuses(1, "no USDT marker matches", "list '/usr/bin/python3:usdt:absent*'");
}
