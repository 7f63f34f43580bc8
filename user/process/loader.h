/* Finds programs and libraries by name, where the shell and the dynamic loader would. */
#pragma once

#include "process/program.h"

/* The path of a command, or NULL. The caller frees it. */
char *loader_find_command(const char *name);

/* The library that an object of the program needs, or NULL. */
struct object *loader_find_needed(struct catalog *catalog, const struct program *program,
				  const struct object *object, const char *name);

/* The name by which a library is known, which for musl's libc is not that of its file. */
const char *library_file_name(const char *path);

/* The program's object of that name, or NULL. */
struct object *loader_find_loaded(const struct program *program, const char *name);

/* The object that a target names. Reports why, if there is none. */
struct object *loader_find_object(struct catalog *catalog, const struct program *program,
				  const char *name);
