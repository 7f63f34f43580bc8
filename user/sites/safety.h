/*
 * A uretprobe replaces the return address. That kills a program that reads it, unwinds through
 * it or switches stacks, so one is used only where both function and program rule that out.
 */
#pragma once

#include "decode/outline.h"
#include "process/program.h"

/* Whether all the code that a call runs is known, and none of it looks at its return address. */
bool function_is_closed(const struct outline *outline);

/* Whether nothing in the program can unwind or switch stacks from a signal, or filter syscalls. */
bool program_is_plain(const struct program *program);

/* Whether the program is sure to stay one process, with its first thread. */
bool program_stays_alone(const struct program *program);
