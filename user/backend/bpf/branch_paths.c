/* Holds each open call's branches, until its record arrives. */
#include "backend/bpf/branch_paths.h"

#include <libiberty/splay-tree.h>
#include <sys/param.h>

#include "backend/bpf/branch_counts.h"

enum {
	MOST_WAITING = 1 << 20
};

typedef ARRAY(struct step_record) steps_t;

struct paths {
	const struct probes *probes;
	splay_tree steps; /* of the calls under way, by process and call */
	size_t step_count;
};

static splay_tree_key key_of(uint32_t pid, uint32_t call)
{
	return (uint64_t)pid << 32 | call;
}

static void free_steps(splay_tree_value value)
{
	free(((steps_t *)value)->at);
	free((steps_t *)value);
}

struct paths *paths_new(const struct probes *probes)
{
	struct paths *paths = xmalloc(sizeof(*paths));

	*paths = (struct paths){ probes,
				 splay_tree_new(splay_tree_compare_pointers, NULL, free_steps) };
	return paths;
}

void paths_free(struct paths *paths)
{
	if (paths)
		splay_tree_delete(paths->steps);
	free(paths);
}

void paths_add_step(struct paths *paths, const struct step_record *step)
{
	splay_tree_key key = key_of(step->pid, step->call);

	if (paths->step_count == MOST_WAITING)
		return;
	splay_tree_node node =
		splay_tree_lookup(paths->steps, key)
			?: splay_tree_insert(paths->steps, key,
					     (splay_tree_value)xcalloc(1, sizeof(steps_t)));

	APPEND(*(steps_t *)node->value, *step);
	paths->step_count++;
}

void paths_end_call(struct paths *paths, const struct path_record *record, struct traced_call *call,
		    const struct stream_reader *reader)
{
	const struct probes *probes = paths->probes;
	splay_tree_key key = key_of(record->call.pid, record->id);
	splay_tree_node node = record->steps ? splay_tree_lookup(paths->steps, key) : NULL;
	steps_t steps = node ? *(steps_t *)node->value : (steps_t){};
	SCOPED_STRINGS goals = {};

	if (record_reaches(call->record, (const __u64 *)probes->plan->minimum,
			   probes->settings->values)) {
		EACH (step, steps) {
			const struct probed *owner;
			const struct branch *branch = branch_of_site(probes, step->site, &owner);
			bool indirect = branch->kind != BRANCH_CONDITIONAL;

			APPEND(call->path,
			       { step->time, branch, indirect || step->to,
				 indirect ? *APPEND(goals,
						    goal_name(probes, (pid_t)step->pid, step->to))
					  : NULL });
		}
		call->lost_steps = record->steps - MIN(steps.count, record->steps);
		reader->call(reader->context, call);
		free(call->path.at);
	}
	paths->step_count -= steps.count;
	if (node)
		splay_tree_remove(paths->steps, key);
}
