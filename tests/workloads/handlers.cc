/* A signal handler throws through poke(). Linked with a static libgcc, no import shows that. */
#include <csignal>

#include "workload.h"

extern "C" MEASURED int poke(volatile int *place)
{
	return *place; // NOLINT(clang-analyzer-core.NullDereference)
}

int main()
{
	struct sigaction action = {};
	int caught = 0, value = 0;

	action.sa_handler = [](int) { throw 1; };
	action.sa_flags = SA_NODEFER;
	sigaction(SIGSEGV, &action, nullptr);
	for (int i = 0; i < 10; i++) {
		try {
			poke(i % 2 ? &value : nullptr);
		} catch (int) {
			caught++;
		}
	}
	printf("caught %d\n", caught);
}
