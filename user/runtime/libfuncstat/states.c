/* For explain: how long a thread has run, and how long it has waited for a CPU. */
#include <errno.h>
#include <stdlib.h>
#include <unistd.h>

#include "runtime/libfuncstat/internal.h"

enum {
	SHORTEST_ABSENCE = 5000 /* ns */
};

static uint64_t cpu_ns(void)
{
	struct timespec ran;

	clock_gettime(CLOCK_THREAD_CPUTIME_ID, &ran);
	return ran.tv_sec * 1000000000ULL + ran.tv_nsec;
}

/* It is opened each time, as the program may close any descriptor. */
static bool read_waited(uint64_t *waited)
{
	char text[80] = "", *second;
	long fd = SYS(openat, AT_FDCWD, (long)"/proc/thread-self/schedstat", O_RDONLY | O_CLOEXEC);
	bool known = fd >= 0 && SYS(read, fd, (long)text, sizeof(text) - 1) > 0;
	int error = errno;

	if (fd >= 0)
		SYS(close, fd);
	strtoull(text, &second, 10);
	*waited = strtoull(second, NULL, 10);
	errno = error;
	return known;
}

/* The second can only have changed if the thread has been off its CPU. */
void read_states(struct thread *thread, struct reading *reading)
{
	uint64_t ran = cpu_ns();
	int64_t away = (int64_t)(clock_ns() - ran);

	if (!thread->schedule.away || away - thread->schedule.away > SHORTEST_ABSENCE) {
		thread->schedule.known = read_waited(&thread->schedule.waited);
		thread->schedule.away = away;
	}
	reading->values[thread->states] = ran;
	reading->values[thread->states + 1] = thread->schedule.waited;
	reading->valid |= (thread->schedule.known ? 3 : 1) << thread->states;
}
