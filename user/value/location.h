/* Where DWARF says that a parameter is at one instruction. */
#pragma once

#include "value/signature.h"

struct code_point {
	struct object *object;
	Dwarf_Die *function; /* that has the code, and the frame */
	uint64_t address;
	bool is_entry;	 /* of that function */
	Dwarf_Die *call; /* or else the inlined one that begins here */
	bool is_loop_head;
};

struct location {
	parts_t parts;	    /* those that hold at the instruction */
	uint32_t registers; /* a bit for each that it is in, or is computed from */
	/* One place in memory for all of the function, which may be filled in only later. */
	bool has_home;
	struct part home; /* its size is 0 unless it is on the caller's stack */
};

/* The caller frees the parts. */
struct location location_at(const struct code_point *point, Dwarf_Die *parameter, uint64_t size);
