/* Adds the functions that targets call, level by level, and a target for each indirect call. */
#include <inttypes.h>
#include <limits.h>
#include <string.h>

#include "binary/cfi.h"
#include "binary/kallsyms.h"
#include "resolve/call_target.h"
#include "sites/kernel_sites.h"
#include "support/notes.h"
#include "support/text.h"

enum {
	MOST_CALLEES = 4096,
	SAVED_IP = 16, /* in x86's pt_regs */
};

struct search {
	struct resolver *resolver;
	struct targets *targets;
	struct targets callers; /* whose calls are yet to be followed. They have no sites */
};

static struct callee *callee_at(struct callees *callees, struct object *object, uint64_t address,
				bool indirect)
{
	EACH (known, callees->known)
		if (known->object == object && known->address == address &&
		    known->indirect == indirect)
			return known;
	return APPEND(callees->known, { object, address, UINT_MAX, indirect });
}

/* Queues a function, unless its calls have been followed at least as deep. */
static struct callee *queue(struct search *search, const struct target *function, unsigned level)
{
	struct callee *known = callee_at(&search->resolver->found_callees, function->object,
					 function->address, false);

	if (level < known->level && level < search->resolver->callees) {
		struct target *caller = APPEND(
			search->callers, { xstrdup(function->name), .object = function->object,
					   .address = function->address, .level = level });

		EACH (call, function->calls)
			APPEND(caller->calls, *call);
		known->level = level;
		APPEND(search->resolver->found_callees.opened, *known);
	}
	return known;
}

/* Takes the callee. `known` is NULL only if there is a problem. */
static void adopt(struct search *search, struct target *callee, struct callee *known,
		  const char *name, const char *problem)
{
	struct callees *callees = &search->resolver->found_callees;

	if (!problem && !known->is_target && callees->targets >= MOST_CALLEES)
		problem = "there are too many";
	if (problem)
		strings_add_once(&callees->refused, formatted("%s (%s)", name, problem));
	if (problem || known->is_target) {
		target_free(callee);
		return;
	}
	callees->targets++;
	callee->leaf = known->level == UINT_MAX && !search->resolver->inside.count;
	known->is_target = callee->callee = callee->optional = true;
	APPEND(*search->targets, *callee);
}

static void adopt_function(struct search *search, struct target *callee, unsigned level,
			   const char *name, const char *problem)
{
	adopt(search, callee, problem ? NULL : queue(search, callee, level), name, problem);
}

static struct probe_site site_of(const struct insn *insn, unsigned flags)
{
	return (struct probe_site){
		insn->address, .site = { .flags = SITE_INDIRECT | flags,
					 .trap = insn->emulated ? TRAP_EMULATED : TRAP_STEPPED }
	};
}

/* A handler or a longjmp can come back to where a call returns, and would seem to end it. */
static bool catches(struct resolver *resolver, const struct target *function)
{
	static const char *const names[] = { "*setjmp", "__cxa_begin_catch", "*panic*cleanup*",
					     "*context", NULL };

	EACH (call, function->calls) {
		const struct insn *insn = &call->insn;
		struct call_target to =
			function->object && insn->flow != FLOW_STOP
				? call_target_find(resolver, function->object, insn->to,
						   insn->to ? 0 : insn->refers)
				: (struct call_target){};

		if (is_listed(to.name ?: to.symbol ? to.symbol->name : "", names))
			return true;
	}
	return false;
}

/* x86's decoder leaves a word at a fixed place to those who follow the GOT. */
static struct guard guard_of(const struct target *caller, const struct insn *insn)
{
	if (insn->guard.kind || !insn->refers || !caller->object)
		return insn->guard;
	return (struct guard){ .kind = GUARD_MEMORY,
			       .base = SAVED_IP,
			       .index = NO_REGISTER,
			       .displacement = (int32_t)(insn->refers - insn->address) };
}

/* A jump in user code has no place where it is sure to be seen ending. */
static void follow_indirect(struct search *search, const struct target *caller,
			    const struct call_place *call, const char *place)
{
	bool jumps = call->insn.flow == FLOW_INDIRECT_JUMP;
	struct callees *callees = &search->resolver->found_callees;
	struct guard guard = guard_of(caller, &call->insn);

	if (!search->resolver->placer.follows_indirect || !call->insn.probeable ||
	    guard.kind < GUARD_REGISTER || (caller->object && caller->object->go) ||
	    (jumps ? caller->object != NULL : !call->after.address) ||
	    (call->after.jumped_to && catches(search->resolver, caller))) {
		strings_add_once(&callees->unfollowed, xstrdup(place));
		return;
	}
	struct target target = { concat("the indirect call at ", place, NULL),
				 .object = caller->object,
				 .address = call->insn.address,
				 .level = caller->level + 1,
				 .span = true,
				 .indirect = true };

	APPEND(target.sites, site_of(&call->insn, SITE_ENTER | (jumps ? SITE_HIJACKED : 0)))
		->site.guard = guard;
	if (!jumps)
		APPEND(target.sites, site_of(&call->after, SITE_LEAVE));
	adopt(search, &target, callee_at(callees, caller->object, target.address, true), place,
	      caller->object ? NULL : kernel_adopt(&target));
}

