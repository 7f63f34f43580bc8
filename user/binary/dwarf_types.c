/* Types, from DWARF. */
#include <dwarf.h>

#include "binary/dwarf_units.h"
#include "binary/types.h"

static bool is_cxx(Dwarf_Die *die)
{
	Dwarf_Die unit;
	int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;

	return language == DW_LANG_C_plus_plus || language == DW_LANG_C_plus_plus_11 ||
	       language == DW_LANG_C_plus_plus_14;
}

static bool is_record(int tag)
{
	return tag == DW_TAG_structure_type || tag == DW_TAG_class_type || tag == DW_TAG_union_type;
}

/* The search for the definition of a record that a unit only declares. */
struct definition {
	const char *name;
	Dwarf_Die die;
	bool ambiguous;
};

// NOLINTBEGIN(misc-no-recursion): bounded by DEEPEST_TYPE
static void find_definition(struct definition *found, Dwarf_Die *scope, int depth)
{
	EACH_CHILD (die, scope) {
		int tag = dwarf_tag(&die);

		if (tag == DW_TAG_namespace && depth < DEEPEST_TYPE)
			find_definition(found, &die, depth + 1);
		if (!is_record(tag) || strcmp(dwarf_diename(&die) ?: "", found->name) != 0 ||
		    dwarf_hasattr(&die, DW_AT_declaration))
			continue;
		found->ambiguous |=
			found->die.addr && (dwarf_bytesize(&die) != dwarf_bytesize(&found->die) ||
					    dwarf_number(&die, DW_AT_decl_line) !=
						    dwarf_number(&found->die, DW_AT_decl_line));
		found->die = die;
	}
}

static bool define(struct type *type)
{
	struct definition found = { dwarf_diename(&type->die) };
	Dwarf_Die die, split;
	uint8_t kind;

	if (!dwarf_hasattr(&type->die, DW_AT_declaration))
		return true;
	for (Dwarf_CU *unit = NULL;
	     found.name && !dwarf_get_units(dwarf_cu_getdwarf(type->die.cu), unit, &unit, NULL,
					    &kind, &die, &split);)
		find_definition(&found, &die, 0);
	if (!found.die.addr || found.ambiguous)
		return false;
	type->die = found.die;
	type->size = dwarf_number(&type->die, DW_AT_byte_size);
	return true;
}

/* A virtual base is at: dup, deref, a constant, minus, deref, plus. Returns the constant, or 0. */
static uint64_t vtable_slot_of(const Dwarf_Op *steps, size_t count)
{
	if (count != 6 || steps[1].atom != DW_OP_deref || steps[3].atom != DW_OP_minus)
		return 0;
	return steps[2].atom >= DW_OP_lit0 && steps[2].atom <= DW_OP_lit31
		       ? steps[2].atom - (uint64_t)DW_OP_lit0
		       : steps[2].number;
}

static void add_member(struct type *record, Dwarf_Die *die)
{
	struct member member = { dwarf_tag(die) == DW_TAG_member ? dwarf_diename(die) : NULL,
				 type_from_dwarf(record->pool, die),
				 dwarf_number(die, DW_AT_data_bit_offset),
				 dwarf_number(die, DW_AT_bit_size) };
	Dwarf_Attribute place;
	Dwarf_Op *steps;
	size_t count;

	if (dwarf_attr(die, DW_AT_data_member_location, &place)) {
		if (dwarf_getlocation(&place, &steps, &count))
			return;
		if (count == 1 && steps->atom == DW_OP_plus_uconst)
			member.bit = 8 * steps->number;
		else if (!(member.vtable_slot = vtable_slot_of(steps, count)))
			return;
	}
	/* The older way counts from the most significant bit. */
	if (dwarf_hasattr(die, DW_AT_bit_offset))
		member.bit += 8 * (dwarf_number(die, DW_AT_byte_size) ?: member.type->size) -
			      dwarf_number(die, DW_AT_bit_offset) - member.bits;
	APPEND(record->members, member);
}

