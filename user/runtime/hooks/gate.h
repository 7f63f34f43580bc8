/* The number that gate.S shares with the C code. */
#pragma once

#define OWN_REPEATS 4 /* of what own_nesting() and own_idling() do */
