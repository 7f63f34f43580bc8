/* Notices that the files of targets have been replaced, and finds the targets in the new ones. */
#pragma once

#include <sys/stat.h>

#include "resolve/resolve.h"

struct watched_path {
	char *path, *root;
	char *known_as;		   /* the object that reports name */
	ARRAY(const char *) texts; /* that were found in it */
	objects_t objects;	   /* the newest first, and those that processes still run */
	struct stat probed, seen;  /* what the path led to when it was resolved, and last time */
};

struct replacements {
	ARRAY(struct watched_path) paths;
	lookups_t fixed; /* in the kernel */
};

/* In the order of urgency. */
enum file_change {
	FILES_SAME,
	FILE_ARRIVING,
	FILE_REWRITTEN, /* in place, and maybe not to its end */
	FILE_READY,
};

void replacements_watch(struct replacements *files, const struct targets *targets);
enum file_change replacements_look(struct replacements *files, const char **path);
/* Nothing may use the targets meanwhile. After a failure it waits for the next change. */
int replacements_resolve(struct replacements *files, struct resolver *resolver,
			 struct targets *targets);
void replacements_free(struct replacements *files);
