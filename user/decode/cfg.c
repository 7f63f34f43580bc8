/* Builds a function's control-flow graph, and finds its loops. */
#include "decode/cfg.h"

#include "binary/cfi.h"
#include "decode/plt.h"
#include "support/text.h"

static int compare_nodes(const void *left, const void *right)
{
	return COMPARE(((const struct node *)left)->insn->address,
		       ((const struct node *)right)->insn->address);
}

struct node *cfg_at(const struct cfg *cfg, uint64_t address)
{
	return SEARCH(cfg->nodes, &(struct node){ &(struct insn){ .address = address } },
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
	const char *import = plt_target_of(object, address, 0).name;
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
static bool runs_into(const struct function_code *code, const struct insn *insn,
		      const struct node *next)
{
	return insn_falls_through(insn) &&
	       (insn->flow != FLOW_CALL || !next || !next->insn->jumped_to ||
		code->object->kernel || can_return(code->object, insn->to));
}

static void connect_all(struct cfg *cfg, const struct function_code *code)
{
	EACH (node, cfg->nodes) {
		const struct insn *insn = node->insn;

		/* Padding between blocks is never run. */
		if (insn->padding && !insn->reached && !node->sources.count)
			continue;
		if (runs_into(code, insn, cfg_at(cfg, insn_end(insn))))
			connect(node, cfg_at(cfg, insn_end(insn)), false);
		if (insn_jumps(insn))
			connect(node, cfg_at(cfg, insn->to), true);
	}
	EACH (node, cfg->nodes)
		node->hidden_entry = !node->sources.count && !node->insn->padding;
	EACH (piece, code->pieces)
		if (piece->entry)
			cfg_at(cfg, piece->body.range.start)->hidden_entry = false;
	EACH (jump, cfg->nodes)
		if (jump->insn->flow == FLOW_INDIRECT_JUMP && jump->insn->guard.kind)
			EACH (node, cfg->nodes)
				if (node->hidden_entry)
					connect(jump, node, true);
}

/* Depth first. While it runs, `after` says that a node is finished. */
static void visit(struct cfg *cfg, struct node *root)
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
			APPEND(cfg->order, step->node);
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

static void mark_doomed(struct cfg *cfg)
{
	for (size_t i = cfg->order.count; i--;) {
		struct node *node = cfg->order.at[i];
		const struct insn *insn = node->insn;

		node->doomed = node->edges.count
				       ? insn->flow != FLOW_BRANCH || node->edges.count == 2
				       : insn->flow == FLOW_CALL || insn->flow == FLOW_STOP;
		EACH (edge, node->edges)
			node->doomed &= edge->to->doomed;
	}
}

void cfg_build(struct cfg *cfg, const struct function_code *code)
{
	*cfg = (struct cfg){};
	EACH (piece, code->pieces)
		EACH (insn, piece->body.insns)
			APPEND(cfg->nodes, { insn });
	SORT(cfg->nodes, compare_nodes);
	connect_all(cfg, code);
	EACH (piece, code->pieces)
		if (piece->entry)
			visit(cfg, cfg_at(cfg, piece->body.range.start));
	EACH (node, cfg->nodes)
		if (node->hidden_entry)
			visit(cfg, node);
	for (size_t low = 0, high = cfg->order.count; low + 1 < high; low++) {
		struct node *last = cfg->order.at[--high];

		cfg->order.at[high] = cfg->order.at[low];
		cfg->order.at[low] = last;
	}
	EACH (node, cfg->nodes)
		node->after = false;
	mark_doomed(cfg);
}

static bool leads_forward(const struct node *from, const struct node *to)
{
	EACH (edge, from->edges)
		if (edge->to == to && !edge->back)
			return true;
	return false;
}

void cfg_mark_loop(const struct cfg *cfg, struct node *latch, struct node *head)
{
	ARRAY(struct node *) pending = {};

	EACH (node, cfg->nodes)
		node->seen = node == head;
	APPEND(pending, latch);
	while (pending.count) {
		struct node *node = pending.at[--pending.count];

		if (!node->seen)
			EACH (source, node->sources)
				if (leads_forward(*source, node))
					APPEND(pending, *source);
		node->seen = true;
	}
	free(pending.at);
}

void cfg_free(struct cfg *cfg)
{
	EACH (node, cfg->nodes) {
		free(node->edges.at);
		free(node->sources.at);
	}
	free(cfg->nodes.at);
	free(cfg->order.at);
}
