/*
 * Which calls are the slowest 1% is known only once the run is over. So what they did is added up
 * for each bucket of their time, and the buckets are divided into slow and typical at the end.
 */
#include "profile/explain/explainer.h"

#include <libiberty/hashtab.h>
#include <libiberty/splay-tree.h>
#include <sys/param.h>

enum {
	MOST_OF_THREAD = 1 << 12, /* time slices of open calls */
	MOST_OPEN = 1 << 18,
	MOST_AMOUNTS = 1 << 18,
	ONE_IN = 100,
	LOOK_BACK = 4,
	BELOW_MINIMUM = 0, /* the only buckets, where there is one */
	AT_MINIMUM = 1,
};

struct function {
	const struct subject *subject;
	struct explanation explanation;
	struct group_sums *sums[BUCKETS];
	uint64_t calls;
	uint32_t folded; /* the buckets below it have become one, to save memory */
};

/* The time, or the samples, of one stack in the calls of one bucket. */
struct amount {
	const struct function *function;
	uint32_t bucket;
	struct slice what;
};

typedef ARRAY(struct slice) slices_t;

struct explainer {
	__u64 minimums[MAX_VALUES];
	size_t values, open;
	bool has_minimum;
	splay_tree threads; /* of slices_t */
	splay_tree by_subject;
	ARRAY(struct function *) functions;
	htab_t amounts;
	uint64_t dropped;
};

static int compare_kinds(const void *left, const void *right)
{
	const struct slice *a = left, *b = right;

	return COMPARE(a->state, b->state) ?: COMPARE(a->stack, b->stack) ?: COMPARE(a->other.tid, b->other.tid) ?: COMPARE(a->waker, b->waker) ?: COMPARE(a->lock, b->lock);
}

static hashval_t hash_amount(const void *pointer)
{
	const struct amount *amount = pointer;

	return scramble(scramble((uintptr_t)amount->function + amount->bucket) ^
			(uintptr_t)amount->what.stack ^ (uint64_t)amount->what.other.tid << 32 ^
			amount->what.state ^ (uintptr_t)amount->what.lock << 16);
}

static int same_amount(const void *left, const void *right)
{
	const struct amount *a = left, *b = right;

	return a->function == b->function && a->bucket == b->bucket &&
	       !compare_kinds(&a->what, &b->what);
}

static void free_slices(splay_tree_value value)
{
	free(((slices_t *)value)->at);
	free((void *)value);
}

struct explainer *explainer_new(const uint64_t *minimums, size_t values)
{
	struct explainer *explainer = xcalloc(1, sizeof(*explainer));

	for (size_t v = 0; v < values; v++)
		explainer->has_minimum |= (explainer->minimums[v] = minimums[v]) > 0;
	explainer->values = values;
	explainer->threads = splay_tree_new(splay_tree_compare_ints, NULL, free_slices);
	explainer->by_subject = splay_tree_new(splay_tree_compare_pointers, NULL, NULL);
	explainer->amounts = htab_create(1024, hash_amount, same_amount, free);
	return explainer;
}

void explainer_free(struct explainer *explainer)
{
	EACH (function, explainer->functions) {
		for (int bucket = 0; bucket < BUCKETS; bucket++)
			free((*function)->sums[bucket]);
		explanation_free(&(*function)->explanation);
		free(*function);
	}
	free(explainer->functions.at);
	splay_tree_delete(explainer->threads);
	splay_tree_delete(explainer->by_subject);
	htab_delete(explainer->amounts);
	free(explainer);
}

static int compare_for_joining(const void *left, const void *right)
{
	return compare_kinds(left, right)
		       ?: COMPARE(((const struct slice *)left)->start,
				  ((const struct slice *)right)->start);
}

