/* Draws the pages of the live display. */
#include "top/screen.h"

#include <curses.h>
#include <math.h>
#include <signal.h>
#include <string.h>
#include <sys/param.h>

#include "profile/tree.h"
#include "support/text.h"
#include "view/text/text.h"

enum {
	HEADER_LINES = 2,
	FEWEST_BINS = 4,
	ESCAPE_DELAY_MS = 25
};
enum {
	PAIR_TITLE = 1,
	PAIR_PROBED,
	PAIR_MESSAGE
};

static void restore_and_die(int number)
{
	endwin(); // NOLINT(bugprone-signal-handler): there is nothing left to lose
	signal(number, SIG_DFL);
	raise(number);
}

bool screen_open(void)
{
	if (!newterm(NULL, stdout, stdin))
		return false;
	signal(SIGSEGV, restore_and_die);
	signal(SIGBUS, restore_and_die);
	signal(SIGABRT, restore_and_die);
	cbreak();
	noecho();
	curs_set(0);
	keypad(stdscr, true);
	nodelay(stdscr, true);
	set_escdelay(ESCAPE_DELAY_MS);
	if (style_of(stdout).colour && start_color() == OK && use_default_colors() == OK) {
		init_pair(PAIR_TITLE, COLOR_CYAN, -1);
		init_pair(PAIR_PROBED, COLOR_GREEN, -1);
		init_pair(PAIR_MESSAGE, COLOR_YELLOW, -1);
	}
	return true;
}

void screen_close(void)
{
	endwin();
}

int screen_page_size(void)
{
	return MAX(LINES - HEADER_LINES - 1, 1);
}

/* What does not fit is cut, as ncurses would wrap it into the next line. */
static void put_line(int y, const char *text, attr_t attributes)
{
	SCOPED char *safe = text_for_terminal(text);

	attrset(attributes);
	mvhline(y, 0, ' ' | attributes, COLS);
	mvaddnstr(y, 0, safe, (int)text_prefix(safe, COLS));
}

static void draw_table(struct screen *screen, const struct top_table *table,
		       const struct style *style)
{
	size_t position = top_table_position(table), size = screen_page_size();
	SCOPED char *headings = top_table_format(table, NULL, style);

	screen->first = MIN(screen->first, table->shown.count - MIN(table->shown.count, size));
	screen->first = MIN(MAX(screen->first + size, position + 1) - size, position);
	put_line(1, headings, A_BOLD | A_UNDERLINE);
	for (size_t i = 0; i < size && screen->first + i < table->shown.count; i++) {
		const struct line *line = table->shown.at[screen->first + i];
		SCOPED char *text = top_table_format(table, line, style);
		attr_t colour = table->sampled_event && line->subject ? COLOR_PAIR(PAIR_PROBED) : 0;

		put_line(HEADER_LINES + (int)i, text,
			 colour | (line == table->selected ? A_REVERSE : 0));
	}
	if (!table->shown.count)
		put_line(HEADER_LINES,
			 *table->filter ? " Nothing matches." : " Nothing has run yet.", 0);
}

/* The selection stays in the middle, so that the lines around it show. */
static void draw_inside(const struct inside *inside)
{
	size_t size = screen_page_size(), count = inside->rows.count;
	size_t first =
		MIN(inside->position - MIN(inside->position, size / 2), count - MIN(count, size));

	put_line(1, inside->headings, A_BOLD | A_UNDERLINE);
	for (size_t i = first; i < count && i < first + size; i++)
		put_line(HEADER_LINES + (int)(i - first), inside->rows.at[i].text,
			 i == inside->position ? A_REVERSE : 0);
	if (!count)
		put_line(HEADER_LINES,
			 inside->function ? " It has no lines, and its code does not decode."
					  : " Sampling...",
			 0);
}

static int compare_calls(const void *left, const void *right)
{
	return COMPARE(row_calls(right), row_calls(left));
}

static void print_threads(FILE *file, const struct top_table *table, size_t most)
{
	const char *unit = table->threads.measures.at[table->event].unit;
	size_t count = table->threads.rows.count;
	SCOPED struct row *rows = xmemdup(count ? table->threads.rows.at : &(struct row){},
					  count * sizeof(*rows), (count + 1) * sizeof(*rows));

	qsort(rows, count, sizeof(*rows), compare_calls);
	fprintf(file, "\n  %-28s %12s %8s %8s %8s\n", "thread, since opening", "calls", "mean",
		"p50", "p99");
	for (const struct row *row = rows; row < rows + MIN(count, most); row++) {
		const struct histogram *values = &row->values[table->event];

		fputs("  ", file);
		print_cell(file, row->labels.at[0].text, 28);
		fprintf(file, " %12s", format_calls(row).text);
		if (values->count)
			fprintf(file, " %8s %8s %8s",
				format_value(histogram_mean(values), unit).text,
				format_value((double)histogram_percentile(values, 50), unit).text,
				format_value((double)histogram_percentile(values, 99), unit).text);
		fputc('\n', file);
	}
	if (count > most)
		fprintf(file, "  and %zu more\n", count - most);
}

