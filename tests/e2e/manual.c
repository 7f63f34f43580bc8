/* What the manual promises of options and of output. */
#include "e2e/e2e.h"

enum {
	MOST_COLUMNS = 16
};

/* The words that stand for a heading of the table. */
static const char *arguments_of(const char *heading)
{
	static const char *const known[][2] = {
		{ "--by", "--by process" },
		{ "--by EXPR", "--by 1" },
		{ "--where", "--where 1" },
		{ "-r", "-r 2" },
		{ "--min", "--min 1ns" },
		{ "--max-overhead", "--max-overhead 50%" },
		{ "-I", "-I 1s" },
		{ "a span", "known+0..known+0" },
		{ "a region", "region:outer" },
		{ "events", "events -e faults" },
		{ "serve", "serve --listen 0" },
	};

	for (size_t i = 0; i < sizeof(known) / sizeof(*known); i++)
		if (!strcmp(heading, known[i][0]))
			return known[i][1];
	return heading;
}

static size_t split_cells(char *line, char **cells)
{
	size_t count = 0;

	for (char *cell; (cell = strsep(&line, "|")) && count < MOST_COLUMNS;)
		if (*cell)
			cells[count++] = cell;
	return count;
}

TEST(options_go_together_as_the_table_says)
{
	need_host();
	must("sed -n '/^## What goes with what/,/^## [A-Z]/p' $SOURCE/docs/commands.md | grep '^| "
	     "' | "
	     "sed 's/`//g; s/ *| */|/g'");
	char *rest = out, *headings[MOST_COLUMNS] = {}, *cells[MOST_COLUMNS] = {};
	size_t columns = split_cells(strsep(&rest, "\n"), headings), checked = 0;

	for (char *line; (line = strsep(&rest, "\n")) && *line;) {
		size_t count = split_cells(line, cells);

		assert_int_equal(count, columns);
		for (size_t i = 1; i < count && i < columns; i++, checked++) {
			bool depends = !strcmp(cells[i], "hooks") || !strcmp(cells[i], "probes");

			for (int hook = 0; *cells[i] != '-' && hook <= depends; hook++) {
				char *command =
					text("funcstat %s %s %s %s known -- ./regions known",
					     *headings[i] == '-' ? "stat" : "",
					     arguments_of(headings[i]), arguments_of(cells[0]),
					     hook ? "--hook" : "");

				if ((sh("%s", command) == 0) !=
				    (depends ? hook == (*cells[i] == 'h') : *cells[i] == 'y'))
					fail_msg("the table says %s of: %s\n%s", cells[i], command,
						 err);
			}
			assert_lacks(err, "bad value");
		}
	}
	assert_true(checked > 80);
}

TEST(a_note_is_at_most_two_lines)
{
	need_host();
	must("funcstat stat --callees=2 -i libsqlite3:sqlite3BtreeInsert -- sqlite3 :memory: "
	     "'create table t(a)'; "
	     "funcstat stat -i 'libc:mem*' 'libc:str*' -- true; funcstat stat outer inner -- "
	     "./inlining; "
	     "funcstat stat work -- ./family copy; funcstat stat 'libc:getpid' -- sh -c true");
	assert_contains(err, "is inlined in 2 places");
	for (char *rest = err, *line; (line = strsep(&rest, "\n"));)
		if (strlen(line) > 2 * 80UL)
			fail_msg("too long: %s", line);
}

TEST(a_stand_in_for_cycles_is_shown_only_where_it_tells_something)
{
	need(!has("pmu"), "no PMU");
	const char *name = string(measure("burn -- ./plain"), "events/1");

	/* It is never called, so it cannot have lost the CPU. */
	must("funcstat stat burn -- ./plain");
	assert_lacks(out, text("\n%s ", name));
	must("funcstat stat -e %s burn -- ./plain", name);
	assert_contains(out, text("\n%s ", name));
	must("funcstat stat nap -- ./faults nap");
	assert_contains(out, text("\n%s ", name));
}