/* A long call does the same few things again and again. */
static void join_slices(struct explainer *explainer, slices_t *open)
{
	size_t kept = 0;

	SORT(*open, compare_for_joining);
	EACH (slice, *open) {
		if (kept && !compare_kinds(&open->at[kept - 1], slice))
			open->at[kept - 1].ns += slice->ns;
		else if (kept < MOST_OF_THREAD * 3 / 4)
			open->at[kept++] = *slice;
		else
			explainer->dropped++;
	}
	explainer->open -= open->count - kept;
	open->count = kept;
}

/* A goroutine's thread can be preempted as that parks, so it need not be the last. */
static struct slice *block_at(const slices_t *open, uint64_t start)
{
	for (size_t i = open->count; i-- && open->count - i <= LOOK_BACK;)
		if (open->at[i].state == BLOCKED && open->at[i].start == start)
			return &open->at[i];
	return NULL;
}

void explainer_take_slice(void *context, const struct slice *slice)
{
	struct explainer *explainer = context;
	splay_tree_node node = splay_tree_lookup(explainer->threads, slice->tid);

	if (explainer->open >= MOST_OPEN) {
		explainer->dropped++;
		return;
	}
	node = node
		       ?: splay_tree_insert(explainer->threads, slice->tid,
					    (splay_tree_value)xcalloc(1, sizeof(slices_t)));
	slices_t *open = (slices_t *)node->value;
	struct slice *block = slice->state == BLOCKED ? block_at(open, slice->start) : NULL;

	/* A block comes in parts, with its time last. A quick waker's can be the first. */
	if (block) {
		block->ns = slice->ns;
		block->other = slice->other;
		block->stack = slice->stack ?: block->stack;
		block->lock = slice->lock ?: block->lock;
		block->waker = slice->waker ?: block->waker;
		explainer->dropped += block->ns && !block->stack;
		return;
	}
	if (open->count == MOST_OF_THREAD)
		join_slices(explainer, open);
	explainer->dropped += !slice->stack &&
			      (slice->state == RUNNING || (slice->state == BLOCKED && slice->ns));
	explainer->open++;
	/* Samples are counted, and get their share of the time at the end. */
	APPEND(*open, *slice)->ns += slice->state == RUNNING;
}

static struct function *function_of(struct explainer *explainer, const struct subject *subject)
{
	splay_tree_node known = splay_tree_lookup(explainer->by_subject, (splay_tree_key)subject);

	if (known)
		return (struct function *)known->value;
	struct function *function = *APPEND(explainer->functions, xcalloc(1, sizeof(*function)));

	function->subject = subject;
	splay_tree_insert(explainer->by_subject, (splay_tree_key)subject,
			  (splay_tree_value)function);
	return function;
}

/* The lowest bucket from which on there are at most that many calls, and at least one. */
static uint32_t first_of_slowest(const struct function *function, uint64_t most)
{
	uint32_t first = BUCKETS;
	uint64_t calls = 0;

	for (uint32_t bucket = BUCKETS; bucket-- > function->folded;) {
		if (!function->sums[bucket])
			continue;
		if (calls && calls + function->sums[bucket]->calls > most)
			break;
		calls += function->sums[bucket]->calls;
		first = bucket;
	}
	return first;
}

/* A thread can be renamed, and its last name is the one that the user knows. */
static void join_slice(struct slice *sum, const struct slice *more)
{
	uint64_t ns = sum->ns + more->ns;

	*sum = more->start > sum->start ? *more : *sum;
	sum->ns = ns;
}

static void add_amount(struct explainer *explainer, const struct function *function,
		       uint32_t bucket, const struct slice *slice)
{
	struct amount key = { function, bucket < function->folded ? 0 : bucket, *slice };
	void **slot = htab_find_slot(explainer->amounts, &key,
				     htab_elements(explainer->amounts) < MOST_AMOUNTS ? INSERT
										      : NO_INSERT);

	if (!slot)
		explainer->dropped++;
	else if (*slot)
		join_slice(&((struct amount *)*slot)->what, slice);
	else
		*slot = xmemdup(&key, sizeof(key), sizeof(key));
}

