/* syscalls CALLS: that many writes, and as many reads that each take 5 page faults. */
#include <fcntl.h>

#include "workload.h"

MEASURED long fill(int fd)
{
	return read(fd, fresh_pages(5), 5L * PAGE) < 0;
}

MEASURED long put(int fd)
{
	return write(fd, "", 1) < 0;
}

int main(int argc, char **argv)
{
	int zero = open("/dev/zero", O_RDWR);

	/* Keeps the faults of libc's code out of the calls. */
	if (getenv("AWAIT") && fill(zero))
		return 1;
	await_probes();
	for (long i = number(argc, argv, 1, 0); i > 0; i--)
		if (fill(zero) || put(zero))
			return 1;
	return 0;
}
