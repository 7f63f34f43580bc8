/*
 * A user function's signature, from DWARF. The calling convention says where its values are, unless
 * the compiler was free to leave it. Then only what DWARF says of the entry is believed.
 */
#include <dwarf.h>

#include "binary/cfi.h"
#include "binary/dwarf_units.h"
#include "binary/names.h"
#include "support/text.h"
#include "value/signature.h"

#define GONE "the compiler has optimised it away, or does not say where it is"

struct search {
	uint64_t address;
	const char *name;
	Dwarf_Die unit, function;
};

typedef ARRAY(Dwarf_Die) dies_t;

// NOLINTBEGIN(misc-no-recursion): bounded by DEEPEST_TYPE
/* Functions that the linker has folded share an address, so one of the right name wins. */
static void find_function(struct search *search, Dwarf_Die *scope, int depth)
{
	EACH_CHILD (die, scope) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_subprogram && dwarf_haspc(&die, search->address) > 0 &&
		    (!search->function.addr || !strcmp(dwarf_symbol(&die) ?: "", search->name)))
			search->function = die;
		else if (depth < DEEPEST_TYPE &&
			 (tag == DW_TAG_namespace || tag == DW_TAG_structure_type ||
			  tag == DW_TAG_class_type || tag == DW_TAG_subprogram))
			find_function(search, &die, depth + 1);
	}
}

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
// NOLINTEND(misc-no-recursion)

static Dwarf_Die *instance_of(const Dwarf_Die *abstract, const dies_t *concrete)
{
	Dwarf_Die origin;

	EACH (die, *concrete)
		if (dwarf_referred(die, DW_AT_abstract_origin, &origin) &&
		    origin.addr == abstract->addr)
			return die;
	return NULL;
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
	free(concrete.at);
	free(abstract.at);
	return ordered;
}

static bool carries_arguments(int reg)
{
	for (unsigned i = 0; i < argument_register_count; i++)
		if (argument_registers[i] == reg)
			return true;
	return false;
}

/* One piece of a DWARF location. Returns false unless it surely holds at the entry. */
static bool read_part(const Dwarf_Op *steps, size_t count, struct part *part)
{
	unsigned atom = count ? steps->atom : 0;
	bool computed = count == 2 && steps[1].atom == DW_OP_stack_value;

	part->base = NO_BASE;
	if (count == 1 && atom >= DW_OP_reg0 && atom <= DW_OP_reg31)
		return carries_arguments(part->base = (int)atom - DW_OP_reg0);
	part->number = atom >= DW_OP_lit0 && atom <= DW_OP_lit31 ? atom - DW_OP_lit0
		       : count					 ? (int64_t)steps->number
								 : 0;
	return computed && ((atom >= DW_OP_lit0 && atom <= DW_OP_lit31) ||
			    (atom >= DW_OP_const1u && atom <= DW_OP_consts));
}

static void read_location(Dwarf_Die *die, uint64_t entry, struct parameter *parameter)
{
	Dwarf_Attribute attribute;
	Dwarf_Word constant;
	Dwarf_Op *steps;
	size_t count = 0, first = 0;
	struct part part = { 0, parameter->type->size };

	parameter_lose(parameter, GONE);
	if (!dwarf_formudata(dwarf_attr(die, DW_AT_const_value, &attribute), &constant) &&
	    part.size <= sizeof(constant))
		APPEND(parameter->parts, { 0, part.size, false, NO_BASE, (int64_t)constant });
	if (dwarf_getlocation_addr(dwarf_attr(die, DW_AT_location, &attribute), entry, &steps,
				   &count, 1) <= 0)
		return;
	for (size_t i = 0; i < count; i++) {
		if (steps[i].atom != DW_OP_piece)
			continue;
		part.size = steps[i].number;
		if (read_part(steps + first, i - first, &part))
			APPEND(parameter->parts, part);
		part.offset += part.size;
		first = i + 1;
	}
	if (!first && read_part(steps, count, &part))
		APPEND(parameter->parts, part);
}

static bool is_optimised(Dwarf_Die *function)
{
	return dwarf_hasattr(function, DW_AT_call_all_calls) ||
	       dwarf_hasattr(function, DW_AT_GNU_all_call_sites);
}

