/* Lists a program's objects, from its mappings or from DT_NEEDED. */
#include "process/program.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <limits.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "process/family.h"
#include "process/loader.h"
#include "support/system.h"
#include "support/text.h"

struct object *catalog_add(struct catalog *catalog, int path_fd, const char *root, const char *path,
			   char **problem)
{
	struct stat status = {};

	fstat(path_fd, &status);
	EACH (known, catalog->objects) {
		if ((*known)->device == status.st_dev && (*known)->inode == status.st_ino) {
			close(path_fd);
			return *known;
		}
	}
	SCOPED char *real = *root ? NULL : realpath(path, NULL);
	struct object *object = object_open(path_fd, root, real ?: path, problem);

	if (!object)
		return NULL;
	object->shadow_stack = catalog->shadow_stack;
	APPEND(catalog->objects, object);
	return object;
}

static struct object *add_quietly(struct catalog *catalog, int fd, const char *root,
				  const char *path)
{
	SCOPED char *problem = NULL;
	struct object *object = fd < 0 ? NULL : catalog_add(catalog, fd, root, path, &problem);

	if (problem)
		debug("%s", problem);
	return object;
}

struct object *catalog_try(struct catalog *catalog, const char *root, const char *path)
{
	return add_quietly(catalog, open_in_root(root, path), root, path);
}

void catalog_remove(struct catalog *catalog, struct object *object)
{
	size_t kept = 0;

	EACH (known, catalog->objects)
		if (*known != object)
			catalog->objects.at[kept++] = *known;
	catalog->objects.count = kept;
	object_close(object);
}

void catalog_free(struct catalog *catalog)
{
	EACH (object, catalog->objects)
		object_close(*object);
	free(catalog->objects.at);
}

static char *without_deleted(const char *path, size_t length)
{
	static const char mark[] = " (deleted)";

	if (length > strlen(mark) && starts_with(path + length - strlen(mark), mark))
		length -= strlen(mark);
	return xstrndup(path, length);
}

static bool read_mappings(mappings_t *mappings, pid_t pid, bool only_code)
{
	SCOPED char *path = formatted("/proc/%d/maps", process_live_thread(pid)), *line = NULL;
	SCOPED_FILE *file = fopen(path, "re");
	size_t size = 0;

	while (file && getline(&line, &size, file) > 0) {
		struct mapping mapping = {};
		int name = 0;

		if (sscanf(line, "%" SCNx64 "-%" SCNx64 " %4s %" SCNx64 " %*s %" SCNu64 " %n",
			   &mapping.range.start, &mapping.range.end, mapping.mode, &mapping.offset,
			   &mapping.inode, &name) == 5 &&
		    (!only_code || mapping.mode[2] == 'x') &&
		    (line[name] == '/' || line[name] == '[')) {
			mapping.path = without_deleted(line + name, strcspn(line + name, "\n"));
			APPEND(*mappings, mapping);
		}
	}
	return file;
}

bool mappings_read(mappings_t *mappings, pid_t pid)
{
	return read_mappings(mappings, pid, true);
}

bool mappings_read_named(mappings_t *mappings, pid_t pid)
{
	return read_mappings(mappings, pid, false);
}

void mappings_free(mappings_t *mappings)
{
	EACH (mapping, *mappings)
		free(mapping->path);
	free(mappings->at);
	*mappings = (mappings_t){};
}

static char *root_of(pid_t pid)
{
	SCOPED char *root = formatted("/proc/%d/root", pid);
	struct statx theirs, ours;

	if (statx(AT_FDCWD, root, 0, STATX_INO | STATX_MNT_ID, &theirs) ||
	    statx(AT_FDCWD, "/", 0, STATX_INO | STATX_MNT_ID, &ours) ||
	    (theirs.stx_mnt_id == ours.stx_mnt_id && theirs.stx_ino == ours.stx_ino))
		return xstrdup("");
	return xstrdup(root);
}

/* /proc gives the paths of a process in a chroot from outside it. */
static const char *inside(const char *root, const char *path)
{
	char outside[PATH_MAX];
	ssize_t length = *root ? readlink(root, outside, sizeof(outside)) : 0;

	return length > 1 && !strncmp(path, outside, length) && path[length] == '/' ? path + length
										    : path;
}

/* map_files leads to the very file that is mapped, even one that has since been replaced. */
struct object *mapping_open(struct catalog *catalog, pid_t pid, const struct mapping *mapping)
{
	pid = process_live_thread(pid);
	SCOPED char *link = formatted("/proc/%d/map_files/%" PRIx64 "-%" PRIx64, pid,
				      mapping->range.start, mapping->range.end);
	SCOPED char *root = root_of(pid);

	if (*mapping->path != '/')
		return NULL;
	int fd = open(link, O_PATH | O_CLOEXEC);
	const char *path = inside(root, mapping->path);

	return add_quietly(catalog, fd < 0 ? open_in_root(root, path) : fd, root, path);
}

bool program_has(const struct program *program, const struct object *object)
{
	EACH (known, program->objects)
		if (*known == object)
			return true;
	return false;
}

