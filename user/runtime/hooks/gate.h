/* The numbers that gate.S shares with the C code. */
#pragma once

#define OWN_REPEATS 4  /* of what own_nesting(), own_idling() and own_counting() do */
#define OWN_TALLIES 16 /* the calls that own_tallying() makes */
