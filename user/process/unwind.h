/* Turns a stack that was recorded with a call into the names of its functions. */
#pragma once

#include "process/symbolizer.h"
#include "records.h"

struct unwinder *unwinder_new(struct symbolizer *symbolizer);
void unwinder_free(struct unwinder *unwinder);

/* Innermost first. */
struct strings unwind(struct unwinder *unwinder, const struct stack_record *record);
