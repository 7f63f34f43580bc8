/* Collects inner calls for each thread, and nests them once their row has come. */
#include "profile/call_trees.h"

#include <libiberty/splay-tree.h>
#include <sys/param.h>

enum {
	MOST_PENDING = 1 << 24, /* of all threads */
	FIRST_BAR_NS = 1000
};

struct pending {
	nested_calls_t nested;
	uint64_t received, calls;
	bool counted;
};

struct call_trees {
	splay_tree threads;
	size_t count;
	bool only_counts;
};

static void nested_free(struct nested_call *call)
{
	if (call->more)
		shown_free(&call->more->shown);
	free(call->more);
}

void call_tree_free(struct call_tree *tree)
{
	EACH (call, tree->nested)
		nested_free(call);
	free(tree->nested.at);
}

static void pending_free(splay_tree_value pending)
{
	call_tree_free(&(struct call_tree){ ((struct pending *)pending)->nested });
	free((void *)pending);
}

struct call_trees *call_trees_new(bool only_counts)
{
	struct call_trees *trees = xmalloc(sizeof(*trees));

	*trees = (struct call_trees){ splay_tree_new(splay_tree_compare_pointers, NULL,
						     pending_free),
				      .only_counts = only_counts };
	return trees;
}

void call_trees_free(struct call_trees *trees)
{
	if (trees)
		splay_tree_delete(trees->threads);
	free(trees);
}

static struct pending *pending_of(struct call_trees *trees, uint64_t tree)
{
	return (struct pending *)(splay_tree_lookup(trees->threads, tree)
					  ?: splay_tree_insert(trees->threads, tree,
							       (splay_tree_value)xcalloc(
								       1, sizeof(struct pending))))
		->value;
}

/* Drops the short ones of the older half, so that the outer levels and the end stay. */
static int thin_out(splay_tree_node node, void *context)
{
	nested_calls_t *nested = &((struct pending *)node->value)->nested;
	size_t before = nested->count, old = before / 2;

	for (uint64_t bar = FIRST_BAR_NS; old > before / 4 && bar; bar <<= 2) {
		size_t kept = 0, end = old;

		for (size_t i = 0; i < nested->count; i++) {
			if (i >= end || nested->at[i].end - nested->at[i].start >= bar) {
				nested->at[kept++] = nested->at[i];
			} else {
				nested_free(&nested->at[i]);
				old--;
			}
		}
		nested->count = kept;
	}
	((struct call_trees *)context)->count -= before - nested->count;
	return 0;
}

static struct nested_values *values_of(const struct traced_call *call)
{
	if (call->record->valid <= 1 && !call->shown.count)
		return NULL;
	struct nested_values *more = xmalloc(sizeof(*more));

	*more = (struct nested_values){ call->record->valid, .shown = shown_copy(&call->shown) };
	memcpy(more->values, call->record->values, sizeof(more->values));
	return more;
}

void call_trees_add(struct call_trees *trees, const struct traced_call *inner)
{
	const struct call_record *record = inner->record;
	struct pending *pending = pending_of(trees, inner->tree);
	bool is_call = record->role == ROLE_INNER;

	if (record->role == ROLE_COUNT) {
		pending->calls = record->values[0];
		pending->counted = true;
		return;
	}
	pending->received += is_call;
	if (trees->only_counts)
		return;
	if (++trees->count > MOST_PENDING)
		splay_tree_foreach(trees->threads, thin_out, trees);
	APPEND(pending->nested,
	       { is_call ? inner->subject->name : inner->wait, record->start, record->end,
		 is_call ? record->values[0] : record->end - record->start,
		 is_call ? values_of(inner) : NULL, .depth = is_call ? record->depth : UINT16_MAX,
		 .reason = is_call ? record->reason : MEASURED, .role = record->role,
		 .cut_short = is_call && record->cut_short });
}

static int compare_starts(const void *left, const void *right)
{
	const struct nested_call *a = left, *b = right;

	return COMPARE(a->start, b->start) ?: COMPARE(a->depth, b->depth);
}

typedef ARRAY(struct nested_call *) open_calls_t;

static void close_call(open_calls_t *open, const struct nested_call *next)
{
	struct nested_call *call = open->at[--open->count];

	call->size = next - call;
	if (call->reason == MEASURED)
		return;
	call->time = 0;
	EACH_CHILD (child, call + 1, next)
		call->time += child->time;
}

/*
 * A call whose caller is missing is left out too, or it would seem to be called by another. A block
 * goes to the innermost call around it. Returns the calls that are left.
 */
static uint64_t nest(nested_calls_t *nested, const struct call_record *root)
{
	struct nested_call *next = nested->at;
	open_calls_t open = {};
	uint64_t calls = 0;

	SORT(*nested, compare_starts);
	EACH (call, *nested) {
		while (open.count &&
		       (open.count >= call->depth || open.at[open.count - 1]->end < call->start))
			close_call(&open, next);
		if (call->start < root->start ||
		    (root->reason == MEASURED && call->start > root->end) ||
		    (call->role == ROLE_INNER && call->depth != open.count + 1)) {
			nested_free(call);
			continue;
		}
		*next = *call;
		next->depth = open.count + 1;
		next->size = 1;
		if (call->role == ROLE_INNER)
			APPEND(open, next);
		calls += next++->role == ROLE_INNER;
	}
	while (open.count)
		close_call(&open, next);
	nested->count = next - nested->at;
	free(open.at);
	return calls;
}

struct call_tree call_trees_take(struct call_trees *trees, const struct traced_call *row)
{
	struct pending *pending = pending_of(trees, row->tree);
	struct call_tree tree = { pending->nested, .known = pending->counted };

	trees->count -= tree.nested.count;
	uint64_t kept = trees->only_counts ? pending->received : nest(&tree.nested, row->record);

	tree.lost = pending->calls - MIN(kept, pending->calls);
	pending->nested = (nested_calls_t){};
	splay_tree_remove(trees->threads, row->tree);
	return tree;
}
