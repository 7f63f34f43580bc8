/* Watches processes' mappings for files whose probes cannot be hit. */
#include "run/audit.h"

#include <sys/stat.h>
#include <unistd.h>

#include "process/family.h"
#include "process/loader.h"
#include "process/mapping_events.h"
#include "support/system.h"
#include "support/text.h"

struct probed_file {
	const struct object *object;
	ARRAY(uint64_t) offsets; /* one for each of its targets */
	bool at_path;		 /* its path still leads to it */
	bool mapped;		 /* by some process, at some time */
	pid_t user;		 /* the last process to be seen with it, */
	struct range range;	 /* and where */
	int absences;		 /* looks in a row at which that process lacked its code */
	char *namesake;
};

struct audit {
	ARRAY(struct probed_file) files;
	pids_t pids;
	struct mapping_events events;
	bool of_command, made_code;
	uint64_t due;
	struct strings *notes;
};

static bool is_at_path(const struct object *object)
{
	struct stat status;
	int fd = open_in_root(object->root, object->path);
	bool same = !fstat(fd, &status) && status.st_ino == object->inode;

	close(fd);
	return same;
}

/* A process in a chroot has its paths from outside it. */
static bool is_of_file(const struct mapping *mapping, const struct probed_file *file)
{
	size_t length = strlen(mapping->path), own = strlen(file->object->path);

	return length >= own && (length == own || *file->object->root) &&
	       !strcmp(mapping->path + length - own, file->object->path);
}

static bool is_namesake(const char *path, const char *other)
{
	path = library_file_name(path);
	other = library_file_name(other);
	size_t stem = strcspn(path, ".");

	return stem == strcspn(other, ".") && !strncmp(path, other, stem);
}

static void note_moved(struct audit *audit, const struct probed_file *file)
{
	strings_add_once(
		audit->notes,
		formatted("process %d stopped running the code of %s from that file: it remapped "
			  "or unloaded it, or called exec. Later calls are missing",
			  file->user, lbasename(file->object->path)));
}

static void see_mapping(void *context, pid_t pid, const struct mapping *mapping)
{
	struct audit *audit = context;
	bool anonymous = !strcmp(mapping->path, "//anon"), probed = false;

	audit->made_code |= anonymous;
	EACH (file, audit->files) {
		if (anonymous && pid == file->user && mapping->range.start < file->range.end &&
		    mapping->range.end > file->range.start)
			note_moved(audit, file);
		if (!is_of_file(mapping, file))
			continue;
		file->mapped = probed = true;
		file->user = pid;
		file->range = mapping->range;
	}
	EACH (file, audit->files)
		if (!probed && !file->namesake && is_namesake(mapping->path, file->object->path))
			file->namesake = xstrdup(mapping->path);
}

/* How many of the file's targets lie outside its mappings. */
static size_t count_unmapped(const struct probed_file *file, const mappings_t *mappings)
{
	size_t count = file->offsets.count;

	EACH (mapping, *mappings)
		if (is_of_file(mapping, file))
			EACH (offset, file->offsets)
				count -= count && *offset - mapping->offset <
							  mapping->range.end - mapping->range.start;
	return count;
}

static void look_at_process(struct audit *audit, pid_t pid)
{
	mappings_t mappings = {};

	mappings_read(&mappings, pid);
	EACH (mapping, mappings)
		see_mapping(audit, pid, mapping);
	EACH (file, audit->files) {
		if (file->user != pid || !mappings.count)
			continue;
		/* A single miss can be in the middle of an exec. */
		file->absences = count_unmapped(file, &mappings) ? file->absences + 1 : 0;
		if (file->absences == 2)
			note_moved(audit, file);
	}
	mappings_free(&mappings);
}

static bool may_remap(const struct probed_file *file)
{
	return object_imports(file->object, (const char *[]){ "mremap", NULL });
}

