/*
 * Sees calls by the profile function of Python 3.11. That is called for every function, and slows
 * all bytecode. The other ways there would depend on private structs, or change the code.
 */
#include <stdio.h>

#include "runtime/python/agent.h"

enum {
	ON_CALL,
	ON_RETURN = 3,
	ON_C_CALL,
	ON_C_RETURN = 6
};

enum {
	MOST_CODES = 1 << 16, /* as a program can go on making them */
	BATCH = 1 << 10
};

static const char *const profilers[] = { "_lsprof", "profile", "pyinstrument", "yappi" };
static uint64_t newest_thread;
static uint32_t unreported;
static bool calibrating, on;
static object *set_profile;

static profile_function on_event;

/* A new thread's state is made by the thread that starts it, which holds the GIL until its next
 * event. */
static void join_new_threads(void)
{
	thread_state *thread = PyInterpreterState_ThreadHead(PyInterpreterState_Get());
	uint64_t known = newest_thread;

	for (; thread && PyThreadState_GetID(thread) > known; thread = PyThreadState_Next(thread)) {
		if (PyThreadState_GetID(thread) > newest_thread)
			newest_thread = PyThreadState_GetID(thread);
		if (_PyEval_SetProfile(thread, on_event, NULL))
			PyErr_Clear();
	}
}

static struct funcstat_region *region_of(object *frame, int what)
{
	OWNED *code = PyFrame_GetCode(frame);
	const struct known_code *known = code_find(code);

	if (known || what != ON_CALL)
		return known ? known->region : NULL;
	struct funcstat_region *region = code_meet(code);

	if (region || codes_count() < MOST_CODES)
		code_keep(code, region);
	return region;
}

static bool has_profiler(void)
{
	for (size_t i = 0; i < sizeof(profilers) / sizeof(*profilers); i++)
		if (PyDict_GetItemString(PyImport_GetModuleDict(), profilers[i]))
			return true;
	return false;
}

static void note_rival(void)
{
	agent_post(POST_NOTE, "calls may be missing, as the program has a profiler of its own. "
			      "Python 3.11 takes only one at a time");
}

static void charge(void)
{
	if (++unreported < BATCH)
		return;
	agent_add_overhead(calibrating ? 0 : (uint64_t)BATCH * mark_cost[0]);
	unreported = 0;
}

static int on_event(UNUSED object *own, object *frame, int what, object *argument)
{
	/* Each thread takes its own away, as the program may have replaced that of any other. */
	if (agent_is_over() || !on) {
		end_session();
		PyEval_SetProfile(NULL, NULL);
		return 0;
	}
	size_t codes = codes_count();
	struct funcstat_region *region =
		what == ON_CALL || what == ON_RETURN ? region_of(frame, what) : NULL;

	mark_key = (uintptr_t)frame;
	if (!region)
		agent_discount();
	else if (what == ON_CALL)
		funcstat_begin(region);
	else
		funcstat_end(region);
	charge();
	if (what == ON_C_RETURN && !calibrating)
		join_new_threads();
	if ((what == ON_C_CALL && argument == set_profile) ||
	    (codes != codes_count() && !region && has_profiler()))
		note_rival();
	return 0;
}

static void calibrate(object *helpers)
{
	struct cost plain = cost_of_loop(helpers, "call_idle"),
		    code = cost_of_loop(helpers, "count");
	char note[LONGEST_POST];

	calibrating = true;
	PyEval_SetProfile(on_event, NULL);
	struct cost watched = cost_of_loop(helpers, "call_idle"),
		    slowed = cost_of_loop(helpers, "count");

	calibrating = false;
	agent_set_mark_cost(&watched, &plain, 2 * LOOP_STEPS);
	snprintf(note, sizeof(note),
		 "Python 3.11 cannot watch single functions, so all of the program is slowed: each "
		 "call by about %u ns, which is subtracted, and its bytecode about %.1f times, "
		 "which is not. Python 3.12 has no such slowdown",
		 2 * mark_cost[0], (double)slowed.values[0] / (double)(code.values[0] ?: 1));
	agent_post(POST_NOTE, note);
}

static const char *start(object *helpers)
{
	if (has_profiler())
		return "it has a profiler of its own, and Python 3.11 takes only one at a time";
	set_profile = PySys_GetObject("setprofile");
	on = true;
	calibrate(helpers);
	newest_thread = 0;
	if (!PyErr_Occurred())
		join_new_threads();
	return NULL;
}

static void stop(void)
{
	on = false;
	codes_forget(NULL);
}

const struct events by_profiling = { start, stop };
