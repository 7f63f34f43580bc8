/*
 * A uretprobe replaces the return address. That kills a program that reads it, unwinds through
 * it or switches stacks, so one is used only where both function and program rule that out.
 */
#pragma once

#include "decode/code.h"
#include "process/program.h"

/* Whether all the code that a call runs is known, and none of it looks at its return address. */
bool function_is_closed(const struct function_code *code);

/* Whether the program is sure to have no signal handler, and to filter no system calls. */
bool program_is_plain(const struct program *program);
bool program_may_dump_core(const struct program *program);

bool program_has_shadow_stack(const struct program *program);
bool anyone_has_shadow_stack(void);

/* What will make a command copy that object's code, with the breakpoints in it, or NULL. */
const char *program_copies_code(const struct program *program, char *const *words,
				const struct object *object);

/* Whether the program is sure to stay one process, with its first thread. */
bool program_stays_alone(const struct program *program);
