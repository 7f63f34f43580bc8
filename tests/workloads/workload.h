/* What the measured programs share. */
#pragma once

#include <pthread.h>
#include <sched.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#ifdef __clang__
#define MEASURED __attribute__((noinline))
#else
#define MEASURED __attribute__((noipa))
#endif

enum {
	PAGE = 4096
};

static inline long number(int argc, char **argv, int index, long otherwise)
{
	return index < argc ? strtol(argv[index], NULL, 10) : otherwise;
}

/* With AWAIT=FILE, says that it has started and waits for the file: funcstat's --ready-file. */
static inline void await_probes(void)
{
	const char *file = getenv("AWAIT");

	if (!file)
		return;
	fclose(fopen("started", "w"));
	while (access(file, F_OK))
		usleep(2000);
}

/* Were they writable at once, a huge page of a new thread's stack could reach into them. */
static inline char *fresh_pages(size_t count)
{
	char *pages =
		(char *)mmap(NULL, count * PAGE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	madvise(pages, count * PAGE, MADV_NOHUGEPAGE);
	mprotect(pages, count * PAGE, PROT_READ | PROT_WRITE);
	return pages;
}

/* For a child that is to be killed: kill() takes the -1 of a failed fork for every process. */
static inline pid_t must_fork(void)
{
	pid_t child = fork();

	if (child < 0)
		abort();
	return child;
}

static inline void stay_on_this_cpu(void)
{
	cpu_set_t cpus;

	CPU_ZERO(&cpus);
	CPU_SET(sched_getcpu(), &cpus);
	sched_setaffinity(0, sizeof(cpus), &cpus);
}

/* Each thread is given its index. */
static inline void run_threads(long count, void *(*work)(void *))
{
	pthread_t *threads = (pthread_t *)calloc(count + 1, sizeof(*threads));

	for (long i = 0; i < count; i++)
		if (pthread_create(&threads[i], NULL, work, (void *)i))
			abort();
	for (long i = 0; i < count; i++)
		pthread_join(threads[i], NULL);
	free(threads);
}
