/* Keeps the stack of views, and makes the rows of the last one. */
#include "top/inside.h"

#include <sys/param.h>

#include "view/text/sampled.h"

#define OWN_CODE "[its own lines]"

static struct inside_view *last_view(const struct inside *inside)
{
	return &inside->views.at[inside->views.count - 1];
}

static void forget_rows(struct inside *inside)
{
	EACH (row, inside->rows) {
		free(row->text);
		free(row->key);
	}
	free(inside->title);
	inside->title = NULL;
	inside->rows.count = inside->position = 0;
}

static void add_callee(struct inside *inside, const struct sampled_function *callee,
		       uint64_t amount, uint64_t whole)
{
	char *title = callee ? function_title(callee) : xstrdup(OWN_CODE);

	APPEND(inside->rows,
	       { formatted("%6s %7s  %s", format_share(amount, whole).text,
			   format_value((double)amount, sampling_unit(inside->sampling)).text,
			   title),
		 title, callee });
}

static void list_callees(struct inside *inside)
{
	struct sampled_node *root = sampling_callees(inside->sampling, inside->function);
	bool has_own = !root->self;

	EACH (child, root->children) {
		if (!has_own && (has_own = root->self >= (*child)->amount))
			add_callee(inside, NULL, root->self, root->amount);
		add_callee(inside, (*child)->function, (*child)->amount, root->amount);
	}
	if (!has_own)
		add_callee(inside, NULL, root->self, root->amount);
	sampled_node_free(root);
}

static void list_lines(struct inside *inside, struct sampled_function *function)
{
	sampled_read_source(function);
	const struct sampled_line *hottest = hottest_line(function);

	EACH (line, function->lines) {
		inside->position = line == hottest ? inside->rows.count : inside->position;
		APPEND(inside->rows, { annotated_line(inside->sampling, function, line),
				       line_label(function, line), .line = line });
	}
}

static void arrange(struct inside *inside)
{
	forget_rows(inside);
	if (!inside->views.count)
		return;
	const struct inside_view *view = last_view(inside);
	struct sampled_function *function = sampling_function(
		inside->sampling, &(struct sampled_function){ view->name, view->object });

	inside->function = sampled_whole(inside->sampling, function) ? function : NULL;
	inside->headings = view->lines ? " share   self   line" : " share   total  callee";
	inside->title = xstrdup(view->lines ? "lines of " : "callees of ");
	for (const struct inside_view *each = view; each >= inside->views.at; each--)
		if (each == view || strcmp(each->name, each[1].name) != 0)
			inside->title = reconcat(inside->title, inside->title,
						 each == view ? "" : " < ", each->name, NULL);
	if (inside->function && view->lines)
		list_lines(inside, function);
	else if (inside->function)
		list_callees(inside);
	EACH (row, inside->rows)
		if (view->selected && !strcmp(row->key, view->selected))
			inside->position = row - inside->rows.at;
}

/* From now on the selection stays with its row. */
static void hold_selection(struct inside *inside)
{
	if (!inside_selected(inside))
		return;
	free(last_view(inside)->selected);
	last_view(inside)->selected = xstrdup(inside_selected(inside)->key);
}

void inside_open(struct inside *inside, const char *name, const char *object, bool lines)
{
	hold_selection(inside);
	APPEND(inside->views, { xstrdup(name), xstrdup(object), lines });
	inside->sampling = inside->sampling ?: sampling_new(NULL, NULL);
	arrange(inside);
}

void inside_close(struct inside *inside)
{
	struct inside_view *view = last_view(inside);

	free(view->name);
	free(view->object);
	free(view->selected);
	inside->views.count--;
	arrange(inside);
	if (inside->views.count)
		return;
	sampling_free(inside->sampling);
	free(inside->views.at);
	free(inside->rows.at);
	*inside = (struct inside){};
}

void inside_add_samples(struct inside *inside, const struct sampling *sampling)
{
	if (!inside->views.count)
		return;
	if (sampling->event && !inside->sampling->event)
		inside->sampling->event = xstrdup(sampling->event);
	sampling_merge(inside->sampling, sampling);
	arrange(inside);
}

void inside_move(struct inside *inside, int steps)
{
	if (inside->rows.count)
		inside->position =
			MIN(MAX((long)inside->position + steps, 0), (long)inside->rows.count - 1);
	hold_selection(inside);
}

const struct inside_row *inside_selected(const struct inside *inside)
{
	return inside->rows.count ? &inside->rows.at[inside->position] : NULL;
}