static void follow_in_kernel(struct search *search, uint64_t to, unsigned level, const char *place)
{
	static const char *const tracing[] = { "__fentry__", "ftrace_*", NULL };
	const struct symbol *symbol = symbols_at(kernel_symbols(), to);
	const char *name = symbol ? symbol->name : place;
	struct target callee;

	if (!is_listed(name, tracing))
		adopt_function(search, &callee, level, name,
			       resolver_make_target_at(search->resolver, NULL,
						       symbol ? symbol->address : to, false,
						       &callee));
}

static void follow(struct search *search, const struct target *caller,
		   const struct call_place *call)
{
	const struct insn *insn = &call->insn;
	int64_t offset = (int64_t)(insn->address - caller->address);
	SCOPED char *place =
		formatted("%s%c%#" PRIx64, caller->name, offset < 0 ? '-' : '+', labs(offset));
	struct call_target to = caller->object && insn->flow != FLOW_STOP
					? call_target_find(search->resolver, caller->object,
							   insn->to, insn->to ? 0 : insn->refers)
					: (struct call_target){};
	unsigned level = caller->level + 1;
	struct target callee = {};

	if (insn->flow == FLOW_STOP)
		strings_add_once(&search->resolver->found_callees.refused,
				 formatted("those of %s (it does not decode)", caller->name));
	else if (!caller->object && insn->to)
		follow_in_kernel(search, insn->to, level, place);
	else if (!to.symbol && !to.problem)
		follow_indirect(search, caller, call, place);
	else if (!to.symbol)
		adopt(search, &callee, NULL, to.name ?: place, to.problem);
	else
		adopt_function(search, &callee, level, to.symbol->name,
			       to.name || to.symbol->kind == SYMBOL_IFUNC
				       ? resolver_make_target_of(search->resolver, to.object,
								 to.symbol, false, &callee)
				       : resolver_make_target_at(search->resolver, caller->object,
								 insn->to, false, &callee));
}

static void follow_queued(struct search *search)
{
	for (size_t i = 0; i < search->callers.count; i++) {
		/* A copy, as the array grows. */
		struct target caller = search->callers.at[i];

		EACH (call, caller.calls)
			follow(search, &caller, call);
	}
	targets_free(&search->callers);
}

void resolver_note_callees(struct resolver *resolver)
{
	struct callees *callees = &resolver->found_callees;
	size_t unfollowed = callees->unfollowed.count, refused = callees->refused.count;

	if (unfollowed)
		APPEND(resolver->notes,
		       note_with_list(
			       &callees->unfollowed,
			       "%zu indirect call%s not followed%s, and in the caller's self. -v "
			       "lists the places, and funcstat branches where they go",
			       unfollowed, unfollowed == 1 ? " is" : "s are",
			       resolver->placer.follows_indirect ? "" : " by hooks"));
	if (refused)
		APPEND(resolver->notes,
		       note_with_list(&callees->refused,
				      "%zu callee%s cannot be %s, and count%s in the caller's "
				      "self. -v says why",
				      refused, plural((int64_t)refused),
				      resolver->placer.participle, refused == 1 ? "s" : ""));
	strings_free(&callees->unfollowed);
	strings_free(&callees->refused);
	callees->unfollowed = callees->refused = (struct strings){};
}

void resolver_add_callees(struct resolver *resolver, struct targets *targets)
{
	struct search search = { resolver, targets };

	resolver->found_callees.known.count = 0;
	resolver->found_callees.targets = targets->count;
	EACH (target, *targets)
		if (resolver->callees && !target->span && !target->callee)
			queue(&search, target, 0)->is_target = true;
	follow_queued(&search);
	resolver->found_callees.opened.count = 0;
	resolver_note_callees(resolver);
}

bool resolver_add_callees_of(struct resolver *resolver, struct object *object, uint64_t address,
			     unsigned level, struct targets *targets)
{
	struct search search = { resolver, targets };
	struct target function;

	/* It may have been opened apart, to name addresses. */
	EACH (known, resolver->catalog.objects)
		if (object && (*known)->inode == object->inode &&
		    (*known)->device == object->device)
			object = *known;
	unsigned followed = callee_at(&resolver->found_callees, object, address, false)->level;

	if (level >= resolver->callees || level >= followed)
		return followed != UINT_MAX;
	const char *problem = resolver_make_target_at(resolver, object, address, false, &function);

	if (!problem)
		queue(&search, &function, level);
	else if (function.name)
		strings_add_once(&resolver->found_callees.refused,
				 formatted("those of %s (%s)", function.name, problem));
	target_free(&function);
	follow_queued(&search);
	return !problem;
}
