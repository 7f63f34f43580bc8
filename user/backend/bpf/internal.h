/*
 * What the files of the BPF back end share: the loaded programs, their maps, and the targets in
 * them.
 */
#pragma once

#include <bpf/bpf.h>
#include <bpf/libbpf.h>

#include "backend/backend.h"
#include "records.h"

#include "funcstat.skel.h"

enum {
	USER_TRAPS = TRAP_URETPROBE + 1,
	CALIBRATION_TARGETS = 11,
	STUB_COPIES = 4,
	CALIBRATION_SITES = CALIBRATION_TARGETS * STUB_COPIES * 2,
	MAX_SAMPLE_KEYS = 1 << 15,
};

typedef ARRAY(int) fds_t;

/* A target as the back end knows it. Its index is its id in the maps. */
struct probed {
	struct subject subject;
	struct target placed; /* only its object and its sites */
	uint32_t first_site, sites;
	uint32_t kernel_pairs;	  /* of entry and exit, which come first among the sites */
	bool calls[TRAPS][TRAPS]; /* the ways in which they can begin and end */
	bool pairs[TRAPS][TRAPS]; /* the costs that its calls need, by entry and exit */
	int fentry_slot;	  /* its first, or -1 */
	int error;		  /* from attaching */
	bool internal, starts_late, at_tracepoints;
	unsigned indirect_level;	/* of an indirect call, and else 0 */
	const struct subject *shown_as; /* of its rows, if an indirect call had led to it before */
	bool jumps;			/* it has tail calls that are followed */
	bool single_trap;		/* is both its entry and its exit */
	uint64_t address;
	branches_t branches; /* with the counts that came from hardware */
	fds_t links;	     /* if it was attached by itself */
};

/* The maps that are shared memory. */
struct arrays {
	struct site *sites;
	volatile struct cpu_state *cpus;
	struct row_label *labels;
	struct row_counts *counts_by_row;
	struct totals *totals;
	struct chunk *chunks;
	struct branch_site *branch_sites;
	volatile struct window *windows;
	struct formula *formulas;
	struct given *row_givens;
	struct share *shares;
};

struct probes {
	const struct scope *scope;
	const struct plan *plan;
	struct funcstat_bpf *bpf;
	struct settings *settings;
	volatile struct control *control;
	volatile struct status *status;
	struct arrays arrays;

	struct probed *probed; /* never moves, as rows point to the subjects */
	uint32_t targets, most_targets, site_count, most_sites, fentry_slots, tracepoint_slots;
	bool uprobe_multi, kprobe_multi, allows_uretprobes, stopped;
	fds_t links;
	fds_t user_links; /* of the planned targets, which have consecutive ids */
	struct probed *planned;
	unsigned set;	     /* of events that is on, counted from 0 */
	uint32_t generation; /* of the links that are made now */

	struct {
		uint64_t at, ns; /* the last look, and the time for which a CPU was slowed */
		struct cpu_counts *cpus; /* as they were then */
	} slowdown;

	/* Each is known only to its own file. */
	struct cpu_counters *counters;
	struct calibration *calibration;
	struct budget *budget;
	struct tail_probes *tail_probes;
	struct maintenance *maintenance;
	struct collector *collector;
	struct branch_counts *branches;
	struct record_stream *stream;
	struct samples *samples;
	struct destinations *destinations;
	struct inner_names *inner_names;
};
