/*
 * Sees calls by sys.monitoring, from Python 3.12 on. Each code object reports its first start, and
 * after that only those that are wanted have events. Those of exceptions cannot be chosen so.
 */
#include "runtime/python/agent.h"

enum {
	START,
	RESUME,
	THROW,
	RETURN,
	YIELD,
	UNWIND,
	EVENTS
};

static object *monitoring, *disable;
static int tool, bits[EVENTS]; /* which differ between versions */

#define MONITORING(name, format, ...)                                                              \
	({                                                                                         \
		OWNED *result = PyObject_CallMethod(monitoring, name, format, ##__VA_ARGS__);      \
                                                                                                   \
		PyErr_Clear();                                                                     \
		result != NULL;                                                                    \
	})

static void note_frame(void)
{
	if (has_greenlets)
		mark_key = (uintptr_t)PyEval_GetFrame();
}

/* Returns whether it is wanted. */
static bool begin(object *code)
{
	const struct known_code *known = code_find(code);
	struct funcstat_region *region = known ? known->region : code_meet(code);

	if (!known &&
	    !(region && code_keep(code, region) &&
	      MONITORING("set_local_events", "iOi", tool, code, bits[RETURN] | bits[YIELD])))
		return false;
	note_frame();
	if (region)
		funcstat_begin(region);
	return true;
}

static object *on_start(UNUSED object *self, object *const *arguments, UNUSED ssize_t count)
{
	if (agent_is_over())
		end_session();
	else if (!begin(arguments[0]))
		return Py_IncRef(disable), disable;
	return none();
}

static object *on_throw(UNUSED object *self, object *const *arguments, UNUSED ssize_t count)
{
	if (code_find(arguments[0]))
		begin(arguments[0]);
	return none();
}

static object *on_end(UNUSED object *self, object *const *arguments, UNUSED ssize_t count)
{
	const struct known_code *known = code_find(arguments[0]);

	if (known && known->region) {
		note_frame();
		funcstat_end(known->region);
	}
	if (agent_is_over())
		end_session();
	return none();
}

static const struct {
	const char *name;
	struct method_definition method;
} callbacks[EVENTS] = {
	[START] = { "PY_START", { "funcstat", on_start, FAST_CALL } },
	[RESUME] = { "PY_RESUME", { "funcstat", on_start, FAST_CALL } },
	[THROW] = { "PY_THROW", { "funcstat", on_throw, FAST_CALL } },
	[RETURN] = { "PY_RETURN", { "funcstat", on_end, FAST_CALL } },
	[YIELD] = { "PY_YIELD", { "funcstat", on_end, FAST_CALL } },
	[UNWIND] = { "PY_UNWIND", { "funcstat", on_end, FAST_CALL } },
};

static bool find_events(void)
{
	OWNED *events = PyObject_GetAttrString(monitoring, "events");

	for (int i = 0; events && i < EVENTS; i++) {
		OWNED *bit = PyObject_GetAttrString(events, callbacks[i].name);

		if (!bit)
			return false;
		bits[i] = (int)PyLong_AsLong(bit);
	}
	return events;
}

static void register_callbacks(bool on)
{
	for (int i = 0; i < EVENTS; i++) {
		OWNED *callback = on ? PyCFunction_NewEx(&callbacks[i].method, NULL, NULL) : none();

		MONITORING("register_callback", "iiO", tool, bits[i], callback);
	}
}

/* The others are meant for debuggers, coverage and cProfile. */
static bool take_tool(void)
{
	for (tool = 4; tool >= 3; tool--)
		if (MONITORING("use_tool_id", "is", tool, "funcstat"))
			return true;
	return false;
}

static void calibrate(object *helpers)
{
	OWNED *idle = PyObject_GetAttrString(PyDict_GetItemString(helpers, "idle"), "__code__");
	struct cost plain = cost_of_loop(helpers, "call_idle");

	if (!plain.valid || !code_keep(idle, NULL) ||
	    !MONITORING("set_local_events", "iOi", tool, idle, bits[START] | bits[RETURN]))
		return;
	struct cost watched = cost_of_loop(helpers, "call_idle");

	agent_set_mark_cost(&watched, &plain, 2 * LOOP_STEPS);
}

static const char *start(object *helpers)
{
	bool again = monitoring;

	if (!again) {
		Py_IncRef(monitoring = PySys_GetObject("monitoring"));
		disable = PyObject_GetAttrString(monitoring, "DISABLE");
	}
	if (!find_events())
		return "its sys.monitoring lacks an event that the agent needs";
	if (!take_tool())
		return "other tools have taken the places in its sys.monitoring";
	register_callbacks(true);
	calibrate(helpers);
	if (PyErr_Occurred())
		return NULL;
	MONITORING("set_events", "ii", tool,
		   bits[START] | bits[RESUME] | bits[THROW] | bits[UNWIND]);
	/* Code that an earlier run did not want has had its events disabled. */
	if (again)
		MONITORING("restart_events", NULL);
	return NULL;
}

static void unwatch(object *code)
{
	MONITORING("set_local_events", "iOi", tool, code, 0);
}

static void stop(void)
{
	MONITORING("set_events", "ii", tool, 0);
	codes_forget(unwatch);
	register_callbacks(false);
	MONITORING("free_tool_id", "i", tool);
}

const struct events by_monitoring = { start, stop };
