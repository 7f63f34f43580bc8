/* What the files of the runtime that a command preloads share. */
#pragma once

#include "runtime/hooks/internal.h"

/* install.c: returns the trampolines, or NULL. */
char *install(uint32_t index, uint64_t base, const char *path);

/* loader.c */
void objects_update(void);

/* environment.c: the value of the first with that "NAME=", or NULL. */
const char *find_variable(char *const *variables, const char *prefix);
/* Undoes what exec_pass_on() has done to the environment that the program was to have. */
void environment_restore(char **variables);

/* debugger.c: the first writes to the trampolines. */
void debugger_describe(const struct hook_object *object, char *code);
void debugger_add(uint32_t index, const char *code);
void debugger_remove(uint32_t index);
