/* Picks the stack that best explains why calls are slow. */
#include "profile/explain/finding.h"

#include <fnmatch.h>
#include <math.h>

#include "support/text.h"

double group_mean(const struct group *group, uint64_t sum)
{
	return group->sums.calls ? (double)sum / (double)group->sums.calls : 0;
}

static double excess_of(const struct difference *difference)
{
	return difference->ns[SLOW] - difference->ns[TYPICAL];
}

static int compare_stacks(const void *left, const void *right)
{
	const struct stack_time *a = ((const struct difference *)left)->stack,
				*b = ((const struct difference *)right)->stack;

	return COMPARE(a->state, b->state) ?: named_stack_compare(&a->stack, &b->stack);
}

static int compare_excesses(const void *left, const void *right)
{
	return COMPARE(excess_of(right), excess_of(left)) ?: compare_stacks(left, right);
}

differences_t explanation_differences(const struct explanation *explanation)
{
	const struct group *slow = &explanation->groups[SLOW],
			   *typical = &explanation->groups[TYPICAL];
	differences_t list = {};

	EACH (stack, slow->stacks)
		APPEND(list, { stack, { group_mean(slow, stack->ns) } });
	SORT(list, compare_stacks);
	EACH (stack, typical->stacks) {
		struct difference *match =
			SEARCH(list, &(struct difference){ stack }, compare_stacks);

		if (match)
			match->ns[TYPICAL] = group_mean(typical, stack->ns);
	}
	SORT(list, compare_excesses);
	while (list.count && excess_of(&list.at[list.count - 1]) <= 0)
		list.count--;
	return list;
}

static bool has_frame(const struct named_stack *stack, const char *name)
{
	EACH (frame, stack->frames)
		if (!strcmp(*frame, name))
			return true;
	return false;
}

/* The time of a call that is in that state, and in that function or under it. */
static double time_under(const struct group *group, enum state state, const char *name)
{
	uint64_t sum = 0;

	EACH (stack, group->stacks)
		if (stack->state == state && (!name || has_frame(&stack->stack, name)))
			sum += stack->ns;
	return group_mean(group, sum);
}

static double excess_under(const struct explanation *explanation, enum state state,
			   const char *name)
{
	return time_under(&explanation->groups[SLOW], state, name) -
	       time_under(&explanation->groups[TYPICAL], state, name);
}

/* Every wait ends in the same few functions, and the outermost of them says what it was for. */
static bool is_for_waiting(const char *name)
{
	static const char *const words[] = { "*wait*",	   "*sleep*",	    "lock*",
					     "*[!b]lock*", "*futex*",	    "*poll*",
					     "*select",	   "*latch*",	    "*sem[_a]*",
					     "*cond*",	   "*mutex*",	    "*park*",
					     "*schedule*", "*syscall*",	    "*+0x*",
					     "[[]*",	   "runtime.chan*", "runtime.selectgo",
					     NULL };

	for (const char *const *word = words; *word; word++)
		if (!fnmatch(*word, name, FNM_CASEFOLD))
			return true;
	return false;
}

enum kernel_entry {
	BY_FAULT,
	BY_CALL,
	BY_INTERRUPT
};

static const char *const kernel_entries[] = { "page faults", "system calls", "interrupts" };

/* What the kernel's frames say of why it was entered. */
static enum kernel_entry kernel_entry(const struct named_stack *stack)
{
	for (size_t i = stack->kernel; i--;) {
		const char *name = stack->frames.at[i];

		if (is_listed(name, (const char *[]){ "*page_fault", "do_mem_abort", NULL }))
			return BY_FAULT;
		if (is_listed(name, (const char *[]){ "do_syscall_64", "*el0_svc*", NULL }))
			return BY_CALL;
	}
	return BY_INTERRUPT;
}

