/* A value is the one that the function was given, whichever way it was passed. */
#include "e2e/e2e.h"

static const char *const builds[] = { "O0", "O2",
#ifdef __x86_64__
				      "clang-O0", "clang-O2",
#endif
				      NULL };

ARM64_TEST(arguments_follow_the_calling_convention)
{
	for (const char *const *build = builds; *build; build++) {
		json_object *rows = trace(
			"-e time --args scalars records hidden clobbers forwards -- ./given-%s",
			*build);

		assert_int_equal(json_object_array_length(rows), 5);
		assert_json(at(rows, "0/values"),
			    "{'a': -1, 'b': 65535, 'c': -3, 'd': 18446744073709551615, 'e': "
			    "'BLUE', 'f': 1, 'g': 7, 'h': -8, 'i': 9, 'j': -10, 'retval': -6}");
		assert_json(at(rows, "1/values"),
			    "{'before': null, 'pair.left': -10, 'pair.right': 47244640256, "
			    "'mixed.real': null, 'mixed.whole': 12, 'large.first': 13, "
			    "'large.second': 14, 'large.third': 15, 'large.last': 16, 'after': 17, "
			    "'retval.left': -9, 'retval.right': 47244640257}");
		assert_json(at(rows, "2/values"),
			    "{'seed': 20, 'retval.first': 20, 'retval.second': 21, 'retval.third': "
			    "22, 'retval.last': 23}");
		assert_int_equal(number(rows, "3/values/a"), 3);
		assert_int_equal(number(rows, "3/values/b"), 4);
		assert_json(at(rows, "4/values"), "{'value': 5, 'retval': -6}");
	}
}
UNDER_HOOKS("arm64", arguments_follow_the_calling_convention)

GUEST_TEST(expressions_follow_members)
{
	for (const char *const *build = builds; *build; build++) {
		json_object *rows =
			trace("-e time handle --show 'request->parent->id,str(request->uri.data, "
			      "request->uri.len),str(request->uri),str(request->name),str(request->"
			      "parent->name)' "
			      "--show "
			      "'request->flags.low,request->flags.middle,request->flags.high,"
			      "request->as_short,request->bytes[1],*(u32 *)(arg0 + 8)' "
			      "--show 'log2(request->id + 7),!request,request->id & 12 == 12' -- "
			      "./given-%s",
			      *build);

		assert_json(
			at(rows, "0/values"),
			"{'request->parent->id': 7, 'str(request->uri.data, request->uri.len)': "
			"'/path', 'str(request->uri)': '/path', 'str(request->name)': 'eight888', "
			"'str(request->parent->name)': 'mother', 'request->flags.low': 5, "
			"'request->flags.middle': -3, 'request->flags.high': 549755813888, "
			"'request->as_short': -2, 'request->bytes[1]': 255, '*(u32 *)(arg0 + 8)': "
			"5, 'log2(request->id + 7)': 8, '!request': 0, 'request->id & 12 == 12': "
			"0}");
	}
}
UNDER_HOOKS("arm64", expressions_follow_members)

ARM64_TEST(cxx_passes_this_references_and_objects)
{
	for (const char *const *build = builds; *build; build++)
		assert_json(
			at(trace("-e time Table::find --where 'mode == Mode::Write' --show "
				 "'this->rows,str(this->name),str(key),hint.number,mode,limit,"
				 "retval.number' -- ./methods-%s",
				 *build),
			   "0/values"),
			"{'this->rows': 3, 'str(this->name)': 'accounts', 'str(key)': 'alice', "
			"'hint.number': 40, 'mode': 'Write', 'limit': 2, 'retval.number': 250}");
}
UNDER_HOOKS("arm64", cxx_passes_this_references_and_objects)

ARM64_TEST(go_has_its_own_registers)
{
	assert_json(at(trace("-e time main.describe --show 'str(name),sizes.len,last,retval' -- "
			     "./goroutines"),
		       "0/values"),
		    "{'str(name)': 'gopher', 'sizes.len': 3, 'last': -1, 'retval': 10}");
}

