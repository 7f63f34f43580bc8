/* What the files of the runtime in a running process share. */
#pragma once

#include "runtime/hooks/internal.h"

#pragma GCC visibility push(hidden)

/* pages.c: maps the trampolines, and a place to park the original pages, followed by their copies.
 */
enum hook_failure pages_make_places(const struct hook_object *object, struct injected_object *own);
enum hook_failure pages_replace(const struct hook_object *object, struct injected_object *own);
void pages_restore(const struct hook_object *object, struct injected_object *own);

/* libraries.c: at each change of the loader's list. */
void libraries_update(void);

/* unwinder.c */
void unwinder_answer(const struct hit *hit);

#pragma GCC visibility pop
