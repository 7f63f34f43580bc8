/* A user function's signature, from DWARF. */
#include <dwarf.h>

#include "binary/cfi.h"
#include "binary/dwarf_units.h"
#include "binary/names.h"
#include "value/placement.h"

// NOLINTNEXTLINE(misc-no-recursion): one level deep
static void list_parameters(Dwarf_Die *function, dies_t *dies, bool *variadic, int depth)
{
	EACH_CHILD (die, function) {
		*variadic |= dwarf_tag(&die) == DW_TAG_unspecified_parameters;
		if (dwarf_tag(&die) == DW_TAG_formal_parameter)
			APPEND(*dies, die);
		else if (dwarf_tag(&die) == DW_TAG_GNU_formal_parameter_pack && !depth)
			list_parameters(&die, dies, variadic, 1);
	}
}

static Dwarf_Die *instance_of(const Dwarf_Die *abstract, const dies_t *concrete)
{
	Dwarf_Die origin;

	EACH (die, *concrete)
		if (dwarf_referred(die, DW_AT_abstract_origin, &origin) &&
		    origin.addr == abstract->addr)
			return die;
	return NULL;
}

static bool is_go_result(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	bool flag = false;

	dwarf_formflag(dwarf_attr_integrate(die, DW_AT_variable_parameter, &attribute), &flag);
	return flag;
}

/* In the order of the source, which a clone's own DIEs need not have. */
static dies_t parameters_of(Dwarf_Die *function, bool *variadic)
{
	dies_t concrete = {}, abstract = {}, ordered = {};
	Dwarf_Die origin;

	list_parameters(function, &concrete, variadic, 0);
	if (!dwarf_referred(function, DW_AT_abstract_origin, &origin))
		return concrete;
	list_parameters(&origin, &abstract, variadic, 0);
	EACH (die, abstract) {
		Dwarf_Die *instance = instance_of(die, &concrete);

		/* gcc describes all kinds of one constructor at once, with parameters to tell them
		 * apart. */
		if (instance || !dwarf_hasattr(die, DW_AT_artificial) || die == abstract.at)
			APPEND(ordered, instance ? *instance : *die);
	}
	/* Go describes a result with no name only where it has code. */
	EACH (die, concrete)
		if (is_go_result(die) && !dwarf_hasattr(die, DW_AT_abstract_origin))
			APPEND(ordered, *die);
	free(concrete.at);
	free(abstract.at);
	return ordered;
}

/* Returns the DIEs of its parameters too. */
static struct signature read_types(struct types *pool, Dwarf_Die *function, dies_t *arguments)
{
	struct signature signature = { .result.type = type_from_dwarf(pool, function),
				       .typed = true };
	dies_t dies = parameters_of(function, &signature.variadic);

	EACH (die, dies) {
		if (!is_go_result(die)) {
			APPEND(signature.parameters,
			       { dwarf_diename(die), type_from_dwarf(pool, die) });
			APPEND(*arguments, *die);
		} else if (signature.result.type->kind == TYPE_VOID) {
			signature.result.type = type_from_dwarf(pool, die);
		}
	}
	free(dies.at);
	return signature;
}

/* Assembly has no types, nor has what was built with -g1. */
static bool has_types(Dwarf_Die *unit)
{
	if (dwarf_srclang(unit) == DW_LANG_Go)
		return true;
	EACH_CHILD (die, unit)
		if (dwarf_tag(&die) == DW_TAG_base_type ||
		    dwarf_tag(&die) == DW_TAG_imported_unit ||
		    dwarf_hasattr_integrate(&die, DW_AT_type))
			return dwarf_srclang(unit) != DW_LANG_Mips_Assembler;
	return false;
}

/* Why not even the registers are sure to hold the arguments, or NULL. */
static const char *find_obstacle(const struct object *object, const char *name, bool typed)
{
	if (object->go && (strstr(name, ".abi0") || strchr(name, '[')))
		return "it is Go assembly or generic, and is called in a way of its own";
	if (!typed && !object->go && name_split(name).clone)
		return "the compiler made a clone of the function, and no debug information says "
		       "how that is called";
	return NULL;
}

struct signature signature_of_user(struct types *pool, struct object *object, uint64_t address)
{
	const struct symbol *symbol =
		function_at(object, address) ?: &(struct symbol){ address, .name = "" };
	bool go = object->go && strchr(symbol->name, '.');
	struct signature signature;
	Dwarf_Die unit, function;
	dies_t dies = {};

	if (dwarf_function_at(object, symbol->address, symbol->name, &unit, &function) &&
	    has_types(&unit)) {
		signature = read_types(pool, &function, &dies);
		place_at_entry(&signature,
			       &(struct code_point){ object, &function, symbol->address, true },
			       symbol, &dies);
	} else {
		signature = signature_untyped(pool, go ? CONVENTION_GO : CONVENTION_C);
	}
	free(dies.at);
	const char *obstacle = find_obstacle(object, symbol->name, signature.typed);

	if (obstacle) {
		signature_lose_arguments(&signature, obstacle);
		parameter_lose(&signature.result, obstacle);
	}
	return signature;
}

struct signature signature_of_inlined(struct types *pool, struct object *object, Dwarf_Die *call,
				      uint64_t address, bool is_loop_head)
{
	Dwarf_Die unit, caller;
	dies_t dies = {};
	struct signature signature = read_types(pool, call, &dies);

	dwarf_function_at(object, address, "", &unit, &caller);
	place_in_inlined_call(&signature,
			      &(struct code_point){ object, caller.addr ? &caller : NULL, address,
						    .call = call, is_loop_head },
			      &dies);
	free(dies.at);
	return signature;
}
