/* Where a call or a jump leads: in its own object, or through the PLT or GOT into another. */
#pragma once

#include "resolve/resolve.h"

struct call_target {
	struct object *object;
	const struct symbol
		*symbol;  /* or NULL, and then there is a problem unless it is indirect */
	const char *name; /* that the loader looks up, or NULL */
	const char *problem;
};

/* `to` is that of a direct call. An indirect one may have a `slot` that it reads. */
struct call_target call_target_find(struct resolver *resolver, struct object *object, uint64_t to,
				    uint64_t slot);
