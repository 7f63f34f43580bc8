/* What the files of the hook back end share. The program can write anything to `memory`. */
#pragma once

#include "hooks.h"
#include "patch/trampolines.h"
#include "session/backend.h"
#include "support/diag.h"

enum {
	LEAST_MEMORY = 64 << 20,
	MOST_MEMORY = 512 << 20
};

/* The same moment by two clocks. */
struct moment {
	uint64_t ns, ticks;
};

struct hooked_object {
	const struct object *object;
	/* For a running process: */
	uint64_t low;
	moves_t moves;
	ARRAY(uint32_t) pages;
};

struct hooked {
	const struct plan *plan;
	int fd;
	struct hooks *memory;
	struct hook_plan settings; /* as they were written there */
	uint64_t units;
	struct moment opened;
	ARRAY(struct hooked_object) objects; /* as the runtime numbers them */
	struct subject *subjects;	     /* for each target of the runtime, once it is known */
	struct hook_reader *reader;
	uint64_t read; /* records */
	bool started, stopped;
	pids_t processes; /* the running ones that have been hooked, */
	pids_t elders;	  /* and all that there were before */
	struct pauses pauses;
};

/* preload.c: has the command load the runtime, which finds the memory by its descriptor. */
int preload_prepare(struct strings *environment, int fd);

/* running.c: puts the hooks into running processes, and takes them out of those and their children.
 */
int running_attach(struct hooked *hooked);
void running_detach(struct hooked *hooked);

/* layout.c: writes the trampolines and their sites to the memory. */
int layout_write(struct hooked *hooked);
/* What a process has in a page of an object, as its file says. */
void layout_page(const struct hooked_object *object, uint32_t at, void *page);

/* formulas.c */
int formulas_write(struct hooked *hooked);

/* results.c */
struct hook_reader *reader_new(const struct hooked *hooked);
void reader_free(struct hook_reader *reader);
void hooks_collect(void *self, struct profile *profile);
int hooks_read_stream(void *self, const struct stream_reader *reader);
void hooks_status(const void *self, struct session_status *status);

/* gaps.c: adds a note for each thing that the hooks did not reach. */
void gaps_note(const struct hooked *hooked);
const char *hook_failure_text(uint32_t failure);

/* NULL unless all of it is inside the memory. */
static inline void *hooked_at(const struct hooked *hooked, hook_ref ref, size_t size)
{
	return ref && (uint64_t)ref * HOOK_UNIT + size <= hooked->units * HOOK_UNIT
		       ? hooks_at(hooked->memory, ref)
		       : NULL;
}

static inline bool hooked_attaches(const struct hooked *hooked)
{
	return hooked->plan->patcher->attaches;
}

static inline size_t hooked_subjects(const struct hooked *hooked)
{
	return hooked->settings.targets + 1 + HOOK_REGIONS;
}
