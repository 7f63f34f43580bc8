/* Where calls through the PLT and the GOT lead. */
#pragma once

#include "binary/object.h"

/* A name for the dynamic loader to find, or the object's own IFUNC resolver. Else both are 0. */
struct plt_target {
	const char *name;
	uint64_t resolver;
};

/* Of a direct call `to` an address, or else of one through a `slot`. */
struct plt_target plt_target_of(const struct object *object, uint64_t to, uint64_t slot);
