/* The types of a program, whether DWARF or BTF describes them. */
#pragma once

#include <elfutils/libdw.h>
#include <stdbool.h>
#include <stdint.h>

#include "support/array.h"

enum type_kind {
	TYPE_VOID,
	TYPE_INTEGER, /* or an enum */
	TYPE_FLOAT,
	TYPE_POINTER,
	TYPE_RECORD, /* a struct, class or union */
	TYPE_ARRAY,
	TYPE_OTHER,
};

enum {
	DEEPEST_TYPE = 32
};

struct member {
	const char *name; /* NULL for a base class, or one that is anonymous */
	struct type *type;
	uint64_t bit;  /* where it begins */
	unsigned bits; /* of a bit field, and else 0 */
	/*
	 * In a virtual base, `bit` counts from that. Its distance from the object at `vptr_bit` is
	 * in that one's vtable, this many bytes before the address point.
	 */
	uint64_t vtable_slot, vptr_bit;
};

struct enumerator {
	const char *name;
	uint64_t value;
};

struct type {
	enum type_kind kind;
	const char *name;	  /* as a declaration has it */
	uint64_t size, alignment; /* the second only if it was asked for */
	bool is_signed, is_const, is_reference;
	struct type *inner; /* what it points to, or holds */
	ARRAY(struct enumerator) enumerators;

	/* Of a record, once type_open() has been called. */
	ARRAY(struct member) members;
	bool incomplete;
	bool by_reference; /* C++ cannot copy it bit by bit */
	bool may_be_by_reference;

	void (*read_members)(struct type *type);
	struct types *pool;
	Dwarf_Die die;
	const struct btf *btf;
	uint32_t id;
};

/* Owns types and their names. */
struct types {
	ARRAY(struct type *) all;
	struct strings names;
};

struct type *type_new(struct types *pool, enum type_kind kind, const char *name, uint64_t size);
struct type *type_integer(struct types *pool, uint64_t size, bool is_signed);
struct type *type_pointer(struct types *pool, struct type *to);
struct type *type_array(struct types *pool, struct type *of, uint64_t count);
/* These change the type, and give it. */
struct type *type_make_const(struct type *type);
__attribute__((format(printf, 2, 3))) struct type *type_rename(struct type *type,
							       const char *format, ...);

/* Reads a record's members, which would lead to all of a program's types if done at once. */
struct type *type_open(struct type *type);
/* Looks in base classes and anonymous members too. The member's type is NULL if there is none. */
struct member type_member(struct type *type, const char *name);
void type_list_members(struct type *type, struct strings *names);
uint64_t type_alignment(struct type *type);
/* The name of an enum's value, or NULL. */
const char *type_enumerator(const struct type *type, uint64_t value);

/* The scalars that a value is made of. */
struct leaf {
	uint64_t offset, size;
	enum type_kind kind; /* TYPE_OTHER for what is not known */
	bool in_array;	     /* of more than one */
};

typedef ARRAY(struct leaf) leaves_t;

leaves_t type_leaves(struct type *type);
void types_free(struct types *pool);

/* dwarf_types.c: the type of a DIE that has one. */
struct type *type_from_dwarf(struct types *pool, Dwarf_Die *typed);
/* btf_types.c */
struct type *type_from_btf(struct types *pool, const struct btf *btf, uint32_t id);
