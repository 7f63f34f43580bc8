/* Functions that lines.c inlines from a header. */
#pragma once

#ifdef __x86_64__
#define INSTRUCTIONS(count) __asm__ volatile(".rept " #count "; add $1, %%eax; .endr" ::: "eax")
#else
#define INSTRUCTIONS(count) __asm__ volatile(".rept " #count "; add x9, x9, 1; .endr" ::: "x9")
#endif

static inline __attribute__((always_inline)) void fifty(void)
{
	INSTRUCTIONS(20);
	INSTRUCTIONS(30);
}

static inline __attribute__((always_inline)) void fill(volatile char *pages, long count)
{
	for (long i = 0; i < count; i++)
		pages[i * 4096] = 1;
}
