/* Updates, filters and sorts the lines of the live display. */
#include "top/table.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "support/text.h"

enum {
	LAST,
	TOTAL
};

void top_table_init(struct top_table *table, const struct profile *run, const char *sampled_event)
{
	*table = (struct top_table){ .spans = { profile_like(run), profile_like(run) },
				     .trees = { profile_like(run), profile_like(run) },
				     .threads = profile_like(run),
				     .ratios = ratios_of(run),
				     .sampled_event = sampled_event,
				     .off_cpu = profile_find(run, "off-cpu") };
	table->spans[LAST].splits.count = table->spans[TOTAL].splits.count = 0;
	table->spans[LAST].tree = table->spans[TOTAL].tree = table->threads.tree = false;
	EACH (ratio, table->ratios)
		if (!table->ipc && starts_with(ratio->name, "IPC"))
			table->ipc = ratio;
	for (size_t i = column_count; i--;)
		if (columns[i].shows == SHOWS_PERCENT && column_is_shown(table, &columns[i]))
			table->sort_column = i;
	for (size_t i = 0; sampled_event && table->off_cpu >= 0 && i < column_count; i++)
		if (!strcmp(columns[i].heading, "blocked"))
			table->sort_column = i;
}

void top_table_free(struct top_table *table)
{
	EACH (line, table->lines) {
		free((*line)->name);
		free((*line)->object);
		free(*line);
	}
	free(table->lines.at);
	free(table->shown.at);
	free(table->ratios.at);
	strings_free(&table->callees);
	profile_free(&table->spans[LAST]);
	profile_free(&table->spans[TOTAL]);
	profile_free(&table->threads);
	profile_free(&table->trees[LAST]);
	profile_free(&table->trees[TOTAL]);
}

static struct line *add_line(struct top_table *table, const char *name, const char *object)
{
	struct line *line = xcalloc(1, sizeof(*line));

	line->name = xstrdup(name);
	line->object = xstrdup(object);
	APPEND(table->lines, line);
	return line;
}

static struct line *line_of(struct top_table *table, const char *name, const char *object)
{
	EACH (line, table->lines)
		if (!strcmp((*line)->name, name) && !strcmp((*line)->object, object))
			return *line;
	return add_line(table, name, object);
}

void top_table_add_samples(struct top_table *table, const hot_spots_t *spots)
{
	EACH (spot, *spots) {
		struct line *line = line_of(table, spot->name, spot->object);

		if (!line->address) {
			line->handle = spot->handle;
			line->address = spot->address;
		}
		line->pending += spot->samples;
	}
}

void top_table_add_blocked(struct top_table *table, const struct sampling *sampling)
{
	EACH (each, sampling->functions) {
		const struct sampled_function *function = *each;

		if (!function->self_blocked)
			continue;
		struct line *line = line_of(table, function->name, function->object);

		if (!line->address) {
			line->handle = function->handle;
			line->address = function->address;
		}
		line->pending_blocked += function->self_blocked;
	}
}

static void empty(struct profile *profile)
{
	struct profile fresh = profile_like(profile);

	profile_free(profile);
	*profile = fresh;
}

static int compare_with_row(const void *subject, const void *row)
{
	return COMPARE(((const struct subject *)subject)->order,
		       ((const struct row *)row)->subject->order);
}

static void link_rows(struct top_table *table)
{
	EACH (line, table->lines)
		for (int span = LAST; span <= TOTAL; span++)
			(*line)->rows[span] = (*line)->subject
						      ? SEARCH(table->spans[span].rows,
							       (*line)->subject, compare_with_row)
						      : NULL;
}

static void extend_trend(const struct top_table *table, struct line *line)
{
	double amount = (double)(line->rows[LAST] ? (uint64_t)row_calls(line->rows[LAST])
						  : line->samples[LAST]);

	memmove(line->trend, line->trend + 1, sizeof(line->trend) - sizeof(*line->trend));
	line->trend[TREND_LENGTH - 1] = amount / (double)MAX(table->spans[LAST].duration_ns, 1);
}

