/* Targets, events and the values of options. */
#include "harness.h"

#include <fnmatch.h>

#include "counter/event.h"
#include "counter/pmu.h"
#include "resolve/spec.h"
#include "runtime/glob.h"
#include "support/numbers.h"
#include "support/system.h"

#define PICK(seed, choices) (choices)[next_random(seed) % ARRAY_SIZE(choices)]

enum {
	ROUNDS = 5000
};

static void check_spec(const char *text, const char *object, const char *pattern, bool kernel)
{
	struct spec spec;

	assert_int_equal(spec_parse(&spec, text), 0);
	assert_string_equal(spec.object ?: "-", object);
	assert_string_equal(spec.pattern, pattern);
	assert_int_equal(spec.kernel, kernel);
	spec_free(&spec);
}

TEST(targets_split_at_a_single_colon)
{
	struct spec spec;

	check_spec("vfs_read", "-", "vfs_read", false);
	check_spec("k:tcp_*", "-", "tcp_*", true);
	check_spec("k::f", "-", "k::f", false);
	check_spec("./k:f", "./k", "f", false);
	check_spec("ns::name[abi:cxx11]", "-", "ns::name[abi:cxx11]", false);
	check_spec("uprobe:/bin/sh:ns::f", "/bin/sh", "ns::f", false);
	check_spec("u:malloc", "u", "malloc", false);
	check_spec("kretprobe:vfs_read", "-", "vfs_read", true);
	check_spec("libstdc+++0x10", "libstdc++", "0x10", false);
	for (const char **empty = (const char *[]){ "libc:", ":", "", NULL }; *empty; empty++) {
		assert_int_equal(spec_parse(&spec, *empty), -1);
		assert_contains(diag_last(), "names no function");
		spec_free(&spec);
	}
}

static void check_span(const char *text, enum spec_kind kind, const char *object,
		       const char *pattern, uint64_t first, uint64_t last)
{
	struct spec spec;

	check_spec(text, object, pattern, false);
	spec_parse(&spec, text);
	assert_int_equal(spec.kind, kind);
	assert_int_equal(spec.first, first);
	assert_int_equal(spec.last, last);
	spec_free(&spec);
}

TEST(targets_that_are_spans)
{
	static const char *const bad[] = { "a.c:9-3", "a.c:0", "f+1..g+2" };
	struct spec spec;

	check_span("parse.c:120", SPEC_LINES, "-", "parse.c", 120, 120);
	check_span("./app:src/parse.c:120-134", SPEC_LINES, "./app", "src/parse.c", 120, 134);
	check_span("./app:ns::f+0x10..ns::f+076", SPEC_OFFSETS, "./app", "ns::f", 16, 76);
	check_span("usdt:python:gc__start..gc__done", SPEC_MARKERS, "-", "gc__start", 0, 0);
	check_span("python3:usdt:python:a..b", SPEC_MARKERS, "python3", "a", 0, 0);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_int_equal(spec_parse(&spec, bad[i]), -1);
		spec_free(&spec);
	}
}

static char *random_text(uint64_t *seed, const char *const *words, size_t count)
{
	char *text = xstrdup("");

	for (uint64_t left = 1 + next_random(seed) % 6; left; left--)
		text = reconcat(text, text, words[next_random(seed) % count], NULL);
	return text;
}

TEST(any_object_and_pattern_come_back_from_their_target)
{
	static const char *const paths[] = { "lib", "./", "a b", "é", "/", ".so.6", "(1)" };
	static const char *const names[] = { "ns::f",	"<int>", "*", "(char const*)",
					     "[abi:x]", "é",	 " " };

	for (uint64_t seed = 1, round = 0; round < ROUNDS; round++) {
		SCOPED char *object = random_text(&seed, paths, ARRAY_SIZE(paths));
		SCOPED char *pattern = random_text(&seed, names, ARRAY_SIZE(names));
		SCOPED char *both = concat(object, ":", pattern, NULL);

		check_spec(both, object, pattern, false);
		check_spec(pattern, "-", pattern, false);
	}
}

/* The numbers are those that perf stat -vv prints. */
static const struct known {
	const char *name;
	unsigned type;
	uint64_t config, config1;
} known_events[] = {
	{ "cycles", 0, 0 },
	{ "branch-misses", 0, 5 },
	{ "faults", 1, 2 },
	{ "task-clock", 1, 1 },
	{ "L1-dcache-load-misses", 3, 0x10000 },
	{ "LLC-stores", 3, 0x102 },
	{ "dTLB-prefetch-misses", 3, 0x10203 },
	{ "r1a8", 4, 0x1a8 },
	{ "big/event=0x1c2,umask=3/", 8, 0x1000003c2 },
	{ "big/slow-loads,edge/", 8, 0x401cd, 30 },
	{ "slow-loads", 8, 0x1cd, 30 },
	{ "little/config=77,config1=5/", 10, 77, 5 },
};

