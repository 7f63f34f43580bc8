/* Watches the paths of targets' files, and resolves the targets again. */
#include "resolve/replacements.h"

#include <string.h>
#include <unistd.h>

#include "process/family.h"
#include "process/loader.h"
#include "support/diag.h"

/* All zero if there is none. */
static struct stat status_at(const char *root, const char *path)
{
	struct stat status = {};
	int fd = open_in_root(root, path);

	fstat(fd, &status);
	close(fd);
	return status;
}

static bool is_object(const struct stat *status, const struct object *object)
{
	return status->st_dev == object->device && status->st_ino == object->inode;
}

static bool is_same_file(const struct stat *a, const struct stat *b)
{
	return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool is_unchanged(const struct stat *a, const struct stat *b)
{
	return is_same_file(a, b) && a->st_size == b->st_size &&
	       !memcmp(&a->st_mtim, &b->st_mtim, sizeof(a->st_mtim));
}

/* An upgrade often points a link at a new file, so that is the name to watch. */
static char *path_to_watch(const char *text, const struct object *object)
{
	SCOPED char *folder = xstrndup(object->path, lbasename(object->path) - object->path);
	SCOPED_STRINGS candidates = {};
	struct spec spec;

	if (!spec_parse(&spec, text) && spec.object)
		APPEND(candidates, strchr(spec.object, '/') ? xstrdup(spec.object)
				   : loader_find_command(spec.object) ?: xstrdup(""));
	spec_free(&spec);
	APPEND(candidates, concat(folder, object->soname, NULL));
	EACH (path, candidates) {
		struct stat status = status_at(object->root, *path);

		if (is_object(&status, object))
			return xstrdup(*path);
	}
	return xstrdup(object->path);
}

static struct watched_path *path_of(struct replacements *files, const struct target *target)
{
	struct object *object = target->object;

	EACH (known, files->paths)
		if (known->objects.at[0] == object)
			return known;
	struct watched_path *watched =
		APPEND(files->paths, { path_to_watch(target->asked, object), xstrdup(object->root),
				       xstrdup(object->path) });

	APPEND(watched->objects, object);
	watched->probed = watched->seen = status_at(watched->root, watched->path);
	return watched;
}

void replacements_watch(struct replacements *files, const struct targets *targets)
{
	const struct target *last = NULL;

	EACH (target, *targets) {
		if (!target->asked ||
		    (last && last->asked == target->asked && last->object == target->object))
			continue;
		last = target;
		if (target->object)
			APPEND(path_of(files, target)->texts, target->asked);
		else
			APPEND(files->fixed, { target->asked });
	}
}

static enum file_change look_at(struct watched_path *watched)
{
	struct stat before = watched->seen;

	watched->seen = status_at(watched->root, watched->path);
	if (!watched->seen.st_ino || is_unchanged(&watched->seen, &watched->probed))
		return FILES_SAME;
	if (is_unchanged(&watched->seen, &before))
		return FILE_READY;
	return is_same_file(&watched->seen, &watched->probed) ? FILE_REWRITTEN : FILE_ARRIVING;
}

enum file_change replacements_look(struct replacements *files, const char **path)
{
	enum file_change most = FILES_SAME;

	EACH (watched, files->paths) {
		enum file_change change = look_at(watched);

		if (change > most)
			*path = watched->path;
		most = change > most ? change : most;
	}
	return most;
}

/* A service goes on with the old file until it is restarted. */
static bool is_still_run(const struct object *object)
{
	pids_t pids = processes_all();
	bool run = false;

	for (size_t i = 0; i < pids.count && !run; i++) {
		mappings_t mappings = {};

		mappings_read(&mappings, pids.at[i]);
		EACH (mapping, mappings)
			run |= mapping->inode == object->inode &&
			       !strcmp(lbasename(mapping->path), lbasename(object->path));
		mappings_free(&mappings);
	}
	free(pids.at);
	return run;
}

/* A file that is held open keeps its space on the disk. */
static void let_go(struct resolver *resolver, struct object *object)
{
	object->inode = 0;
	if (!program_has(resolver_program_of(resolver, object), object))
		catalog_remove(&resolver->catalog, object);
}

static int open_newest(struct watched_path *watched, struct resolver *resolver)
{
	bool changed = watched->seen.st_ino && !is_unchanged(&watched->seen, &watched->probed);
	objects_t old = watched->objects;
	SCOPED char *problem = NULL;

	if (!changed && old.count)
		return 0;
	watched->probed = watched->seen;
	watched->objects = (objects_t){};
	EACH (object, old) {
		bool in_place = is_object(&watched->seen, *object);

		if (!in_place && is_still_run(*object))
			APPEND(watched->objects, *object);
		else
			let_go(resolver, *object);
	}
	free(old.at);
	struct object *newest =
		catalog_add(&resolver->catalog, open_in_root(watched->root, watched->path),
			    watched->root, watched->path, &problem);

	if (!newest)
		return fail("%s", problem);
	newest->known_as = watched->known_as;
	APPEND(watched->objects, newest);
	watched->objects.at[watched->objects.count - 1] = watched->objects.at[0];
	watched->objects.at[0] = newest;
	return 0;
}

int replacements_resolve(struct replacements *files, struct resolver *resolver,
			 struct targets *targets)
{
	struct strings notes = resolver->notes;
	lookups_t lookups = {};
	int error = 0;

	targets_free(targets);
	*targets = (struct targets){};
	tails_free(&resolver->tails);
	EACH (lookup, files->fixed)
		APPEND(lookups, *lookup);
	EACH (watched, files->paths) {
		error |= open_newest(watched, resolver);
		EACH (object, watched->objects)
			EACH (text, watched->texts)
				APPEND(lookups, { *text, *object });
	}
	/* Most of them have been said of the old file. */
	resolver->notes = (struct strings){};
	error = error ?: resolver_add_lookups(resolver, &lookups, targets);
	EACH (note, resolver->notes)
		strings_add_once(&notes, *note);
	free(resolver->notes.at);
	resolver->notes = notes;
	free(lookups.at);
	return error;
}

void replacements_free(struct replacements *files)
{
	EACH (watched, files->paths) {
		free(watched->path);
		free(watched->root);
		free(watched->known_as);
		free(watched->texts.at);
		free(watched->objects.at);
	}
	free(files->paths.at);
	free(files->fixed.at);
}
