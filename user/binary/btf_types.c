/* Types, from the kernel's BTF. */
#include <bpf/btf.h>

#include "binary/types.h"

// NOLINTBEGIN(misc-no-recursion): the kernel has checked that no type holds itself
static void read_members(struct type *type)
{
	const struct btf_type *record = btf__type_by_id(type->btf, type->id);

	for (int i = 0; i < btf_vlen(record); i++) {
		const char *name = btf__name_by_offset(type->btf, btf_members(record)[i].name_off);

		APPEND(type->members,
		       { *name ? name : NULL,
			 type_from_btf(type->pool, type->btf, btf_members(record)[i].type),
			 btf_member_bit_offset(record, i), btf_member_bitfield_size(record, i) });
	}
}

static struct type *read_enum(struct type *type, const struct btf_type *raw)
{
	type->kind = TYPE_INTEGER;
	type->is_signed = btf_kflag(raw);
	for (int i = 0; i < btf_vlen(raw); i++) {
		bool wide = btf_is_enum64(raw);

		APPEND(type->enumerators,
		       { btf__name_by_offset(type->btf, wide ? btf_enum64(raw)[i].name_off
							     : btf_enum(raw)[i].name_off),
			 wide ? btf_enum64_value(&btf_enum64(raw)[i])
			      : (uint64_t)btf_enum(raw)[i].val });
	}
	return type_rename(type, "enum %s", type->name);
}

struct type *type_from_btf(struct types *pool, const struct btf *btf, uint32_t id)
{
	const struct btf_type *raw = btf__type_by_id(btf, id);
	const char *name = btf__name_by_offset(btf, raw->name_off);
	struct type *type = type_new(pool, TYPE_OTHER, *name ? name : "{...}", raw->size);

	type->btf = btf;
	type->id = id;
	switch (btf_kind(raw)) {
	case BTF_KIND_UNKN:
		return type_new(pool, TYPE_VOID, "void", 0);
	case BTF_KIND_INT:
		type->kind = TYPE_INTEGER;
		type->is_signed = btf_int_encoding(raw) & BTF_INT_SIGNED;
		return type;
	case BTF_KIND_ENUM:
	case BTF_KIND_ENUM64:
		return read_enum(type, raw);
	case BTF_KIND_PTR:
		return type_pointer(pool, type_from_btf(pool, btf, raw->type));
	case BTF_KIND_ARRAY:
		return type_array(pool, type_from_btf(pool, btf, btf_array(raw)->type),
				  btf_array(raw)->nelems);
	case BTF_KIND_TYPEDEF:
		return type_rename(type_from_btf(pool, btf, raw->type), "%s", name);
	case BTF_KIND_CONST:
		return type_make_const(type_from_btf(pool, btf, raw->type));
	case BTF_KIND_VOLATILE:
	case BTF_KIND_RESTRICT:
	case BTF_KIND_TYPE_TAG:
		return type_from_btf(pool, btf, raw->type);
	case BTF_KIND_STRUCT:
	case BTF_KIND_UNION:
	case BTF_KIND_FWD:
		type->kind = TYPE_RECORD;
		type->incomplete = btf_is_fwd(raw);
		type->read_members = type->incomplete ? NULL : read_members;
		return type_rename(type, "%s %s", btf_is_union(raw) ? "union" : "struct",
				   type->name);
	default:
		return type_new(pool, TYPE_OTHER, btf_is_func_proto(raw) ? "function" : name, 0);
	}
}
// NOLINTEND(misc-no-recursion)
