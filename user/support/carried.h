/* Files that funcstat carries inside itself, and that other processes have to load or run. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

struct carried_folder {
	int fd;
	char *path; /* as a process with its root sees it */
};

/* `root` is "" for funcstat's own. These say why they fail. */
int carried_open(struct carried_folder *folder, const char *root);
void carried_close(struct carried_folder *folder);
/* Returns its path, or NULL. It stays there, under a name with its checksum. */
char *carried_write(const struct carried_folder *folder, const char *stem, const char *ending,
		    const unsigned char *bytes, size_t size);
/* All three, in funcstat's own root. */
char *carried_place(const char *stem, const char *ending, const unsigned char *bytes, size_t size);
