/* Evaluates DWARF's locations at one address. */
#include "value/location.h"

#include <dwarf.h>

#include "binary/cfi.h"
#include "binary/dwarf_units.h"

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

/* One entry of a location list. */
struct entry {
	struct steps steps;
	Dwarf_Addr start, end;
	size_t index;
};

/* An empty range says where it is before a statement that has no code, such as `x = 0`. */
static struct entry first_entry_at(Dwarf_Attribute *attribute, uint64_t address)
{
	struct entry entry = {};
	Dwarf_Addr base;

	for (ptrdiff_t next = 0;
	     (next = dwarf_getlocations(attribute, next, &base, &entry.start, &entry.end,
					&entry.steps.at, &entry.steps.count)) > 0;
	     entry.index++)
		if (entry.start == address || (entry.start < address && address < entry.end))
			return entry;
	return (struct entry){};
}

/* gcc numbers the statements at one address, and lists that for both ends of each entry. */
static uint64_t view_of(Dwarf_Die *parameter, size_t index)
{
	Elf *elf = dwarf_getelf(dwarf_cu_getdwarf(parameter->cu));
	GElf_Shdr header;
	Elf_Data *data = elf_getdata(find_section(elf, ".debug_loclists", &header)
					     ?: find_section(elf, ".debug_loc", &header),
				     NULL);
	size_t at = dwarf_number(parameter, DW_AT_GNU_locviews);

	if (!data || !dwarf_hasattr(parameter, DW_AT_GNU_locviews))
		return UINT64_MAX;
	const uint8_t *bytes = data->d_buf;

	for (size_t skipped = 0; skipped < 2 * index && at < data->d_size; at++)
		skipped += bytes[at] <= INT8_MAX;
	return at < data->d_size && bytes[at] <= INT8_MAX ? bytes[at] : UINT64_MAX;
}

static Dwarf_Addr beginning_of(Dwarf_Die *call)
{
	Dwarf_Addr base, start = 0, end;

	if (dwarf_entrypc(call, &start))
		dwarf_ranges(call, 0, &base, &start, &end);
	return start;
}

/* Leaves only the parts that are the argument, and not what the inlined code has assigned. */
static void drop_assigned(const struct code_point *point, Dwarf_Die *parameter, struct entry entry,
			  parts_t *parts)
{
	Dwarf_Addr beginning = beginning_of(point->call);
	uint64_t view = view_of(parameter, entry.index);
	bool covers = entry.start <= beginning && beginning <= entry.end,
	     bound_before = covers && view != UINT64_MAX &&
			    (entry.start < beginning ||
			     view <= dwarf_number(point->call, DW_AT_GNU_entry_view));
	size_t kept = 0;

	EACH (part, *parts)
		if (bound_before || (part->base != NO_BASE &&
				     (point->is_loop_head || (covers && view == UINT64_MAX))))
			parts->at[kept++] = *part;
	parts->count = kept;
}

static bool is_in_memory(struct steps steps)
{
	unsigned atom = steps.count ? steps.at->atom : 0;

	EACH (step, steps)
		if (step->atom == DW_OP_stack_value)
			return false;
	return atom == DW_OP_fbreg || atom == DW_OP_call_frame_cfa || atom == DW_OP_bregx ||
	       (atom >= DW_OP_breg0 && atom <= DW_OP_breg31);
}

struct location location_at(const struct code_point *point, Dwarf_Die *parameter, uint64_t size)
{
	Dwarf_Attribute attribute;
	Dwarf_Word constant;
	struct location location = {};

	if (!dwarf_attr(parameter, DW_AT_location, &attribute)) {
		if (!dwarf_formudata(dwarf_attr(parameter, DW_AT_const_value, &attribute),
				     &constant) &&
		    size <= sizeof(constant) && point->is_entry)
			APPEND(location.parts, { 0, size, false, NO_BASE, (int64_t)constant });
		return location;
	}
	struct entry entry = first_entry_at(&attribute, point->address);
	struct steps steps = entry.steps;
	bool lasting = !entry.start && entry.end == (Dwarf_Addr)-1;

	location.parts = read_parts(point, steps, size);
	EACH (step, steps)
		if (step->atom >= DW_OP_reg0 && step->atom <= DW_OP_breg31)
			location.registers |= 1U << (step->atom - DW_OP_reg0) % 32;
	/* A register that holds its address at the entry does so as an argument. */
	location.has_home = lasting && is_in_memory(steps) &&
			    !(point->is_entry && location.parts.count &&
			      register_carries_arguments(location.parts.at->base));
	if (location.has_home && location.parts.count == 1 && location.parts.at->base == DWARF_SP)
		location.home = *location.parts.at;
	if (location.has_home)
		location.parts.count = 0;
	if (point->call)
		drop_assigned(point, parameter, entry, &location.parts);
	return location;
}