static bool is_by_clang(Dwarf_Die *unit)
{
	Dwarf_Attribute attribute;

	return !starts_with(dwarf_formstring(dwarf_attr_integrate(unit, DW_AT_producer, &attribute))
				    ?: "",
			    "GNU");
}

/* Why the function may not follow the calling convention, or NULL. */
static const char *find_liberty(struct search *search, const struct symbol *symbol)
{
	if (name_split(symbol->name).clone)
		return "the compiler made a clone of the function, which may not return it";
	if (dwarf_number(&search->function, DW_AT_calling_convention) > DW_CC_normal ||
	    (dwarf_srclang(&search->unit) == DW_LANG_Rust && starts_with(symbol->name, "_")))
		return "the function has a calling convention of its own";
	if (is_by_clang(&search->unit) && is_optimised(&search->function) && !symbol->global)
		return "clang may drop the result of a static function, and does not say so";
	return NULL;
}

/* Where the convention was followed, DWARF can still show that gcc's ms_abi was used. */
static void check_register(Dwarf_Die *die, uint64_t entry, struct parameter *parameter)
{
	struct parameter told = { .type = parameter->type };

	read_location(die, entry, &told);
	if (parameter->type->kind != TYPE_RECORD && told.parts.count == 1 &&
	    parameter->parts.count == 1 && told.parts.at[0].base != NO_BASE)
		parameter->parts.at[0] = told.parts.at[0];
	free(told.parts.at);
}

static void correct_places(struct signature *signature, struct search *search,
			   const struct symbol *symbol, const dies_t *dies)
{
	const char *liberty = find_liberty(search, symbol);
	/* clang lets callers pass anything for a parameter that is not used. */
	bool drops_unused = is_by_clang(&search->unit) && is_optimised(&search->function);

	if (liberty) {
		signature_lose_arguments(signature, GONE);
		parameter_lose(&signature->result, liberty);
	}
	for (size_t i = 0; i < signature->declared && i < dies->count; i++) {
		struct parameter *parameter = &signature->parameters.at[i];

		if (liberty || (drops_unused && !dwarf_hasattr(&dies->at[i], DW_AT_location)))
			read_location(&dies->at[i], search->address, parameter);
		else if (!is_by_clang(&search->unit))
			check_register(&dies->at[i], search->address, parameter);
	}
}

static bool is_go_result(Dwarf_Die *die)
{
	Dwarf_Attribute attribute;
	bool flag = false;

	dwarf_formflag(dwarf_attr_integrate(die, DW_AT_variable_parameter, &attribute), &flag);
	return flag;
}

static struct signature read_function(struct types *pool, struct search *search,
				      const struct symbol *symbol)
{
	struct signature signature = { .result.type = type_from_dwarf(pool, &search->function),
				       .typed = true };
	dies_t dies = parameters_of(&search->function, &signature.variadic);
	bool go = dwarf_srclang(&search->unit) == DW_LANG_Go;

	EACH (die, dies) {
		if (!go || !is_go_result(die))
			APPEND(signature.parameters,
			       { dwarf_diename(die), type_from_dwarf(pool, die) });
		else if (signature.result.type->kind == TYPE_VOID)
			signature.result.type = type_from_dwarf(pool, die);
	}
	signature_place(&signature, go ? CONVENTION_GO : CONVENTION_C);
	if (!go)
		correct_places(&signature, search, symbol, &dies);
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
	struct search search = { symbol->address, symbol->name };

	for (Dwarf_CU *unit = NULL;
	     !search.function.addr && dwarf_next_source_unit(object, &unit, &search.unit);)
		if (dwarf_haspc(&search.unit, search.address) > 0 && has_types(&search.unit))
			find_function(&search, &search.unit, 0);
	bool go = object->go && strchr(symbol->name, '.');
	struct signature signature =
		search.function.addr ? read_function(pool, &search, symbol)
				     : signature_untyped(pool, go ? CONVENTION_GO : CONVENTION_C);
	const char *obstacle = find_obstacle(object, symbol->name, signature.typed);

	if (obstacle) {
		signature_lose_arguments(&signature, obstacle);
		parameter_lose(&signature.result, obstacle);
	}
	return signature;
}
