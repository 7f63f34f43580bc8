/* Finds where passes begin and end in a control-flow graph. */
#include "sites/span_sites.h"

#include "binary/cfi.h"
#include "sites/entry.h"
#include "sites/function_sites.h"

const char *span_add_site(struct span_placer *placer, const struct insn *insn, unsigned flags,
			  struct guard guard)
{
	struct target *target = placer->target;
	struct probe_site *place = NULL;
	struct frame_base base;

	if (!insn || !insn->probeable)
		return "the kernel cannot probe an instruction at its edge";
	if (!cfi_base_at(target->object, insn->address, &base))
		base = (struct frame_base){ -1, 1 };
	else if (base.reg != DWARF_SP && base.reg != DWARF_FP)
		return "its function realigns the stack there";
	int32_t offset = (int32_t)base.offset + placer->copy;

	EACH (known, target->sites)
		if (known->address == insn->address && known->site.frame_offset == offset)
			place = known;
	place = place
			?: APPEND(target->sites,
				  { .address = insn->address,
				    .function = placer->code->pieces.at->body.range.start,
				    .copy = placer->copy });
	struct site *site = &place->site;

	if (flags & SITE_CUT) {
		struct code_exit exit = exit_at(placer->code, insn);

		site_mark_tail_call(place, &exit);
		target->tail_calls = true;
	}
	site->trap = insn->emulated ? TRAP_EMULATED : TRAP_STEPPED;
	site->flags |= SITE_SPAN | flags;
	site->frame = base.reg == DWARF_SP   ? FRAME_BY_SP
		      : base.reg == DWARF_FP ? FRAME_BY_FP
					     : FRAME_UNKNOWN;
	site->frame_offset = offset;
	if (flags & (SITE_LEAVE | SITE_ON_EDGE))
		site->guard = guard;
	return NULL;
}

const char *span_guard_entries(struct span_placer *placer)
{
	const char *problem = NULL;

	EACH (piece, placer->code->pieces)
		if (piece->entry && !problem)
			problem = span_add_site(placer, entry_choose(placer->code, piece),
						SITE_FORGET, (struct guard){});
	return problem;
}

/* A loop with no statements but the wanted ones is part of one pass. */
static void take_in_loops(struct cfg *cfg)
{
	EACH (latch, cfg->nodes) {
		EACH (edge, latch->edges) {
			bool own = false, foreign = false, first = false;

			if (!edge->back)
				continue;
			cfg_mark_loop(cfg, latch, edge->to);
			EACH (node, cfg->nodes) {
				own |= node->seen && node->begins;
				foreign |= node->seen && node->foreign;
				first |= node->seen && node->restarts;
			}
			edge->kept = own && !foreign;
			edge->to->restarts |= edge->kept && first;
			EACH (node, cfg->nodes)
				node->before = node->in_own_loop |= node->seen && edge->kept;
		}
	}
}

static struct node *next_of(const struct node *node)
{
	return node->edges.count && !node->edges.at[0].taken ? node->edges.at[0].to : NULL;
}

static void move_beginning(struct node *from, struct node *to)
{
	to->begins = true;
	to->restarts |= from->restarts;
	from->begins = from->restarts = false;
}

/* When gcc rotates a loop, it can leave a statement's mark at the head, before the exit test. */
static void follow_rotation(struct node *head)
{
	struct node *code = head;

	while (code && !code->wanted)
		code = next_of(code);
	if (code && head->begins && !code->begins)
		move_beginning(head, code);
}

static void settle_beginnings(struct cfg *cfg)
{
	EACH (node, cfg->nodes)
		EACH (edge, node->edges)
			if (edge->back)
				follow_rotation(edge->to);
	EACH (node, cfg->nodes) {
		if (!node->begins || node->insn->probeable || node->insn->flow != FLOW_NEXT ||
		    !next_of(node))
			continue;
		/* The nop of a closing brace is not worth taking in another line's instruction. */
		if (!next_of(node)->wanted && node->sources.count == 1 &&
		    node->sources.at[0]->wanted)
			node->begins = node->restarts = false;
		else
			move_beginning(node, next_of(node));
	}
}