void top_table_update(struct top_table *table, const struct profile *interval)
{
	struct profile threads = { .duration_ns = interval->duration_ns };

	empty(&table->spans[LAST]);
	table->spans[LAST].start_ns = interval->start_ns;
	profile_merge(&table->spans[LAST], interval, KEEP_NONE);
	profile_merge(&table->spans[TOTAL], interval, KEEP_NONE);
	EACH (row, interval->rows)
		if (row->labels.count && table->selected &&
		    row->subject == table->selected->subject)
			APPEND(threads.rows, *row);
	profile_merge(&table->threads, &threads, KEEP_LABELS);
	empty(&table->trees[LAST]);
	for (int span = LAST; table->trees->tree && span <= TOTAL; span++)
		profile_merge(&table->trees[span], interval, KEEP_PARENTS);
	free(threads.rows.at);

	/* A region gets its row when it first runs, after all the others. */
	for (size_t i = table->lines.count;
	     !table->sampled_event && i < table->spans[LAST].rows.count; i++) {
		const struct subject *subject = table->spans[LAST].rows.at[i].subject;

		add_line(table, subject->name, subject->object)->subject = subject;
	}
	link_rows(table);
	table->samples[LAST] = 0;
	EACH (pointer, table->lines) {
		struct line *line = *pointer;

		line->samples[TOTAL] += line->samples[LAST] = line->pending;
		table->samples[LAST] += line->pending;
		line->blocked[TOTAL] += line->blocked[LAST] = line->pending_blocked;
		line->pending = line->pending_blocked = 0;
		extend_trend(table, line);
	}
	table->samples[TOTAL] += table->samples[LAST];
	top_table_arrange(table);
}

void top_table_forget_threads(struct top_table *table)
{
	empty(&table->threads);
}

struct profile top_table_view(const struct top_table *table, bool total)
{
	struct profile view = profile_view(
		table->trees->tree ? &table->trees[total] : &table->spans[total], KEEP_PARENTS);

	view.start_ns = table->spans[total].start_ns;
	return view;
}

void top_table_reset(struct top_table *table)
{
	table->spans[TOTAL].start_ns += table->spans[TOTAL].duration_ns;
	empty(&table->spans[TOTAL]);
	empty(&table->trees[TOTAL]);
	top_table_forget_threads(table);
	table->samples[TOTAL] = 0;
	EACH (line, table->lines)
		(*line)->samples[TOTAL] = (*line)->blocked[TOTAL] = (*line)->probed_at = 0;
	link_rows(table);
}

void top_table_forget_samples(struct top_table *table)
{
	table->samples[LAST] = table->samples[TOTAL] = 0;
	EACH (line, table->lines) {
		(*line)->samples[LAST] = (*line)->samples[TOTAL] = (*line)->pending = 0;
		memset((*line)->trend, 0, sizeof((*line)->trend));
	}
	table->selected = NULL;
	table->follows = false;
}

void top_table_set_subject(struct top_table *table, struct line *line,
			   const struct subject *subject)
{
	line->subject = subject;
	line->probed_at = table->spans[TOTAL].duration_ns;
	memset(line->trend, 0, sizeof(line->trend));
	link_rows(table);
}

/* Lines without a value go last, whichever way the others go. */
static int compare_lines(const void *left, const void *right, void *context)
{
	const struct line *a = *(struct line *const *)left, *b = *(struct line *const *)right;
	const struct top_table *table = context;
	int by_name = strcmp(a->name, b->name) ?: strcmp(a->object, b->object);
	int order =
		columns[table->sort_column].value ? COMPARE(b->sort_value, a->sort_value) : by_name;

	/* The probes' own samples would push the function that has them off the screen. */
	if (table->sampled_event && !a->subject != !b->subject)
		return a->subject ? -1 : 1;
	return COMPARE(!!isnan(a->sort_value), !!isnan(b->sort_value)) ?:
	       (table->reversed ? -order : order)			?:
									   by_name;
}

void top_table_arrange(struct top_table *table)
{
	const struct column *column = &columns[table->sort_column];
	/* A rare function that was asked for must not vanish just as a key is pressed on it. */
	bool any_time = table->totals || *table->filter || table->callees.count;
	bool kept = false;

	table->shown.count = 0;
	EACH (pointer, table->lines) {
		struct line *line = *pointer;
		bool chosen = table->follows && line == table->selected;

		if (!strcasestr(line->name, table->filter) ||
		    !(line->subject || line->samples[any_time] ||
		      (line->blocked[any_time] && !table->callees.count) || chosen))
			continue;
		line->sort_value = column->value ? column->value(table, line) : 0;
		APPEND(table->shown, line);
		kept |= chosen;
	}
	if (table->shown.count)
		qsort_r(table->shown.at, table->shown.count, sizeof(struct line *), compare_lines,
			table);
	if (!kept)
		table->selected = table->shown.count ? table->shown.at[0] : NULL;
}

size_t top_table_position(const struct top_table *table)
{
	EACH (line, table->shown)
		if (*line == table->selected)
			return line - table->shown.at;
	return 0;
}

void top_table_move(struct top_table *table, int steps)
{
	long position = (long)top_table_position(table) + steps;

	if (table->shown.count)
		table->selected =
			table->shown.at[MIN(MAX(position, 0), (long)table->shown.count - 1)];
}
