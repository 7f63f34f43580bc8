/* The table of keys, and their actions. */
#include "top/keys.h"

#include <curses.h>
#include <limits.h>
#include <string.h>
#include <sys/param.h>

#include "support/diag.h"
#include "support/output.h"
#include "view/data/data.h"
#include "view/text/text.h"

enum {
	ESCAPE = 27,
	DELETE = 127
};

#define say(top, ...) snprintf((top)->screen.message, sizeof((top)->screen.message), __VA_ARGS__)

static void turn_to(struct top *top, enum page page)
{
	const struct line *line = top->table.selected;

	side_run_stop(top);
	top->screen.page = page;
	top_table_forget_threads(&top->table);
	session_split(top->run.session, page == PAGE_DETAIL && line ? line->subject : NULL);
}

static void move_selection(struct top *top, int key)
{
	int distance = key == KEY_PPAGE || key == KEY_NPAGE ? screen_page_size() : 1;
	bool up = key == KEY_UP || key == 'k' || key == KEY_PPAGE || key == KEY_HOME;

	if (top->screen.page == PAGE_REPORT) {
		top->screen.scrolled +=
			up ? -MIN((size_t)distance, top->screen.scrolled) : (size_t)distance;
		return;
	}
	if (key == KEY_HOME || key == KEY_END)
		distance = INT_MAX;
	if (top->screen.page == PAGE_INSIDE) {
		inside_move(&top->inside, up ? -distance : distance);
		return;
	}
	top_table_move(&top->table, up ? -distance : distance);
	turn_to(top, top->screen.page);
}

static void change_sort(struct top *top, int key)
{
	struct top_table *table = &top->table;
	size_t step = key == '<' || key == KEY_LEFT ? column_count - 1 : 1;

	if (key == 'i') {
		table->reversed = !table->reversed;
		return;
	}
	do
		table->sort_column = (table->sort_column + step) % column_count;
	while (!column_is_shown(table, &columns[table->sort_column]));
}

/* `name` is the function whose callers are to be shown, or NULL to go one step back. */
static void change_focus(struct top *top, const char *name)
{
	struct strings *callees = &top->table.callees;

	top_refresh(top);
	if (name)
		APPEND(*callees, xstrdup(name));
	else
		free(callees->at[--callees->count]);
	session_focus(top->run.session, callees);
	top_table_forget_samples(&top->table);
	top->table.filter[0] = '\0';
	turn_to(top, PAGE_TABLE);
}

static void show_callers(struct top *top, int key)
{
	(void)key;
	if (top->table.sampled_event && top->table.selected)
		change_focus(top, top->table.selected->name);
	else
		say(top, "Callers come from samples. Start top with no targets, or use stat --by "
			 "caller");
}

static void explain(struct top *top, int key)
{
	(void)key;
	turn_to(top, PAGE_REPORT);
	top_explain(top);
}

static void go_inside(struct top *top, int key)
{
	const struct inside_row *row = inside_selected(&top->inside);
	const struct sampled_function *function =
		row && row->callee ? row->callee : top->inside.function;
	const struct line *line = top->table.selected;

	if (!top->table.sampled_event) {
		say(top, "Callees and lines come from samples. Start top with no targets, or use "
			 "annotate");
	} else if (!top->inside.views.count && line) {
		inside_open(&top->inside, line->name, line->object, key == 'l');
		session_sample_stacks(top->run.session, true);
	} else if (row && (!row->line || key != 'l')) {
		inside_open(&top->inside, function->name, function->object,
			    key == 'l' || (!row->callee && !row->line));
	}
	if (top->inside.views.count)
		turn_to(top, PAGE_INSIDE);
}

static void go_back_out(struct top *top)
{
	if (top->screen.page == PAGE_INSIDE)
		inside_close(&top->inside);
	session_sample_stacks(top->run.session, top->inside.views.count);
	turn_to(top, top->inside.views.count ? PAGE_INSIDE : PAGE_TABLE);
}

