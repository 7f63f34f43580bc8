/* Makes types, and looks up their members. */
#include "binary/types.h"

#include <inttypes.h>
#include <sys/param.h>

enum {
	MOST_LEAVES = 256
};

struct type *type_new(struct types *pool, enum type_kind kind, const char *name, uint64_t size)
{
	struct type *type = xmalloc(sizeof(*type));

	*type = (struct type){ kind, name, size, .pool = pool };
	return *APPEND(pool->all, type);
}

struct type *type_rename(struct type *type, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	type->name = *APPEND(type->pool->names, vformatted(format, arguments));
	va_end(arguments);
	return type;
}

struct type *type_integer(struct types *pool, uint64_t size, bool is_signed)
{
	struct type *type = type_new(pool, TYPE_INTEGER, NULL, size);

	type->is_signed = is_signed;
	return type_rename(type, "%c%" PRIu64, is_signed ? 's' : 'u', size * 8);
}

struct type *type_pointer(struct types *pool, struct type *to)
{
	struct type *type = type_new(pool, TYPE_POINTER, NULL, sizeof(uint64_t));

	type->inner = to;
	return type_rename(type, "%s%s*", to->name,
			   *to->name && to->name[strlen(to->name) - 1] == '*' ? "" : " ");
}

struct type *type_array(struct types *pool, struct type *of, uint64_t count)
{
	struct type *type = type_new(pool, TYPE_ARRAY, NULL, of->size * count);

	type->inner = of;
	return type_rename(type, "%s[%.0" PRIu64 "]", of->name, count);
}

struct type *type_make_const(struct type *type)
{
	type->is_const = true;
	return type->kind == TYPE_POINTER ? type : type_rename(type, "const %s", type->name);
}

struct type *type_open(struct type *type)
{
	void (*read)(struct type *) = type->read_members;

	type->read_members = NULL;
	if (read)
		read(type);
	return type;
}

// NOLINTBEGIN(misc-no-recursion): bounded by DEEPEST_TYPE
static struct member find_member(struct type *type, const char *name, int depth)
{
	EACH (member, type_open(type)->members)
		if (member->name && !strcmp(member->name, name))
			return *member;
	EACH (member, type->members) {
		struct member found = member->name || depth == DEEPEST_TYPE
					      ? (struct member){}
					      : find_member(member->type, name, depth + 1);

		if (!found.type || (found.vtable_slot && member->vtable_slot))
			continue;
		*(found.vtable_slot ? &found.vptr_bit : &found.bit) += member->bit;
		found.vtable_slot |= member->vtable_slot;
		return found;
	}
	return (struct member){};
}

static void list_members(struct type *type, struct strings *names, int depth)
{
	EACH (member, type_open(type)->members) {
		if (member->name)
			strings_add_once(names, xstrdup(member->name));
		else if (depth < DEEPEST_TYPE)
			list_members(member->type, names, depth + 1);
	}
}

static uint64_t alignment_of(struct type *type, int depth)
{
	uint64_t most = MAX(type->alignment, 1);

	if (depth == DEEPEST_TYPE)
		return most;
	if (type->kind == TYPE_ARRAY)
		return alignment_of(type->inner, depth + 1);
	if (type->kind != TYPE_RECORD)
		return MAX(type->size, 1);
	EACH (member, type_open(type)->members) {
		uint64_t own = alignment_of(member->type, depth + 1);

		/* Unless it is packed. */
		if (!(type->size % own) && (member->bits || !(member->bit / 8 % own)))
			most = MAX(most, own);
	}
	return most;
}

static void add_leaves(leaves_t *leaves, struct type *type, struct leaf place, int depth)
{
	if (depth == DEEPEST_TYPE || leaves->count >= MOST_LEAVES || type_open(type)->incomplete) {
		APPEND(*leaves, { place.offset, 1, TYPE_OTHER });
	} else if (type->kind == TYPE_ARRAY) {
		place.in_array |= type->size > type->inner->size;
		for (uint64_t at = 0; at < type->size && type->inner->size && at < MOST_LEAVES;
		     at += type->inner->size)
			add_leaves(leaves, type->inner,
				   (struct leaf){ place.offset + at, .in_array = place.in_array },
				   depth + 1);
	} else if (type->kind != TYPE_RECORD) {
		APPEND(*leaves, { place.offset, type->size, type->kind, place.in_array });
	}
	EACH (member, type->members) {
		struct leaf inner = { place.offset + member->bit / 8, 1, TYPE_INTEGER,
				      place.in_array };

		if (member->bits)
			APPEND(*leaves, inner);
		else if (depth < DEEPEST_TYPE && leaves->count <= MOST_LEAVES)
			add_leaves(leaves, member->type, inner, depth + 1);
	}
}
// NOLINTEND(misc-no-recursion)

struct member type_member(struct type *type, const char *name)
{
	return find_member(type, name, 0);
}

void type_list_members(struct type *type, struct strings *names)
{
	list_members(type, names, 0);
}

uint64_t type_alignment(struct type *type)
{
	return alignment_of(type, 0);
}

leaves_t type_leaves(struct type *type)
{
	leaves_t leaves = {};

	add_leaves(&leaves, type, (struct leaf){}, 0);
	return leaves;
}

const char *type_enumerator(const struct type *type, uint64_t value)
{
	uint64_t mask = type->size < sizeof(mask) ? (1ULL << 8 * type->size) - 1 : UINT64_MAX;

	EACH (enumerator, type->enumerators)
		if (!((enumerator->value ^ value) & mask))
			return enumerator->name;
	return NULL;
}

void types_free(struct types *pool)
{
	EACH (type, pool->all) {
		free((*type)->enumerators.at);
		free((*type)->members.at);
		free(*type);
	}
	free(pool->all.at);
	strings_free(&pool->names);
	*pool = (struct types){};
}
