/* A library with two versions of one function. */
#include "workload.h"

static volatile int sink;

MEASURED void old_one(void)
{
	sink += 1;
}

MEASURED void new_one(void)
{
	sink += 2;
}

__asm__(".symver old_one, versioned@V1\n.symver new_one, versioned@@V2");
