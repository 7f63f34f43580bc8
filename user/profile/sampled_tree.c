/* Builds call trees from sampled stacks. */
#include "profile/sampling.h"

static struct sampled_node *child_of(struct sampled_node *parent,
				     const struct sampled_function *function)
{
	EACH (child, parent->children)
		if ((*child)->function == function)
			return *child;
	struct sampled_node *child = *APPEND(parent->children, xcalloc(1, sizeof(*child)));

	child->function = function;
	return child;
}

static void add_stack(struct sampled_node *root, const struct sampled_stack *stack, bool folds)
{
	ARRAY(const struct sampled_function *) path = {};

	for (size_t i = stack->count; i--;) {
		for (size_t above = 0; folds && above < path.count; above++)
			if (path.at[above] == stack->frames[i])
				path.count = above;
		APPEND(path, stack->frames[i]);
	}
	root->amount += stack->amount;
	EACH (function, path)
		(root = child_of(root, *function))->amount += stack->amount;
	root->self += stack->amount;
	free(path.at);
}

static int compare_nodes(const void *left, const void *right)
{
	const struct sampled_node *a = *(struct sampled_node *const *)left,
				  *b = *(struct sampled_node *const *)right;

	return COMPARE(b->amount, a->amount) ?: strcmp(a->function->name, b->function->name);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as a stack
static struct sampled_node *sorted(struct sampled_node *node)
{
	SORT(node->children, compare_nodes);
	EACH (child, node->children)
		sorted(*child);
	return node;
}

struct sampled_node *sampling_tree(const struct sampling *sampling, enum state state, bool folds)
{
	struct sampled_node *root = xcalloc(1, sizeof(*root));

	EACH (stack, sampling->stacks)
		if ((*stack)->state == state)
			add_stack(root, *stack, folds);
	return sorted(root);
}

/* Of a recursive function, the innermost call counts. */
struct sampled_node *sampling_callees(const struct sampling *sampling,
				      const struct sampled_function *function)
{
	struct sampled_node *root = xcalloc(1, sizeof(*root));

	root->function = function;
	EACH (each, sampling->stacks) {
		const struct sampled_stack *stack = *each;
		size_t i = 0;

		while (i < stack->count && stack->frames[i] != function)
			i++;
		if (i == stack->count || (stack->state != RUNNING && sampling->event))
			continue;
		root->amount += stack->amount;
		*(i ? &child_of(root, stack->frames[i - 1])->amount : &root->self) += stack->amount;
	}
	return sorted(root);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as a stack
void sampled_node_free(struct sampled_node *node)
{
	EACH (child, node->children)
		sampled_node_free(*child);
	free(node->children.at);
	free(node);
}
