/* The runs that top makes beside its own, to explain a function or to measure a line. */
#include <inttypes.h>
#include <signal.h>

#include "support/notes.h"
#include "support/system.h"
#include "top/keys.h"
#include "view/data/data.h"
#include "view/text/explain.h"
#include "view/text/sampled.h"
#include "view/text/text.h"

enum {
	SECONDS = 3,
	LINE_SECONDS = 2,
	MOST_PASSES = 20000 /* so that a hot line is slowed only briefly */
};

static void say(struct top *top, char *text)
{
	free(top->screen.report);
	top->screen.report = text;
	top->screen.scrolled = 0;
}

static char *target_of(const struct top *top, const struct line *line)
{
	const struct object *object = line->handle;
	uint64_t address = line->address;

	EACH (target, top->run.targets) {
		if (strcmp(target->name, line->name) != 0 ||
		    strcmp(target_object(target), line->object) != 0)
			continue;
		object = target->object;
		address = target->span || target->ifunc ? 0 : target->address;
	}
	if (!object)
		return concat("k:", line->name, NULL);
	return address ? formatted("%s:%#" PRIx64, object->path, address)
		       : concat(object->path, ":", line->name, NULL);
}

/* It is of the same processes and calls. */
static struct request request_for(struct run *run, char **target)
{
	const struct request *own = run->request;

	return (struct request){ PRODUCT_EXPLANATION,
				 .targets = { target, 1, 1 },
				 .query.conditions = own->query.conditions,
				 .pids = run->plan.command ? (pids_t){ &run->child.pid, 1 }
							   : own->pids,
				 .tids = own->tids,
				 .cpus = own->cpus,
				 .cgroup = own->cgroup,
				 .inherit = run->plan.inherit,
				 .no_inherit = !run->plan.inherit,
				 .duration = SECONDS * SECOND };
}

static void begin(struct top *top, const struct request *request)
{
	top->side_run = repeats_open(request, print_json, true);
	repeats_begin(&top->side_run);
	top->run.child.spared = top->side_run.worker;
}

void top_measure_line(struct top *top)
{
	const struct sampled_function *function = top->inside.function;
	SCOPED char *span = line_span(function, inside_selected(&top->inside)->line);

	if (!span) {
		say(top, xstrdup("\nNo span can measure that. Esc goes back.\n"));
		return;
	}
	SCOPED char *target = concat(function->kernel ? "k" : function->object, ":", span, NULL);
	struct request request = request_for(&top->run, &target);

	request.product = PRODUCT_PROFILE;
	request.hook = top->run.request->hook && !function->kernel;
	request.duration = LINE_SECONDS * SECOND;
	request.limit = MOST_PASSES;
	begin(top, &request);
	say(top, formatted("\nMeasuring each pass through %s, for up to %d seconds...\n", span,
			   LINE_SECONDS));
}

void top_explain(struct top *top)
{
	const struct line *line = top->table.selected;
	bool hooked = session_has(top->run.session, &hook_backend);

	side_run_stop(top);
	if (hooked || !line || (!line->subject && !line->address)) {
		say(top, xstrdup(hooked ? "\nexplain needs probes, and this run has hooks.\n"
					: "\nSelect a function that has a symbol.\n"));
		return;
	}
	SCOPED char *target = target_of(top, line);
	struct request request = request_for(&top->run, &target);

	begin(top, &request);
	say(top, formatted("\nWatching the calls of %s for %d seconds...\n", line->name, SECONDS));
}

static void close_side_run(struct top *top)
{
	repeats_close(&top->side_run);
	top->run.child.spared = 0;
}

void side_run_poll(struct top *top)
{
	struct saved saved = {};
	int status;

	if (!top->side_run.worker ||
	    (top->side_run.worker > 0 && !process_has_ended(top->side_run.worker)))
		return;
	if (repeats_end(&top->side_run, &status) || repeats_read(&top->side_run, &saved)) {
		say(top, repeats_last_error(&top->side_run));
	} else {
		char *text = text_of(&saved.total,
				     saved.total.explains ? print_explanations : print_histograms,
				     style_of(stdout).width);

		EACH (note, saved.notes) {
			SCOPED_STRINGS parts = note_parts(*note);

			text = reconcat(text, text, "\n", parts.at[0], NULL);
		}
		say(top, text);
	}
	saved_free(&saved);
	close_side_run(top);
}

void side_run_stop(struct top *top)
{
	if (top->side_run.worker <= 0)
		return;
	kill(top->side_run.worker, SIGKILL);
	repeats_end(&top->side_run, &(int){ 0 });
	close_side_run(top);
}
