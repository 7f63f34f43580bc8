/* Swaps the maps' banks, and turns their rows into a profile's. */
#include "backend/bpf/collect.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <unistd.h>

#include "backend/bpf/branch_counts.h"
#include "backend/bpf/budget.h"
#include "backend/bpf/calibration.h"
#include "backend/bpf/destinations.h"
#include "backend/bpf/links.h"
#include "backend/bpf/samples.h"
#include "backend/bpf/stream.h"
#include "backend/bpf/targets.h"
#include "backend/bpf/tracepoints.h"
#include "backend/callers.h"
#include "binary/kernel_code.h"
#include "profile/drain.h"
#include "profile/tree.h"
#include "support/system.h"

/* What is known of one of the maps' rows. */
struct known_row {
	uint64_t ended;
	bool joined_late;
	const struct subject *subject; /* of a keyed row, once that is described */
	char *path;	 /* of a keyed row in a tree: what its callees have as their parent */
	labels_t labels; /* of a keyed row */
};

struct collector {
	struct known_row *rows;
	uint64_t *misses; /* by target: those already counted */
	uint64_t overhead, tail_overhead, nesting_overhead;
	uint64_t left_out[LEFT_OUT]; /* those already counted */
	/* Taken once for all rows, as each is a sort. */
	struct doubt doubts[TRAPS][TRAPS][MAX_VALUES];
	double cold_factor;
	bool hit;
};

/* A row on its way to the profile. */
struct drained {
	struct row row;
	uint64_t cold;		     /* in COLD_STEPS of a call */
	uint64_t probes[MAX_VALUES]; /* what nested probes cost */
};

struct collector *collector_new(const struct probes *probes)
{
	struct collector *collector = xmalloc(sizeof(*collector));

	*collector = (struct collector){ xcalloc(probes->settings->rows, sizeof(struct known_row)),
					 xcalloc(probes->most_targets, sizeof(uint64_t)) };
	return collector;
}

void collector_free(struct probes *probes)
{
	struct collector *collector = probes->collector;

	if (!collector)
		return;
	for (uint32_t i = probes->settings->first_keyed_row; i < probes->settings->rows; i++) {
		free(collector->rows[i].path);
		labels_free(&collector->rows[i].labels);
	}
	free(collector->rows);
	free(collector->misses);
	free(collector);
}

static bool reached_limit(const struct probes *probes)
{
	return probes->settings->limit && probes->status->calls.ended >= probes->settings->limit;
}

static void await_writers(const struct probes *probes, uint32_t bank)
{
	atomic_thread_fence(memory_order_seq_cst);
	for (uint32_t cpu = 0; cpu < probes->settings->cpus; cpu++)
		while (probes->arrays.cpus[cpu].writers[bank])
			usleep(50);
	atomic_thread_fence(memory_order_seq_cst);
}

static void drain_row(struct probes *probes, uint32_t id, uint32_t bank, struct drained *into)
{
	const struct settings *settings = probes->settings;
	uint32_t slot = id * settings->banks + bank;
	struct row_counts *row_counts = &probes->arrays.counts_by_row[slot];
	uint64_t *ended = &probes->collector->rows[id].ended;
	struct row *row = &into->row;

	*ended -= row_calls(row) + row->below_min;
	if (row_counts->dirty) {
		row_counts->dirty = false;
		for (int reason = 0; reason < REASONS; reason++)
			row->unmeasured[reason] += TAKE(row_counts->unmeasured[reason]);
		row->cut_short += TAKE(row_counts->cut_short);
		row->below_min += TAKE(row_counts->below);
		into->cold += TAKE(row_counts->cold);
		for (uint32_t v = 0; settings->per && v < settings->values; v++)
			share_drain(&row->shares[v],
				    &probes->arrays.shares[slot * settings->values + v]);
		for (uint32_t v = 0; v < settings->values; v++)
			into->probes[v] +=
				histogram_drain(&row->values[v],
						&probes->arrays.totals[slot * settings->values + v],
						probes->arrays.chunks, settings->chunks);
	}
	*ended += row_calls(row) + row->below_min;
	/* -n asks for calls that have ended, and no others. */
	if (probes->stopped && !reached_limit(probes))
		row->unmeasured[REASON_IN_FLIGHT] +=
			(int64_t)(probes->arrays.counts_by_row[slot - bank].entered - *ended);
}

