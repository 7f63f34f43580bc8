/* Rust's `async fn` only makes a future. Its body is a closure, which runs when that is polled. */
#include "binary/cfi.h"
#include "binary/dwarf_units.h"
#include "binary/names.h"
#include "resolve/resolve.h"

static bool makes_calls(struct object *object, const struct symbol *symbol)
{
	struct body body;
	bool calls = !body_read(&body, object, function_range(object, symbol->address));

	EACH (insn, body.insns)
		calls |= insn->flow != FLOW_NEXT && insn->flow != FLOW_RETURN;
	body_free(&body);
	return calls;
}

/* With no debug information: a function that only fills in a closure's state. */
static bool is_body(struct object *object, const struct symbol *closure, const struct symbol *outer)
{
	Dwarf_Die unit, function;

	if (dwarf_function_at(object, closure->address, closure->name, &unit, &function))
		return starts_with(dwarf_diename(&function) ?: "", "{async_fn");
	return !makes_calls(object, outer);
}

static void note_body(struct resolver *resolver, const char *function, const char *body)
{
	strings_add_once(&resolver->notes,
			 formatted("%s is async, so its calls only make a future. Its body is the "
				   "row %s, which has a call for each poll",
				   function, body));
}

static void add_inlined_bodies(struct resolver *resolver, struct found *found, const char *stem,
			       const char *name)
{
	inlined_list_t closures = inlined_is_slow(found->object)
					  ? (inlined_list_t){}
					  : inlined_find(found->object, name);

	EACH (closure, closures) {
		if (!starts_with(dwarf_diename(closure->copies.at) ?: "", "{async_fn"))
			continue;
		note_body(resolver, stem, closure->name);
		APPEND(found->inlined, *closure);
		*closure = (struct inlined){};
	}
	inlined_free(&closures);
}

static void add_body(struct resolver *resolver, struct found *found, size_t index,
		     const char *ending)
{
	const struct symbol *outer = found->functions.at[index].symbol;
	SCOPED char *stem = name_without_parameters(outer->name),
		    *name = concat(stem, ending, NULL);
	struct functions closures = functions_find(object_symbols(found->object), name);

	EACH (closure, closures) {
		if (!closures.exact || !is_body(found->object, closure->symbol, outer))
			continue;
		note_body(resolver, stem, closure->name);
		APPEND(found->functions, *closure);
		*closure = (struct function){};
	}
	functions_free(&closures);
	if (!index)
		add_inlined_bodies(resolver, found, stem, name);
}

void resolver_add_bodies(struct resolver *resolver, struct found *found)
{
	for (size_t i = found->functions.exact ? found->functions.count : 0;
	     found->object && i--;) {
		const char *symbol = found->functions.at[i].symbol->name;

		if (name_is_of_rust(symbol))
			add_body(resolver, found, i,
				 starts_with(symbol, "_R") ? "::{closure#0}" : "::{{closure}}");
	}
}
