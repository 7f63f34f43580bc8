/* Names code objects by module and qualified name. It runs no bytecode, so no signal handler. */
#include <stdio.h>
#include <string.h>

#include "runtime/python/agent.h"

#define MAIN "__main__"

bool has_greenlets;

/* A script is known by its file, and also as __main__. */
struct module {
	char names[2][LONGEST_POST];
};

/* Either may be NULL. */
static void copy_string(object *string, char text[LONGEST_POST])
{
	copy_text(text, (string ? PyUnicode_AsUTF8(string) : NULL) ?: "", LONGEST_POST);
	PyErr_Clear();
}

static void copy_attribute(object *value, const char *name, char text[LONGEST_POST])
{
	OWNED *string = value ? PyObject_GetAttrString(value, name) : NULL;

	copy_string(string, text);
}

static void name_module(object *globals, struct module *module)
{
	char *own = module->names[0], path[LONGEST_POST];

	copy_string(globals ? PyDict_GetItemString(globals, "__name__") : NULL, own);
	*module->names[1] = '\0';
	if (strcmp(own, MAIN) != 0)
		return;
	copy_text(module->names[1], MAIN, LONGEST_POST);
	copy_attribute(PyDict_GetItemString(globals, "__spec__"), "name", own);
	copy_string(PyDict_GetItemString(globals, "__file__"), path);
	/* Once a script has come to its end, its threads go on without that. */
	if (!*path)
		copy_attribute(PyDict_GetItemString(globals, "__loader__"), "path", path);
	const char *file = basename(path);

	if (!*own)
		snprintf(own, LONGEST_POST, "%.*s", (int)strcspn(file, "."), file);
}

static bool may_want(const struct module *module)
{
	return (*module->names[0] && agent_may_want(module->names[0])) ||
	       (*module->names[1] && agent_may_want(module->names[1]));
}

/* Posts it, unless it is a class's body, a lambda or a comprehension. */
static struct funcstat_region *meet_function(object *code, const struct module *module)
{
	OWNED *flags = PyObject_GetAttrString(code, "co_flags");
	long bits = flags ? PyLong_AsLong(flags) : 0;
	struct funcstat_region *region = NULL;
	char own[LONGEST_POST], name[2 * LONGEST_POST];

	copy_attribute(code, "co_qualname", own);
	if (!(bits & CODE_IS_FUNCTION) || !*own || own[strlen(own) - 1] == '>')
		return NULL;
	for (int i = 0; i < 2 && !region; i++) {
		if (!*module->names[i])
			continue;
		snprintf(name, sizeof(name), "%s.%s", module->names[i], own);
		region = agent_region(name);
		agent_post(bits & CODE_RESUMES ? POST_RESUMABLE : POST_FUNCTION, name);
	}
	return region;
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the source nests
static void describe(object *code, const struct module *module)
{
	OWNED *constants = PyObject_GetAttrString(code, "co_consts");

	meet_function(code, module);
	for (ssize_t i = 0; constants && i < PyTuple_Size(constants); i++) {
		OWNED *type = PyObject_Type(PyTuple_GetItem(constants, i));

		if (type == &PyCode_Type)
			describe(PyTuple_GetItem(constants, i), module);
	}
}

void code_describe(object *code, object *globals)
{
	struct module module;

	name_module(globals, &module);
	describe(code, &module);
	PyErr_Clear();
}

/* A package gets more functions with each of its modules, and a script may be named like one. */
static void meet_module(object *code, object *globals, const struct module *module)
{
	bool wanted = may_want(module);

	has_greenlets |= !strcmp(module->names[0], "greenlet");
	if (wanted)
		describe(code, module);
	agent_post(wanted && !*module->names[1] && !PyDict_GetItemString(globals, "__path__")
			   ? POST_COMPLETE
			   : POST_OWNER,
		   module->names[0]);
}

struct funcstat_region *code_meet(object *code)
{
	object *globals = PyEval_GetGlobals();
	struct funcstat_region *region = NULL;
	struct module module;
	char own[LONGEST_POST];

	name_module(globals, &module);
	copy_attribute(code, "co_name", own);
	if (!strcmp(own, "<module>") && *module.names[0])
		meet_module(code, globals, &module);
	else if (may_want(&module))
		region = meet_function(code, &module);
	PyErr_Clear();
	return region;
}
