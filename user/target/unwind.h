/* Turns a stack that was recorded with a call into the names of its functions. */
#pragma once

#include "records.h"
#include "target/symbolizer.h"

/* Innermost first. */
struct strings unwind(struct symbolizer *symbolizer, const struct stack_record *record);
