#include "harness.h"

#include "profile/drain.h"
#include "profile/tree.h"
#include "top/table.h"
#include "view/data/data.h"
#include "view/short_names.h"
#include "view/text/text.h"

static const struct subject parse = { "parse", "/bin/app", .probe = "uprobe+sites", .order = 0 };
static const struct subject idle = { "idle", "/bin/app", .probe = "uprobe+sites", .order = 1 };

/* In 2 s, 400 calls of 1 ms and 1,000 cycles, none of which could read the last event. */
static struct profile example(void)
{
	static const char *const names[] = { "time",	 "instructions",  "cycles",
					     "branches", "branch-misses", "faults" };
	static const uint64_t values[] = { 1000000, 2500, 1000, 200, 5 };
	struct profile profile = { .duration_ns = 2000000000 };
	struct row *row = APPEND(profile.rows, { &parse, .unmeasured[REASON_UNWOUND] = 2 });

	for (size_t v = 0; v < ARRAY_SIZE(names); v++) {
		APPEND(profile.measures, { names[v], v ? "count" : "ns" });
		for (int i = 0; v < ARRAY_SIZE(values) && i < 400; i++)
			histogram_add(&row->values[v], values[v]);
	}
	APPEND(profile.rows, { &idle });
	return profile;
}

#define PRINTED(call)                                                                              \
	({                                                                                         \
		char *printed;                                                                     \
		size_t size;                                                                       \
		FILE *file = open_memstream(&printed, &size);                                      \
		call;                                                                              \
		fclose(file);                                                                      \
		printed;                                                                           \
	})

TEST(the_table_has_ratios_and_shows_no_zero_for_the_unknown)
{
	struct profile profile = example();
	SCOPED char *table = PRINTED(print_table(file, &profile, &(struct style){ 80 }));
	SCOPED char *json = PRINTED(print_json(file, &profile));

	assert_true(strstr(table, "\ncycles ") < strstr(table, "\ninstructions "));
	assert_contains(
		table,
		"  parse                402   400ms  1.00ms  1.00ms  1.00ms  1.00ms  1.00ms\n");
	assert_contains(
		table,
		"  parse                402       -       -       -       -       -       -\n");
	assert_contains(table,
			"IPC   branch miss\n  parse                     2.50          2.5%\n");
	assert_contains(table, "! 400 calls of parse without faults");
	assert_contains(json,
			"\"faults\":{\"unit\":\"count\",\"count\":0,\"sum\":null,\"self\":null");
	profile_free(&profile);
}

TEST(a_median_below_the_noise_is_marked)
{
	struct profile profile = example();

	profile.rows.at[0].values[2].noise = 1001;
	profile.rows.at[0].values[1].noise = 2500;
	SCOPED char *table = PRINTED(print_table(file, &profile, &(struct style){ 80 }));

	assert_contains(table, " ~1,000");
	assert_lacks(table, "~2,500");
	profile_free(&profile);
}

TEST(top_gives_rates_and_keeps_its_selection)
{
	struct profile profile = example();
	struct top_table table;

	top_table_init(&table, &profile, NULL);
	top_table_update(&table, &profile);
	top_table_update(&table, &profile);
	table.totals = true;
	SCOPED char *line = top_table_format(&table, table.selected, &(struct style){ 80 });

	assert_contains(line, "!parse");
	assert_contains(line, " 201  20.0%  1.00ms  1.00ms  1.00ms 2.50       ##");
	assert_int_equal(strlen(line), 80);
	table.reversed = true;
	top_table_arrange(&table);
	assert_string_equal(table.selected->name, "idle");
	table.follows = true;
	table.reversed = false;
	top_table_arrange(&table);
	assert_int_equal(top_table_position(&table), 1);
	top_table_free(&table);
	profile_free(&profile);
}

TEST(figures_round_into_the_next_unit)
{
	assert_string_equal(format_value(999.4, "ns").text, "999ns");
	assert_string_equal(format_value(999.6, "ns").text, "1.00us");
	assert_string_equal(format_value(9996, "ns").text, "10.0us");
	assert_string_equal(format_value(99999, "count").text, "99,999");
	assert_string_equal(format_value(999600, "count").text, "1.00M");
	assert_string_equal(format_value(0.25, "count").text, "0.25");
	assert_string_equal(format_count(-123456).text, "-123,456");
}

