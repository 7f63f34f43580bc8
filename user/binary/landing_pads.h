/* Where exceptions arrive in an object's code. Only its .gcc_except_table shows that. */
#pragma once

#include "binary/object.h"

typedef ARRAY(uint64_t) landing_pads_t;

/* Returns whether those are all. */
bool landing_pads_read(const struct object *object, landing_pads_t *pads);