/* How many parameters follow a first one, after `this`, that refers to its own class; or -1. */
static int parameters_after_own(Dwarf_Die *method, Dwarf_Die *record)
{
	Dwarf_Die type = {};
	int count = 0;

	EACH_CHILD (parameter, method)
		if (dwarf_tag(&parameter) == DW_TAG_formal_parameter && ++count == 2)
			dwarf_referred(&parameter, DW_AT_type, &type);
	bool is_own = type.addr &&
		      (dwarf_tag(&type) == DW_TAG_reference_type ||
		       dwarf_tag(&type) == DW_TAG_rvalue_reference_type) &&
		      dwarf_referred(&type, DW_AT_type, &type) && !dwarf_peel_type(&type, &type) &&
		      type.addr == record->addr;

	return is_own ? count - 2 : -1;
}

/* gcc does not say, so the rules of the C++ ABI have to. */
static bool has_special_members(struct type *type)
{
	const char *name = dwarf_diename(&type->die) ?: "";
	size_t length = strcspn(name, "<");
	int copiers = 0, deleted = 0;

	EACH_CHILD (die, &type->die) {
		const char *own = dwarf_diename(&die) ?: "";

		if (dwarf_number(&die, DW_AT_virtuality))
			return true;
		if (dwarf_tag(&die) != DW_TAG_subprogram)
			continue;
		int more = strlen(own) == length && !strncmp(own, name, length)
				   ? parameters_after_own(&die, &type->die)
				   : -1;
		bool copier = !more;

		/* It is a copy constructor if those have defaults, which DWARF does not show. */
		type->may_be_by_reference |= more > 0;
		copiers += copier;
		deleted += copier && dwarf_hasattr(&die, DW_AT_deleted);
		if ((copier || *own == '~') && !dwarf_hasattr(&die, DW_AT_artificial) &&
		    !dwarf_hasattr(&die, DW_AT_deleted) &&
		    dwarf_number(&die, DW_AT_defaulted) != DW_DEFAULTED_in_class)
			return true;
	}
	return copiers && deleted == copiers;
}

static void read_members(struct type *type)
{
	static int depth;

	type->incomplete = depth == DEEPEST_TYPE || !define(type);
	if (type->incomplete)
		return;
	EACH_CHILD (die, &type->die)
		if ((dwarf_tag(&die) == DW_TAG_member || dwarf_tag(&die) == DW_TAG_inheritance) &&
		    !dwarf_hasattr(&die, DW_AT_declaration))
			add_member(type, &die);
	type->alignment = dwarf_number(&type->die, DW_AT_alignment);
	type->by_reference =
		dwarf_number(&type->die, DW_AT_calling_convention) == DW_CC_pass_by_reference;
	if (dwarf_hasattr(&type->die, DW_AT_calling_convention) || !is_cxx(&type->die))
		return;
	type->by_reference = has_special_members(type);
	depth++;
	EACH (member, type->members) {
		struct type *part = member->type;

		while (part->kind == TYPE_ARRAY)
			part = part->inner;
		type->by_reference = type->by_reference || type_open(part)->by_reference;
		type->may_be_by_reference |= part->may_be_by_reference;
	}
	type->may_be_by_reference &= !type->by_reference;
	depth--;
}

static struct type *read_type(struct types *pool, Dwarf_Die *typed, int depth);

static struct type *read_base(struct type *type, Dwarf_Die *die)
{
	Dwarf_Word encoding = dwarf_number(die, DW_AT_encoding);

	type->is_signed = encoding == DW_ATE_signed || encoding == DW_ATE_signed_char;
	if (encoding == DW_ATE_float)
		type->kind = type->size <= 8 || !strcmp(type->name, "long double") ? TYPE_FLOAT
										   : TYPE_OTHER;
	else if (type->is_signed || encoding == DW_ATE_unsigned || encoding == DW_ATE_boolean ||
		 encoding == DW_ATE_unsigned_char || encoding == DW_ATE_UTF)
		type->kind = TYPE_INTEGER;
	return type;
}

static struct type *name_by_tag(struct type *type, Dwarf_Die *die, const char *keyword)
{
	Dwarf_Die unit;
	int language = dwarf_diecu(die, &unit, NULL, NULL) ? dwarf_srclang(&unit) : -1;