/* The kernel skips a program that is already running on the CPU, and counts that. */
static int64_t new_misses(struct probes *probes, const struct probed *probed)
{
	const struct settings *settings = probes->settings;
	uint64_t *counted = &probes->collector->misses[probed->subject.order], before = *counted;

	/* The kernel's count of misses does not say which process they were in. */
	if ((probed->fentry_slot < 0 && !probed->at_tracepoints) || reached_limit(probes) ||
	    settings->members_only || settings->one_cgroup || settings->some_cpus)
		return 0;
	*counted = tracepoints_missed(probes, probed);
	for (int i = 0; i < (int)probed->kernel_pairs; i++)
		*counted += program_misses(bpf_program__fd(
			trampoline_program(probes, probed->fentry_slot + i, false)));
	return (int64_t)(*counted - before);
}

static uint64_t noise_of(const struct probes *probes, const struct probed *probed, uint32_t v,
			 double nested, double coldness)
{
	double own = 0, share = 0;
	int64_t floor = 0;

	for (int entry = 0; entry < TRAPS; entry++) {
		for (int exit = 0; exit < TRAPS; exit++) {
			if (!probed->calls[entry][exit])
				continue;
			struct doubt doubt = probes->collector->doubts[entry][exit][v];

			own = MAX(own, (double)doubt.floor + coldness * (double)doubt.cold);
			share = MAX(share, doubt.nested);
			floor = MAX(floor, probes->control->costs[entry][exit][v].floor);
		}
	}
	uint64_t error = (uint64_t)(own + share * nested);

	/* With nothing subtracted, the probes' cost comes on top. */
	return noise_bound(error) + (probes->plan->raw && error ? floor + (uint64_t)nested : 0);
}

static void add_row(struct probes *probes, const struct probed *probed, struct profile *profile,
		    struct drained *drained)
{
	struct row *row = &drained->row;
	double calls = (double)row->values[0].count, cold = (double)drained->cold / COLD_STEPS;
	int64_t all = row_calls(row) + (int64_t)row->below_min;
	uint64_t cost = all ? probed_cost(probes, probed) : 0;

	for (uint32_t v = 0; calls && v < probes->settings->values; v++)
		row->values[v].noise = noise_of(probes, probed, v,
						(double)drained->probes[v] / calls, cold / calls);
	row->subtracted = drained->probes[0] + (uint64_t)MAX(row->values[0].floor, 0);
	row->started_late = probed->starts_late ? row->values[0].count : 0;
	if (calls)
		row->overhead = drained->probes[0] +
				(uint64_t)((double)cost *
					   (calls + cold * (probes->collector->cold_factor - 1)));
	probes->collector->overhead += MAX(all, 0) * cost;
	APPEND(profile->rows, *row);
}

static void collect_plain(struct probes *probes, uint32_t bank, struct profile *profile)
{
	uint32_t shards = probes->settings->shards;

	for (uint32_t target = 0; target < probes->targets; target++) {
		struct probed *probed = &probes->probed[target];
		struct drained drained = { .row.subject = probed->shown_as ?: &probed->subject };

		if (probed->internal || probed->error)
			continue;
		for (uint32_t shard = 0; shard < shards; shard++)
			drain_row(probes, target * shards + shard, bank, &drained);
		drained.row.unmeasured[REASON_MISSED] += new_misses(probes, probed);
		budget_collect(probes, probed, &drained.row);
		if (probes->stopped)
			probes->collector->overhead +=
				branches_collect(probes, probed, &drained.row);
		if (!probed->indirect_level || !row_is_empty(&drained.row))
			add_row(probes, probed, profile, &drained);
	}
}

static struct label describe_label(const struct probes *probes, size_t split,
				   const struct row_label *label)
{
	const struct row_key *key = &label->key;
	enum split kind = probes->plan->splits.at[split];

	switch (kind) {
	case SPLIT_CPU:
		return label_of_cpu(key->cpu);
	case SPLIT_CGROUP:
		return (struct label){ kind,
				       cgroup_path(key->cgroup)
					       ?: formatted("cgroup %llu", key->cgroup),
				       key->cgroup };
	case SPLIT_CALLER:
		/* A return address is just past its call, which may end the function. */
		return label_of_call(probes->plan->splits.names[split],
				     symbolizer_find(probes->plan->symbolizer, (pid_t)key->pid,
						     key->caller - 1));
	default:
		return label_of_task(kind, kind != SPLIT_PROCESS ? label->thread : label->process,
				     key->pid, key->tid);
	}
}

