#include "value/location.h"

#include <dwarf.h>

#include "binary/cfi.h"

enum {
#ifdef __x86_64__
	INTEGER_REGISTERS = 16
#else
	INTEGER_REGISTERS = 32
#endif
};

struct steps {
	Dwarf_Op *at;
	size_t count;
};

static bool find_frame_base(const struct code_point *point, struct frame_base *base)
{
	Dwarf_Attribute attribute;
	struct steps rule;

	if (dwarf_getlocation_addr(dwarf_attr(point->function, DW_AT_frame_base, &attribute),
				   point->address, &rule.at, &rule.count, 1) <= 0 ||
	    rule.count != 1)
		return false;
	if (rule.at->atom != DW_OP_call_frame_cfa) {
		/* A frame pointer is set by the prologue. */
		*base = (struct frame_base){ rule.at->atom - DW_OP_reg0 };
		return !point->is_entry;
	}
	*base = (struct frame_base){ DWARF_SP, CALL_PUSHES };
	return point->is_entry || cfi_base_at(point->object, point->address, base);
}

static bool read_constant(const Dwarf_Op *step, struct part *part)
{
	bool literal = step->atom >= DW_OP_lit0 && step->atom <= DW_OP_lit31;

	part->number = literal ? step->atom - DW_OP_lit0 : (int64_t)step->number;
	return literal || (step->atom >= DW_OP_const1u && step->atom <= DW_OP_consts);
}

static bool read_address(const struct code_point *point, const Dwarf_Op *step, struct part *part)
{
	struct frame_base base = { step->atom - DW_OP_breg0 };
	bool in_frame = step->atom == DW_OP_fbreg || step->atom == DW_OP_call_frame_cfa;

	if (in_frame && !find_frame_base(point, &base))
		return false;
	part->in_memory = true;
	part->base = base.reg;
	part->number = base.offset + (int64_t)step->number;
	/* What is below the return address has yet to be written. */
	return !point->is_entry || base.reg != DWARF_SP || part->number >= CALL_PUSHES;
}

/* One piece. Returns false for what has to be computed, or is in no integer register. */
static bool read_part(const struct code_point *point, struct steps steps, struct part *part)
{
	*part = (struct part){ part->offset, part->size, .base = NO_BASE };
	if (steps.count == 2 && steps.at[1].atom == DW_OP_stack_value)
		return read_constant(steps.at, part);
	if (steps.count != 1)
		return false;
	if (steps.at->atom >= DW_OP_reg0 && steps.at->atom <= DW_OP_reg31)
		part->base = steps.at->atom - DW_OP_reg0;
	else if (!read_address(point, steps.at, part))
		return false;
	return part->base >= 0 && part->base < INTEGER_REGISTERS;
}

static parts_t read_parts(const struct code_point *point, struct steps steps, uint64_t size)
{
	struct part part = { 0, size };
	parts_t parts = {};
	size_t first = 0;

	for (size_t i = 0; i < steps.count && steps.at[i].atom != DW_OP_bit_piece; i++) {
		if (steps.at[i].atom != DW_OP_piece)
			continue;
		part.size = steps.at[i].number;
		if (read_part(point, (struct steps){ steps.at + first, i - first }, &part))
			APPEND(parts, part);
		part.offset += part.size;
		first = i + 1;
	}
	if (!first && read_part(point, steps, &part))
		APPEND(parts, part);
	return parts;
}

/* An empty range says where it is before a statement that has no code, such as `x = 0`. */
static struct steps first_steps_at(Dwarf_Attribute *attribute, uint64_t address, bool *lasting)
{
	Dwarf_Addr base, start, end;
	struct steps steps;

	for (ptrdiff_t next = 0; (next = dwarf_getlocations(attribute, next, &base, &start, &end,
							    &steps.at, &steps.count)) > 0;) {
		*lasting = !start && end == (Dwarf_Addr)-1;
		if (start == address || (start < address && address < end))
			return steps;
	}
	return (struct steps){};
}

static bool is_in_memory(struct steps steps)
{
	unsigned atom = steps.count ? steps.at->atom : 0;

	return atom == DW_OP_fbreg || atom == DW_OP_call_frame_cfa || atom == DW_OP_bregx ||
	       (atom >= DW_OP_breg0 && atom <= DW_OP_breg31);
}

struct location location_at(const struct code_point *point, Dwarf_Die *parameter, uint64_t size)
{
	Dwarf_Attribute attribute;
	Dwarf_Word constant;
	struct location location = { .given = dwarf_attr(parameter, DW_AT_location, &attribute) };
	bool lasting = false;

	if (!location.given) {
		if (!dwarf_formudata(dwarf_attr(parameter, DW_AT_const_value, &attribute),
				     &constant) &&
		    size <= sizeof(constant))
			APPEND(location.parts, { 0, size, false, NO_BASE, (int64_t)constant });
		return location;
	}
	struct steps steps = first_steps_at(&attribute, point->address, &lasting);

	location.parts = read_parts(point, steps, size);
	location.has_home = lasting && is_in_memory(steps);
	if (location.has_home && location.parts.count == 1 && location.parts.at->base == DWARF_SP)
		location.home = *location.parts.at;
	if (location.has_home)
		location.parts.count = 0;
	return location;
}