static void take_slices(struct explainer *explainer, const struct function *function,
			uint32_t bucket, const struct traced_call *call)
{
	splay_tree_node node = splay_tree_lookup(explainer->threads, call->tree);
	const slices_t *open = node ? (slices_t *)node->value : NULL;

	if (!open)
		return;
	EACH (slice, *open)
		if (function && slice->ns && slice->start >= call->record->start &&
		    slice->start <= call->record->end)
			add_amount(explainer, function, bucket, slice);
	if (!call->outermost)
		return;
	explainer->open -= open->count;
	splay_tree_remove(explainer->threads, call->tree);
}

void explainer_take_call(void *context, const struct traced_call *call)
{
	struct explainer *explainer = context;
	const struct call_record *record = call->record;
	struct slow_call own = { *record, .shown = call->shown };
	uint64_t time = record->values[0];

	if (record->reason != MEASURED) {
		take_slices(explainer, NULL, 0, call);
		return;
	}
	struct function *function = function_of(explainer, call->subject);
	uint32_t bucket = !explainer->has_minimum ? bucket_of(time)
			  : record_reaches(record, explainer->minimums, explainer->values)
				  ? AT_MINIMUM
				  : BELOW_MINIMUM;
	struct group_sums *sums = function->sums[bucket] =
		function->sums[bucket] ?: xcalloc(1, sizeof(*sums));

	own.ns[BLOCKED] = MIN(call->delays.blocked, time);
	own.ns[WAITING] = MIN(call->delays.waiting, time - own.ns[BLOCKED]);
	own.ns[RUNNING] = time - own.ns[BLOCKED] - own.ns[WAITING];
	sums->calls++;
	for (int state = 0; state < STATES; state++)
		sums->ns[state] += own.ns[state];
	for (size_t v = 0; v < explainer->values; v++) {
		sums->events[v] += record->valid >> v & 1 ? record->values[v] : 0;
		sums->counts[v] += record->valid >> v & 1;
	}
	/* Once memory is short, calls below the slowest tenth so far are typical for good. */
	if (++function->calls % 1024 == 0 && !explainer->has_minimum &&
	    htab_elements(explainer->amounts) > MOST_AMOUNTS / 4)
		function->folded = first_of_slowest(function, function->calls / 10);
	explanation_offer(&function->explanation, &own);
	take_slices(explainer, function, bucket, call);
}

uint64_t explainer_bar(const struct explainer *explainer, size_t functions)
{
	uint64_t bar = explainer->functions.count < functions ? 0 : UINT64_MAX;

	EACH (function, explainer->functions) {
		const struct explanation *explanation = &(*function)->explanation;

		bar = MIN(bar, explanation->slowest.count < SLOWEST
				       ? 0
				       : explanation->slowest.at[SLOWEST - 1].record.values[0]);
	}
	return bar;
}

/* The amounts of one group of one function, to be added up over their buckets. */
struct gathering {
	const struct function *function;
	uint32_t first_slow;
	slices_t of[GROUPS];
};

static int gather(void **slot, void *context)
{
	struct gathering *gathering = context;
	const struct amount *amount = *slot;

	if (amount->function == gathering->function)
		APPEND(gathering->of[amount->bucket >= gathering->first_slow ? SLOW : TYPICAL],
		       amount->what);
	return true;
}

/* A kernel function's stacks begin at it, also where a tail call has taken its frame. */
static struct named_stack cut_at(const struct named_stack *stack, const struct subject *subject)
{
	const char *name = subject->name, *colon = strchr(name, ':');
	struct named_stack cut = {};
	size_t kept = stack->frames.count;
	bool in_kernel = subject->symbol &&
			 (strstr(subject->probe, "kretprobe") || strstr(subject->probe, "fexit")),
	     found = false;

