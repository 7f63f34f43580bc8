/* The numbers that gate.S shares with the C code. */
#pragma once

#define SPREADER 0x9e3779b97f4a7c15 /* of a multiplicative hash */
#define SLOT_BITS 15		    /* in a running process, of the table of threads */
#define SLOT_SIZE_BITS 7
#define OWN_REPEATS 4 /* of what own_nesting() and own_idling() do, */
#define OWN_PASSES 32 /* and of what own_passing() does */
