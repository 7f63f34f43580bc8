#include "value/placement.h"

#include <dwarf.h>

#include "binary/dwarf_units.h"
#include "binary/names.h"
#include "support/text.h"

#define GONE "the compiler has optimised it away, or does not say where it is"
#define OWN_WAY "the function has a calling convention of its own"

/* What is known of the code, and of each declared parameter. */
struct evidence {
	struct signature *signature;
	struct location *locations;
	int language;
	bool by_gcc, optimised;
};

static struct evidence gather(struct signature *signature, const struct code_point *point,
			      const dies_t *dies)
{
	struct evidence evidence = { signature, xcalloc(dies->count + 1, sizeof(struct location)) };
	Dwarf_Attribute attribute;
	Dwarf_Die unit;

	dwarf_diecu(point->function, &unit, NULL, NULL);
	evidence.language = dwarf_srclang(&unit);
	evidence.by_gcc = starts_with(
		dwarf_formstring(dwarf_attr_integrate(&unit, DW_AT_producer, &attribute)) ?: "",
		"GNU");
	evidence.optimised = dwarf_hasattr(point->function, DW_AT_call_all_calls) ||
			     dwarf_hasattr(point->function, DW_AT_GNU_all_call_sites);
	for (size_t i = 0; i < dies->count; i++) {
		struct location *location = &evidence.locations[i];

		*location = location_at(point, &dies->at[i], signature->parameters.at[i].type->size);
		/* rustc does not mark its optimised functions. */
		evidence.optimised |= evidence.language == DW_LANG_Rust && !location->has_home;
	}
	return evidence;
}

static void evidence_free(struct evidence *evidence)
{
	for (size_t i = 0; i < evidence->signature->declared; i++)
		free(evidence->locations[i].parts.at);
	free(evidence->locations);
}

static bool is_on_stack(const struct parameter *parameter)
{
	return parameter->parts.count && parameter->parts.at->in_memory;
}

/* Whether the calling convention has a part in the same place. */
static bool agrees(const struct parameter *parameter, const struct part *told)
{
	EACH (part, parameter->parts) {
		bool same = part->base == told->base &&
			    (parameter->indirect || part->in_memory) == told->in_memory;

		if (same && (told->in_memory ? told->number - (int64_t)told->offset == part->number
					     : told->offset == part->offset))
			return true;
	}
	return false;
}

static bool contradicts(const struct location *location, const struct parameter *parameter)
{
	EACH (part, location->parts)
		if (part->base != NO_BASE && !agrees(parameter, part))
			return true;
	return false;
}

static bool is_in_doubt(const struct evidence *evidence, struct type *type)
{
	/* Rust's own convention and C's agree only on scalars, and DWARF does not say which it is. */
	return type_open(type)->may_be_by_reference ||
	       (evidence->language == DW_LANG_Rust &&
		(type->kind == TYPE_RECORD || type->kind == TYPE_ARRAY || type->size > 8));
}

/* gcc does not mark ms_abi, but then a parameter is not where it should be. */
static bool has_stray_parameter(const struct evidence *evidence)
{
	for (size_t i = 0; i < evidence->signature->declared; i++) {
		const struct parameter *parameter = &evidence->signature->parameters.at[i];
		const struct location *location = &evidence->locations[i];

		if (parameter->parts.count && contradicts(location, parameter))
			return true;
		if (location->home.size && !parameter->indirect && !parameter->is_unplaced &&
		    !agrees(parameter, &location->home))
			return true;
	}
	return false;
}

/* Why the function may not follow the calling convention, or NULL. */
static const char *find_liberty(const struct evidence *evidence, Dwarf_Die *function,
				const struct symbol *symbol)
{
	bool doubt = is_in_doubt(evidence, evidence->signature->result.type);

	EACH (parameter, evidence->signature->parameters)
		doubt |= is_in_doubt(evidence, parameter->type);
	if (name_split(symbol->name).clone)
		return "the compiler made a clone of the function, which may not return it";
	if (dwarf_number(function, DW_AT_calling_convention) > DW_CC_normal ||
	    (evidence->language == DW_LANG_Rust && starts_with(symbol->name, "_")) ||
	    (evidence->by_gcc && has_stray_parameter(evidence)))
		return OWN_WAY;
	if (doubt)
		return "the debug information does not say how one of the function's types is passed";
	if (!evidence->by_gcc && evidence->optimised && !symbol->global)
		return "clang may drop the result of a static function, and does not say so";
	return NULL;
}

