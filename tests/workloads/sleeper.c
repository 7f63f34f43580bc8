/* A call on a fiber is overtaken by one on the main stack, and returns once the file "wake" exists.
 */
#include <ucontext.h>

#include "workload.h"

static ucontext_t home, fiber;
static volatile int sink;

MEASURED void doze(int deeply)
{
	if (deeply)
		swapcontext(&fiber, &home);
	sink++;
}

int main(void)
{
	static char stack[1 << 16];

	getcontext(&fiber);
	fiber.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	fiber.uc_link = &home;
	makecontext(&fiber, (void (*)(void))doze, 1, 1);
	swapcontext(&home, &fiber);
	doze(0);
	while (access("wake", F_OK))
		usleep(10000);
	swapcontext(&home, &fiber);
	pause();
}
