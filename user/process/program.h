/* The objects of a running process, or those that a command will load. */
#pragma once

#include "binary/object.h"

/* Holds each file once, however many processes or names lead to it. */
struct catalog {
	ARRAY(struct object *) objects;
	bool shadow_stack; /* for each of them */
};

/* Takes the descriptor. Returns NULL, and a reason to free, unless the object can be probed. */
struct object *catalog_add(struct catalog *catalog, int path_fd, const char *root, const char *path,
			   char **problem);

/* NULL if there is no such file, or it is no object. */
struct object *catalog_try(struct catalog *catalog, const char *root, const char *path);
void catalog_remove(struct catalog *catalog, struct object *object);
void catalog_free(struct catalog *catalog);

struct mapping {
	struct range range;
	uint64_t offset;
	char *path;
	uint64_t inode;
	char mode[5];
};

typedef ARRAY(struct mapping) mappings_t;

/* The executable mappings of files. Returns false if the process cannot be read. */
bool mappings_read(mappings_t *mappings, pid_t pid);
/* The same for all that have a name. */
bool mappings_read_named(mappings_t *mappings, pid_t pid);
void mappings_free(mappings_t *mappings);
struct object *mapping_open(struct catalog *catalog, pid_t pid, const struct mapping *mapping);

struct program {
	pid_t pid;			/* 0 for a command */
	char *root;			/* "" if it is funcstat's own */
	ARRAY(struct object *) objects; /* its executable first */
	char *started_as;		/* the name of its executable or of a link to it, or NULL */
	char *problem;			/* why its executable is not among them */
	bool complete;			/* none is missing */
	struct strings
		settings; /* "NAME=VALUE", that a command's wrappers add to its environment */
};

typedef ARRAY(struct program) programs_t;

int program_of_process(struct program *program, struct catalog *catalog, pid_t pid);
void program_of_command(struct program *program, struct catalog *catalog, const char *path,
			const struct strings *settings);
bool program_has(const struct program *program, const struct object *object);
void program_free(struct program *program);

/* A variable of the environment that the program runs in, or NULL. The caller frees it. */
char *program_getenv(const struct program *program, const char *name);
