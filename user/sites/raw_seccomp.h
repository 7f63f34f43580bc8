/* Finds the functions that set a seccomp filter by a system call of their own, without libc. */
#pragma once

#include "binary/object.h"

typedef ARRAY(uint64_t) addresses_t;

/* Those that load its number, and make a system call or call a function that does. */
addresses_t raw_seccomp_find(struct object *object);
