/* What the program that `doctor --verify` measures does in each call. */
#pragma once

enum {
	KNOWN_CALLS = 20,
	KNOWN_FAULTS = 7,
	KNOWN_NS = 5000000,
	KNOWN_ROUNDS = 20000, /* of a loop with two instructions, and of one with a random branch */
	KNOWN_LINES = 4096,   /* that are read after they have left the caches */
};
