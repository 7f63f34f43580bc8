/*
 * scribbles SEED: a child that has become another user overwrites all the shared memory that it can
 * reach. Its parent marks and calls work() before and after that, and then in a new program.
 */
#include <fcntl.h>
#include <stdint.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "funcstat.h"
#include "workload.h"

enum {
	MOST_BYTES = 64 << 20
};

static volatile long sink;
static long seed;

MEASURED void work(void)
{
	FUNCSTAT_SCOPE("marked");

	sink++;
}

MEASURED void decoy(void)
{
	sink++;
}

static void *call(void *unused)
{
	for (int i = 0; i < 100; i++)
		work();
	return unused;
}

/* By the seed: all ones, any numbers, or small ones that pass for places. Some spare the start. */
static void overwrite(uint32_t *words, size_t size)
{
	for (size_t i = seed / 3 % 2 * 2; i < size / sizeof(*words) && i < MOST_BYTES / 4; i++)
		words[i] = seed % 3 == 0   ? UINT32_MAX
			   : seed % 3 == 1 ? mrand48()
					   : lrand48() % 1024;
}

static void overwrite_mappings(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");

	for (char line[512], *rest; fgets(line, sizeof(line), maps);) {
		size_t start = strtoul(line, &rest, 16),
		       size = strtoul(rest + 1, &rest, 16) - start;

		if (rest[4] == 's' && !mprotect((void *)start, size, PROT_READ | PROT_WRITE))
			overwrite((uint32_t *)start, size);
	}
}

static void overwrite_descriptors(void)
{
	struct stat file;

	for (int fd = STDERR_FILENO + 1; fd < 1024; fd++) {
		void *mapped = fstat(fd, &file) ? MAP_FAILED
						: mmap(NULL, file.st_size, PROT_READ | PROT_WRITE,
						       MAP_SHARED, fd, 0);

		if (mapped != MAP_FAILED)
			overwrite(mapped, file.st_size);
	}
}

int main(int argc, char **argv)
{
	int status;

	call(NULL);
	if (argc < 2)
		return 0;
	srand48(seed = number(argc, argv, 1, 0));
	if (!must_fork()) {
		if (setuid(65534))
			abort();
		decoy();
		overwrite_descriptors();
		overwrite_mappings();
		_exit(0);
	}
	if (wait(&status) < 0 || status)
		abort();
	run_threads(1, call);
	execl(argv[0], argv[0], NULL);
	return 1;
}
