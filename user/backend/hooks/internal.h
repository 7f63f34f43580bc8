/* What the files of the hook back end share. */
#pragma once

#include "backend/backend.h"
#include "backend/hooks/codegen/trampolines.h"
#include "backend/hooks/control_socket.h"
#include "hook_results.h"
#include "support/diag.h"

enum {
	MOST_NAMED = 3 /* in a note */
};

/* The same moment by two clocks. */
struct moment {
	uint64_t ns, ticks;
};

struct hooked_object {
	struct object *object;
	struct hook_object shared;
	/* For a running process: */
	moves_t moves;
	ARRAY(uint32_t) pages;
};

struct hooked {
	struct patcher *patcher;
	const struct plan *plan;
	struct hook_plan settings;
	ARRAY(char) draft;		   /* of the plan, until it is sealed */
	struct hooks *memory;		   /* from then on. Only this mapping can write to it */
	struct run_counters *run_counters; /* the programs can write anything to it */
	int fds[MEMORY_RESULTS];	   /* of those two */
	struct control_socket *control;
	struct execs *execs;
	struct moment opened;
	ARRAY(struct hooked_object) objects; /* as the runtime numbers them */
	struct strings files;		     /* of running processes, for naming callers */
	struct hook_reader *reader;
	bool started, stopped;
	bool misses_libraries;	   /* that some running process loads later */
	pids_t processes;	   /* the running ones that have been hooked, */
	pids_t pids_before_attach; /* and all that there were before */
	struct pauses pauses;
};

/* plan_memory.c */
hook_ref draft_add(struct hooked *hooked, const void *data, size_t size);
hook_ref draft_add_text(struct hooked *hooked, const char *text);
#define DRAFT_ADD(hooked, array) draft_add(hooked, (array).at, (array).count * sizeof(*(array).at))
/*
 * Copies the draft, the settings and the objects into sealed memory, and maps the run's counters.
 */
int plan_memory_make(struct hooked *hooked);
void plan_memory_free(struct hooked *hooked);

/* preload.c: has the command load the runtime, and says where that finds the control socket. */
int preload_prepare(struct hooked *hooked, struct strings *environment);

/* execs.c: follows the programs that a command starts, to name those that are not measured. */
struct execs *execs_watch(const struct plan *plan);
void execs_poll(struct execs *execs, struct control_socket *control);
/* Returns whether there were any. */
bool execs_note(const struct hooked *hooked);
void execs_free(struct execs *execs);

/* services.c: the functions that the runtime hooks for its own use. */
struct served {
	struct target target;
	enum hook_service at_entry, at_exits;
};

typedef ARRAY(struct served) served_t;

/* Whether a hook tells of the libraries that are loaded. A running process gets one only if it
 * needs it. */
bool services_follow_loader(const struct hooked *hooked);
int services_place(const struct hooked *hooked, served_t *served);

/*
 * running.c: puts the hooks into running processes, and takes them out of those and their children.
 */
int running_attach(struct hooked *hooked);
void running_detach(struct hooked *hooked);

/* layout.c: adds the trampolines and their sites to the draft. */
int layout_write(struct hooked *hooked);
/* What a process has in a page of an object, as its file says. */
void layout_page(const struct hooked_object *object, uint32_t at, void *page);

/* formulas.c */
void formulas_write(struct hooked *hooked);

/* reader.c */
struct hook_reader *reader_new(const struct hooked *hooked);
void reader_free(struct hook_reader *reader);
/* Keeps the rows of the processes that have ended, and lets go of their memory. */
void reader_sweep(struct hooked *hooked);
/* Has each thread call the runtime at its next hook, however long its gaps are. */
void reader_alert_threads(struct hooked *hooked);
void hooks_collect(void *self, struct profile *profile);
int hooks_read_stream(void *self, const struct stream_reader *reader);
void hooks_status(const void *self, struct session_status *status);

/* coverage_notes.c: adds a note for each thing that the hooks did not reach. */
void coverage_note(const struct hooked *hooked);
const char *hook_failure_text(uint32_t failure);

/* NULL once a process has overwritten it. */
static inline const struct run_counters *hooked_run_counters(const struct hooked *hooked)
{
	return hooked->run_counters && LOAD(hooked->run_counters->magic) == RUN_COUNTERS_MAGIC
		       ? hooked->run_counters
		       : NULL;
}

static inline bool hooked_reached_limit(const struct hooked *hooked)
{
	return hooked->started && hooked->plan->limit &&
	       LOAD(hooked->run_counters->calls.ended) >= hooked->plan->limit;
}

static inline bool hooked_attaches(const struct hooked *hooked)
{
	return hooked->patcher->attaches;
}