TEST(any_list_of_events_gives_their_encodings)
{
	static const char *const modifiers[] = { "", ":u", ":k", ":uk" };

	pmu_folder = "tests/unit/pmus";
	for (uint64_t seed = 2, round = 0; round < ROUNDS / 10; round++) {
		const struct known *first = &PICK(&seed, known_events),
				   *last = &PICK(&seed, known_events);
		const char *modifier = PICK(&seed, modifiers);
		SCOPED char *spelling = concat(last->name, modifier, NULL);
		SCOPED char *list = concat("{", first->name, ",time},", spelling, NULL);
		struct events events = {};

		assert_int_equal(events_add(&events, list), 0);
		const struct event *event = &events.at[events.count == 3 ? 2 : 0];

		assert_int_equal(events.count, first == last && !*modifier ? 2 : 3);
		assert_int_equal(events.at[0].attr.config, first->config);
		assert_string_equal(event->name, spelling);
		assert_int_equal(event->attr.type, last->type);
		assert_int_equal(event->attr.config, last->config);
		assert_int_equal(event->attr.config1, last->config1);
		assert_int_equal(event->attr.exclude_kernel, !strcmp(modifier, ":u"));
		assert_int_equal(event->attr.exclude_user, !strcmp(modifier, ":k"));
		events_free(&events);
	}
}

static void check_refused(const char *list, const char *message)
{
	struct events events = {};

	assert_int_equal(events_add(&events, list), -1);
	assert_contains(diag_last(), message);
	events_free(&events);
}

TEST(bad_events_name_their_fault)
{
	pmu_folder = "tests/unit/pmus";
	check_refused("cycels", "Did you mean cycles");
	check_refused("cycles:p", "unknown modifier");
	check_refused("cycles,,faults", "empty name");
	check_refused("big/event=1", "not of the form");
	check_refused("none/event=1/", "no PMU named 'none'");
	check_refused("big/nope/", "no event or term 'nope'");
	check_refused("big/umask=256/", "too large");
	check_refused("big/umask=-1/", "must be a number");
	check_refused("r1,r2,r3,r4,r5,r6,r7,r8,r9,ra,rb,rc,rd,re", "at most 12");
}

TEST(any_text_is_events_or_has_a_message)
{
	static const char *const words[] = { "big", "/", ",", ":", "u",	 "=", "event",
					     "r",   "1", "{", "}", "cs", " " };

	pmu_folder = "tests/unit/pmus";
	for (uint64_t seed = 3, round = 0; round < ROUNDS; round++) {
		SCOPED char *list = random_text(&seed, words, ARRAY_SIZE(words));
		struct events events = {};

		diag_hold(true);
		int error = events_add(&events, list);

		assert_int_equal(!!*diag_last(), !!error);
		assert_true(error || events.count);
		events_free(&events);
	}
}

TEST(hybrid_cpus_have_their_own_pmus)
{
	pmu_folder = "tests/unit/pmus";
	assert_int_equal(pmu_of_hybrid_cpu(3), 8);
	assert_int_equal(pmu_of_hybrid_cpu(4), 10);
}

static int64_t duration(const char *text, uint64_t bare_unit)
{
	uint64_t ns;

	return parse_duration(text, bare_unit, &ns) ? (int64_t)ns : -1;
}

TEST(durations_numbers_and_cpu_lists)
{
	static const char *const bad[] = { "",	   "-1",    "1e3",
					   "0x10", "1.2.3", "s",
					   "1 s",  "nan",   "99999999999999999999999" };
	uint64_t number;
	cpu_set_t cpus;

	assert_int_equal(duration("10", SECOND), 10 * SECOND);
	assert_int_equal(duration("10", MILLISECOND), 10 * MILLISECOND);
	assert_int_equal(duration("0.25s", MILLISECOND), 250 * MILLISECOND);
	assert_int_equal(duration("2m", SECOND), 120 * SECOND);
	assert_int_equal(duration("50us", 0), 50000);
	assert_int_equal(duration("50", 0), -1);
	for (size_t i = 0; i < ARRAY_SIZE(bad); i++) {
		assert_int_equal(duration(bad[i], SECOND), -1);
		assert_false(parse_number(bad[i], &number));
		assert_false(parse_cpus(bad[i], &cpus));
	}
	assert_true(parse_cpus("0,2-4", &cpus));
	assert_int_equal(CPU_COUNT(&cpus), 4);
	assert_false(CPU_ISSET(1, &cpus));
	assert_false(parse_cpus("4-2", &cpus));
}

TEST(the_globs_of_regions_match_as_fnmatch_does)
{
	static const char *const items[] = { "a",
					     "b",
					     "1",
					     "-",
					     "*",
					     "?",
					     "[ab]",
					     "[!a]",
					     "[a-c]",
					     "[]]",
					     "\\*",
					     "[[:digit:]]",
					     "[[:punct:]a]",
					     "[a-]",
					     "]" };
	uint64_t seed = 7;

	for (int round = 0; round < 20000; round++) {
		char pattern[64] = "", name[5] = "", *end = pattern;

		for (uint64_t count = next_random(&seed) % 5; count--;)
			end = stpcpy(end, items[next_random(&seed) % ARRAY_SIZE(items)]);
		for (uint64_t i = next_random(&seed) % 5; i--;)
			name[i] = "ab1-*]c"[next_random(&seed) % 7];
		assert_int_equal(glob_matches(pattern, name),
				 !fnmatch(pattern, name, 0) || !strcmp(pattern, name));
	}
}