static void look(struct audit *audit)
{
	bool all_seen = true;

	mapping_events_read(&audit->events,
			    &(struct mapping_reader){ see_mapping, .context = audit });
	EACH (pid, audit->pids)
		look_at_process(audit, *pid);
	EACH (file, audit->files) {
		all_seen &= file->mapped && (audit->made_code || !may_remap(file));
		if (file->at_path && !(file->at_path = is_at_path(file->object)))
			APPEND(*audit->notes, formatted("%s was replaced or removed during the "
							"run. Processes that start "
							"from a new file have no probes",
							lbasename(file->object->path)));
		if (file->namesake && file->offsets.count)
			strings_add_once(audit->notes,
					 formatted("a process runs %s, and not the %s that has the "
						   "probes. Give its path",
						   file->namesake, lbasename(file->object->path)));
	}
	/* The events add a little to each fork and context switch of the command. */
	if (all_seen)
		mapping_events_close(&audit->events);
}

static void add_site(struct audit *audit, const struct target *target,
		     const struct probe_site *site)
{
	const struct object *object = site_object(target, site);
	struct probed_file *file = NULL;

	EACH (known, audit->files)
		file = known->object == object ? known : file;
	file = file ?: APPEND(audit->files, { object, .at_path = is_at_path(object) });
	if (site == target->sites.at)
		APPEND(file->offsets, object_offset(object, site->address));
}

/* Adds up the targets whose code the process has moved out of their file. */
static size_t count_remapped(struct audit *audit, const struct program *program)
{
	mappings_t mappings = {};
	size_t sum = 0;

	mappings_read(&mappings, program->pid);
	EACH (file, audit->files) {
		size_t count = mappings.count && program_has(program, file->object)
				       ? count_unmapped(file, &mappings)
				       : 0;

		if (count)
			APPEND(*audit->notes, formatted("process %d has remapped the code of %zu "
							"function%s of %s, as for "
							"huge pages. No probe reaches that copy: "
							"start it without remapping",
							program->pid, count, plural((int64_t)count),
							lbasename(file->object->path)));
		file->absences = count ? 2 : 0;
		sum += count;
	}
	mappings_free(&mappings);
	return sum;
}

struct audit *audit_new(const struct targets *targets, const programs_t *programs, pid_t command,
			struct strings *notes)
{
	struct audit *audit = xmalloc(sizeof(*audit));
	bool in_vain = programs->count && targets->count;

	*audit = (struct audit){ .of_command = command, .due = now_ns() + SECOND, .notes = notes };
	EACH (target, *targets)
		EACH (site, target->sites)
			if (target->object)
				add_site(audit, target, site);
	if (command && audit->files.count) {
		APPEND(audit->pids, command);
		mapping_events_open(&audit->events, command);
	}
	EACH (program, *programs) {
		in_vain &= program->pid && count_remapped(audit, program) == targets->count;
		if (program->pid && audit->files.count)
			look_at_process(audit, *APPEND(audit->pids, program->pid));
	}
	if (!in_vain)
		return audit;
	note("%s", notes->at[notes->count - 1]);
	audit_free(audit);
	return NULL;
}

void audit_expect_replacements(struct audit *audit)
{
	EACH (file, audit->files)
		file->at_path &= !file->offsets.count;
}

void audit_poll(struct audit *audit)
{
	if (now_ns() < audit->due)
		return;
	look(audit);
	audit->due = now_ns() + SECOND;
}

void audit_finish(struct audit *audit, bool hit)
{
	look(audit);
	EACH (file, audit->files) {
		if (!audit->of_command || !file->offsets.count)
			continue;
		if (!file->mapped && !file->namesake && !audit->events.lost)
			APPEND(*audit->notes,
			       formatted("the command never loaded %s", file->object->path));
		/* The kernel does not report where mremap puts it. */
		if (file->mapped && audit->made_code && !hit && may_remap(file))
			APPEND(*audit->notes, formatted("the command made executable memory. If it "
							"remapped the code of %s "
							"there, no probe was in it",
							lbasename(file->object->path)));
	}
}

void audit_free(struct audit *audit)
{
	if (!audit)
		return;
	mapping_events_close(&audit->events);
	EACH (file, audit->files) {
		free(file->offsets.at);
		free(file->namesake);
	}
	free(audit->files.at);
	free(audit->pids.at);
	free(audit);
}
