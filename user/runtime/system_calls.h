/* System calls and strings, with no libc and no errno. */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <sys/syscall.h>

/* Returns a negative errno on failure. */
static inline long system_call(long number, const long arguments[6])
{
#ifdef __x86_64__
	register long fourth __asm__("r10") = arguments[3], fifth __asm__("r8") = arguments[4],
			     sixth __asm__("r9") = arguments[5];

	__asm__ volatile("syscall"
			 : "+a"(number)
			 : "D"(arguments[0]), "S"(arguments[1]), "d"(arguments[2]), "r"(fourth),
			   "r"(fifth), "r"(sixth)
			 : "rcx", "r11", "memory");
	return number;
#else
	register long x8 __asm__("x8") = number, x0 __asm__("x0") = arguments[0],
			 x1 __asm__("x1") = arguments[1], x2 __asm__("x2") = arguments[2],
			 x3 __asm__("x3") = arguments[3], x4 __asm__("x4") = arguments[4],
			 x5 __asm__("x5") = arguments[5];

	__asm__ volatile("svc 0"
			 : "+r"(x0)
			 : "r"(x8), "r"(x1), "r"(x2), "r"(x3), "r"(x4), "r"(x5)
			 : "memory");
	return x0;
#endif
}

#define SYS(name, ...) system_call(SYS_##name, (const long[6]){ __VA_ARGS__ })

/* NULL on failure. */
static inline void *map_memory(size_t at, size_t size, int protection, int flags, long fd)
{
	long mapped = SYS(mmap, (long)at, (long)size, protection, flags, fd);

	return mapped < 0 ? NULL : (void *)mapped;
}

/* What follows the prefix, or NULL if the text does not start with it. */
static inline const char *after_prefix(const char *text, const char *prefix)
{
	for (; *prefix; prefix++)
		if (*text++ != *prefix)
			return NULL;
	return text;
}

/* Whether `copy` is what copy_text() makes of the text. */
static inline bool is_copy(const char *copy, const char *text, size_t size)
{
	for (; --size; copy++, text++)
		if (*copy != *text || !*text)
			return *copy == *text;
	return true;
}

/* Returns the end of the copy. */
static inline char *copy_text(char *into, const char *text, size_t size)
{
	while (--size && *text)
		*into++ = *text++;
	*into = '\0';
	return into;
}

static inline long read_number(const char *text)
{
	long number = 0;

	for (; *text >= '0' && *text <= '9'; text++)
		number = number * 10 + (*text - '0');
	return number;
}