static void add_labels(const struct probes *probes, uint32_t index, labels_t *labels)
{
	const struct plan *plan = probes->plan;
	labels_t values = splits_have(&plan->splits, SPLIT_VALUE)
				  ? query_labels(plan->query, &probes->arrays.row_givens[index])
				  : (labels_t){};
	size_t next = 0;

	EACH (kind, plan->splits)
		APPEND(*labels, *kind == SPLIT_VALUE && next < values.count
					? values.at[next++]
					: describe_label(probes, kind - plan->splits.at,
							 &probes->arrays.labels[index]));
	free(values.at);
}

/* A row is made after the one around it, so that one is known by now. */
static void describe_row(struct probes *probes, uint32_t id, struct row *row)
{
	const struct row_label *label =
		&probes->arrays.labels[id - probes->settings->first_keyed_row];
	struct known_row *known = &probes->collector->rows[id];
	bool inside = label->key.parent != NO_ROW;
	const struct known_row *around = &probes->collector->rows[inside ? label->key.parent : id];

	const struct probed *probed = &probes->probed[label->key.target];

	row->subject = known->subject ?: probed->indirect_level ? destination_subject(probes, &label->key) : probed->shown_as ?: &probed->subject;
	if (probes->settings->tree)
		row->parent = xstrdup(!inside ? "" : around->path ?: "others" PATH_MARK);
	if (!known->subject) {
		known->subject = row->subject;
		known->path = row->parent ? tree_path(row->parent, row->subject->name) : NULL;
		if (inside && !probes->plan->split_on_demand)
			known->labels = labels_copy(&around->labels);
		if (label->key.labelled)
			add_labels(probes, id - probes->settings->first_keyed_row, &known->labels);
	}
	row->labels = labels_copy(&known->labels);
	row->joined_late = known->joined_late =
		inside && label->key.parent >= probes->settings->first_keyed_row &&
		(around->joined_late ||
		 probes->arrays.labels[label->key.parent - probes->settings->first_keyed_row]
			 .blind);
}

static uint32_t keyed_rows_end(const struct probes *probes)
{
	return MIN(probes->settings->first_keyed_row + probes->status->rows,
		   probes->settings->rows);
}

static void collect_keyed(struct probes *probes, uint32_t bank, struct profile *profile)
{
	for (uint32_t id = probes->settings->first_keyed_row, end = keyed_rows_end(probes);
	     id < end; id++) {
		struct drained drained = {};

		/* Its label may not be written yet. */
		if (!probes->arrays.counts_by_row[id * probes->settings->banks].entered)
			continue;
		drain_row(probes, id, bank, &drained);
		/* In a tree, a caller that has not ended yet holds its callees. */
		if (row_is_empty(&drained.row) && !probes->settings->tree)
			continue;
		describe_row(probes, id, &drained.row);
		add_row(probes,
			&probes->probed[probes->arrays
						.labels[id - probes->settings->first_keyed_row]
						.key.target],
			profile, &drained);
	}
}

static uint64_t cost_of_tail_probes(const struct probes *probes)
{
	uint64_t sum = 0;

	for (int trap = 0; trap < TRAPS; trap++) {
		int64_t each = calibration_cost(probes->calibration, trap, trap) / 2;

		for (uint32_t cpu = 0; cpu < probes->settings->cpus; cpu++)
			sum += probes->arrays.cpus[cpu].tail_probes[trap] * each;
	}
	return sum;
}

/*
 * A call inside another costs more than the outermost one that a row's cost is of. And a callee
 * traps also where it is under no target.
 */
static uint64_t cost_of_nesting(const struct probes *probes)
{
	uint64_t sum = 0;

	for (int entry = 0; entry < TRAPS; entry++) {
		int64_t alone = calibration_trap_cost(probes->calibration, entry);

		for (uint32_t cpu = 0; cpu < probes->settings->cpus; cpu++) {
			sum += probes->arrays.cpus[cpu].outside[entry] * alone;
			for (int exit = 0; exit < TRAPS; exit++)
				sum += probes->arrays.cpus[cpu].nested[entry][exit] *
				       calibration_nesting(probes->calibration, entry, exit);
		}
	}
	return sum;
}

