/* The unit of the hooks' clock, for C and for assembly. */
#pragma once

/* A step of arm64's can take longer than a whole hook, so costs need parts of one. */
#ifdef __x86_64__
#define TICK_SHIFT 0
#else
#define TICK_SHIFT 6
#endif

#define TICK_STEP (1 << TICK_SHIFT)
