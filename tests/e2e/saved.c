/* report and diff. */
#include "e2e/e2e.h"

#define OLD "$SOURCE/tests/e2e/schema-1.json"

static void save(const char *file, const char *arguments)
{
	must("funcstat stat --json -o %s %s", file, arguments);
}

TEST(a_saved_run_is_shown_as_it_was_and_without_root)
{
	need_host();
	const char *runs[] = { "stat -e faults,cs outer touch_some nest -- ./faults nested",
			       "stat -e faults --by thread leaf -- ./plain 10 3",
			       "stat -e faults --callees=2 branch_out -- ./ways",
			       "stat -e time --by cpu leaf -- ./plain",
			       "branches turn -- ./ways 10" };

	must("cp $STAGE/bin/funcstat . && chmod 755 .");
	for (size_t i = 0; i < sizeof(runs) / sizeof(*runs); i++) {
		must("funcstat %1$.*2$s --json -o run.json %3$s", runs[i],
		     (int)strcspn(runs[i], " "), strchr(runs[i], ' '));
		must("chmod 644 run.json; ./with_capabilities '' ./funcstat report --json "
		     "run.json");
		assert_string_equal(out, read_file("run.json"));
	}
	must("funcstat report run.json");
	assert_contains(out, " 7 to right");
	save("run.json", "-I 10 -e faults --tree nest -- ./faults nested");
	must("funcstat report --json --intervals run.json | cmp - run.json");
	must("funcstat report --hist run.json && funcstat report --folded run.json && funcstat "
	     "report --csv run.json");
	assert_contains(out, "faults: mean 20");
	assert_contains(out, "\nnest;nest 10\n");
	assert_contains(out, ",\"nest;nest\",faults,count,10,");
}

TEST(runs_merge_bucket_by_bucket_and_other_events_stay_apart)
{
	need_host();
	save("a.json", "-e faults touch_some -- ./faults ramp");
	save("b.json", "-e cs,faults touch_some -- ./faults nested");
	must("funcstat report --json a.json b.json a.json");
	json_object *run = parse_report(out), *both = row(run, "touch_some");

	/* 1 to 200 twice, and 3 twenty times. */
	assert_calls(both, 420, 420);
	assert_int_equal(number(both, "events/faults/sum"), 2 * 20100 + 60);
	assert_int_equal(number(both, "events/faults/buckets/2/2"), 22);
	assert_int_equal(number(both, "events/faults/max"), 200);
	assert_int_equal(number(both, "events/cs/count"), 20);
	must("sed 's/faults\"/r8\"/g' a.json >c.json; sed 's/\"cpu\":\"[^\"]*/\"cpu\":\"other/' "
	     "c.json >d.json");
	must("funcstat report --json c.json d.json c.json");
	assert_int_equal(number(parse_report(out), "targets/0/events/r8/count"), 400);
	assert_int_equal(number(parse_report(out), "targets/0/events/r8 (other)/count"), 200);
	must("sed 's/\"raw\":false/\"raw\":true/' a.json >raw.json");
	refuses(1, "the runs were not made with the same --raw", "report a.json raw.json");
}

TEST(a_run_of_schema_1_opens_however_it_was_saved_again)
{
	const char *ways[] = { "jq -S .",
			       "jq --tab '. + { later: [1] } | .targets[0].more = {}'",
			       "jq . | sed 's/$/\\r/'",
			       "sed '1s/^/\\xef\\xbb\\xbf/'",
			       "iconv -t UTF-16",
			       "sed '1s/^/\\xef\\xbb\\xbf/' | iconv -f UTF-8 -t UTF-16BE",
			       "jq -a . | head -c -1" };

	need_host();
	must("funcstat report --json " OLD);
	char *clean = out;
	json_object *run = parse_report(clean);

	assert_calls(row(run, "touch"), 10, 10);
	assert_always(row(run, "branch_out"), "faults", 3);
	assert_int_equal(json_object_array_length(at(run, "tree")), 4);
	for (size_t i = 0; i < sizeof(ways) / sizeof(*ways); i++) {
		must("cat " OLD " | %s >again.json && funcstat report --json again.json", ways[i]);
		assert_string_equal(out, clean);
	}
	must("head -n -1 " OLD " | funcstat report --json -");
	assert_calls(row(parse_report(out), "touch"), 10, 10);
	assert_contains(out, "has no total");
}

TEST(a_file_that_is_no_run_is_explained)
{
	need_host();
	const char *cases[][2] = {
		{ "head -c 300 run.json", "is truncated" },
		{ "true", "is empty" },
		{ "echo name,calls", "is not JSON" },
		{ "echo '{\"name\": 1}'", "no saved run" },
		{ "echo '[1]'", "no saved run" },
		{ "echo '{\"ts_ns\": 1}'", "a stream of rows" },
		{ "sed 's/\"schema\":1/\"schema\":2/' run.json", "has schema 2" },
		{ "sed 's/\"calls\":100/\"calls\":101/' run.json", "not the sum" },
		{ "sed 's/\"count\":100/\"count\":\"x\"/' run.json", "\"count\" is no number" },
	};

	save("run.json", "-e time leaf -- ./plain");
	for (size_t i = 0; i < sizeof(cases) / sizeof(*cases); i++) {
		must("%s >bad.json; echo kept >old", cases[i][0]);
		refuses(1, cases[i][1], "report -o old run.json bad.json");
		assert_string_equal(read_file("old"), "kept\n");
	}
	refuses(1, "cannot read absent.json: No such file", "report absent.json");
	refuses(1, "cannot read .: Is a directory", "report .");
	refuses(1, "has no tree", "report --folded run.json");
	refuses(2, "two saved runs", "diff run.json");
}