/* Each step down is finer: from a function to its callees, to its lines, and to one line's passes.
 */
static void go_further(struct top *top, int key)
{
	const struct inside_row *row = inside_selected(&top->inside);

	if (row && row->line) {
		inside_move(&top->inside, 0);
		turn_to(top, PAGE_REPORT);
		top_measure_line(top);
	} else if (key == 'p') {
		say(top, "Press l for the lines, and then p measures one");
	} else {
		go_inside(top, 'd');
	}
}

static void turn_page(struct top *top, int key)
{
	enum page page = key == '?' ? PAGE_HELP : PAGE_DETAIL;
	const struct line *line = top->table.selected;
	bool enters = key != '?' && key != ESCAPE;

	if (enters && (top->screen.page == PAGE_INSIDE ||
		       (top->screen.page == PAGE_TABLE && line && !line->subject))) {
		go_further(top, key);
		return;
	}
	if (top->inside.views.count && (key != '?' || top->screen.page == PAGE_HELP)) {
		go_back_out(top);
		return;
	}
	if (key == ESCAPE && top->screen.page == PAGE_TABLE && !*top->table.filter &&
	    top->table.callees.count)
		change_focus(top, NULL);
	if (key == ESCAPE && top->screen.page == PAGE_TABLE)
		top->table.filter[0] = '\0';
	turn_to(top, key == ESCAPE || top->screen.page == page ? PAGE_TABLE : page);
}

static bool is_hooked(const struct line *line)
{
	return !strcmp(line->subject->probe, "hook");
}

static void add_function(struct top *top, struct line *line)
{
	top_table_set_subject(&top->table, line, run_add(&top->run, line->handle, line->address));
	if (!line->subject)
		say(top, "%s", diag_last());
	else if (is_hooked(line))
		say(top, "Hooked %s. Enter shows its calls, p takes the hooks out", line->name);
	else
		say(top, "Probing %s. Enter shows its calls, p takes the probes off", line->name);
}

static void remove_function(struct top *top, struct line *line)
{
	const char *what = is_hooked(line) ? "hooks out of" : "probes off";

	if (run_remove(&top->run, line->subject))
		say(top, "Took the %s %s", what, line->name);
	else
		say(top, "%s", diag_last());
	top_table_set_subject(&top->table, line, NULL);
}

static void toggle_probes(struct top *top, int key)
{
	struct line *line = top->table.selected;

	if (top->inside.views.count) {
		go_further(top, key);
		return;
	}
	if (!top->table.sampled_event || !line) {
		say(top, "%s",
		    line ? "The targets keep their probes. Start top with none to pick" : "");
		return;
	}
	/* So that no interval has the probes for only a part of its time. */
	top_refresh(top);
	(line->subject ? remove_function : add_function)(top, line);
	EACH (other, top->table.lines)
		if ((*other)->subject && !run_measures(&top->run, (*other)->subject))
			top_table_set_subject(&top->table, *other, NULL);
	turn_to(top, top->screen.page);
}

static void save(struct top *top, int key)
{
	struct profile run = top_table_view(&top->table, true);
	time_t now = time(NULL);
	struct output output;
	char name[64];

	(void)key;
	strftime(name, sizeof(name), "funcstat-%Y%m%d-%H%M%S.json", localtime(&now));
	if (!run.rows.count) {
		say(top, "Nothing to save: no function has had probes. Press p on one");
	} else if (output_open(&output, name, false) ||
		   (print_json(output.file, &run), output_close(&output))) {
		say(top, "%s", diag_last());
	} else {
		say(top, "Saved %s", name);
	}
	profile_free(&run);
}

