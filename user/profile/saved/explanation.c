/* Reads back what explain has saved of a target. */
#include <sys/param.h>

#include "profile/saved/fields.h"
#include "support/text.h"

/* It borrows their names. */
static struct named_stack read_frames(struct reading *reading, json_object *object, const char *key,
				      const char *kernel_key)
{
	json_object *frames = field(reading, object, key, json_type_array);
	struct named_stack stack = {};

	for (size_t i = 0; i < length_of(frames); i++)
		APPEND(stack.frames,
		       (char *)(json_object_get_string(json_object_array_get_idx(frames, i))
					?: ""));
	stack.kernel = MIN(field_count(reading, object, kernel_key), stack.frames.count);
	return stack;
}

static void read_stack(struct reading *reading, json_object *object, struct group *group)
{
	const char *state = field_text(reading, object, "state") ?: "";
	struct stack_time stack = { .ns = field_count(reading, object, "ns") };

	while (stack.state < BLOCKED && strcmp(state, state_names[stack.state]) != 0)
		stack.state++;
	if (strcmp(state, state_names[stack.state]) != 0)
		reading_fail(reading, "a stack's state is '%s'", state);
	stack.stack = read_frames(reading, object, "frames", "kernel_frames");
	stack.waker = read_frames(reading, object, "waker_frames", "waker_kernel_frames");
	stack.lock = (char *)field_text(reading, object, "lock");
	stack.other = (char *)field_text(reading, object,
					 stack.state == WAITING ? "competitor" : "waker");
	stack.other_pid = field_count(reading, object, "other_pid");
	stack.other_tid = field_count(reading, object, "other_tid");
	stack.other_ns = field_count(reading, object, "other_ns");
	group_add_stack(group, &stack);
	free(stack.stack.frames.at);
	free(stack.waker.frames.at);
}

static void read_states(struct reading *reading, json_object *object, uint64_t *ns)
{
	for (int state = 0; state < STATES; state++) {
		SCOPED char *key = concat(state_names[state], "_ns", NULL);

		ns[state] = field_count(reading, object, key);
	}
}

static void read_group(struct reading *reading, json_object *object, const struct profile *run,
		       struct group *group)
{
	json_object *stacks = field(reading, object, "stacks", json_type_array),
		    *events = field(reading, object, "events", json_type_object);

	group->sums.calls = field_count(reading, object, "calls");
	read_states(reading, object, group->sums.ns);
	for (size_t v = 0; v < run->measures.count; v++) {
		json_object *event =
			field(reading, events, run->measures.at[v].name, json_type_object);

		group->sums.events[v] = field_count(reading, event, "sum");
		group->sums.counts[v] = field_count(reading, event, "count");
	}
	for (size_t i = 0; i < length_of(stacks); i++)
		read_stack(reading, json_object_array_get_idx(stacks, i), group);
	group_tidy(group);
}

static void read_call(struct reading *reading, json_object *object, const struct profile *run,
		      struct explanation *explanation)
{
	json_object *events = field(reading, object, "events", json_type_object),
		    *values = field(reading, object, "values", json_type_object);
	struct slow_call call = { { .start = field_count(reading, object, "ts_ns"),
				    .pid = field_count(reading, object, "pid"),
				    .tid = field_count(reading, object, "tid"),
				    .cpu = field_count(reading, object, "cpu"),
				    .reason = MEASURED,
				    .cut_short = json_object_get_boolean(field(
					    reading, object, "cut_short", json_type_boolean)) } };
	struct json_object_iter value;

	snprintf(call.record.comm, sizeof(call.record.comm), "%s",
		 field_text(reading, object, "comm") ?: "");
	read_states(reading, object, call.ns);
	for (size_t v = 0; v < run->measures.count; v++) {
		call.record.values[v] = field_count(reading, events, run->measures.at[v].name);
		call.record.valid |= !!json_object_object_get(events, run->measures.at[v].name)
				     << v;
	}
	if (values) {
		json_object_object_foreachC(values, value)
		{
			struct label *label =
				&APPEND(call.shown, { xstrdup(value.key), read_value(value.val) })
					 ->value;

			label->is_string =
				label->form == FORM_TEXT && starts_with(value.key, "str(");
		}
	}
	explanation_offer(explanation, &call);
	shown_free(&call.shown);
}

struct explanation *read_explanation(struct reading *reading, json_object *target,
				     const struct profile *run)
{
	json_object *slow = field(reading, target, "slow", json_type_object),
		    *slowest = field(reading, target, "slowest", json_type_array);

	if (!slow)
		return NULL;
	struct explanation *explanation = xcalloc(1, sizeof(*explanation));

	explanation->threshold = field_count(reading, slow, "threshold_ns");
	explanation->dropped_calls = field_count(reading, target, "dropped_calls");
	for (int kind = 0; kind < GROUPS; kind++)
		read_group(reading, field(reading, target, group_names[kind], json_type_object),
			   run, &explanation->groups[kind]);
	for (size_t i = 0; i < length_of(slowest); i++)
		read_call(reading, json_object_array_get_idx(slowest, i), run, explanation);
	return explanation;
}
