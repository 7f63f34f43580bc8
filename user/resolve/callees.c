/* Adds the functions that targets call, level by level. */
#include <inttypes.h>
#include <string.h>

#include "binary/kallsyms.h"
#include "binary/plt.h"
#include "process/loader.h"
#include "resolve/resolve.h"
#include "support/diag.h"
#include "support/text.h"

enum {
	MOST_LISTED = 32,
	MOST_CALLEES = 4096
};

struct search {
	struct resolver *resolver;
	struct targets *targets;
	struct strings indirect, tails, refused;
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

static bool add_export(struct search *search, struct object *object, const char *name)
{
	struct functions functions = {};
	bool found = false;

	if (object)
		functions = functions_find(object_symbols(object), name);
	EACH (function, functions) {
		struct target callee;

		if (found || !function->symbol->global || function->symbol->version)
			continue;
		adopt(search, &callee, name,
		      resolver_place(search->resolver, object, function, false, &callee));
		found = true;
	}
	functions_free(&functions);
	return found;
}

/* In the dynamic loader's order. */
static void add_import(struct search *search, struct object *caller, const char *name)
{
	struct resolver *resolver = search->resolver;
	const struct program *program =
		resolver->programs.count ? resolver->programs.at : &(struct program){ .root = "" };

	EACH (object, program->objects)
		if (add_export(search, *object, name))
			return;
	if (add_export(search, caller, name))
		return;
	EACH (needed, caller->needed)
		if (add_export(search, search_needed(&resolver->catalog, program, caller, *needed),
			       name))
			return;
	strings_add_once(&search->refused, formatted("%s (no library has it)", name));
}

/* Debug symbols give its resolver a second name, as a plain function. */
static const struct symbol *ifunc_at(struct object *object, uint64_t address)
{
	EACH (symbol, object_symbols(object)->all)
		if (symbol->address == address && symbol->kind == SYMBOL_IFUNC)
			return symbol;
	return NULL;
}

static void add_own_ifunc(struct search *search, struct object *object, const struct symbol *symbol,
			  const char *name)
{
	struct function function = { (char *)name, symbol, { &symbol, 1, 1 } };
	struct target callee = {};

	adopt(search, &callee, name,
	      symbol ? resolver_place(search->resolver, object, &function, false, &callee)
		     : "it has no symbol");
}

static void follow(struct search *search, const struct target *caller, const struct insn *call)
{
	static const char *const tracing[] = { "__fentry__", "ftrace_*", NULL };
	struct object *object = caller->object;
	struct linkage link = object ? linkage_of(object, call) : (struct linkage){};
	uint64_t to = link.resolver ?: call->to;
	const struct symbol *symbol =
		link.resolver ? ifunc_at(object, to)
			      : symbols_at(object ? object_symbols(object) : kernel_symbols(), to);
	int64_t offset = (int64_t)(call->address - caller->address);
	SCOPED char *place =
		formatted("%s%c%#" PRIx64, caller->name, offset < 0 ? '-' : '+', labs(offset));
	const char *name = link.name ?: symbol ? symbol->name : place;
	struct target callee;

	if (call->flow == FLOW_STOP)
		strings_add_once(&search->refused,
				 formatted("those of %s (it does not decode)", caller->name));
	else if (!to && !link.name)
		strings_add_once(&search->indirect, xstrdup(place));
	else if (insn_jumps(call) && object && !caller->uretprobe)
		strings_add_once(&search->tails, formatted("%s to %s", caller->name, name));
	else if (link.name)
		add_import(search, object, link.name);
	else if (link.resolver)
		add_own_ifunc(search, object, symbol, name);
	else if (object || !is_listed(name, tracing))
		adopt(search, &callee, name,
		      resolver_place_at(search->resolver, object, symbol ? symbol->address : to,
					false, &callee));
}

static void add_note(struct resolver *resolver, const char *what, struct strings *items)
{
	SCOPED char *list = text_join(items, diag_verbose ? items->count : MOST_LISTED);

	if (items->count)
		APPEND(resolver->notes, concat(what, list, NULL));
	strings_free(items);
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
	add_note(resolver, "indirect calls are not followed, and stay in their caller's self: ",
		 &search.indirect);
	add_note(resolver, "tail calls end their caller, and are not followed: ", &search.tails);
	add_note(resolver,
		 "callees that cannot be probed stay in their caller's self: ", &search.refused);
}
