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

/* It has no size, and runs into bytes that are no instructions. */
__asm__(".text\n.globl endless\n.type endless, %function\nendless: nop; .long -1, -1");
