/* syscalls CALLS: that many writes, and as many reads that each take 5 page faults. */
#include <fcntl.h>

#include "workload.h"

int main(int argc, char **argv)
{
	int zero = open("/dev/zero", O_RDWR);

	await_probes();
	for (long i = number(argc, argv, 1, 0); i > 0; i--)
		if (read(zero, fresh_pages(5), 5L * PAGE) < 0 || write(zero, "", 1) < 0)
			return 1;
	return 0;
}
