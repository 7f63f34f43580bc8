/* What a function or a marker is given and gives back, and where each is to be read. */
#pragma once

#include "binary/object.h"
#include "binary/types.h"

enum {
	NO_BASE = -1
};

/* Some bytes of a value. They are base + (index << scale) + number, or in memory at that. */
struct part {
	uint64_t offset, size;
	bool in_memory;
	int base; /* DWARF's number for a register, or NO_BASE */
	int64_t number;
	bool indexed;
	int index, scale;
};

typedef ARRAY(struct part) parts_t;

struct parameter {
	const char *name; /* or NULL */
	struct type *type;
	parts_t parts;	  /* with the stack pointer as it is at the function's entry */
	bool indirect;	  /* they make up its address, which for a result is known at the entry */
	bool is_unplaced; /* its type, or an earlier one, tells the convention too little */
	bool follows_gap; /* after one that DWARF leaves out, so that it is no known argN */
	const char *problem; /* why some of it cannot be read */
};

enum convention {
	CONVENTION_C,
	CONVENTION_GO,
};

struct signature {
	ARRAY(struct parameter) parameters;
	struct parameter result;
	size_t declared; /* those after them are the registers and the stack, as 64-bit numbers */
	bool typed, variadic;
	bool on_stack;	/* any that is declared */
	unsigned words; /* the registers that those take */
};

/* These return one with no types where there is no debug information. */
struct signature signature_of_user(struct types *pool, struct object *object, uint64_t address);
/* Of a call that begins at this address. */
struct signature signature_of_inlined(struct types *pool, struct object *object, Dwarf_Die *call,
				      uint64_t address, bool is_loop_head);
struct signature signature_of_kernel(struct types *pool, const char *symbol, const char *module);
struct signature signature_of_tracepoint(struct types *pool, const char *tracepoint);
/* From the text of its note, such as "8@%rdi -4@-20(%rbp)". */
struct signature signature_of_marker(struct types *pool, struct object *object, uint64_t address,
				     const char *arguments);

struct signature signature_untyped(struct types *pool, enum convention convention);
/* abi.c: gives the declared parameters and the result their parts. */
void signature_place(struct signature *signature, enum convention convention);
/* DWARF's numbers for the registers of C's integer arguments, in order. */
extern const int argument_registers[];
extern const unsigned argument_register_count;
bool register_carries_arguments(int reg);

/* These take the places away, and say why. */
void parameter_lose(struct parameter *parameter, const char *problem);
void signature_lose_arguments(struct signature *signature, const char *problem);

/* "ssize_t vfs_write(struct file *file, ...)". The caller frees it. */
char *signature_spell(const struct signature *signature, const char *name);
void signature_free(struct signature *signature);
