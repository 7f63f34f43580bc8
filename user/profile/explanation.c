/* Adds, merges and sorts the stacks of an explanation. */
#include "profile/explanation.h"

#include <sys/param.h>

const char *const state_names[STATES] = { "running", "waiting", "blocked" };
const char *const group_names[GROUPS] = { "slow", "typical" };

int named_stack_compare(const struct named_stack *a, const struct named_stack *b)
{
	int order = 0;

	/* From the outermost, so that stacks with the same callers are neighbours. */
	for (size_t i = 1; !order && i <= MIN(a->frames.count, b->frames.count); i++)
		order = strcmp(a->frames.at[a->frames.count - i],
			       b->frames.at[b->frames.count - i]);
	return order ?: COMPARE(a->frames.count, b->frames.count) ?: COMPARE(a->kernel, b->kernel);
}

shown_list_t shown_copy(const shown_list_t *list)
{
	shown_list_t copy = {};

	EACH (shown, *list)
		APPEND(copy, { xstrdup(shown->name), shown->value, shown->is_label })->value.text =
			xstrdup(shown->value.text);
	return copy;
}

void shown_free(shown_list_t *list)
{
	EACH (shown, *list) {
		free(shown->name);
		free(shown->value.text);
	}
	free(list->at);
}

void group_sums_add(struct group_sums *into, const struct group_sums *from)
{
	into->calls += from->calls;
	for (int state = 0; state < STATES; state++)
		into->ns[state] += from->ns[state];
	for (int v = 0; v < MAX_VALUES; v++) {
		into->events[v] += from->events[v];
		into->counts[v] += from->counts[v];
	}
}

void group_add_stack(struct group *group, const struct stack_time *stack)
{
	struct stack_time *copy = APPEND(group->stacks, *stack);

	copy->other = stack->other ? xstrdup(stack->other) : NULL;
	copy->stack.frames = (struct strings){};
	EACH (frame, stack->stack.frames)
		APPEND(copy->stack.frames, xstrdup(*frame));
	copy->lock = stack->lock ? xstrdup(stack->lock) : NULL;
	copy->waker.frames = (struct strings){};
	EACH (frame, stack->waker.frames)
		APPEND(copy->waker.frames, xstrdup(*frame));
}

static void stack_time_free(struct stack_time *stack)
{
	strings_free(&stack->stack.frames);
	strings_free(&stack->waker.frames);
	free(stack->other);
	free(stack->lock);
}

static int compare_places(const struct stack_time *a, const struct stack_time *b)
{
	return COMPARE(a->state, b->state) ?: named_stack_compare(&a->stack, &b->stack);
}

static int compare_for_joining(const void *left, const void *right)
{
	const struct stack_time *a = left, *b = right;

	return compare_places(a, b) ?: COMPARE(b->other_ns, a->other_ns);
}

static int compare_times(const void *left, const void *right)
{
	const struct stack_time *a = left, *b = right;

	return COMPARE(b->ns, a->ns) ?: compare_places(a, b);
}

void group_tidy(struct group *group)
{
	size_t kept = 0;

	SORT(group->stacks, compare_for_joining);
	EACH (stack, group->stacks) {
		if (kept && !compare_places(&group->stacks.at[kept - 1], stack)) {
			group->stacks.at[kept - 1].ns += stack->ns;
			stack_time_free(stack);
		} else {
			group->stacks.at[kept++] = *stack;
		}
	}
	group->stacks.count = kept;
	SORT(group->stacks, compare_times);
}

void explanation_offer(struct explanation *explanation, const struct slow_call *call)
{
	typeof(explanation->slowest) *slowest = &explanation->slowest;
	size_t place = slowest->count;

	while (place && slowest->at[place - 1].record.values[0] < call->record.values[0])
		place--;
	if (place == SLOWEST)
		return;
	if (slowest->count == SLOWEST)
		shown_free(&slowest->at[--slowest->count].shown);
	APPEND(*slowest, {});
	memmove(&slowest->at[place + 1], &slowest->at[place],
		(slowest->count - 1 - place) * sizeof(*call));
	slowest->at[place] = *call;
	slowest->at[place].shown = shown_copy(&call->shown);
}

void explanation_merge(struct explanation *into, const struct explanation *from)
{
	if (!into->groups[SLOW].sums.calls ||
	    (from->groups[SLOW].sums.calls && from->threshold < into->threshold))
		into->threshold = from->threshold;
	into->dropped_calls += from->dropped_calls;
	for (int kind = 0; kind < GROUPS; kind++) {
		group_sums_add(&into->groups[kind].sums, &from->groups[kind].sums);
		EACH (stack, from->groups[kind].stacks)
			group_add_stack(&into->groups[kind], stack);
		group_tidy(&into->groups[kind]);
	}
	EACH (call, from->slowest)
		explanation_offer(into, call);
}

void explanation_free(struct explanation *explanation)
{
	for (int kind = 0; kind < GROUPS; kind++) {
		EACH (stack, explanation->groups[kind].stacks)
			stack_time_free(stack);
		free(explanation->groups[kind].stacks.at);
	}
	EACH (call, explanation->slowest)
		shown_free(&call->shown);
	free(explanation->slowest.at);
}
