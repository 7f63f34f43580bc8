#include "decode/cfg.h"

#include "binary/cfi.h"
#include "binary/plt.h"
#include "support/text.h"

static int compare_nodes(const void *left, const void *right)
{
	return COMPARE(((const struct node *)left)->insn->address,
		       ((const struct node *)right)->insn->address);
}

struct node *graph_at(const struct graph *graph, uint64_t address)
{
	return SEARCH(graph->nodes, &(struct node){ &(struct insn){ .address = address } },
		      compare_nodes);
}

static void connect(struct node *from, struct node *to, bool taken)
{
	if (!to)
		return;
	APPEND(from->edges, { to, taken });
	APPEND(to->sources, from);
}

static bool can_return(struct object *object, uint64_t address)
{
	static const char *const final[] = { "abort",
					     "exit",
					     "_exit",
					     "__assert_fail",
					     "__stack_chk_fail",
					     "*longjmp*",
					     "_Unwind_Resume",
					     "__cxa_throw",
					     "__cxa_rethrow",
					     "_ZSt*__throw_*",
					     "_ZSt9terminatev",
					     NULL };
	const char *import = linkage_of(object, address, 0).name;
	struct body body;

	if (import)
		return !is_listed(import, final);
	bool returns = !body_read(&body, object, function_range(object, address));

	EACH (insn, body.insns)
		returns |= insn->flow == FLOW_RETURN || insn->flow == FLOW_INDIRECT_JUMP ||
			   (insn_jumps(insn) && !range_holds(body.range, insn->to)) ||
			   (insn->flow == FLOW_NEXT && !insn->padding &&
			    insn_end(insn) == body.range.end);
	body_free(&body);
	return returns;
}

/* After a call that never returns comes a block that has nothing to do with it. */
static bool runs_into(const struct outline *outline, const struct insn *insn,
		      const struct node *next)
{
	return insn_falls_through(insn) &&
	       (insn->flow != FLOW_CALL || !next || !next->insn->jumped_to ||
		outline->object->kernel || can_return(outline->object, insn->to));
}

static void connect_all(struct graph *graph, const struct outline *outline)
{
	EACH (node, graph->nodes) {
		const struct insn *insn = node->insn;

		/* Padding between blocks is never run. */
		if (insn->padding && !insn->reached && !node->sources.count)
			continue;
		if (runs_into(outline, insn, graph_at(graph, insn_end(insn))))
			connect(node, graph_at(graph, insn_end(insn)), false);
		if (insn_jumps(insn))
			connect(node, graph_at(graph, insn->to), true);
	}
	EACH (node, graph->nodes)
		node->hidden_entry = !node->sources.count && !node->insn->padding;
	EACH (piece, outline->pieces)
		if (piece->entry)
			graph_at(graph, piece->body.range.start)->hidden_entry = false;
	EACH (jump, graph->nodes)
		if (jump->insn->flow == FLOW_INDIRECT_JUMP && jump->insn->guard.kind)
			EACH (node, graph->nodes)
				if (node->hidden_entry)
					connect(jump, node, true);
}

/* Depth first. While it runs, `after` says that a node is finished. */
static void visit(struct graph *graph, struct node *root)
{
	struct step {
		struct node *node;
		size_t edge;
	};
	ARRAY(struct step) path = {};

	if (!root->seen)
		APPEND(path, { root });
	while (path.count) {
		struct step *step = &path.at[path.count - 1];

		step->node->seen = true;
		if (step->edge == step->node->edges.count) {
			step->node->after = true;
			APPEND(graph->order, step->node);
			path.count--;
			continue;
		}
		struct edge *edge = &step->node->edges.at[step->edge++];

		edge->back = edge->to->seen && !edge->to->after;
		if (!edge->to->seen)
			APPEND(path, { edge->to });
	}
	free(path.at);
}

static void mark_doomed(struct graph *graph)
{
	for (size_t i = graph->order.count; i--;) {
		struct node *node = graph->order.at[i];
		const struct insn *insn = node->insn;

		node->doomed = node->edges.count
				       ? insn->flow != FLOW_BRANCH || node->edges.count == 2
				       : insn->flow == FLOW_CALL || insn->flow == FLOW_STOP;
		EACH (edge, node->edges)
			node->doomed &= edge->to->doomed;
	}
}

void graph_build(struct graph *graph, const struct outline *outline)
{
	*graph = (struct graph){};
	EACH (piece, outline->pieces)
		EACH (insn, piece->body.insns)
			APPEND(graph->nodes, { insn });
	SORT(graph->nodes, compare_nodes);
	connect_all(graph, outline);
	EACH (piece, outline->pieces)
		if (piece->entry)
			visit(graph, graph_at(graph, piece->body.range.start));
	EACH (node, graph->nodes)
		if (node->hidden_entry)
			visit(graph, node);
	for (size_t low = 0, high = graph->order.count; low + 1 < high; low++) {
		struct node *last = graph->order.at[--high];

		graph->order.at[high] = graph->order.at[low];
		graph->order.at[low] = last;
	}
	EACH (node, graph->nodes)
		node->after = false;
	mark_doomed(graph);
}

void graph_mark_loop(const struct graph *graph, struct node *latch, struct node *head)
{
	ARRAY(struct node *) pending = {};

	EACH (node, graph->nodes)
		node->seen = node == head;
	APPEND(pending, latch);
	while (pending.count) {
		struct node *node = pending.at[--pending.count];

		if (!node->seen)
			EACH (source, node->sources)
				APPEND(pending, *source);
		node->seen = true;
	}
	free(pending.at);
}

void graph_free(struct graph *graph)
{
	EACH (node, graph->nodes) {
		free(node->edges.at);
		free(node->sources.at);
	}
	free(graph->nodes.at);
	free(graph->order.at);
}