static void add_object(struct program *program, struct object *object)
{
	program->complete &= object != NULL;
	if (object && !program_has(program, object))
		APPEND(program->objects, object);
}

static struct strings preloads_of(const struct program *program)
{
	SCOPED char *list = program_getenv(program, "LD_PRELOAD");
	struct strings names = {};

	for (char *rest = list, *name; (name = strsep(&rest, ": "));)
		if (*name)
			APPEND(names, xstrdup(name));
	return names;
}

/* Moves the libraries of those names up behind the `placed` ones. */
static void place_next(struct program *program, const struct strings *names, size_t *placed)
{
	struct object **objects = program->objects.at;

	EACH (name, *names) {
		for (size_t i = *placed; i < program->objects.count; i++) {
			struct object *object = objects[i];

			if (strcmp(object->soname ?: "", lbasename(*name)) != 0 &&
			    strcmp(lbasename(object->path), lbasename(*name)) != 0)
				continue;
			objects[i] = objects[*placed];
			objects[(*placed)++] = object;
			break;
		}
	}
}

/* The order decides whose `free` a call reaches, and is not that of the addresses. */
static void put_in_load_order(struct program *program)
{
	SCOPED_STRINGS preloads = preloads_of(program);
	size_t placed = !!program->objects.count;

	place_next(program, &preloads, &placed);
	for (size_t i = 0; i < placed; i++)
		place_next(program, &program->objects.at[i]->needed, &placed);
}

/* A server may have written over its arguments and renamed itself, but this path lies beyond. */
static char *name_at_exec(pid_t thread)
{
	SCOPED char *auxv = formatted("/proc/%d/auxv", thread),
		    *memory = formatted("/proc/%d/mem", thread);
	SCOPED_FILE *file = fopen(auxv, "re");
	Elf64_auxv_t entry = {};
	char path[PATH_MAX] = "";

	while (file && fread(&entry, sizeof(entry), 1, file) && entry.a_type != AT_EXECFN)
		;
	int fd = open(memory, O_RDONLY | O_CLOEXEC);
	bool known = pread(fd, path, sizeof(path) - 1, (off_t)entry.a_un.a_val) > 0;

	close(fd);
	return known ? xstrdup(lbasename(path)) : read_line("/proc/%d/comm", thread);
}

int program_of_process(struct program *program, struct catalog *catalog, pid_t pid)
{
	pid_t thread = process_live_thread(pid);
	SCOPED char *link = formatted("/proc/%d/exe", thread);
	mappings_t mappings = {};
	char path[PATH_MAX];
	ssize_t length = readlink(link, path, sizeof(path));

	*program = (struct program){ .pid = pid, .root = root_of(thread), .complete = true };
	if (length < 0 && errno == EACCES)
		return fail("no permission to look into process %d. Try sudo", pid);
	program->started_as = name_at_exec(thread);
	/* A kernel thread has no executable. */
	int fd = length < 0 ? -1 : open(link, O_PATH | O_CLOEXEC);
	SCOPED char *name = without_deleted(path, length < 0 ? 0 : length);

	add_object(program, fd < 0 ? NULL
				   : catalog_add(catalog, fd, program->root,
						 inside(program->root, name), &program->problem));
	mappings_read(&mappings, pid);
	EACH (mapping, mappings)
		if (*mapping->path == '/')
			add_object(program, mapping_open(catalog, pid, mapping));
	mappings_free(&mappings);
	put_in_load_order(program);
	return 0;
}

void program_of_command(struct program *program, struct catalog *catalog, const char *path,
			const struct strings *settings)
{
	*program = (struct program){ .root = xstrdup(""),
				     .started_as = xstrdup(lbasename(path)),
				     .complete = true };
	EACH (setting, *settings)
		APPEND(program->settings, xstrdup(*setting));
	SCOPED_STRINGS preloads = preloads_of(program);

	add_object(program,
		   catalog_add(catalog, open_in_root("", path), "", path, &program->problem));
	EACH (name, preloads)
		if (program->complete)
			add_object(program, loader_find_needed(catalog, program, NULL, *name));
	/* By index, as the array grows. */
	for (size_t i = 0; i < program->objects.count; i++) {
		const struct object *object = program->objects.at[i];

		EACH (name, object->needed)
			add_object(program, loader_find_needed(catalog, program, object, *name));
	}
}

void program_free(struct program *program)
{
	free(program->root);
	free(program->started_as);
	free(program->problem);
	strings_free(&program->settings);
	free(program->objects.at);
}

char *program_getenv(const struct program *program, const char *name)
{
	SCOPED char *path = formatted("/proc/%d/environ",
				      process_live_thread(program->pid ?: getpid())),
		    *entry = NULL;
	SCOPED_FILE *file = fopen(path, "re");
	size_t size = 0;
	SCOPED char *start = concat(name, "=", NULL);

	for (size_t i = program->settings.count; i--;)
		if (starts_with(program->settings.at[i], start))
			return xstrdup(program->settings.at[i] + strlen(start));
	while (file && getdelim(&entry, &size, '\0', file) > 0)
		if (starts_with(entry, start))
			return xstrdup(entry + strlen(start));
	return NULL;
}