/* Each place that the function has in the tree, with what is under it. */
static void print_callees(FILE *file, const struct top_table *table, const struct subject *subject,
			  size_t most)
{
	struct profile tree = profile_view(&table->trees[table->totals], KEEP_PARENTS);
	const char *unit = tree.measures.at[table->event].unit;
	size_t root = SIZE_MAX, shown = 0;

	fprintf(file, "\n  %-37s %12s %8s %8s\n", "call tree", "calls", "total", "self");
	EACH (row, tree.rows) {
		const struct histogram *values = &row->values[table->event];
		SCOPED char *title = row_title(&tree, row, false);

		if (tree_depth(row) <= root)
			root = row->subject == subject ? tree_depth(row) : SIZE_MAX;
		if (root == SIZE_MAX || shown++ >= most)
			continue;
		fputs("  ", file);
		print_cell(file, title, 37);
		fprintf(file, " %12s %8s %8s\n", format_calls(row).text,
			format_value(histogram_statistic(values, SUM), unit).text,
			format_value(histogram_statistic(values, SELF), unit).text);
	}
	if (shown > most)
		fprintf(file, "  and %zu more\n", shown - most);
	profile_free(&tree);
}

static void print_detail(FILE *file, const struct top_table *table, const struct style *style)
{
	const struct line *line = table->selected;
	const struct row *row = line ? line->rows[table->totals] : NULL;
	size_t threads = MIN(MAX(table->threads.rows.count, 1), (size_t)MAX(LINES / 4, 1));

	int callees = table->trees->tree ? MAX(LINES / 3, 1) : 0;

	if (!line)
		return;
	print_wrapped(file, style->width, 2, "%s in %s", line->name, line->object);
	if (!row) {
		fputs(line->subject ? "\n  Measuring...\n"
				    : "\n  This function is only sampled. Press p to probe it.\n",
		      file);
		return;
	}
	struct profile alone = table->spans[table->totals];

	alone.rows = (typeof(alone.rows)){ (struct row *)row, 1, 1 };
	fprintf(file, "%s call%s, by %s\n", format_calls(row).text, plural(row_calls(row)),
		row->subject->probe);
	print_losses(file, &alone, style);
	print_histogram(file, row, table->event, &alone.measures.at[table->event], style,
			MAX(LINES - 9 - (int)threads - (callees ? callees + 2 : 0), FEWEST_BINS));
	if (callees)
		print_callees(file, table, row->subject, callees);
	print_threads(file, table, threads);
}

static void print_help(FILE *file, const struct screen *screen, const struct top_table *table)
{
	EACH (key, screen->key_help)
		fprintf(file, " %s\n", *key);
	for (const struct column *column = columns; column < columns + column_count; column++)
		if (column_is_shown(table, column))
			fprintf(file, " %-12s%s\n", column->heading, column->help);
}

/* These pages are written as text first, by the code that prints reports. */
static void draw_text(const struct screen *screen, const struct top_table *table,
		      const struct style *style)
{
	SCOPED char *text = NULL;
	size_t size;
	FILE *file = open_memstream(&text, &size);
	int y = 1;

	if (screen->page == PAGE_HELP)
		print_help(file, screen, table);
	else if (screen->page == PAGE_REPORT)
		fputs(screen->report, file);
	else
		print_detail(file, table, style);
	fclose(file);
	char *rest = text;

	for (size_t i = 0; screen->page == PAGE_REPORT && i < screen->scrolled; i++)
		strsep(&rest, "\n");
	for (char *line; y < LINES - 1 && (line = strsep(&rest, "\n")); y++)
		put_line(y, line, y == 1 && screen->page == PAGE_DETAIL ? A_BOLD : 0);
}

static char *footer_of(const struct screen *screen, const struct top_table *table)
{
	if (screen->typing)
		return formatted("filter: %s_", table->filter);
	if (*screen->message)
		return xstrdup(screen->message);
	if (screen->page == PAGE_REPORT)
		return xstrdup("Esc back  Up Down scroll  q quit");
	if (screen->page == PAGE_INSIDE)
		return xstrdup(
			"Enter go in, or measure the line  l lines  d callees  Esc back  q quit");
	if (screen->page != PAGE_TABLE)
		return xstrdup("Esc back  e event  t total  q quit");
	return formatted("%s%s%s%sx explain  Enter open  / filter  %s? help  q quit",
			 *table->filter ? "[" : "", table->filter, *table->filter ? "]  " : "",
			 table->sampled_event ? "p probe  c callers  " : "",
			 table->sampled_event ? "" : "< > sort  e event  ");
}

void screen_draw(struct screen *screen, const struct top_table *table, const struct inside *inside)
{
	struct style style = { .width = COLS, .unicode = style_of(stdout).unicode };
	SCOPED char *summary = screen->page == PAGE_INSIDE ? xstrdup(inside->title)
							   : top_table_summary(table),
		    *title = concat("funcstat top: ", summary, NULL);
	SCOPED char *footer = footer_of(screen, table);

	erase();
	clearok(stdscr, screen->overwritten);
	put_line(0, title, A_BOLD | COLOR_PAIR(PAIR_TITLE));
	if (screen->page == PAGE_TABLE)
		draw_table(screen, table, &style);
	else if (screen->page == PAGE_INSIDE)
		draw_inside(inside);
	else
		draw_text(screen, table, &style);
	put_line(LINES - 1, footer, *screen->message ? COLOR_PAIR(PAIR_MESSAGE) : A_DIM);
	refresh();
}