/* NULL unless one kind has most of the time, which is spread over many of the kernel's stacks. */
static const char *kernel_work(const struct group *group, const char *function)
{
	uint64_t sums[ARRAY_SIZE(kernel_entries)] = {};

	EACH (stack, group->stacks)
		if (stack->state == RUNNING && stack->stack.kernel &&
		    has_frame(&stack->stack, function))
			sums[kernel_entry(&stack->stack)] += stack->ns;
	for (size_t i = 0; i < ARRAY_SIZE(sums); i++)
		if (2 * group_mean(group, sums[i]) > time_under(group, RUNNING, function))
			return kernel_entries[i];
	return NULL;
}

/* The innermost frame of the stack that has half of the excess under it, from `first` on. */
static size_t innermost_with_half(const struct explanation *explanation,
				  const struct stack_time *stack, size_t first)
{
	double half = excess_under(explanation, stack->state, NULL) / 2;
	const struct strings *frames = &stack->stack.frames;

	while (first + 1 < frames->count &&
	       excess_under(explanation, stack->state, frames->at[first]) < half)
		first++;
	return first;
}

static void find_place(const struct explanation *explanation, const struct stack_time *stack,
		       struct finding *finding)
{
	const struct strings *frames = &stack->stack.frames;
	size_t user = stack->stack.kernel < frames->count ? stack->stack.kernel : 0;
	size_t index = innermost_with_half(explanation, stack, user), waits = index;

	while (stack->state == BLOCKED && waits + 2 < frames->count &&
	       is_for_waiting(frames->at[waits + 1]))
		if (!strpbrk(frames->at[++waits], "+["))
			index = waits;
	finding->function = frames->at[index];
	finding->caller = index + 1 < frames->count ? frames->at[index + 1] : NULL;
	if (stack->state == RUNNING && stack->stack.kernel < frames->count)
		finding->kernel = kernel_work(&explanation->groups[SLOW], finding->function);
}

static bool is_for_waking(const char *name)
{
	static const char *const words[] = { "*unlock*",     "*[wW]ake*",     "*_signal*",
					     "*broadcast*",  "*notify*",      "*sem_post*",
					     "*unpark*",     "*futex*",	      "*syscall*",
					     "libc+0x*",     "[[]*",	      "*MutexGuard*",
					     "*lock_guard*", "*unique_lock*", NULL };

	return is_listed(name, words);
}

/* A thread of the kernel has only its frames, whose innermost are the scheduler's. */
static void find_releaser(const struct named_stack *waker, struct finding *finding)
{
	bool in_kernel = waker->kernel == waker->frames.count;

	for (size_t i = in_kernel ? 0 : waker->kernel;
	     i < waker->frames.count && !finding->releaser; i++) {
		const char *name = waker->frames.at[i];

		if (!is_for_waking(name) && !(in_kernel && strstr(name, "complete")))
			finding->releaser = name;
	}
}

struct finding explanation_finding(const struct explanation *explanation)
{
	differences_t differences = explanation_differences(explanation);
	struct finding finding = {};

	for (int state = 0; state < STATES; state++)
		if (excess_under(explanation, state, NULL) >
		    excess_under(explanation, finding.state, NULL))
			finding.state = state;
	EACH (difference, differences) {
		const struct stack_time *stack = difference->stack;

		if (stack->state != finding.state || !stack->stack.frames.count)
			continue;
		finding.other = stack->other;
		finding.lock = stack->lock;
		find_releaser(&stack->waker, &finding);
		EACH (frame, stack->stack.frames)
			finding.signalled |=
				is_listed(*frame, (const char *[]){ "*_cond_*", "*Condvar*",
								    "*sem_*wait*", NULL });
		if (stack->state != WAITING)
			find_place(explanation, stack, &finding);
		break;
	}
	for (int kind = 0; kind < GROUPS; kind++) {
		const struct group *group = &explanation->groups[kind];

		finding.shares[kind] = time_under(group, finding.state, finding.function) /
				       fmax(group_mean(group, group->sums.events[0]), 1);
	}
	free(differences.at);
	return finding;
}
