/* Searches PATH and the dynamic loader's directories. */
#include "process/loader.h"

#include <errno.h>
#include <fnmatch.h>
#include <glob.h>
#include <libgen.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

#include "support/system.h"
#include "support/text.h"

#ifdef __x86_64__
#include <sys/platform/x86.h>
#define MACHINE "x86_64"
#else
#define MACHINE "aarch64"
#endif
#define TRIPLET MACHINE "-linux-gnu"

enum {
	MOST_INCLUDES = 4
};

char *loader_find_command(const char *name)
{
	SCOPED char *folders = xstrdup(getenv("PATH") ?: "/usr/bin:/bin");

	if (strchr(name, '/'))
		return xstrdup(name);
	for (char *rest = folders, *folder; (folder = strsep(&rest, ":"));) {
		SCOPED char *path = concat(*folder ? folder : ".", "/", name, NULL);
		struct stat status;

		if (!stat(path, &status) && S_ISREG(status.st_mode) && !access(path, X_OK))
			return xstrdup(path);
	}
	return NULL;
}

static void add_folders(struct strings *folders, const char *list, const struct object *origin)
{
	SCOPED char *copy = xstrdup(list ?: ""), *path = xstrdup(origin ? origin->path : ".");
	const char *home = dirname(path);

	for (char *rest = copy, *folder; (folder = strsep(&rest, ":"));) {
		if (starts_with(folder, "$ORIGIN"))
			APPEND(*folders, concat(home, folder + strlen("$ORIGIN"), NULL));
		else if (starts_with(folder, "${ORIGIN}"))
			APPEND(*folders, concat(home, folder + strlen("${ORIGIN}"), NULL));
		else if (*folder)
			APPEND(*folders, xstrdup(folder));
	}
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_INCLUDES
static void add_configured(struct strings *folders, const char *root, const char *files, int depth)
{
	SCOPED char *pattern = concat(root, *files == '/' ? "" : "/etc/", files, NULL);
	glob_t found;

	if (depth == MOST_INCLUDES || glob(pattern, 0, NULL, &found))
		return;
	for (size_t i = 0; i < found.gl_pathc; i++) {
		struct stat status;
		bool regular = !stat(found.gl_pathv[i], &status) && S_ISREG(status.st_mode);
		SCOPED_FILE *file = regular ? fopen(found.gl_pathv[i], "re") : NULL;
		SCOPED char *line = NULL;

		for (size_t size = 0; file && getline(&line, &size, file) > 0;) {
			line[strcspn(line, "#\r\n")] = '\0';
			if (starts_with(line, "include "))
				add_configured(folders, root, line + strlen("include "), depth + 1);
			else if (*line == '/')
				APPEND(*folders, xstrdup(line));
		}
	}
	globfree(&found);
}

/* musl's loader is its libc too. */
static const char *musl_of(const struct program *program)
{
	const char *loader = program->objects.count ? program->objects.at[0]->interpreter : NULL;

	return loader && starts_with(lbasename(loader), "ld-musl") ? loader : NULL;
}

static void add_musl_folders(struct strings *folders, const char *root)
{
	size_t before = folders->count;
	SCOPED_STRINGS lines = {};

	add_configured(&lines, root, "/etc/ld-musl-" MACHINE ".path", 0);
	EACH (line, lines)
		add_folders(folders, *line, NULL);
	if (folders->count == before)
		add_folders(folders, "/lib:/usr/local/lib:/usr/lib", NULL);
}

/* The highest level of x86-64 that this CPU has, which glibc has subfolders for from 2 up. */
static int cpu_level(void)
{
#ifdef __x86_64__
	if (!CPU_FEATURE_ACTIVE(SSE4_2) || !CPU_FEATURE_ACTIVE(POPCNT))
		return 1;
	if (!CPU_FEATURE_ACTIVE(AVX2) || !CPU_FEATURE_ACTIVE(BMI2) || !CPU_FEATURE_ACTIVE(FMA))
		return 2;
	return CPU_FEATURE_ACTIVE(AVX512BW) && CPU_FEATURE_ACTIVE(AVX512DQ) ? 4 : 3;
#else
	return 1;
#endif
}

static struct strings with_hwcaps(const struct strings *plain)
{
	struct strings folders = {};

	EACH (folder, *plain) {
		for (int level = cpu_level(); level > 1; level--)
			APPEND(folders, formatted("%s/glibc-hwcaps/x86-64-v%d", *folder, level));
		APPEND(folders, xstrdup(*folder));
	}
	return folders;
}

static void add_search_path(struct strings *folders, const struct object *object, bool leading)
{
	if (object && object->search_path_leads == leading)
		add_folders(folders, object->search_path, object);
}

static struct strings library_folders(const struct program *program, const struct object *object)
{
	SCOPED char *variable = program_getenv(program, "LD_LIBRARY_PATH");
	const struct object *executable = program->objects.count ? program->objects.at[0] : NULL;
	struct strings folders = {};

	add_search_path(&folders, object, true);
	add_search_path(&folders, executable, true);
	add_folders(&folders, variable, executable);
	add_search_path(&folders, object, false);
	add_search_path(&folders, executable, false);
	if (musl_of(program)) {
		add_musl_folders(&folders, program->root);
		return folders;
	}
	add_configured(&folders, program->root, "/etc/ld.so.conf", 0);
	add_folders(&folders,
		    "/lib/" TRIPLET ":/usr/lib/" TRIPLET ":/lib64:/usr/lib64:/lib:/usr/lib", NULL);
	struct strings all = with_hwcaps(&folders);

	strings_free(&folders);
	return all;
}

struct object *loader_find_needed(struct catalog *catalog, const struct program *program,
				  const struct object *object, const char *name)
{
	SCOPED_STRINGS folders = library_folders(program, object);
	struct object *found = NULL;

	if (strchr(name, '/'))
		return catalog_try(catalog, program->root, name);
	if (musl_of(program) && starts_with(name, "libc."))
		return catalog_try(catalog, program->root, musl_of(program));
	for (size_t i = 0; !found && i < folders.count; i++) {
		SCOPED char *path = concat(folders.at[i], "/", name, NULL);

		found = catalog_try(catalog, program->root, path);
	}
	return found;
}

/* "libc" is libc.so.6 and libc-2.31.so, and not libcrypto.so or libc-client.so. */
static const char *const version_globs[] = { "", ".so.[0-9]*", ".so", "-[0-9]*.so*", ".[0-9]*" };

const char *library_file_name(const char *path)
{
	return starts_with(lbasename(path), "ld-musl") ? "libc.so" : lbasename(path);
}

static bool has_name(const struct object *object, const char *name)
{
	const char *base = library_file_name(object->path);

	for (size_t i = 0; starts_with(base, name) && i < ARRAY_SIZE(version_globs); i++)
		if (!fnmatch(version_globs[i], base + strlen(name), 0))
			return true;
	return false;
}

static struct object *search_folder(struct catalog *catalog, const char *root, const char *folder,
				    const char *name)
{
	struct object *object = NULL;

	for (size_t i = 0; !object && i < ARRAY_SIZE(version_globs); i++) {
		SCOPED char *pattern = concat(root, folder, "/", name, version_globs[i], NULL);
		glob_t found;

		if (glob(pattern, 0, NULL, &found))
			continue;
		for (size_t j = found.gl_pathc; !object && j--;)
			object = catalog_try(catalog, root, found.gl_pathv[j] + strlen(root));
		globfree(&found);
	}
	return object;
}

static struct object *search_library(struct catalog *catalog, const struct program *program,
				     const char *name)
{
	SCOPED_STRINGS folders = library_folders(program, NULL);
	struct object *found = NULL;

	/* Where plug-ins tend to be. */
	add_folders(&folders, "$ORIGIN:.", program->objects.count ? program->objects.at[0] : NULL);
	for (size_t i = 0; !found && i < folders.count; i++)
		found = search_folder(catalog, program->root, folders.at[i], name);
	return found;
}

/* The path with its folder resolved, as the file itself may be gone. */
static char *absolute(const char *path)
{
	SCOPED char *copy = xstrdup(path), *folder = realpath(dirname(copy), NULL);

	return realpath(path, NULL) ?: concat(folder ?: "", "/", lbasename(path), NULL);
}

static struct object *open_path(struct catalog *catalog, const struct program *program,
				const char *path)
{
	SCOPED char *real = absolute(path), *problem = NULL;
	const char *root = *path == '/' ? program->root : "";

	/* What the process runs, and not what has been put in its place. */
	EACH (object, program->objects)
		if (!strcmp((*object)->path, *root ? path : real))
			return *object;
	int fd = open_in_root(root, path);

	if (fd < 0 && *root)
		fd = open_in_root(root = "", path);
	if (fd < 0) {
		note("cannot open %s: %s", path, strerror(errno));
		return NULL;
	}
	struct object *object = catalog_add(catalog, fd, root, path, &problem);

	if (!object)
		note("%s", problem);
	return object;
}

struct object *loader_find_loaded(const struct program *program, const char *name)
{
	SCOPED char *library = concat("lib", name, NULL);

	EACH (object, program->objects)
		if (has_name(*object, name) || has_name(*object, library))
			return *object;
	/* Those are the names of links, mostly. */
	EACH (object, program->objects)
		if (!strcmp(name, (object == program->objects.at ? program->started_as
								 : (*object)->soname)
					  ?: ""))
			return *object;
	return NULL;
}

struct object *loader_find_object(struct catalog *catalog, const struct program *program,
				  const char *name)
{
	SCOPED char *library = concat("lib", name, NULL), *command = NULL;
	struct object *found = loader_find_loaded(program, name);

	if (found || strchr(name, '/'))
		return found ?: open_path(catalog, program, name);
	command = loader_find_command(name);
	if (command)
		return open_path(catalog, program, command);
	found = search_library(catalog, program, name) ?: search_library(catalog, program, library);
	if (!found && !access(name, F_OK))
		return open_path(catalog, program, name);
	if (!found)
		note("no program on PATH and no library is named '%s'. Give its path", name);
	return found;
}
