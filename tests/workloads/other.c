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

__asm__(".text\n.globl sizeless\n.type sizeless, %function\nsizeless: ret");
