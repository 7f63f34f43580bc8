/*
 * The page of top that explains a function. That is a run of its own, with other programs and maps.
 */
#include <inttypes.h>
#include <signal.h>

#include "support/notes.h"
#include "support/system.h"
#include "top/keys.h"
#include "view/data/data.h"
#include "view/text/explain.h"
#include "view/text/text.h"

enum {
	SECONDS = 3
};

static void say(struct top *top, char *text)
{
	free(top->screen.explanation);
	top->screen.explanation = text;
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

void top_explain(struct top *top)
{
	const struct line *line = top->table.selected;
	bool hooked = session_has(top->run.session, &hook_backend);

	top_explain_stop(top);
	if (hooked || !line || (!line->subject && !line->address)) {
		say(top, xstrdup(hooked ? "\nexplain needs probes, and this run has hooks.\n"
					: "\nSelect a function that has a symbol.\n"));
		return;
	}
	SCOPED char *target = target_of(top, line);
	struct request request = request_for(&top->run, &target);

	top->explainer = repeats_open(&request, print_json, true);
	repeats_begin(&top->explainer);
	top->run.child.spared = top->explainer.worker;
	say(top, formatted("\nWatching the calls of %s for %d seconds...\n", line->name, SECONDS));
}

static void close_explainer(struct top *top)
{
	repeats_close(&top->explainer);
	top->run.child.spared = 0;
}

void top_explain_poll(struct top *top)
{
	struct saved saved = {};
	int status;

	if (!top->explainer.worker ||
	    (top->explainer.worker > 0 && !process_has_ended(top->explainer.worker)))
		return;
	if (repeats_end(&top->explainer, &status) || repeats_read(&top->explainer, &saved)) {
		say(top, repeats_last_error(&top->explainer));
	} else {
		char *text = text_of(&saved.total, print_explanations, style_of(stdout).width);

		EACH (note, saved.notes) {
			SCOPED_STRINGS parts = note_parts(*note);

			text = reconcat(text, text, "\n", parts.at[0], NULL);
		}
		say(top, text);
	}
	saved_free(&saved);
	close_explainer(top);
}

void top_explain_stop(struct top *top)
{
	if (top->explainer.worker <= 0)
		return;
	kill(top->explainer.worker, SIGKILL);
	repeats_end(&top->explainer, &(int){ 0 });
	close_explainer(top);
}
