/* Reconciles DWARF's locations with the calling convention. */
#include "value/placement.h"

#include <dwarf.h>

#include "binary/cfi.h"
#include "binary/dwarf_units.h"
#include "binary/names.h"
#include "decode/body.h"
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

		*location =
			location_at(point, &dies->at[i], signature->parameters.at[i].type->size);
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
	/* Rust's own convention and C's agree only on scalars, and DWARF does not say which it is.
	 */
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
static const char *find_deviation(const struct evidence *evidence, Dwarf_Die *function,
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
		return "the debug information does not say how one of the function's types is "
		       "passed";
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

/* Whether the code may read that part of the caller's stack. */
static bool reads_stack(const struct code_point *entry, const struct part *part)
{
	struct body body;
	bool reads = false;

	body_read(&body, entry->object, function_range(entry->object, entry->address));
	EACH (insn, body.insns) {
		struct frame_base base;

		if (!insn->stack.reg || insn->stack.only_writes ||
		    !cfi_base_at(entry->object, insn->address, &base) ||
		    base.reg != insn->stack.reg)
			continue;
		int64_t at = insn->stack.offset - base.offset + CALL_PUSHES - part->number;

		reads |= at > -(int64_t)insn->stack.size && at < (int64_t)part->size;
	}
	body_free(&body);
	return reads;
}

static bool is_fortran(int language)
{
	return language == DW_LANG_Fortran77 || language == DW_LANG_Fortran90 ||
	       language == DW_LANG_Fortran95 || language == DW_LANG_Fortran03 ||
	       language == DW_LANG_Fortran08;
}

static bool is_believed(const struct evidence *evidence, const struct code_point *entry,
			const struct part *part, bool may_be_constant)
{
	/* Fortran passes the caller's own variable, by reference. */
	if (part->in_memory && part->base != DWARF_SP)
		return is_fortran(evidence->language) && register_carries_arguments(part->base);
	/* A caller need not fill in a copy that the function never reads. */
	if (part->in_memory)
		return reads_stack(entry, part);
	/* After `a = 0` or `a = b` as the first statement, LLVM gives only the new value. */
	if (part->base == NO_BASE)
		return may_be_constant;
	return register_carries_arguments(part->base) &&
	       (evidence->by_gcc || !is_claimed_twice(evidence, part));
}

static bool is_used(const struct code_point *entry, const struct location *location,
		    const struct parameter *parameter, const struct part *part)
{
	if (!part->in_memory)
		return location->has_home ? parameter->indirect
					  : location->registers >> part->base & 1;
	return (location->has_home || location->parts.count ||
		location->registers >> DWARF_SP & 1) &&
	       !contradicts(location, parameter) && reads_stack(entry, part);
}

/* LLVM lets callers pass anything for a piece that is not used. */
static void keep_what_is_used(const struct code_point *entry, const struct location *location,
			      struct parameter *parameter)
{
	size_t kept = 0;

	EACH (part, parameter->parts)
		if (is_used(entry, location, parameter, part))
			parameter->parts.at[kept++] = *part;
	if (kept < parameter->parts.count)
		parameter->problem = GONE;
	parameter->parts.count = kept;
	parameter->indirect &= kept > 0;
}

static void place_c(const struct evidence *evidence, const struct code_point *entry,
		    const struct symbol *symbol)
{
	struct signature *signature = evidence->signature;
	const char *deviation = find_deviation(evidence, entry->function, symbol);

	if (deviation) {
		signature_lose_arguments(signature, GONE);
		parameter_lose(&signature->result, deviation);
	}
	for (size_t i = 0; i < signature->declared; i++) {
		struct parameter *parameter = &signature->parameters.at[i];
		const struct location *location = &evidence->locations[i];
		bool may_be_constant = evidence->by_gcc && name_split(symbol->name).clone &&
				       parameter->type->kind != TYPE_RECORD;

		if (deviation || (parameter->is_unplaced && evidence->optimised)) {
			EACH (part, location->parts)
				if (is_believed(evidence, entry, part, may_be_constant))
					APPEND(parameter->parts, *part);
		} else if (!evidence->by_gcc && evidence->optimised) {
			keep_what_is_used(entry, location, parameter);
		} else if (evidence->by_gcc && location->has_home && !location->home.size &&
			   is_on_stack(parameter) && parameter->type->size > 2 * sizeof(uint64_t)) {
			/* ms_abi passes a large struct by its address, and gcc then copies it. */
			parameter_lose(parameter, GONE);
		}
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
		place_c(&evidence, entry, symbol);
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