/* Noise can put a call below those inside it. Its self is then saved as 0. */
TEST(a_saved_target_has_the_self_of_its_saved_nodes)
{
	struct profile profile = { .tree = true };

	APPEND(profile.measures, { "time", "ns" });
	histogram_add(APPEND(profile.rows, { &parse, xstrdup("") })->values, 90);
	histogram_add(APPEND(profile.rows, { &parse, xstrdup("parse" PATH_MARK) })->values, 100);
	profile.rows.at[0].values[0].self = -10;
	SCOPED char *json = PRINTED(print_json(file, &profile));

	assert_non_null(strstr(json, "\"sum\":90,\"self\":0,"));
	assert_non_null(strstr(json, "\"sum\":190,\"self\":100,"));
	profile_free(&profile);
}

TEST(csv_names_stay_text)
{
	static const char *const cases[][2] = {
		{ "=1+1", "'=1+1" }, { "+a", "'+a" },	    { "-a", "'-a" },
		{ " @a", "' @a" },   { "\t=a", "\\x09=a" }, { "f(a, \"b\")", "\"f(a, \"\"b\"\")\"" }
	};

	for (size_t i = 0; i < ARRAY_SIZE(cases); i++) {
		SCOPED char *field = PRINTED(print_csv_field(file, cases[i][0]));

		assert_string_equal(field, cases[i][1]);
	}
}

TEST(long_names_keep_what_tells_them_apart)
{
	const char *a = "store::detail::Table<std::basic_string<char, std::char_traits<char> >, "
			"Alpha>::find(int) const";
	const char *b = "store::detail::Table<std::basic_string<char, std::char_traits<char> >, "
			"Beta>::find(int) const";
	SCOPED char *alone = name_shorten(a, NULL, 30), *first = name_shorten(a, b, 40),
		    *second = name_shorten(b, a, 40);

	assert_string_equal(alone, "..l::Table<..>::find(..) const");
	assert_string_equal(first, "..le<..>::find(..) const ..Alpha>::find(");
	assert_contains(second, " ..Beta>");
}

TEST(a_stand_in_is_worth_showing_when_calls_were_off_the_cpu)
{
	struct profile profile = example();
	struct row *row = profile.rows.at;

	profile.measures.at[1].per_ns = (double)row->values[1].sum / (double)row->values[0].sum;
	row->values[1].count = row->values[0].count;
	assert_false(is_event_worth_showing(&profile, 1));
	profile.measures.at[1].per_ns *= 2;
	assert_true(is_event_worth_showing(&profile, 1));
	profile_free(&profile);
}

TEST(top_keeps_a_rare_function_that_was_asked_for)
{
	struct profile profile = example();
	struct hot_spot rare = { "rare", "/bin/app", .samples = 1 };
	struct top_table table;

	top_table_init(&table, &profile, "cpu-clock");
	top_table_add_samples(&table, &(hot_spots_t){ &rare, 1, 1 });
	top_table_update(&table, &profile);
	top_table_update(&table, &profile);
	assert_null(table.selected);
	strcpy(table.filter, "ra");
	top_table_arrange(&table);
	assert_int_equal(table.shown.count, 1);
	table.filter[0] = '\0';
	APPEND(table.callees, xstrdup("leaf"));
	top_table_arrange(&table);
	assert_int_equal(table.shown.count, 1);
	top_table_free(&table);
	profile_free(&profile);
}

TEST(no_two_names_give_one_label)
{
	struct subject byte = parse, escape = idle;
	struct profile profile = example();

	byte.name = "a\x01";
	escape.name = "a\\x01";
	profile.rows.at[0].subject = &byte;
	profile.rows.at[1].subject = &escape;
	SCOPED char *metrics = PRINTED(print_metrics(file, &profile));

	assert_contains(metrics,
			"funcstat_calls_total{function=\"a\\\\x01\",object=\"/bin/app\"} 402\n");
	assert_contains(metrics,
			"funcstat_calls_total{function=\"a\\\\x5cx01\",object=\"/bin/app\"} 0\n");
	profile_free(&profile);
}

TEST(no_frame_of_a_folded_stack_ends_in_a_number)
{
	SCOPED char *frames = folded_text("step 1;pass 2 of 3.5;take 2b;step 2");

	assert_string_equal(frames, "step_1;pass 2 of_3.5;take 2b;step_2");
}

TEST(a_count_of_lost_calls_can_pass_32_bits_and_go_down)
{
	assert_int_equal(BOUNDED_CHANGE(5000000000ULL), 5000000000LL);
	assert_int_equal(BOUNDED_CHANGE(-3ULL), -3);
}
