#include "view/board.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "support/text.h"

enum {
	LAST,
	TOTAL
};

void board_init(struct board *board, const struct profile *run, const char *sampled_event)
{
	*board = (struct board){ .spans = { profile_like(run), profile_like(run) },
				 .trees = { profile_like(run), profile_like(run) },
				 .threads = profile_like(run),
				 .ratios = ratios_of(run),
				 .sampled_event = sampled_event };
	board->spans[LAST].split = board->spans[TOTAL].split = SPLIT_NONE;
	board->spans[LAST].tree = board->spans[TOTAL].tree = board->threads.tree = false;
	EACH (ratio, board->ratios)
		if (!board->ipc && starts_with(ratio->name, "IPC"))
			board->ipc = ratio;
	for (size_t i = column_count; i--;)
		if (columns[i].shows == SHOWS_PERCENT && column_is_shown(board, &columns[i]))
			board->sort_column = i;
}

void board_free(struct board *board)
{
	EACH (line, board->lines) {
		free((*line)->name);
		free((*line)->object);
		free(*line);
	}
	free(board->lines.at);
	free(board->shown.at);
	free(board->ratios.at);
	profile_free(&board->spans[LAST]);
	profile_free(&board->spans[TOTAL]);
	profile_free(&board->threads);
	profile_free(&board->trees[LAST]);
	profile_free(&board->trees[TOTAL]);
}

static struct line *add_line(struct board *board, const char *name, const char *object)
{
	struct line *line = xcalloc(1, sizeof(*line));

	line->name = xstrdup(name);
	line->object = xstrdup(object);
	APPEND(board->lines, line);
	return line;
}

void board_add_samples(struct board *board, const hot_spots_t *spots)
{
	EACH (spot, *spots) {
		struct line *line = NULL;

		for (size_t i = 0; !line && i < board->lines.count; i++)
			if (!strcmp(board->lines.at[i]->name, spot->name) &&
			    !strcmp(board->lines.at[i]->object, spot->object))
				line = board->lines.at[i];
		if (!line) {
			line = add_line(board, spot->name, spot->object);
			line->handle = spot->handle;
			line->address = spot->address;
		}
		line->pending += spot->samples;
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

static void link_rows(struct board *board)
{
	EACH (line, board->lines)
		for (int span = LAST; span <= TOTAL; span++)
			(*line)->rows[span] = (*line)->subject
						      ? SEARCH(board->spans[span].rows,
							       (*line)->subject, compare_with_row)
						      : NULL;
}

static void extend_trend(const struct board *board, struct line *line)
{
	double amount = (double)(line->rows[LAST] ? (uint64_t)row_calls(line->rows[LAST])
						  : line->samples[LAST]);

	memmove(line->trend, line->trend + 1, sizeof(line->trend) - sizeof(*line->trend));
	line->trend[TREND_LENGTH - 1] = amount / (double)MAX(board->spans[LAST].duration_ns, 1);
}

void board_update(struct board *board, const struct profile *interval)
{
	struct profile threads = { .duration_ns = interval->duration_ns };

	empty(&board->spans[LAST]);
	board->spans[LAST].start_ns = interval->start_ns;
	profile_merge(&board->spans[LAST], interval, KEEP_NONE);
	profile_merge(&board->spans[TOTAL], interval, KEEP_NONE);
	EACH (row, interval->rows)
		if (row->key.label && board->selected && row->subject == board->selected->subject)
			APPEND(threads.rows, *row);
	profile_merge(&board->threads, &threads, KEEP_KEYS);
	empty(&board->trees[LAST]);
	for (int span = LAST; board->trees->tree && span <= TOTAL; span++)
		profile_merge(&board->trees[span], interval, KEEP_CALLERS);
	free(threads.rows.at);

	/* A region gets its row when it first runs, after all the others. */
	for (size_t i = board->lines.count;
	     !board->sampled_event && i < board->spans[LAST].rows.count; i++) {
		const struct subject *subject = board->spans[LAST].rows.at[i].subject;

		add_line(board, subject->name, subject->object)->subject = subject;
	}
	link_rows(board);
	board->samples[LAST] = 0;
	EACH (pointer, board->lines) {
		struct line *line = *pointer;

		line->samples[TOTAL] += line->samples[LAST] = line->pending;
		board->samples[LAST] += line->pending;
		line->pending = 0;
		extend_trend(board, line);
	}
	board->samples[TOTAL] += board->samples[LAST];
	board_arrange(board);
}

void board_forget_threads(struct board *board)
{
	empty(&board->threads);
}

struct profile board_view(const struct board *board, bool total)
{
	struct profile view = profile_view(
		board->trees->tree ? &board->trees[total] : &board->spans[total], KEEP_CALLERS);

	view.start_ns = board->spans[total].start_ns;
	return view;
}

void board_reset(struct board *board)
{
	board->spans[TOTAL].start_ns += board->spans[TOTAL].duration_ns;
	empty(&board->spans[TOTAL]);
	empty(&board->trees[TOTAL]);
	board_forget_threads(board);
	board->samples[TOTAL] = 0;
	EACH (line, board->lines)
		(*line)->samples[TOTAL] = (*line)->probed_at = 0;
	link_rows(board);
}

void board_set_subject(struct board *board, struct line *line, const struct subject *subject)
{
	line->subject = subject;
	line->probed_at = board->spans[TOTAL].duration_ns;
	memset(line->trend, 0, sizeof(line->trend));
	link_rows(board);
}

/* Lines without a value go last, whichever way the others go. */
static int compare_lines(const void *left, const void *right, void *context)
{
	const struct line *a = *(struct line *const *)left, *b = *(struct line *const *)right;
	const struct board *board = context;
	int by_name = strcmp(a->name, b->name) ?: strcmp(a->object, b->object);
	int order =
		columns[board->sort_column].value ? COMPARE(b->sort_value, a->sort_value) : by_name;

	/* The probes' own samples would push the function that has them off the screen. */
	if (board->sampled_event && !a->subject != !b->subject)
		return a->subject ? -1 : 1;
	return COMPARE(!!isnan(a->sort_value), !!isnan(b->sort_value)) ?:
	       (board->reversed ? -order : order)			?:
									   by_name;
}

void board_arrange(struct board *board)
{
	const struct column *column = &columns[board->sort_column];
	bool kept = false;

	board->shown.count = 0;
	EACH (pointer, board->lines) {
		struct line *line = *pointer;
		bool chosen = board->follows && line == board->selected;

		if (!strcasestr(line->name, board->filter) ||
		    !(line->subject || line->samples[board->totals] || chosen))
			continue;
		line->sort_value = column->value ? column->value(board, line) : 0;
		APPEND(board->shown, line);
		kept |= chosen;
	}
	if (board->shown.count)
		qsort_r(board->shown.at, board->shown.count, sizeof(struct line *), compare_lines,
			board);
	if (!kept)
		board->selected = board->shown.count ? board->shown.at[0] : NULL;
}

size_t board_position(const struct board *board)
{
	EACH (line, board->shown)
		if (*line == board->selected)
			return line - board->shown.at;
	return 0;
}

void board_move(struct board *board, int steps)
{
	long position = (long)board_position(board) + steps;

	if (board->shown.count)
		board->selected =
			board->shown.at[MIN(MAX(position, 0), (long)board->shown.count - 1)];
}