static void find_inside(struct cfg *cfg)
{
	settle_beginnings(cfg);
	take_in_loops(cfg);
	for (size_t i = cfg->order.count; i--;) {
		struct node *node = cfg->order.at[i];
		bool own = node->wanted || node->begins, leads = own;

		/* What is hoisted above a first statement belongs to the new pass too. */
		if (!node->begins && node->edges.count == 1 && next_of(node)) {
			node->restarts |= next_of(node)->restarts;
			node->in_own_loop |= node->insn->padding && next_of(node)->in_own_loop;
		}
		EACH (edge, node->edges) {
			/* Compilers keep one abort() for many lines, and give it to any of them. */
			bool onward = !edge->back && (node->doomed || !edge->to->doomed);

			leads |= onward && edge->to->before;
			node->continues |= onward && edge->to->continues;
		}
		node->continues = (node->continues || own) && !node->restarts;
		/* Past another line's branch, their first line is a new pass: a peeled loop, say.
		 */
		node->before |= own || node->edges.count < 2 ? leads : node->continues;
	}
	/* Twice, for what a kept back edge leads to. */
	for (int round = 0; round < 2; round++) {
		EACH (pointer, cfg->order) {
			struct node *node = *pointer;

			/* An end cannot be where no probe can go. */
			node->inside = node->begins || (node->in_own_loop && node->insn->padding) ||
				       (node->after && (node->before || !node->insn->probeable));
			EACH (edge, node->edges)
				edge->to->after |= node->inside && (!edge->back || edge->kept);
		}
	}
}

/* A pass that cannot get all the way round a loop need not end at its back edge. */
static void keep_broken_loops(struct cfg *cfg)
{
	EACH (latch, cfg->nodes) {
		EACH (edge, latch->edges) {
			/* A probe on the way out of a loop would trap each round. */
			edge->kept |= edge->back && latch->in_own_loop && !edge->to->inside &&
				      edge->to->insn->probeable;
			if (!edge->back || !latch->inside || !edge->to->inside)
				continue;
			EACH (node, cfg->nodes)
				node->seen = node == edge->to;
			EACH (node, cfg->order)
				EACH (next, (*node)->edges)
					next->to->seen |=
						(*node)->seen && !next->back && next->to->inside;
			edge->kept |= !latch->seen;
		}
	}
}

static bool ends_pass(const struct edge *edge)
{
	return edge->back && !edge->kept;
}

/* A probe at the head of a loop would trap each round, so a pass begins on the way there. */
static void enter_loops_from_outside(struct cfg *cfg)
{
	EACH (node, cfg->nodes) {
		const struct insn *insn = node->insn;

		if (node->inside || !insn->probeable || insn->system_call ||
		    (insn->flow != FLOW_NEXT && !insn_jumps(insn)))
			continue;
		EACH (edge, node->edges)
			edge->enters = edge->to->in_own_loop && edge->to->inside;
	}
}

/* Which nodes can be reached with a pass open, and which without. */
static void trace_states(struct cfg *cfg, bool switches)
{
	for (bool changed = true; changed;) {
		changed = false;
		EACH (pointer, cfg->order) {
			struct node *node = *pointer;

			/* A case that is also fallen into shows no sign of being one. */
			node->may_be_closed |=
				!node->sources.count || node == cfg->order.at[0] || switches;
			EACH (edge, node->edges) {
				bool goes_on = node->inside && !ends_pass(edge);
				bool open = edge->enters ||
					    (goes_on && (node->begins || node->may_be_open));
				bool closed = !edge->enters &&
					      (!goes_on || (!node->begins && node->may_be_closed));

				changed |= open > edge->to->may_be_open ||
					   closed > edge->to->may_be_closed;
				edge->to->may_be_open |= open;
				edge->to->may_be_closed |= closed;
			}
		}
	}
}

