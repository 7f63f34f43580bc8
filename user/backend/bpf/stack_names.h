/* Names many stacks quickly, as most are one that has been seen before. */
#pragma once

#include "process/unwind.h"
#include "profile/explanation.h"

struct stack_names *stack_names_new(struct unwinder *unwinder, struct symbolizer *symbolizer);
void stack_names_free(struct stack_names *names);

/* Equal stacks give one pointer, which lasts until the end. NULL once there are too many. */
const struct named_stack *stack_name(struct stack_names *names, pid_t pid,
				     const struct stack_copy *copy);
/* A futex's symbol or its address, or NULL once there are too many. */
const char *lock_name(struct stack_names *names, pid_t pid, uint64_t address);
