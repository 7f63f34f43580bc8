/* Adds the functions that targets call, level by level. */
#include <inttypes.h>
#include <string.h>

#include "binary/kallsyms.h"
#include "resolve/call_target.h"
#include "support/notes.h"
#include "support/text.h"

enum {
	MOST_CALLEES = 4096
};

struct search {
	struct resolver *resolver;
	struct targets *targets;
	struct strings indirect, refused;
};

static void adopt(struct search *search, struct target *callee, const char *name,
		  const char *problem)
{
	bool known = false;

	EACH (target, *search->targets)
		known |= !target->span && target->object == callee->object &&
			 target->address == callee->address;
	if (!problem && !known && search->targets->count >= MOST_CALLEES)
		problem = "there are too many";
	if (problem)
		strings_add_once(&search->refused, formatted("%s (%s)", name, problem));
	if (problem || known) {
		target_free(callee);
		return;
	}
	callee->callee = callee->optional = true;
	APPEND(*search->targets, *callee);
}

static void follow_in_kernel(struct search *search, uint64_t to, const char *place)
{
	static const char *const tracing[] = { "__fentry__", "ftrace_*", NULL };
	const struct symbol *symbol = symbols_at(kernel_symbols(), to);
	const char *name = symbol ? symbol->name : place;
	struct target callee;

	if (!to)
		strings_add_once(&search->indirect, xstrdup(place));
	else if (!is_listed(name, tracing))
		adopt(search, &callee, name,
		      resolver_make_target_at(search->resolver, NULL, symbol ? symbol->address : to,
					      false, &callee));
}

static void follow_in_object(struct search *search, struct object *object, const struct insn *call,
			     const char *place)
{
	struct call_target to =
		call_target_find(search->resolver, object, call->to, call->to ? 0 : call->refers);
	struct target callee = {};

	if (!to.symbol && !to.problem)
		strings_add_once(&search->indirect, xstrdup(place));
	else if (!to.symbol)
		adopt(search, &callee, to.name ?: place, to.problem);
	else if (to.name || to.symbol->kind == SYMBOL_IFUNC)
		adopt(search, &callee, to.symbol->name,
		      resolver_make_target_of(search->resolver, to.object, to.symbol, false,
					      &callee));
	else
		adopt(search, &callee, to.symbol->name,
		      resolver_make_target_at(search->resolver, object, call->to, false, &callee));
}

static void follow(struct search *search, const struct target *caller, const struct insn *call)
{
	int64_t offset = (int64_t)(call->address - caller->address);
	SCOPED char *place =
		formatted("%s%c%#" PRIx64, caller->name, offset < 0 ? '-' : '+', labs(offset));

	if (call->flow == FLOW_STOP)
		strings_add_once(&search->refused,
				 formatted("those of %s (it does not decode)", caller->name));
	else if (caller->object)
		follow_in_object(search, caller->object, call, place);
	else
		follow_in_kernel(search, call->to, place);
}

static void add_notes(struct search *search)
{
	size_t indirect = search->indirect.count, refused = search->refused.count;

	if (indirect)
		APPEND(search->resolver->notes,
		       note_with_list(&search->indirect,
				      "%zu indirect call%s not followed, and in the caller's self. "
				      "-v lists the places, and funcstat branches where they go",
				      indirect, indirect == 1 ? " is" : "s are"));
	if (refused)
		APPEND(search->resolver->notes,
		       note_with_list(&search->refused,
				      "%zu callee%s cannot be %s, and count%s in the caller's "
				      "self. -v says why",
				      refused, plural((int64_t)refused),
				      search->resolver->placer.participle,
				      refused == 1 ? "s" : ""));
	strings_free(&search->indirect);
	strings_free(&search->refused);
}

void resolver_add_callees(struct resolver *resolver, struct targets *targets)
{
	struct search search = { resolver, targets };

	for (size_t level = 0, done = 0; level < resolver->callees && done < targets->count;
	     level++) {
		for (size_t end = targets->count; done < end; done++) {
			/* A copy, as the array grows. */
			struct target caller = targets->at[done];

			EACH (call, caller.calls)
				follow(&search, &caller, call);
		}
	}
	add_notes(&search);
}
