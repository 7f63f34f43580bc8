#include "sites/exits.h"

#include <string.h>

#include "binary/cfi.h"
#include "sites/entry.h"
#include "support/text.h"

static struct probe_site *site_on(struct target *target, const struct insn *insn)
{
	EACH (known, target->sites)
		if (known->address == insn->address && known->site.trap != TRAP_URETPROBE)
			return known;
	return APPEND(target->sites,
		      { .address = insn->address,
			.site.trap = insn->emulated ? TRAP_EMULATED : TRAP_STEPPED });
}

static const char *place_entry(struct target *target, const struct function_code *code,
			       const struct piece *piece)
{
	const struct insn *insn = entry_choose(code, piece);

	if (!insn)
		return "the kernel cannot probe its first instruction";
	struct site *site = &site_on(target, insn)->site;

	APPEND(target->entries, piece->body.range.start);
	site->flags |= SITE_ENTER | (piece->part ? SITE_PART : 0);
	site->passed = insn - piece->body.insns.at;
	for (const struct insn *passed = piece->body.insns.at; passed < insn; passed++) {
		site->pushed += passed->pushes;
		target->starts_late |= passed->repeats;
	}
	if (target->uretprobe && site->pushed)
		return "a uretprobe cannot go where it has saved the flags. Try --return sites";
	if (target->uretprobe) {
		site->flags |= SITE_HIJACKED;
		APPEND(target->sites,
		       { insn->address, .site = { .flags = SITE_LEAVE, .trap = TRAP_URETPROBE } });
	}
	return NULL;
}

/* An indirect jump leaves unless it lands in its own piece or the one that goes with it. */
static void bound_guard(struct guard *guard, const struct function_code *code,
			const struct piece *piece, uint64_t address)
{
	const struct piece *pieces[GUARD_RANGES] = { piece, code->pieces.at };

	EACH (other, code->pieces)
		if (piece->entry && !other->entry)
			pieces[1] = other;
	for (int i = 0; i < GUARD_RANGES; i++) {
		uint64_t start = pieces[i]->body.range.start + pieces[i]->entry;

		guard->inside[i].start = (int32_t)(start - address);
		guard->inside[i].size = pieces[i]->body.range.end - start;
	}
}

/* What going to this address means for the call. */
static unsigned effect_of_reaching(const struct function_code *code, uint64_t address)
{
	const struct piece *piece = code_piece_at(code, address);

	if (!piece)
		return SITE_LEAVE;
	return piece->entry && address == piece->body.range.start ? SITE_AGAIN : 0;
}

static unsigned effect_of(const struct function_code *code, const struct insn *insn)
{
	if (insn->flow == FLOW_RETURN)
		return SITE_LEAVE;
	if (insn->flow == FLOW_INDIRECT_JUMP)
		return insn->in_switch || cfi_has_frame(code->object, insn->address) ? 0
										     : SITE_LEAVE;
	return insn_jumps(insn) ? effect_of_reaching(code, insn->to) : 0;
}

/* The last instruction, if it runs on into the next function as assembly sometimes does. */
static const struct insn *falls_out(const struct function_code *code, const struct body *body)
{
	const struct insn *last = &body->insns.at[body->insns.count - 1];

	if (insn_end(last) != body->range.end)
		return NULL;
	while (last > body->insns.at && last->padding && last->flow == FLOW_NEXT)
		last--;
	if (!last->reached || (last->flow != FLOW_NEXT && last->flow != FLOW_BRANCH) ||
	    last->system_call || cfi_has_frame(code->object, last->address))
		return NULL;
	return last;
}

bool site_exit_guard(const struct function_code *code, const struct insn *insn, struct guard *guard)
{
	*guard = insn->guard;
	if (insn->flow == FLOW_INDIRECT_JUMP)
		bound_guard(guard, code, code_piece_at(code, insn->address), insn->address);
	return effect_of(code, insn) == SITE_LEAVE;
}