TEST(diff_passes_the_same_program_and_fails_a_fifth_more)
{
	need_host();
	save("old.json", "-e faults touch_some -- ./faults some 50");
	save("same.json", "-e faults,cs touch_some -- ./faults some 50");
	save("more.json", "-e faults touch_some -- ./faults some 60");
	must("funcstat diff -e faults --fail-above 5%% old.json same.json");
	refuses(1, "median faults of touch_some went from 50 to 60 (+20.0%)",
		"diff -e faults --fail-above 5% old.json more.json");
	assert_contains(out, "+20.0%!");
	must("funcstat diff -e faults --fail-above 25 old.json more.json");
	must("funcstat diff -e faults --fail-above 5 --json more.json old.json");
	assert_int_equal(number(parse_lines(out), "0/changes/0/p50/new"), 50);
	must("funcstat diff --csv old.json same.json");
	assert_contains(out, ",faults,20,20,50,50,0,");
	assert_contains(err, "only the new run has cs");
	must("sed s/touch_some/renamed/g old.json >other.json");
	refuses(1, "no function was measured in both", "diff --fail-above 5 old.json other.json");
}

#define SORTED                                                                                     \
	"(t => (t.querySelector('button').click(), [...t.tBodies[0].rows].map(r => "               \
	"r.cells[0].textContent.split(':').pop())))(all('table').pop())"

TEST(the_html_page_works_in_a_browser_and_names_stay_text)
{
	need_host();
	must("sed 's,\"touch\",\"</script><img>\",g; s,\"turn\",\"operator<\",g' " OLD
	     " >run.json");
	must("funcstat report --html --base " OLD " -o page.html run.json");
	assert_lacks(read_file("page.html"), "://");
	in_browser(SORTED ", " SORTED ", all('.flames div').length > 0, all('.heat rect').length > "
			  "0, all('.histogram').length, "
			  "all('img').length, performance.getEntriesByType('resource').length");
	assert_string_equal(out,
			    "memset,</script><img>,branch_out,operator<|operator<,branch_out,</"
			    "script><img>,memset|true|true|12|0|0\n");
}

TEST(the_html_page_opens_on_a_finding_and_a_picture_of_one_event)
{
	need_host();
	save("run.json", "-e faults store --by 'log2(size)' -- ./given-O2 store");
	must("jq -r '.targets | max_by(.events.time.sum).labels[]' run.json");
	char *heaviest = strtok(out, "\n");

	must("funcstat report --html -o page.html run.json");
	in_browser(
		"all('.finding')[0].textContent.split(':')[0], "
		"shown('figure')[0].getBoundingClientRect().bottom < innerHeight, "
		"shown('figure')[0].className, shown('.notes p, .notes pre').length, "
		"shown('th')[0].textContent, "
		"(all('nav input')[0].click(), shown('th')[0].textContent), shown('table').length");
	assert_string_equal(
		out, text("store / %s has the most time|true|curve|0|faults|time|1\n", heaviest));
	save("run.json", "-e faults store -- ./given-O2 store");
	must("funcstat report --html -o page.html run.json");
	in_browser("shown('figcaption')[0].textContent, shown('rect')[0].textContent, "
		   "shown('rect')[0].getAttribute('height')");
	assert_string_equal(
		out, "store faults per call, without the 28.6% that read 0|1 to 1: 20 calls|130\n");
}

TEST(endless_input_and_no_memory_are_errors)
{
	need_host();
	refuses(1, "past the limit of 1 GiB", "report /dev/zero");
	save("run.json", "-e faults touch_some -- ./faults ramp");
	must("awk '{ for (i = 0; i < 4000; i++) print }' run.json >many.json");
	for (int kib = 40000; kib < 200000; kib *= 2) {
		assert_int_equal(sh("ulimit -v %d; funcstat report many.json", kib), 1);
		assert_string_equal(err, "funcstat: out of memory\n");
	}
}

TEST(a_start_time_is_read_or_refused_and_never_made_up)
{
	need_host();
	const char *with = "tail -1 " OLD " | jq -c '.start_time = %s' | funcstat report --json -";

	must(with, "\"2026-03-01T01:00:00.5+02:00\"");
	assert_string_equal(string(parse_report(out), "start_time"), "2026-02-28T23:00:00.500Z");
	assert_int_equal(sh(with, "\"yesterday\""), 1);
	assert_contains(err, "\"start_time\" is 'yesterday'");
	must(with, "null");
	assert_lacks(out, "start_time");
}
