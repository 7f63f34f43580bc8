/*
 * The linker sends the allocations of the libraries that are linked in here too. json-c would go on
 * without what it could not allocate, and so read or write a run that lacks parts.
 */
#include "support/memory.h"

#include <unistd.h>

void out_of_memory(void)
{
	fputs("funcstat: out of memory\n", stderr);
	_exit(EXIT_FAILURE);
}

#define CHECKED(function, parameters, arguments, wanted)                                           \
	void *__real_##function parameters;                                                        \
	void *__wrap_##function parameters                                                         \
	{                                                                                          \
		void *memory = __real_##function arguments;                                        \
                                                                                                   \
		if (!memory && (wanted))                                                           \
			out_of_memory();                                                           \
		return memory;                                                                     \
	}

CHECKED(malloc, (size_t size), (size), size)
CHECKED(calloc, (size_t count, size_t size), (count, size), count &&size)
CHECKED(realloc, (void *old, size_t size), (old, size), size)
CHECKED(strdup, (const char *text), (text), 1)