ARM64_TEST(markers_have_arguments)
{
	for (const char *const *build = builds; *build; build++) {
		json_object *rows = trace(
			"-e time usdt:job:start..done --show 'str(arg0),arg1' -- ./given-%s jobs 2",
			*build);

		assert_json(at(rows, "0/values"), "{'str(arg0)': 'nightly', 'arg1': -1}");
		assert_json(at(rows, "1/values"), "{'str(arg0)': 'nightly', 'arg1': 0}");
	}
}
UNDER_HOOKS("arm64", markers_have_arguments)

TEST(what_cannot_be_known_is_null_or_refused)
{
	json_object *rows = trace("-e time --args vanishes cloned -- ./given-O2");

	assert_json(at(rows, "0/values"), "{'value': 6, 'retval': null}");
	assert_json(at(rows, "1/values"), "{'pair': null, 'scale': 3, 'kept': 42, 'retval': null}");
	refuses(2, "pair cannot be read: the compiler has optimised it away",
		"trace cloned --show 'pair->right' -- ./given-O2");
	refuses(2, "only integers, pointers and text", "trace records --show before -- ./given-O2");
	if (!hooked)
		assert_json(at(trace("-e time --args only_inlined -- ./given-O2"), "0/values"),
			    "{'value': 1}");
	json_object *run = measure("vanishes --where 'retval < 0' -- ./given-O2");

	assert_calls(row(run, "vanishes"), 0, 0);
	assert_int_equal(number(run, "undecided"), 1);
	must("funcstat report run.json");
	assert_contains(out, "! 1 call left out, as a value of --where could not be read");
}
UNDER_HOOKS(NULL, what_cannot_be_known_is_null_or_refused)

TEST(the_result_comes_through_a_tail_call_with_any_probe)
{
	assert_int_equal(number(trace("--return sites forwards --show retval -- ./given-O2"),
				"0/values/retval"),
			 -6);
	assert_int_equal(number(trace("--return uretprobe vanishes --show retval -- ./given-O2"),
				"0/values/retval"),
			 -8);
}

GUEST_TEST(a_bad_pointer_is_null_and_harms_nothing)
{
	json_object *rows =
		trace("-e time handle --show 'str(request->uri),str(note)' -- ./given-O2 bad");
	char cut[300] = "";

	assert_string_equal(out, "unharmed\n");
	for (int i = 0; i < 3; i++)
		assert_json(at(rows, text("%d/values", i)),
			    "{'str(request->uri)': null, 'str(note)': null}");
	memset(cut, 'x', 254);
	assert_json(at(rows, "3/values"),
		    text("{'str(request->uri)': 'eeee', 'str(note)': '%s...'}", cut));
	must("funcstat stat %s handle --by 'request->id' -- ./given-O2 bad",
	     hooked ? "--hook" : "");
	assert_contains(out, "! 3 calls of handle under null");
}
UNDER_HOOKS("arm64", a_bad_pointer_is_null_and_harms_nothing)

TEST(values_without_debug_information)
{
	need_host();
	must("strip -g -o bare given-O2");
	assert_json(
		at(trace("scalars --show '(s8)arg0,(u16)arg1,(s32)arg8,(s64)arg9,(s32)retval' -- "
			 "./bare"),
		   "0/values"),
		"{'(s8)arg0': -1, '(u16)arg1': 65535, '(s32)arg8': 9, '(s64)arg9': -10, "
		"'(s32)retval': -6}");
	assert_lacks(err, "Cast one");
	trace("scalars --show retval -- ./bare");
	assert_contains(err, "Cast one that is an int, as in (s32)retval");
	refuses(2, "--args needs its debug information", "trace scalars --args -- ./bare");
	refuses(2, "it has no debug information. Use arg0", "trace scalars --show c -- ./bare");
	refuses(2, "the compiler made a clone", "trace cloned --show arg0 -- ./bare");
}