struct guard guard_negated(struct guard guard)
{
	if (guard.kind == GUARD_FLAGS)
		guard.mask = ~guard.mask;
	else if (guard.kind)
		guard.kind = guard.kind == GUARD_ZERO ? GUARD_NONZERO : GUARD_ZERO;
	return guard;
}

void site_mark_tail_call(struct probe_site *site, const struct insn *jump)
{
	site->site.flags |= SITE_CUT;
	site->to = jump->to;
	site->slot = jump->flow == FLOW_INDIRECT_JUMP && !jump->guard.kind ? jump->refers : 0;
}

/* The next function starts after the padding, if there is any. */
static uint64_t past_padding(struct object *object, uint64_t address)
{
	struct insn insn;

	while (function_range(object, address).start != address &&
	       body_peek(object, address, &insn) && insn.padding && insn.flow == FLOW_NEXT)
		address = insn_end(&insn);
	return address;
}

static const char *place_exits(struct target *target, const struct function_code *code,
			       const struct piece *piece)
{
	const struct insn *last = falls_out(code, &piece->body);

	EACH (insn, piece->body.insns) {
		unsigned effect = effect_of(code, insn);
		unsigned onward =
			insn == last ? effect_of_reaching(code, piece->body.range.end) : 0;
		struct insn jump = *insn;

		/* One that can both jump away and run on has two destinations, and so none. */
		if (onward && effect)
			jump = (struct insn){};
		else if (onward)
			jump = (struct insn){ .to = past_padding(code->object,
								 piece->body.range.end),
					      .guard = guard_negated(insn->guard) };
		effect = onward ?: effect;
		bool tail_call = effect == SITE_LEAVE && insn->flow != FLOW_RETURN;

		target->tail_calls |= tail_call;
		if (!effect || (effect == SITE_LEAVE && target->uretprobe))
			continue;
		if (!insn->probeable)
			return "the kernel cannot probe one of its exits";
		if (insn->flow == FLOW_INDIRECT_JUMP)
			bound_guard(&jump.guard, code, piece, insn->address);
		struct probe_site *site = site_on(target, insn);

		site->site.flags |= effect;
		site->site.guard = jump.guard;
		if (tail_call)
			site_mark_tail_call(site, &jump);
	}
	return NULL;
}

/* Go's assembly functions need not keep the goroutine in its register. */
static bool follows_goroutine(const struct target *target)
{
	return target->object->go && !strstr(target->symbol, ".abi0") &&
	       strchr(target->symbol, '.');
}

const char *sites_place_exits(struct target *target, const struct function_code *code)
{
	const char *problem = NULL;

	EACH (piece, code->pieces)
		if (code->decoded && !problem)
			problem = place_exits(target, code, piece);
	EACH (site, target->sites)
		site->site.flags |= follows_goroutine(target) ? SITE_GO : 0;
	return problem;
}

const char *sites_place(struct target *target, const struct function_code *code, bool uretprobe)
{
	const char *problem = NULL;

	target->uretprobe = uretprobe;
	if (!code->decoded && !uretprobe)
		return "its code does not decode, so its exits are unknown. If nothing unwinds "
		       "through it, try --return uretprobe";
	EACH (piece, code->pieces)
		if (piece->entry && !problem)
			problem = place_entry(target, code, piece);
	return problem ?: sites_place_exits(target, code);
}

void sites_watch_scheduler(struct target *target)
{
	static const char *const switchers[] = { "runtime.execute", "runtime.coroswitch_m", NULL };

	EACH (symbol, object_symbols(target->object)->all) {
		struct function_code code = { .object = target->object };

		if (!is_listed(symbol->name, switchers))
			continue;
		code_add(&code, function_range(target->object, symbol->address), true, false);
		const struct insn *insn = entry_choose(&code, code.pieces.at);

		if (insn)
			site_on(target, insn)->site.flags |= SITE_RESCHEDULE;
		code_free(&code);
	}
}