static void collect_left_out(struct probes *probes, struct profile *profile)
{
	struct collector *collector = probes->collector;
	uint64_t cost = 0;

	for (uint32_t i = 0; probes->settings->formulas && i < probes->targets; i++)
		cost = probes->probed[i].internal
			       ? cost
			       : MAX(cost, probed_cost(probes, &probes->probed[i]));
	for (uint32_t i = 0; probes->stopped && i < probes->targets; i++)
		profile->unbegun += probes->arrays
					    .counts_by_row[(size_t)i * probes->settings->shards *
							   probes->settings->banks]
					    .unbegun;
	for (int verdict = 0; verdict < LEFT_OUT; verdict++) {
		uint64_t calls = -collector->left_out[verdict];

		for (uint32_t cpu = 0; cpu < probes->settings->cpus; cpu++)
			calls += probes->arrays.cpus[cpu].left_out[verdict];
		collector->left_out[verdict] += calls;
		collector->overhead += calls * cost;
		profile->left_out[verdict] += calls;
	}
}

static void read_calibration(struct probes *probes)
{
	for (int entry = 0; entry < TRAPS; entry++)
		for (int exit = 0; exit < TRAPS; exit++)
			for (uint32_t v = 0; v < probes->settings->values; v++)
				probes->collector->doubts[entry][exit][v] =
					calibration_doubt(probes->calibration, entry, exit, v);
	probes->collector->cold_factor = calibration_cold_factor(probes->calibration);
}

void collector_collect(struct probes *probes, struct profile *profile)
{
	uint32_t bank = probes->control->bank;

	if (!probes->stopped) {
		probes->control->bank = !bank;
		await_writers(probes, bank);
	}
	if (probes->plan->hardware && !probes->plan->paths)
		while (stream_read(probes, NULL) && probes->stopped)
			;
	if (probes->settings->probes_branches)
		symbolizer_poll(probes->plan->symbolizer);
	read_calibration(probes);
	collect_plain(probes, bank, profile);
	collect_keyed(probes, bank, profile);
	collect_left_out(probes, profile);
	probes->collector->tail_overhead = cost_of_tail_probes(probes);
	probes->collector->nesting_overhead = cost_of_nesting(probes);
	if (probes->plan->stream >= STREAM_SAMPLES)
		samples_collect(probes, bank, profile);
}

void collector_start(struct probes *probes)
{
	for (uint32_t i = 0; i < probes->targets; i++)
		new_misses(probes, &probes->probed[i]);
}

void collector_stop(struct probes *probes)
{
	const struct settings *settings = probes->settings;

	await_writers(probes, 0);
	await_writers(probes, 1);
	probes->collector->hit = probes->status->rows;
	for (uint32_t cpu = 0; cpu < settings->cpus; cpu++)
		for (int verdict = 0; verdict < LEFT_OUT; verdict++)
			probes->collector->hit |= probes->arrays.cpus[cpu].left_out[verdict] > 0;
	for (uint32_t row = 0; row < probes->targets * settings->shards; row++) {
		const struct row_counts *row_counts =
			&probes->arrays.counts_by_row[row * settings->banks];
		const struct probed *probed = &probes->probed[row / settings->shards];

		probes->collector->hit |= row_counts->entered && !probed->internal;
		if (row_counts->unbegun)
			APPEND(*probes->plan->notes,
			       formatted("the end of %s came %llu time%s with no beginning %s. "
					 "Those do not count",
					 probed->subject.name, row_counts->unbegun,
					 plural((int64_t)row_counts->unbegun),
					 probes->plan->query->keys[0].root ? "of its key"
									   : "on its thread"));
	}
	EACH (target, *probes->plan->targets)
		if (!probes->collector->hit && !probes->status->in_interrupts &&
		    !probes->status->elsewhere && target->named && !target->span &&
		    !target->object && !kernel_debug_object())
			APPEND(*probes->plan->notes,
			       formatted(
				       "%s was never called. If it is inlined in its callers, "
				       "those "
				       "calls count once linux-image-$(uname -r)-dbg is installed",
				       target->name));
	if (probes->status->in_interrupts)
		APPEND(*probes->plan->notes,
		       formatted("%llu call%s in interrupts, which belong to no process, did not "
				 "count. "
				 "Measure the whole machine to see those",
				 probes->status->in_interrupts,
				 plural((int64_t)probes->status->in_interrupts)));
	if (probes->status->lost_ways)
		APPEND(*probes->plan->notes,
		       formatted("%llu branches were counted without their destination or change "
				 "of direction: a map was full",
				 probes->status->lost_ways));
}

void collector_status(const struct probes *probes, struct session_status *status)
{
	status->reached_limit |= reached_limit(probes);
	status->hit |= probes->collector->hit;
	status->overhead += probes->collector->overhead + probes->collector->tail_overhead +
			    probes->collector->nesting_overhead;
	status->tail_overhead += probes->collector->tail_overhead;
}
