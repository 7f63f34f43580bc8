/* The second file of `names`. */
#include "workload.h"

extern volatile int sink;

MEASURED static void helper(void)
{
	sink -= 1;
}

void call_other_helper(void)
{
	helper();
}

/* It has no size, and its end cannot be found: on x86 it runs into bytes that do not decode. */
__asm__(".text\n.globl endless\nendless: nop; .long -1, -1");
#ifdef __x86_64__
__asm__(".type endless, %function");
#endif
