/* What the files of the runtime that a command preloads share. */
#pragma once

#include "runtime/hooks/internal.h"

/* install.c: gives the trampolines, or NULL. */
char *install(struct hook_object *object, uint64_t base, const char *path);

/* loader.c */
void objects_update(void);
