/* Turns a stack that was recorded with a call into the names of its functions. */
#pragma once

#include "process/symbolizer.h"
#include "records.h"

/* Innermost first. */
struct strings unwind(struct symbolizer *symbolizer, const struct stack_record *record);