TEST(a_mistake_is_pointed_at)
{
	refuses(2,
		"const struct request has no member 'url'. It has id, uri, parent, name, flags, "
		"as_short, bytes\n"
		"funcstat:   --by request->url.len\n"
		"funcstat:                 ^\n",
		"stat handle --by 'request->url.len' -- ./given-O2");
	refuses(2, "there is no 'colour'. It has name, size, retval. --by also takes thread",
		"stat store --by colour -- ./given-O2");
	refuses(2, "has no value 'PINK'. It has RED, GREEN, BLUE",
		"stat scalars --where 'e == PINK' -- ./given-O2");
	refuses(2, "this is no operator", "stat store --where 'size ? 2' -- touch ran");
	refuses(2, "at most 255 characters", text("stat store --where '%0300d' -- touch ran", 1));
	refuses(2, "more than 63 operations",
		"stat store --where size$(printf -- -arg1%.0s $(seq 40)) -- ./given-O2");
	refuses(2, "at most 8 texts",
		"trace store --show \"$(printf 'str(name),%.0s' $(seq 9))size\" -- ./given-O2");
	refuses(2, "cannot use its result there", "stat store --tree --by retval -- ./given-O2");
	refuses(2, "need native functions as targets",
		"stat region:outer --where arg0 -- ./regions known");
	assert_int_equal(access("ran", F_OK), -1);
}

TEST(list_gives_signatures)
{
	must("funcstat list -v ./given-O2:handle ./given-O2:records ./goroutines:main.grow");
	assert_contains(out,
			"\n    long int handle(const struct request *request, const char *note)\n");
	assert_contains(out, "\n    struct pair records(double before, struct pair pair, struct "
			     "mixed mixed, struct large large, int after)\n");
	assert_contains(out, "\n    int main.grow(int n)\n");
}

static void check_kernel(const char *options, const char *probe)
{
	json_object *run = measure(
		"%s -e time vfs_read --where 'retval == count && count > 1000' --by "
		"'log2(count),str(file->f_path.dentry->d_name.name),retval' -- ./syscalls 12",
		options);
	json_object *reads =
		row_labelled(run, "{'log2(count)': 16384, 'str(file->f_path.dentry->d_name.name)': "
				  "'zero', 'retval': 20480}");

	assert_int_equal(row_count(run), 1);
	assert_calls(reads, 12, 12);
	assert_string_equal(string(reads, "probe"), probe);
	sh("funcstat trace --json -o rows.json %s vfs_write --where 'retval < 0' --show "
	   "'retval,str(buf, count)' -- sh -c 'echo fine >/dev/null; echo full >/dev/full' "
	   "2>/dev/null",
	   options);
	json_object *rows = parse_lines(read_file("rows.json"));

	assert_int_equal(json_object_array_length(rows), 1);
	assert_json(at(rows, "0/values"), "{'retval': -28, 'str(buf, count)': 'full\\n'}");
}

GUEST_TEST(kernel_values_by_fentry)
{
	need_guest();
	need(has("fentry"), "fentry");
	check_kernel("", "fentry+fexit");
}

GUEST_TEST(kernel_values_by_kprobe)
{
	need_guest();
	check_kernel("--without fentry", "kprobe+kretprobe");
	must("funcstat list -v k:vfs_write");
	assert_contains(out, "    ssize_t vfs_write(struct file *file, const char *buf, size_t "
			     "count, loff_t *pos)\n");
}

GUEST_TEST(tracepoints_are_events)
{
	need_guest();
	json_object *run = measure(
		"-e raw_syscalls:sys_enter,syscalls:sys_enter_write fill put -- ./syscalls 9");

	/* mmap, madvise, mprotect and read. */
	assert_always(row(run, "fill"), "raw_syscalls:sys_enter", 4);
	assert_always(row(run, "fill"), "syscalls:sys_enter_write", 0);
	assert_always(row(run, "put"), "syscalls:sys_enter_write", 1);
	refuses(2, "unknown event 'syscalls:sys_enter_wrote'",
		"stat -e syscalls:sys_enter_wrote put -- ./syscalls");
}
