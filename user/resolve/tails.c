/*
 * A call lasts until its return address is used. So the exits of the functions that it can jump
 * to, and of those that they can, are sites too.
 */
#include "resolve/call_target.h"
#include "sites/exits.h"
#include "sites/function_sites.h"
#include "support/diag.h"

enum {
	ADDRESS_BITS = 48
};

/* A function that calls can be in. */
struct tail_function {
	uint32_t id;
	const struct target *placed_for; /* the last that took its exits */
	struct target exits;
	bool has_exits, is_target;
};

static splay_tree_key key_of(const struct object *object, uint64_t address)
{
	return (uint64_t)object->fd << ADDRESS_BITS ^ address;
}

static struct tail_function *function_by_entry(struct tails *tails, const struct object *object,
					       uint64_t entry)
{
	splay_tree_node known = splay_tree_lookup(tails->by_entry, key_of(object, entry));

	if (known)
		return (struct tail_function *)known->value;
	struct tail_function *function = xcalloc(1, sizeof(*function));

	APPEND(tails->functions, function);
	function->id = tails->functions.count;
	splay_tree_insert(tails->by_entry, key_of(object, entry), (splay_tree_value)function);
	return function;
}

static const char *place_exits(struct resolver *resolver, struct target *exits,
			       const struct function_code *code)
{
	if (!code->decoded)
		return code_problem(code);
	if (is_retpoline(code->object, code->pieces.at[0].body.insns.at))
		return "it is a retpoline, which jumps through a register";
	return resolver->placer.place_exits(resolver->placer.context, exits, code);
}

static struct tail_function *read_function(struct resolver *resolver, struct call_target found)
{
	struct function whole = { .symbol = found.symbol, .pieces = { &found.symbol, 1, 1 } };
	struct target exits = { .symbol = found.symbol->name, .object = found.object };
	struct function_code code = { .object = found.object };
	const char *problem =
		resolver_decode(resolver, &whole, &code) ?: place_exits(resolver, &exits, &code);
	struct tail_function *function =
		problem ? NULL
			: function_by_entry(&resolver->tails, found.object,
					    code.pieces.at[0].body.range.start);

	code_free(&code);
	if (problem)
		debug("cannot follow tail calls to %s: %s", found.symbol->name, problem);
	if (!function || function->has_exits) {
		target_free(&exits);
		return function;
	}
	function->exits = exits;
	function->has_exits = true;
	return function;
}

static struct tail_function *destination_of(struct resolver *resolver, struct object *object,
					    const struct probe_site *jump)
{
	splay_tree_key key = key_of(object, jump->to ?: jump->slot);
	splay_tree_node known = splay_tree_lookup(resolver->tails.by_jump, key);

	if (known)
		return (struct tail_function *)known->value;
	struct call_target found = call_target_find(resolver, object, jump->to, jump->slot);
	struct tail_function *function = found.symbol ? read_function(resolver, found) : NULL;

	splay_tree_insert(resolver->tails.by_jump, key, (splay_tree_value)function);
	return function;
}

/* A position on a goroutine's stack is not the stack pointer. */
static bool counts_positions_alike(const struct probe_site *jump, const struct target *exits)
{
	return !exits->sites.count ||
	       !((exits->sites.at[0].site.flags ^ jump->site.flags) & SITE_GO);
}

static void take_exits(struct target *target, struct tail_function *function)
{
	EACH (exit, function->exits.sites) {
		if (!(exit->site.flags & SITE_LEAVE))
			continue;
		struct probe_site *site = APPEND(target->sites, *exit);

		site->object = function->exits.object;
		site->symbol = function->exits.symbol;
		site->site.flags |= SITE_AFTER_JUMP;
		site->site.function = function->id;
	}
	function->placed_for = target;
}

static void follow(struct resolver *resolver, struct target *target, bool share)
{
	/* By index, as the array grows. */
	for (size_t i = 0; i < target->sites.count; i++) {
		struct probe_site *jump = &target->sites.at[i];
		struct tail_function *function =
			jump->site.flags & SITE_CUT && (jump->to || jump->slot)
				? destination_of(resolver, site_object(target, jump), jump)
				: NULL;

		if (!function || !counts_positions_alike(jump, &function->exits))
			continue;
		jump->site.flags ^= SITE_LEAVE | SITE_CUT | SITE_TAIL;
		jump->site.goes_to = function->id;
		if (share ? !function->placed_for : function->placed_for != target)
			take_exits(target, function);
	}
}

static void introduce(struct tails *tails, struct target *target)
{
	if (!target->entries.count)
		return;
	struct tail_function *function =
		function_by_entry(tails, target->object, target->entries.at[0]);

	function->placed_for = target;
	function->is_target = true;
	EACH (entry, target->entries)
		splay_tree_insert(tails->by_entry, key_of(target->object, *entry),
				  (splay_tree_value)function);
	EACH (site, target->sites)
		site->site.function = function->id;
}

void resolver_follow_tails(struct resolver *resolver, struct targets *targets)
{
	struct tails *tails = &resolver->tails;

	if (!tails->by_entry) {
		tails->by_entry = splay_tree_new(splay_tree_compare_pointers, NULL, NULL);
		tails->by_jump = splay_tree_new(splay_tree_compare_pointers, NULL, NULL);
	}
	EACH (function, tails->functions)
		(*function)->placed_for = NULL;
	EACH (target, *targets)
		introduce(tails, target);
	EACH (target, *targets) {
		/* It has its own exits, whoever has taken them since. */
		if (resolver->apart)
			introduce(tails, target);
		if (target->object)
			follow(resolver, target, !resolver->apart);
	}
}

size_t tails_count_others(const struct tails *tails)
{
	size_t count = 0;

	EACH (function, tails->functions)
		count += !(*function)->is_target && (*function)->exits.sites.count;
	return count;
}

void tails_free(struct tails *tails)
{
	if (!tails->by_entry)
		return;
	EACH (function, tails->functions) {
		target_free(&(*function)->exits);
		free(*function);
	}
	free(tails->functions.at);
	splay_tree_delete(tails->by_entry);
	splay_tree_delete(tails->by_jump);
	*tails = (struct tails){};
}
