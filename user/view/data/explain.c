/* The JSON and the folded stacks of explain. */
#include <inttypes.h>

#include "support/text.h"
#include "view/data/data.h"
#include "view/data/json_values.h"
#include "view/data/rows_json.h"
#include "view/text/explain.h"
#include "view/text/text.h"

static void put_states(json_object *object, const uint64_t *ns)
{
	for (int state = 0; state < STATES; state++) {
		SCOPED char *key = concat(state_names[state], "_ns", NULL);

		put_number(object, key, ns[state]);
	}
}

static void put_stack(json_object *object, const struct stack_time *stack)
{
	put_text(object, "state", state_names[stack->state]);
	put_number(object, "ns", stack->ns);
	put(object, "frames", json_texts(stack->stack.frames.at, stack->stack.frames.count));
	put_number(object, "kernel_frames", stack->stack.kernel);
	put(object, "waker", NULL);
	if (stack->state == BLOCKED) {
		put(object, "lock", stack->lock ? json_text(stack->lock) : NULL);
		put(object, "waker_frames",
		    json_texts(stack->waker.frames.at, stack->waker.frames.count));
		put_number(object, "waker_kernel_frames", stack->waker.kernel);
	}
	if (!stack->other)
		return;
	put_text(object, stack->state == WAITING ? "competitor" : "waker", stack->other);
	put_count(object, "other_pid", stack->other_pid, stack->other_pid);
	put_count(object, "other_tid", stack->other_tid, stack->other_tid);
	put_number(object, "other_ns", stack->other_ns);
}

static void put_group(json_object *object, const struct profile *profile, const struct group *group)
{
	put_number(object, "calls", group->sums.calls);
	put_states(object, group->sums.ns);
	json_object *events = put(object, "events", json_object_new_object()),
		    *stacks = put(object, "stacks", json_object_new_array());

	for (size_t v = 0; v < profile->measures.count; v++) {
		json_object *event =
			put(events, profile->measures.at[v].name, json_object_new_object());

		put_number(event, "count", group->sums.counts[v]);
		put_count(event, "sum", group->sums.events[v], group->sums.counts[v]);
	}
	EACH (stack, group->stacks)
		put_stack(json_append(stacks), stack);
}

void put_explanation(json_object *target, const struct profile *profile, const struct row *row)
{
	const struct explanation *explanation = row->explanation;
	SCOPED char *sentence = explanation_sentence(profile, row);

	put_text(target, "finding", sentence);
	put_number(target, "dropped_calls", explanation->dropped_calls);
	for (int kind = 0; kind < GROUPS; kind++) {
		json_object *group = put(target, group_names[kind], json_object_new_object());

		if (kind == SLOW)
			put_number(group, "threshold_ns", explanation->threshold);
		put_group(group, profile, &explanation->groups[kind]);
	}
	json_object *slowest = put(target, "slowest", json_object_new_array());

	EACH (call, explanation->slowest) {
		json_object *object =
			call_json(profile, &(struct traced_call){ &call->record, row->subject,
								  .shown = call->shown });

		if (!call->shown.count)
			put(object, "values", json_object_new_object());
		put_states(object, call->ns);
		json_object_array_add(slowest, object);
	}
}

void print_explanations_folded(FILE *file, const struct profile *profile)
{
	EACH (row, profile->rows) {
		for (int kind = 0; row->explanation && kind < GROUPS; kind++) {
			EACH (stack, row->explanation->groups[kind].stacks) {
				const struct strings *frames = &stack->stack.frames;

				fputs(group_names[kind], file);
				if (!frames->count ||
				    strcmp(frames->at[frames->count - 1], row->subject->name) != 0)
					print_folded_frame(file, row->subject->name, false);
				for (size_t i = frames->count; i--;)
					print_folded_frame(file, frames->at[i], false);
				if (stack->state != RUNNING)
					fprintf(file, ";[%s]", state_names[stack->state]);
				fprintf(file, " %" PRIu64 "\n", stack->ns);
			}
		}
	}
}
