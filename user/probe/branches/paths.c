/* Keeps the steps of each call until it ends. */
#include "probe/internal.h"

#include <sys/param.h>

enum {
	MOST_WAITING = 1 << 20
};

typedef ARRAY(struct step_record) steps_t;

static splay_tree_key key_of(uint32_t pid, uint32_t call)
{
	return (uint64_t)pid << 32 | call;
}

static void free_steps(splay_tree_value value)
{
	free(((steps_t *)value)->at);
	free((steps_t *)value);
}

static int compare_keys(splay_tree_key a, splay_tree_key b)
{
	return COMPARE(a, b);
}

void paths_add_step(struct session *session, const struct step_record *step)
{
	splay_tree_key key = key_of(step->pid, step->call);

	if (session->step_count == MOST_WAITING)
		return;
	if (!session->steps)
		session->steps = splay_tree_new(compare_keys, NULL, free_steps);
	splay_tree_node node =
		splay_tree_lookup(session->steps, key)
			?: splay_tree_insert(session->steps, key,
					     (splay_tree_value)xcalloc(1, sizeof(steps_t)));

	APPEND(*(steps_t *)node->value, *step);
	session->step_count++;
}

static bool reaches_minimums(const struct session *session, const struct call_record *record)
{
	for (size_t v = 0; v < session->options.events->count; v++)
		if (session->options.minimum[v] &&
		    (!(record->valid >> v & 1) || record->values[v] < session->options.minimum[v]))
			return false;
	return true;
}

void paths_end_call(struct session *session, struct traced_call *call)
{
	splay_tree_key key = key_of(call->record->origin.pid, call->record->call);
	splay_tree_node node = session->steps && call->record->steps
				       ? splay_tree_lookup(session->steps, key)
				       : NULL;
	steps_t steps = node ? *(steps_t *)node->value : (steps_t){};
	SCOPED_STRINGS goals = {};

	if (reaches_minimums(session, call->record)) {
		EACH (step, steps) {
			const struct probed *owner;
			const struct branch *branch = branch_of_site(session, step->site, &owner);
			bool indirect = branch->kind != BRANCH_CONDITIONAL;

			APPEND(call->path,
			       { step->time, branch, indirect || step->to,
				 indirect ? *APPEND(goals,
						    goal_name(session, (pid_t)step->pid, step->to))
					  : NULL });
		}
		call->lost_steps = call->record->steps - MIN(steps.count, call->record->steps);
		session->reader->call(session->reader->context, call);
		free(call->path.at);
	}
	session->step_count -= steps.count;
	if (node)
		splay_tree_remove(session->steps, key);
}
