/*
 * The part of CPython's C API that the agent uses. One file serves every version, so it takes no
 * header of Python's. The only structs are two of the stable ABI. All is weak, as a command's other
 * programs load the agent too.
 */
#pragma once

#include <stdint.h>
#include <sys/types.h>

#define PYTHON extern __attribute__((weak, visibility("default")))

typedef struct object object;
typedef struct thread_state thread_state;
typedef struct interpreter interpreter;
typedef object *python_function(object *self, object *const *arguments, ssize_t count);
typedef int profile_function(object *own, object *frame, int what, object *argument);

struct method_definition {
	const char *name;
	python_function *function;
	int flags;
	const char *text;
};

struct builtin_module {
	const char *name;
	object *(*start)(void);
};

enum {
	FAST_CALL = 0x80,
	FILE_INPUT = 257,
	CODE_IS_FUNCTION = 1,
	CODE_RESUMES = 0x20 | 0x80 | 0x200,
	PYTHON_3_11 = 0x030b0000,
};

// NOLINTBEGIN(bugprone-reserved-identifier)
PYTHON object _Py_NoneStruct, PyCode_Type;
PYTHON int _PyEval_SetProfile(thread_state *thread, profile_function *function, object *own);
// NOLINTEND(bugprone-reserved-identifier)
PYTHON const unsigned long Py_Version;
PYTHON struct builtin_module *PyImport_Inittab;
PYTHON object *PyExc_Exception;

PYTHON int Py_IsInitialized(void);
PYTHON int Py_AddPendingCall(int (*function)(void *), void *argument);
PYTHON int PyGILState_Ensure(void);
PYTHON void PyGILState_Release(int state);
PYTHON void Py_IncRef(object *value), Py_DecRef(object *value);
PYTHON object *PyErr_Occurred(void);
PYTHON int PyErr_ExceptionMatches(object *type);
PYTHON void PyErr_Clear(void);
PYTHON object *PyRun_StringFlags(const char *source, int start, object *globals, object *locals,
				 void *flags);
PYTHON object *Py_BuildValue(const char *format, ...);
PYTHON object *PyCFunction_NewEx(const struct method_definition *method, object *self,
				 object *module);
PYTHON object *PyObject_GetAttrString(object *value, const char *name);
PYTHON object *PyObject_CallMethod(object *value, const char *name, const char *format, ...);
PYTHON object *PyObject_CallFunction(object *function, const char *format, ...);
PYTHON object *PyObject_Type(object *value);
PYTHON object *PyDict_GetItemString(object *dictionary, const char *key);
PYTHON int PyDict_SetItemString(object *dictionary, const char *key, object *value);
PYTHON ssize_t PyTuple_Size(object *tuple);
PYTHON object *PyTuple_GetItem(object *tuple, ssize_t index);
PYTHON const char *PyUnicode_AsUTF8(object *text);
PYTHON long PyLong_AsLong(object *number);
PYTHON object *PyObject_CallNoArgs(object *function);
PYTHON object *PySys_GetObject(const char *name);
PYTHON object *PyImport_GetModuleDict(void);
PYTHON object *PyEval_GetGlobals(void), *PyEval_GetFrame(void), *PyFrame_GetCode(object *frame);
PYTHON void PyEval_SetProfile(profile_function *function, object *own);
PYTHON interpreter *PyInterpreterState_Get(void);
PYTHON thread_state *PyInterpreterState_ThreadHead(interpreter *own),
	*PyThreadState_Next(thread_state *thread);
PYTHON uint64_t PyThreadState_GetID(thread_state *thread);

static inline void release_object(object **value)
{
	Py_DecRef(*value);
}

/* A new reference, or NULL, that is given up with its scope. */
#define OWNED __attribute__((cleanup(release_object))) object

static inline object *none(void)
{
	Py_IncRef(&_Py_NoneStruct);
	return &_Py_NoneStruct;
}
