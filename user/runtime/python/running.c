/*
 * Gets the GIL of a running process, on threads that then end. A thread asks for it only after it
 * has waited for 5 ms with no wake-up, so a busy program that lets go of it for an instant more
 * often than that starves a single one. Several share those wake-ups out.
 */
#include <pthread.h>
#include <unistd.h>

#include "runtime/python/agent.h"

enum {
	MOST_CONTENDERS = 32,
	PATIENCE_US = 10000,
	STEPS = 10
};

#define SHORT_INTERVAL 1e-4 /* s */

struct contest {
	bool won;
	object *interval; /* the program's own */
};

/* Each of funcstat's threads gets its turn soon from here on. */
static void hurry(struct contest *contest)
{
	contest->interval = PyObject_CallNoArgs(PySys_GetObject("getswitchinterval"));
	Py_DecRef(PyObject_CallFunction(PySys_GetObject("setswitchinterval"), "d", SHORT_INTERVAL));
	PyErr_Clear();
}

static void *contend(void *context)
{
	struct contest *contest = context;
	int state = PyGILState_Ensure();

	if (SWAP_IF(contest->won, false, true))
		hurry(contest);
	PyGILState_Release(state);
	return NULL;
}

__attribute__((visibility("default"))) void funcstat_python_enter(const char *socket)
{
	static pid_t entering; /* a child has none of these threads */
	struct contest contest = {};
	pthread_t contenders[MOST_CONTENDERS];
	int count = 0;

	if (!Py_IsInitialized || !Py_IsInitialized())
		return;
	/* Two at once would each put back the other's interval. */
	while (__atomic_exchange_n(&entering, getpid(), __ATOMIC_SEQ_CST) == getpid())
		usleep(PATIENCE_US);
	while (!LOAD(contest.won) && count < MOST_CONTENDERS &&
	       !pthread_create(&contenders[count], NULL, contend, &contest)) {
		count++;
		for (int step = 0; step < STEPS && !LOAD(contest.won); step++)
			usleep(PATIENCE_US / STEPS);
	}
	while (count)
		pthread_join(contenders[--count], NULL);
	if (Py_IsInitialized()) {
		int state = PyGILState_Ensure();

		start_session(socket, true);
		if (contest.interval)
			Py_DecRef(PyObject_CallFunction(PySys_GetObject("setswitchinterval"), "N",
							contest.interval));
		PyErr_Clear();
		PyGILState_Release(state);
	}
	STORE(entering, 0);
}
