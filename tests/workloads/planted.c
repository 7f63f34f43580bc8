/* planted CAUSE [CALLS]: handle() does a little work, and in one call of 100 meets the cause. */
#include <sched.h>
#include <semaphore.h>
#include <sys/prctl.h>
#include <time.h>

#include "workload.h"

enum {
	DELAY_US = 30000,
	FAULTS = 4000
};

static volatile long sink;
static pthread_mutex_t stats_mu = PTHREAD_MUTEX_INITIALIZER;
static sem_t go, held;
static volatile int hogging;

static long now_us(void)
{
	struct timespec time;

	clock_gettime(CLOCK_MONOTONIC, &time);
	return time.tv_sec * 1000000 + time.tv_nsec / 1000;
}

MEASURED void usual_work(void)
{
	for (int i = 0; i < 2000; i++)
		sink += i;
}

MEASURED void flush(void)
{
	usleep(DELAY_US);
	sink++;
}

MEASURED void take_turn(void)
{
	pthread_mutex_lock(&stats_mu);
	pthread_mutex_unlock(&stats_mu);
	sink++;
}

MEASURED void long_loop(void)
{
	for (long end = now_us() + DELAY_US; now_us() < end;)
		for (int i = 0; i < 20000; i++)
			sink += i;
}

MEASURED void touch_pages(void)
{
	volatile char *pages = fresh_pages(FAULTS);

	for (long i = 0; i < FAULTS; i++)
		pages[i * PAGE] = 1;
	sink++;
}

MEASURED void give_way(void)
{
	for (hogging = 1, sem_post(&go); hogging;)
		sched_yield();
}

/* A loop in memory that no file backs, as a JIT makes it, with its line in the map for perf. */
static void (*compile_loop(void))(void)
{
#ifdef __x86_64__
	static const unsigned char code[] = { 0x55, 0x48, 0x89, 0xe5, 0xb9, 0,	  0,   0,
					      4,    0xff, 0xc9, 0x75, 0xfc, 0x5d, 0xc3 };
#else
	static const unsigned code[] = { 0x52a08009, 0x71000529, 0x54ffffe1, 0xd65f03c0 };
#endif
	char *memory = mmap(NULL, PAGE, PROT_READ | PROT_WRITE | PROT_EXEC,
			    MAP_PRIVATE | MAP_ANONYMOUS, -1, 0),
	     path[64];

	memcpy(memory, code, sizeof(code));
	__builtin___clear_cache(memory, memory + sizeof(code));
	sprintf(path, "/tmp/perf-%d.map", getpid());
	FILE *map = fopen(path, "w");

	fprintf(map, "%lx 1000 JS:replaced\n%lx %zx JS:*hot app.js:1\n", (long)memory, (long)memory,
		sizeof(code));
	fclose(map);
	puts(path);
	fflush(stdout);
	return (void (*)(void))memory;
}

MEASURED int handle(int request, void (*volatile cause)(void))
{
	usual_work();
	if (cause)
		cause();
	return request + (int)sink;
}

MEASURED void stats_flush(void)
{
	pthread_mutex_lock(&stats_mu);
	sem_post(&held);
	usleep(DELAY_US);
	pthread_mutex_unlock(&stats_mu);
	sink++;
}

static void *hold(void *unused)
{
	prctl(PR_SET_NAME, "holder");
	while (!sem_wait(&go))
		stats_flush();
	return unused;
}

static void *hog(void *unused)
{
	prctl(PR_SET_NAME, "hog");
	while (!sem_wait(&go)) {
		long_loop();
		hogging = 0;
	}
	return unused;
}

static void *spin(void *unused)
{
	for (;;)
		usual_work();
	return unused;
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*cause)(void);
		void *(*helper)(void *);
	} causes[] = { { "sleep", flush },
		       { "mutex", take_turn, hold },
		       { "loop", long_loop },
		       { "faults", touch_pages },
		       { "competitor", give_way, hog },
		       { "busy_sleep", flush, spin },
		       { "jit" } };
	const typeof(*causes) *chosen = causes;
	pthread_t helper;

	while (argc > 1 && strcmp(chosen->name, argv[1]) != 0)
		chosen++;
	void (*cause)(void) = chosen->cause ?: compile_loop();

	if (chosen->helper == hog || chosen->helper == spin)
		stay_on_this_cpu();
	if (chosen->helper)
		pthread_create(&helper, NULL, chosen->helper, NULL);
	await_probes();
	for (int i = 1; i <= number(argc, argv, 2, 1000); i++) {
		if (i % 100 == 0 && chosen->helper == hold && !sem_post(&go))
			sem_wait(&held);
		handle(i, i % 100 ? NULL : cause);
	}
	return 0;
}
