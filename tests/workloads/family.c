/* family MODE: calls work() in other processes and threads, or from a copy of its code. */
#include <fcntl.h>
#include <signal.h>
#include <sys/wait.h>

#include "workload.h"

static char **arguments;
static volatile long sink;

__attribute__((aligned(PAGE))) MEASURED void work(void)
{
	sink++;
}

static void *call(void *times)
{
	for (long i = 0; i < (long)times; i++)
		work();
	return NULL;
}

static void *await_and_call(void *times)
{
	await_probes();
	return call(times);
}

/* A child and a grandchild that are there before the probes, and a child that comes after. */
static void use_children(void)
{
	if (!fork()) {
		await_and_call((void *)(fork() ? 1L : 20L));
		_exit(wait(NULL) < -1);
	}
	await_probes();
	if (!fork())
		_exit(!!call((void *)300));
	while (wait(NULL) > 0)
		;
}

/* Each child is born and ends in the middle of another process's doing the same with threads. */
static void interrupt_with_children(long count)
{
	stay_on_this_cpu();
	await_probes();
	pid_t busy = must_fork();

	while (!busy)
		run_threads(1, call);
	if (sched_setscheduler(0, SCHED_FIFO, &(struct sched_param){ 1 }))
		abort();
	for (long i = 0; i < count; i++) {
		usleep(300 + i % 100 * 7);
		if (!must_fork())
			_exit(!!call((void *)1));
		wait(NULL);
	}
	kill(busy, SIGKILL);
	wait(NULL);
}

static void *exec_from_thread(void *unused)
{
	await_probes();
	execv(arguments[0], (char *[]){ arguments[0], "call", NULL });
	return unused;
}

/* As loaders of huge pages do. The file's own bytes have no breakpoints. */
static void remap(int from_file)
{
	extern char __executable_start[];
	char *copy = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			  MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);

	memcpy(copy, work, PAGE);
	if (from_file && pread(open("/proc/self/exe", O_RDONLY), copy, PAGE,
			       (char *)work - __executable_start) < 0)
		abort();
	__builtin___clear_cache(copy, copy + PAGE);
	mremap(copy, PAGE, PAGE, MREMAP_MAYMOVE | MREMAP_FIXED, work);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	pthread_t thread;

	arguments = argv;
	if (!strcmp(mode, "children")) {
		use_children();
		return 0;
	}
	if (!strcmp(mode, "interrupt")) {
		interrupt_with_children(number(argc, argv, 2, 1));
		return 0;
	}
	if (!strcmp(mode, "leave") || !strcmp(mode, "exec")) {
		pthread_create(&thread, NULL, *mode == 'l' ? await_and_call : exec_from_thread,
			       (void *)7);
		if (*mode == 'l')
			pthread_exit(NULL);
		pause();
	}
	if (!strcmp(mode, "copy") || !strcmp(mode, "reread"))
		remap(*mode == 'r');
	await_and_call((void *)7);
}