static const char *place_inside(struct span_placer *placer, const struct node *node)
{
	const struct insn *insn = node->insn;
	unsigned flags = 0;
	struct code_exit exit = exit_at(placer->code, insn);
	bool tail_call = exit.kind == EXIT_TAIL_CALL,
	     leaves[2] = { false, tail_call || exit.kind == EXIT_RETURN };
	struct guard guard = exit.guard;

	if (node->begins && node->may_be_closed)
		flags = SITE_ENTER | (node->may_be_open ? SITE_AGAIN : 0);
	EACH (edge, node->edges)
		if (ends_pass(edge) && insn->flow != FLOW_INDIRECT_JUMP)
			leaves[edge->taken] = true;
	if (leaves[false])
		guard = leaves[true] || insn->flow != FLOW_BRANCH ? (struct guard){}
								  : guard_negated(guard);
	flags |= leaves[false] || leaves[true] ? SITE_LEAVE : 0;
	flags |= tail_call && !leaves[false] ? SITE_CUT : 0;
	return flags ? span_add_site(placer, insn, flags, guard) : NULL;
}

static const char *place_before_loop(struct span_placer *placer, const struct node *node)
{
	const struct edge *entering = NULL;
	struct guard guard = {};

	EACH (edge, node->edges) {
		if (!edge->enters)
			continue;
		if (node->insn->flow == FLOW_BRANCH && !entering)
			guard = edge->taken ? node->insn->guard : guard_negated(node->insn->guard);
		else
			guard = (struct guard){};
		entering = edge;
	}
	if (!entering)
		return NULL;
	const char *problem = span_add_site(placer, node->insn, SITE_ENTER | SITE_ON_EDGE, guard);

	placer->approximate = true;
	EACH (site, placer->target->sites) {
		if (site->address != node->insn->address || site->begins_at ||
		    !(site->site.flags & SITE_ON_EDGE))
			continue;
		site->begins_at = entering->to->insn->address;
		site->comes_late = !insn_jumps(node->insn);
	}
	return problem;
}

/* Compilers unroll and vectorise the innermost loops, unless those make calls. */
static bool is_in_tight_loop(struct cfg *cfg)
{
	EACH (latch, cfg->nodes) {
		EACH (edge, latch->edges) {
			bool holds = false, tight = true;

			if (!ends_pass(edge))
				continue;
			cfg_mark_loop(cfg, latch, edge->to);
			EACH (node, cfg->nodes) {
				holds |= node->seen && node->begins;
				tight &= !node->seen ||
					 (!node->in_own_loop && node->insn->flow != FLOW_CALL &&
					  node->insn->flow != FLOW_INDIRECT_CALL);
			}
			if (holds && tight)
				return true;
		}
	}
	return false;
}

const char *span_place(struct span_placer *placer, struct cfg *cfg)
{
	bool switches = false, calls = false, switches_inside = false;
	const char *problem = NULL;

	find_inside(cfg);
	keep_broken_loops(cfg);
	enter_loops_from_outside(cfg);
	placer->may_be_unrolled |= is_in_tight_loop(cfg);
	EACH (node, cfg->nodes) {
		enum flow flow = node->insn->flow;

		switches |= flow == FLOW_INDIRECT_JUMP && node->edges.count && !node->in_own_loop;
		switches_inside |= flow == FLOW_INDIRECT_JUMP && node->inside;
		calls |= node->inside && (flow == FLOW_CALL || flow == FLOW_INDIRECT_CALL);
		placer->target->starts_late |= node->wanted && !node->inside && node->insn->repeats;
		placer->approximate |= node->inside != node->wanted && !node->insn->padding;
	}
	trace_states(cfg, switches);
	EACH (node, cfg->nodes) {
		bool may_end = node->may_be_open || (calls && node->hidden_entry) ||
			       (switches_inside && node->foreign);

		if (problem)
			break;
		if (node->inside)
			problem = place_inside(placer, node);
		else if (may_end && node->insn->probeable)
			problem = span_add_site(placer, node->insn, SITE_CLOSE, (struct guard){});
		problem = problem ?: place_before_loop(placer, node);
	}
	return problem || !calls ? problem : span_guard_entries(placer);
}
