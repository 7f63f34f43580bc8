/* Allocation, which ends the program when memory runs out. */
#pragma once

#include <libiberty/libiberty.h>
#include <stdarg.h>
#include <stdio.h>
#include <stdlib.h>

/* They size their buffer by their own reading of the format, which does not know %zu. */
#pragma GCC poison xasprintf xvasprintf

_Noreturn void out_of_memory(void);

static inline void free_pointer(void *pointer)
{
	free(*(void **)pointer);
}

/* Frees a variable's memory when it goes out of scope. */
#define SCOPED __attribute__((cleanup(free_pointer)))

static inline char *vformatted(const char *format, va_list arguments)
{
	char *text;

	if (vasprintf(&text, format, arguments) < 0)
		out_of_memory();
	return text;
}

__attribute__((format(printf, 1, 2))) static inline char *formatted(const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	char *text = vformatted(format, arguments);

	va_end(arguments);
	return text;
}
