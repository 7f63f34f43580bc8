/* Where calls through the PLT and the GOT lead. */
#pragma once

#include "binary/object.h"
#include "decode/insn.h"

/* A name for the dynamic loader to find, or the object's own IFUNC resolver. Else both are 0. */
struct linkage {
	const char *name;
	uint64_t resolver;
};

struct linkage linkage_of(const struct object *object, const struct insn *call);
