/* What the files of probe/ share. */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <libiberty/splay-tree.h>

#include "counter/ring.h"
#include "records.h"
#include "session/session.h"

#include "counter/branch_records.h"
#include "funcstat.skel.h"

enum {
	USER_TRAPS = TRAP_URETPROBE + 1,
	CALIBRATION_TARGETS = 10,
	STUB_COPIES = 4,
	CALIBRATION_SITES = CALIBRATION_TARGETS * STUB_COPIES * 2,
	SPARE_TARGETS = 256, /* for session_add() */
	SPARE_SITES = 1 << 14,
	MAX_SAMPLE_KEYS = 1 << 15,
	MAX_DESTINATIONS = 1 << 16,
};

typedef ARRAY(int) fds_t;

/* A target as the session knows it. Its index is its id in the maps. */
struct probed {
	struct subject subject;
	uint32_t first_site, sites;
	uint32_t kernel_pairs;	  /* of entry and exit, which come first among the sites */
	bool calls[TRAPS][TRAPS]; /* the ways in which they can begin and end */
	bool pairs[TRAPS][TRAPS]; /* the costs that its calls need, by entry and exit */
	int fentry_slot;	  /* its first, or -1 */
	uint64_t misses;	  /* already counted */
	int error;		  /* from attaching */
	bool internal, starts_late;
	bool jumps;	  /* it has tail calls that are followed */
	bool single_trap; /* is both its entry and its exit */
	uint64_t address;
	branches_t branches; /* with the counts that came from hardware */
	fds_t links;	     /* if it was attached by itself */
};

/* One thread's ring of branch records, and where the last of them led. */
struct trace {
	struct ring ring;
	struct jump last;
};

struct session {
	struct plan options;
	struct funcstat_bpf *bpf;
	struct settings *settings;
	volatile struct control *control;
	volatile struct status *status;

	/* The maps that are shared memory. */
	struct site *sites;
	volatile struct cpu_state *cpus;
	struct row_label *labels;
	struct tally *tallies;
	struct totals *totals;
	struct chunk *chunks;
	struct branch_site *branch_sites;
	volatile struct window *windows;

	struct probed *probed; /* never moves, as rows point to the subjects */
	uint32_t targets, most_targets, site_count, most_sites, fentry_slots;
	bool uprobe_multi, kprobe_multi, stopped;
	fds_t links;
	int *counters; /* by value and CPU, or -1 */

	struct calibration *calibration;
	uint64_t overhead;
	uint64_t cold_calls; /* of the row that is being collected */
	struct budget *budget;
	uint64_t *ended;	       /* calls collected, by row */
	char **paths;		       /* by keyed row: what its callees have as their callers */
	ARRAY(int64_t) branch_offsets; /* by a branch's number */
	splay_tree steps;	       /* of the calls under way, by process and call */
	size_t step_count;
	ARRAY(struct trace) traces;
	uint64_t lost_jumps;
	struct ring_buffer *records;
	const struct stream_reader *reader;
	int rows_read;
	ARRAY(struct ring) rings;
	uint64_t throttled;
	hot_spots_t hot_spots;
};

/* load.c */
int programs_open(struct session *session);
int programs_load(struct session *session);
void programs_close(struct session *session);

/* probed.c */
struct probed *probed_new(struct session *session, const struct target *target);
/* What the probes add to a call, in ns, if it ends in the dearest way. */
uint64_t probed_cost(const struct session *session, const struct probed *probed);
void probed_plan_fentry(struct session *session, struct probed *probed,
			const struct target *target);
void probed_write_sites(struct session *session, struct probed *probed,
			const struct target *target);
struct bpf_program *trampoline_program(const struct session *session, int slot, bool exit);

/* attach.c: attaches targets that have consecutive ids. Failures are left in each one's `error`. */
void attach_targets(struct session *session, struct probed *first, const struct target *targets,
		    size_t count, fds_t *links);

/* Puts back the links of a target that has had them. It is safe beside collecting. */
bool attach_again(struct session *session, struct probed *probed, const struct target *target);

/* budget.c */
void budget_start(struct session *session);
void budget_stop(struct session *session);
/* Adds how much of the time since the last call its probes were on. */
void budget_collect(struct session *session, const struct probed *probed, struct row *row);
void budget_free(struct session *session);

/* counters.c */
int counters_open(struct session *session);
void counters_close(struct session *session);

/* collect.c */
void await_writers(const struct session *session, uint32_t bank);
void count_misses(struct session *session, struct probed *probed, struct row *row);

/* stream.c */
int stream_open(struct session *session);
void stream_close(struct session *session);

/* branches.c */
int branches_write(struct session *session, struct probed *probed, const struct target *target);
/* Gives the branch of a site that has one, and its function. */
struct branch *branch_of_site(const struct session *session, uint32_t site,
			      const struct probed **owner);
/* The caller frees it. */
char *goal_name(const struct session *session, pid_t pid, uint64_t address);
void branches_collect(struct session *session, struct probed *probed, struct row *row);

/* paths.c */
void paths_add_step(struct session *session, const struct step_record *step);
/* Passes the call on with its path, if it reaches the minimums. */
void paths_end_call(struct session *session, struct traced_call *call);

/* hardware.c */
int hardware_open(struct session *session);
void hardware_read_stack(struct session *session, const struct branch_stack_record *record);
void hardware_read_traces(struct session *session);

/* samples.c */
void samples_collect(struct session *session, uint32_t bank);
void samples_clear(struct session *session);