	return dwarf_diename(die) &&
			       (is_cxx(die) || language == DW_LANG_Go || language == DW_LANG_Rust)
		       ? type
		       : type_rename(type, "%s %s", keyword, dwarf_diename(die) ?: "{...}");
}

static struct type *read_enum(struct type *type, Dwarf_Die *die, int depth)
{
	type->kind = TYPE_INTEGER;
	type->is_signed = read_type(type->pool, die, depth)->is_signed;
	EACH_CHILD (value, die)
		if (dwarf_tag(&value) == DW_TAG_enumerator && dwarf_diename(&value))
			APPEND(type->enumerators,
			       { dwarf_diename(&value), dwarf_number(&value, DW_AT_const_value) });
	return name_by_tag(type, die, "enum");
}

static struct type *read_array(struct types *pool, Dwarf_Die *die, int depth)
{
	struct type *type = read_type(pool, die, depth);
	ARRAY(uint64_t) counts = {};

	EACH_CHILD (range, die)
		APPEND(counts, dwarf_hasattr(&range, DW_AT_upper_bound)
				       ? dwarf_number(&range, DW_AT_upper_bound) + 1
				       : dwarf_number(&range, DW_AT_count));
	while (counts.count--)
		type = type_array(pool, type, counts.at[counts.count]);
	free(counts.at);
	if (dwarf_hasattr(die, DW_AT_GNU_vector))
		type->kind = TYPE_OTHER;
	return type;
}

static struct type *read_pointer(struct types *pool, Dwarf_Die *die, int depth)
{
	struct type *type = type_pointer(pool, read_type(pool, die, depth));

	type->is_reference = dwarf_tag(die) != DW_TAG_pointer_type;
	if (type->is_reference)
		return type_rename(type, "%s &", type->inner->name);
	return dwarf_diename(die) ? type_rename(type, "%s", dwarf_diename(die)) : type;
}

static struct type *read_type(struct types *pool, Dwarf_Die *typed, int depth)
{
	Dwarf_Die die;

	if (!dwarf_referred(typed, DW_AT_type, &die))
		return type_new(pool, TYPE_VOID, "void", 0);
	/* With -fdebug-types-section it only stands for one in another unit. */
	dwarf_referred(&die, DW_AT_signature, &die);
	struct type *type = type_new(pool, TYPE_OTHER, dwarf_diename(&die) ?: "?",
				     dwarf_number(&die, DW_AT_byte_size));
	int tag = depth++ < DEEPEST_TYPE ? dwarf_tag(&die) : 0;

	switch (tag) {
	case DW_TAG_base_type:
		return read_base(type, &die);
	case DW_TAG_enumeration_type:
		return read_enum(type, &die, depth);
	case DW_TAG_array_type:
		return read_array(pool, &die, depth);
	case DW_TAG_pointer_type:
	case DW_TAG_reference_type:
	case DW_TAG_rvalue_reference_type:
		return read_pointer(pool, &die, depth);
	case DW_TAG_typedef:
		return type_rename(read_type(pool, &die, depth), "%s", type->name);
	case DW_TAG_const_type:
		return type_make_const(read_type(pool, &die, depth));
	case DW_TAG_volatile_type:
	case DW_TAG_restrict_type:
	case DW_TAG_atomic_type:
		return read_type(pool, &die, depth);
	case DW_TAG_subroutine_type:
		/* In Go it is a pointer, and has a size. */
		return type->size ? type_rename(type_pointer(pool, type), "%s", type->name)
				  : type_rename(type, "function");
	default:
		if (!is_record(tag))
			return type;
	}
	type->kind = TYPE_RECORD;
	type->die = die;
	type->read_members = read_members;
	return name_by_tag(type, &die, tag == DW_TAG_union_type ? "union" : "struct");
}

struct type *type_from_dwarf(struct types *pool, Dwarf_Die *typed)
{
	return read_type(pool, typed, 0);
}
// NOLINTEND(misc-no-recursion)
