/* Linked into a real program, it gives that one more function, of a chosen length. */

#ifndef ROUNDS
#define ROUNDS 1
#endif

__attribute__((constructor)) static void planted(void)
{
	for (unsigned long i = 0, x = 1; i < ROUNDS; i++) {
		x = x * 6364136223846793005UL + 1;
		__asm__ volatile("" : "+r"(x));
	}
}
