/*
 * The Python agent's start and end. It has no thread that lasts, as Python warns of those at a
 * fork. So it leaves at the first event after funcstat has gone.
 */
#include "runtime/python/agent.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>

enum {
	ROUNDS = 20
};

extern const char helpers_source[];

static const struct events *events; /* of the session, or NULL */

static const char *text_of(object *string)
{
	const char *text = PyUnicode_AsUTF8(string);

	PyErr_Clear();
	return text ?: "";
}

static object *post(UNUSED object *self, object *const *arguments, UNUSED ssize_t count)
{
	agent_post(PyLong_AsLong(arguments[0]), text_of(arguments[1]));
	return none();
}

static object *may_want(UNUSED object *self, object *const *arguments, UNUSED ssize_t count)
{
	return Py_BuildValue("i", agent_may_want(text_of(arguments[0])));
}

static object *lacks_match(UNUSED object *self, UNUSED object *const *arguments,
			   UNUSED ssize_t count)
{
	return Py_BuildValue("i", agent_lacks_match());
}

static object *describe(UNUSED object *self, object *const *arguments, UNUSED ssize_t count)
{
	code_describe(arguments[0], arguments[1]);
	return none();
}

/* Returns their globals, or NULL. */
static object *load_helpers(void)
{
	static const struct method_definition methods[] = { { "post", post, FAST_CALL },
							    { "may_want", may_want, FAST_CALL },
							    { "lacks_match", lacks_match,
							      FAST_CALL },
							    { "describe", describe, FAST_CALL } };
	static object *loaded;
	OWNED *helpers = loaded ? NULL : Py_BuildValue("{}");

	for (size_t i = 0; helpers && i < sizeof(methods) / sizeof(*methods); i++) {
		OWNED *function = PyCFunction_NewEx(&methods[i], NULL, NULL);

		if (!function || PyDict_SetItemString(helpers, methods[i].name, function))
			return NULL;
	}
	OWNED *result =
		helpers ? PyRun_StringFlags(helpers_source, FILE_INPUT, helpers, helpers, NULL)
			: NULL;

	if (result)
		Py_IncRef(loaded = helpers);
	return loaded;
}

static bool run_loop(void *loop)
{
	OWNED *result = PyErr_Occurred() ? NULL : PyObject_CallFunction(loop, "i", LOOP_STEPS);

	return result;
}

struct cost cost_of_loop(object *helpers, const char *name)
{
	return agent_least_cost(run_loop, PyDict_GetItemString(helpers, name), ROUNDS);
}

void end_session(void)
{
	const struct events *ending = events;
	int error = errno;

	events = NULL;
	if (ending) {
		ending->stop();
		agent_leave();
	}
	errno = error;
}

static bool lacks_gil(void)
{
	object *flags = PySys_GetObject("abiflags");

	return flags && strchr(text_of(flags), 't');
}

static const char *watch(object *helpers)
{
	const struct events *chosen =
		PySys_GetObject("monitoring") ? &by_monitoring : &by_profiling;

	has_greenlets = PyDict_GetItemString(PyImport_GetModuleDict(), "greenlet");
	const char *problem = chosen->start(helpers);

	events = problem ? NULL : chosen;
	return problem;
}

static const char *begin_session(int connection, bool running)
{
	bool only_lists;

	if (!&Py_Version || Py_Version < PYTHON_3_11 || lacks_gil())
		return "it takes CPython 3.11 or later, with the GIL";
	if (agent_is_over())
		end_session();
	const char *problem = agent_join(connection, &only_lists);

	if (problem)
		return problem;
	object *helpers = load_helpers();
	OWNED *prepared = helpers ? PyObject_CallFunction(PyDict_GetItemString(helpers, "prepare"),
							  "ii", running, only_lists)
				  : NULL;

	if (prepared && !only_lists)
		problem = watch(helpers);
	if (problem || (only_lists && running))
		agent_leave();
	return problem ?: PyErr_Occurred() ? "the agent met an exception as it started" : NULL;
}

/* A command that starts after funcstat has ended finds nobody. */
void start_session(const char *socket, bool running)
{
	int connection = agent_connect(socket);

	if (connection >= 0)
		agent_answer(connection, begin_session(connection, running));
	/* A KeyboardInterrupt is the program's. */
	if (PyErr_Occurred() && (running || PyErr_ExceptionMatches(PyExc_Exception)))
		PyErr_Clear();
}

static int start_once_ready(void *socket)
{
	if (!Py_IsInitialized())
		return Py_AddPendingCall(start_once_ready, socket), 0;
	start_session(socket, false);
	return PyErr_Occurred() ? -1 : 0;
}

static object *(*start_codecs)(void);

static object *before_codecs(void)
{
	static bool seen;

	if (!seen)
		Py_AddPendingCall(start_once_ready, strdup(getenv(PYTHON_VARIABLE) ?: ""));
	seen = true;
	return start_codecs();
}

/* In a command. Python starts this built-in module shortly before it is ready, with any options. */
__attribute__((constructor)) static void await_python(void)
{
	if (!secure_getenv(PYTHON_VARIABLE) || !&PyImport_Inittab || !Py_IsInitialized ||
	    Py_IsInitialized())
		return;
	for (struct builtin_module *module = PyImport_Inittab; module->name; module++) {
		if (!strcmp(module->name, "_codecs")) {
			start_codecs = module->start;
			module->start = before_codecs;
		}
	}
}
