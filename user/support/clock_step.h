/* The real resolution of the clock. */
#pragma once

#include <stddef.h>
#include <stdint.h>

/* The ns by which this machine's clock moves at a time, whatever clock_getres() says. */
uint64_t clock_step(void);
/* The same from how often each difference of two readings was seen, from 0 ns up. */
uint64_t clock_step_of(const unsigned *seen, size_t count);