static bool is_claimed_twice(const struct evidence *evidence, const struct part *claim)
{
	for (size_t i = 0; i < evidence->signature->declared; i++)
		EACH (part, evidence->locations[i].parts)
			if (part != claim && part->base == claim->base && !part->in_memory)
				return true;
	return false;
}

static bool carries_arguments(int reg)
{
	for (unsigned i = 0; i < argument_register_count; i++)
		if (argument_registers[i] == reg)
			return true;
	return false;
}

/* After `a = 0` or `a = b` as the first statement, LLVM gives only the new value's place. */
static void take_only_dwarf(const struct evidence *evidence, size_t index)
{
	struct parameter *parameter = &evidence->signature->parameters.at[index];

	EACH (part, evidence->locations[index].parts)
		if (part->in_memory ||
		    (part->base == NO_BASE
			     ? evidence->by_gcc
			     : carries_arguments(part->base) &&
				       (evidence->by_gcc || !is_claimed_twice(evidence, part))))
			APPEND(parameter->parts, *part);
}

/* LLVM lets callers pass anything for a piece that is not used, and that has no location. */
static void keep_what_is_used(const struct location *location, struct parameter *parameter)
{
	parts_t used = {};

	if (location->has_home && (parameter->indirect || is_on_stack(parameter)))
		return;
	EACH (part, location->parts)
		if (agrees(parameter, part))
			APPEND(used, *part);
	if (parameter->parts.count)
		parameter_lose(parameter, GONE);
	free(parameter->parts.at);
	parameter->parts = used;
}

static void place_c(const struct evidence *evidence, Dwarf_Die *function,
		    const struct symbol *symbol)
{
	struct signature *signature = evidence->signature;
	const char *liberty = find_liberty(evidence, function, symbol);

	if (liberty) {
		signature_lose_arguments(signature, GONE);
		parameter_lose(&signature->result, liberty);
	}
	for (size_t i = 0; i < signature->declared; i++) {
		struct parameter *parameter = &signature->parameters.at[i];
		const struct location *location = &evidence->locations[i];

		if (liberty || (parameter->is_unplaced && evidence->optimised))
			take_only_dwarf(evidence, i);
		else if (!evidence->by_gcc && evidence->optimised)
			keep_what_is_used(location, parameter);
		/* ms_abi passes a large struct by its address, and gcc then copies it. */
		else if (evidence->by_gcc && location->has_home && !location->home.size &&
			 is_on_stack(parameter) && parameter->type->size > 2 * sizeof(uint64_t))
			parameter_lose(parameter, GONE);
	}
}

/* DWARF leaves out a parameter that has no name, though it takes a register. */
static void place_go(const struct evidence *evidence)
{
	struct signature *signature = evidence->signature;
	bool gap = false;

	for (size_t i = 0; i < signature->declared; i++) {
		struct parameter *parameter = &signature->parameters.at[i];
		const struct location *location = &evidence->locations[i];
		bool at_home = location->home.size && is_on_stack(parameter);

		gap |= contradicts(location, parameter) ||
		       (at_home && !agrees(parameter, &location->home));
		parameter->follows_gap = gap;
		if (parameter->parts.count)
			parameter_lose(parameter, GONE);
		EACH (part, location->parts)
			APPEND(parameter->parts, *part);
		if (at_home)
			APPEND(parameter->parts, location->home);
	}
	if (gap && is_on_stack(&signature->result))
		parameter_lose(&signature->result, "a parameter with no name comes before it");
}

void place_at_entry(struct signature *signature, const struct code_point *entry,
		    const struct symbol *symbol, const dies_t *dies)
{
	struct evidence evidence = gather(signature, entry, dies);
	bool go = evidence.language == DW_LANG_Go;

	signature_place(signature, go ? CONVENTION_GO : CONVENTION_C);
	if (go)
		place_go(&evidence);
	else
		place_c(&evidence, entry->function, symbol);
	evidence_free(&evidence);
}

void place_in_inlined_call(struct signature *signature, const struct code_point *start,
			   const dies_t *dies)
{
	signature->declared = dies->count;
	signature->result.problem = "an inlined call has no result of its own";
	for (size_t i = 0; i < dies->count; i++) {
		struct parameter *parameter = &signature->parameters.at[i];

		parameter->parts = location_at(start, &dies->at[i], parameter->type->size).parts;
		parameter->problem = GONE;
	}
}