static void switch_setting(struct top *top, int key)
{
	struct top_table *table = &top->table;

	table->totals ^= key == 't';
	table->paused ^= key == ' ';
	table->event = (table->event + (key == 'e')) % top->run.events.count;
	top->quit = key == 'q';
	if (key == '/') {
		top->screen.typing = true;
		turn_to(top, PAGE_TABLE);
	}
	if (key == ' ' && !table->paused)
		top_refresh(top);
	if (key == 'r') {
		table->paused = false;
		top_refresh(top);
		top_table_reset(table);
		say(top, "The total starts again");
	}
}

static const struct {
	int keys[9];
	const char *label, *help;
	void (*act)(struct top *top, int key);
	bool of_table; /* and not of the pages inside a function */
} bindings[] = {
	{ { KEY_UP, KEY_DOWN, 'k', 'j', KEY_PPAGE, KEY_NPAGE, KEY_HOME, KEY_END },
	  "Up Down",
	  "select; also j k PgUp PgDn Home End",
	  move_selection },
	{ { '\n', KEY_ENTER, ESCAPE },
	  "Enter Esc",
	  "go into a function or a line, and back; with probes, its histogram",
	  turn_page },
	{ { 'd', 'l' },
	  "d l",
	  "go down to a sampled function's callees, or to its lines",
	  go_inside },
	{ { 'p' },
	  "p",
	  "probe a sampled function, or with --hook hook it; again to stop",
	  toggle_probes },
	{ { 'c' },
	  "c",
	  "show a sampled function's callers in its place; Esc goes back",
	  show_callers,
	  true },
	{ { 'x' }, "x", "explain why a function's slowest calls are slow", explain, true },
	{ { '<', '>', KEY_LEFT, KEY_RIGHT, 'i' },
	  "< > i",
	  "sort by another column, marked +; or invert the order",
	  change_sort },
	{ { '/' }, "/", "filter by name as you type; Esc clears it", switch_setting, true },
	{ { 'e' }, "e", "show the next event", switch_setting },
	{ { 't' }, "t", "switch between the last interval and the total", switch_setting },
	{ { ' ' }, "Space", "pause the display; measuring goes on", switch_setting },
	{ { 'r' }, "r", "reset the total", switch_setting },
	{ { 's' }, "s", "save the total as JSON, in the current folder", save },
	{ { '?' }, "?", "this help", turn_page },
	{ { 'q' }, "q", "quit", switch_setting },
};

struct strings keys_help(void)
{
	struct strings lines = {};

	for (size_t i = 0; i < ARRAY_SIZE(bindings); i++)
		APPEND(lines, formatted("%-12s%s", bindings[i].label, bindings[i].help));
	return lines;
}

/* Returns false for a key that is not for the filter. */
static bool edit_filter(struct top *top, int key)
{
	char *filter = top->table.filter;
	size_t length = strlen(filter);

	if (key == '\n' || key == KEY_ENTER || key == ESCAPE) {
		top->screen.typing = false;
		filter[key == ESCAPE ? 0 : length] = '\0';
	} else if (key == KEY_BACKSPACE || key == DELETE || key == '\b') {
		/* A whole UTF-8 character. */
		while (length && (filter[--length] & 0xc0) == 0x80)
			;
		filter[length] = '\0';
	} else if (key >= ' ' && key <= UCHAR_MAX) {
		snprintf(filter + length, FILTER_SIZE - length, "%c", key);
	} else {
		return false;
	}
	return true;
}

static void press(struct top *top, int key)
{
	if (top->screen.typing && edit_filter(top, key))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(bindings); i++)
		for (const int *bound = bindings[i].keys; *bound; bound++)
			if (*bound == key && !(bindings[i].of_table && top->inside.views.count))
				bindings[i].act(top, key);
}

void keys_read(struct top *top)
{
	for (int key; !top->quit && (key = getch()) != ERR;) {
		top->screen.message[0] = '\0';
		top->table.follows |= key != KEY_RESIZE;
		press(top, key);
		top_table_arrange(&top->table);
	}
}