	for (size_t i = 0; in_kernel && i < stack->kernel; i++) {
		if (!strcmp(stack->frames.at[i], colon ? colon + 1 : name)) {
			kept = i + 1;
			found = true;
		}
	}
	for (size_t i = 0; i < kept; i++)
		APPEND(cut.frames, stack->frames.at[i]);
	cut.kernel = MIN(stack->kernel, kept);
	if (!kept || (in_kernel && !found && cut.kernel == kept)) {
		APPEND(cut.frames, subject->name);
		cut.kernel += in_kernel;
	}
	return cut;
}

static void add_stack(struct group *group, const struct slice *slice, uint64_t ns,
		      const struct subject *subject)
{
	const struct task_name *other = &slice->other;
	SCOPED char *text = !other->tid	 ? NULL
			    : other->pid ? formatted("%.*s %u", COMM_SIZE, other->comm, other->tid)
					 : xstrndup(other->comm, COMM_SIZE);
	struct named_stack stack = cut_at(slice->stack ?: &(struct named_stack){}, subject);

	if (ns)
		group_add_stack(
			group,
			&(struct stack_time){ slice->state, stack, ns, text, other->pid,
					      other->pid ? other->tid : 0, ns,
					      slice->waker ? *slice->waker : (struct named_stack){},
					      (char *)slice->lock });
	free(stack.frames.at);
}

/* The stacks of a state add up to its time. What has no stack goes to the function itself. */
static void fill_group(struct group *group, slices_t *amounts, const struct subject *subject)
{
	uint64_t found[STATES] = {}, given[STATES] = {};

	SORT(*amounts, compare_kinds);
	EACH (amount, *amounts)
		found[amount->state] += amount->ns;
	for (size_t i = 0, next; i < amounts->count; i = next) {
		struct slice sum = amounts->at[i];
		enum state state = sum.state;
		uint64_t all =
			state == RUNNING ? found[state] : MAX(found[state], group->sums.ns[state]);

		for (next = i + 1;
		     next < amounts->count && !compare_kinds(&sum, &amounts->at[next]); next++)
			join_slice(&sum, &amounts->at[next]);
		uint64_t ns = (unsigned __int128)sum.ns * group->sums.ns[state] / (all ?: 1);

		given[state] += ns;
		add_stack(group, &sum, ns, subject);
	}
	for (int state = 0; state < STATES; state++)
		if (group->sums.ns[state] - given[state] > amounts->count)
			add_stack(group, &(struct slice){ state },
				  group->sums.ns[state] - given[state], subject);
	group_tidy(group);
	free(amounts->at);
}

static void explain(struct explainer *explainer, struct function *function, struct row *row)
{
	struct explanation *explanation = row->explanation = xcalloc(1, sizeof(*explanation));
	struct gathering gathering = {
		function, explainer->has_minimum
				  ? AT_MINIMUM
				  : first_of_slowest(function, howmany(function->calls, ONE_IN))
	};

	explanation_merge(explanation, &function->explanation);
	explanation->threshold = explainer->has_minimum ? explainer->minimums[0]
				 : function->calls	? bucket_lowest(gathering.first_slow)
							: 0;
	explanation->dropped_calls =
		row->values[0].count - MIN(function->calls, row->values[0].count);
	for (uint32_t bucket = 0; bucket < BUCKETS; bucket++)
		if (function->sums[bucket])
			group_sums_add(
				&explanation
					 ->groups[bucket >= gathering.first_slow ? SLOW : TYPICAL]
					 .sums,
				function->sums[bucket]);
	htab_traverse_noresize(explainer->amounts, gather, &gathering);
	for (int kind = 0; kind < GROUPS; kind++)
		fill_group(&explanation->groups[kind], &gathering.of[kind], row->subject);
}

void explainer_finish(struct explainer *explainer, struct profile *profile)
{
	EACH (row, profile->rows)
		explain(explainer, function_of(explainer, row->subject), row);
}

uint64_t explainer_dropped(const struct explainer *explainer)
{
	return explainer->dropped;
}
