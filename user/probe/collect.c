/* Moves results out of the maps and into a profile. */
#include "probe/internal.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <unistd.h>

#include "arena/regions.h"
#include "probe/calibrate/calibration.h"
#include "profile/tree.h"
#include "support/system.h"

void await_writers(const struct session *session, uint32_t bank)
{
	atomic_thread_fence(memory_order_seq_cst);
	for (uint32_t cpu = 0; cpu < session->settings->cpus; cpu++)
		while (session->cpus[cpu].writers[bank])
			usleep(50);
	atomic_thread_fence(memory_order_seq_cst);
}

static void drain_totals(struct session *session, struct totals *totals, struct histogram *into)
{
	struct histogram found = { .sum = totals->sum,
				   .min = ~totals->inverted_min,
				   .max = totals->max,
				   .self = (int64_t)totals->sum - totals->nested,
				   .floor = totals->floor };

	for (uint32_t octave = 0; octave < OCTAVES; octave++) {
		struct chunk *chunk = &session->chunks[totals->chunks[octave]];

		for (uint32_t i = 0; totals->chunks[octave] && i < OCTAVE_BUCKETS; i++) {
			if (chunk->counts[i])
				APPEND(found.buckets,
				       { octave * OCTAVE_BUCKETS + i, chunk->counts[i] });
			found.count += chunk->counts[i];
			chunk->counts[i] = 0;
		}
	}
	/* For now the mean cost of nested probes, which set_noise() makes a bound of. */
	found.noise = found.count ? MAX(totals->probes, 0) / found.count : 0;
	memset(totals, 0, offsetof(struct totals, chunks));
	histogram_merge(into, &found);
	histogram_free(&found);
}

/* Adds one of the maps' rows to one of the profile's. */
static void drain_row(struct session *session, uint32_t id, uint32_t bank, struct row *row)
{
	const struct settings *settings = session->settings;
	uint32_t slot = id * settings->banks + bank;
	struct tally *tally = &session->tallies[slot];
	int64_t before = row_calls(row);

	if (tally->dirty) {
		tally->dirty = false;
		for (int reason = 0; reason < REASONS; reason++)
			row->unmeasured[reason] += tally->unmeasured[reason];
		row->cut_short += tally->cut_short;
		session->cold_calls += tally->cold;
		tally->cut_short = tally->cold = 0;
		memset(tally->unmeasured, 0, sizeof(tally->unmeasured));
		row->overhead += MAX(session->totals[slot * settings->values].probes, 0);
		for (uint32_t v = 0; v < settings->values; v++)
			drain_totals(session, &session->totals[slot * settings->values + v],
				     &row->values[v]);
	}
	session->ended[id] += row_calls(row) - before;
	/* -n asks for calls that have ended, and no others. */
	if (session->stopped && !session_reached_limit(session))
		row->unmeasured[REASON_IN_FLIGHT] +=
			(int64_t)(session->tallies[slot - bank].entered - session->ended[id]);
}

static uint64_t recursion_misses(const struct bpf_program *program)
{
	struct bpf_prog_info info = {};
	uint32_t size = sizeof(info);

	bpf_obj_get_info_by_fd(bpf_program__fd(program), &info, &size);
	return info.recursion_misses;
}

/* The kernel skips a program that is already running on the CPU, and counts that. */
void count_misses(struct session *session, struct probed *probed, struct row *row)
{
	uint64_t misses = 0;

	if (probed->fentry_slot < 0 || session_reached_limit(session))
		return;
	for (int i = 0; i < (int)probed->kernel_pairs; i++)
		misses += recursion_misses(
			trampoline_program(session, probed->fentry_slot + i, false));
	/* It does not say whose calls they were. */
	if (!session->settings->members_only && !session->settings->one_cgroup &&
	    !session->settings->some_cpus)
		row->unmeasured[REASON_MISSED] += (int64_t)(misses - probed->misses);
	probed->misses = misses;
}

static struct key describe_key(const struct session *session, const struct row_label *label)
{
	struct key key = { .id = label->key.id, .pid = label->key.pid };
	struct location caller;

	switch (session->settings->split) {
	case SPLIT_CPU:
		key.label = formatted("cpu %" PRIu64, key.id);
		return key;
	case SPLIT_CGROUP:
		key.label = cgroup_path(key.id) ?: formatted("cgroup %" PRIu64, key.id);
		return key;
	case SPLIT_CALLER:
		/* A return address is just past its call, which may end the function. */
		caller = symbolizer_find(session->options.symbolizer, (pid_t)key.pid, key.id - 1);
		return (struct key){ .label = location_name(&caller) };
	default:
		key.label = formatted("%.*s %" PRIu64, COMM_SIZE, label->comm, key.id);
		return key;
	}
}

static void set_noise(const struct session *session, const struct probed *probed, uint32_t v,
		      struct histogram *values, double coldness)
{
	struct doubt most = {};
	int64_t floor = 0;

	for (int entry = 0; entry < TRAPS; entry++) {
		for (int exit = 0; exit < TRAPS; exit++) {
			if (!probed->calls[entry][exit])
				continue;
			struct doubt doubt =
				calibration_doubt(session->calibration, entry, exit, v);

			most.floor = MAX(most.floor,
					 doubt.floor + (uint64_t)(coldness * (double)doubt.cold));
			most.nested = MAX(most.nested, doubt.nested);
			floor = MAX(floor, session->control->costs[entry][exit][v].floor);
		}
	}
	double error = (double)most.floor + most.nested * (double)values->noise;

	/* Nothing was subtracted, so the probes' cost comes on top. */
	values->noise = noise_bound(error) +
			(session->options.raw && error > 0 ? floor + values->noise : 0);
}

static void add_row(struct session *session, struct profile *profile, struct row *row)
{
	const struct probed *probed = &session->probed[row->subject->order];
	double calls = (double)row->values[0].count,
	       cold = (double)session->cold_calls / COLD_STEPS;

	session->cold_calls = 0;
	for (uint32_t v = 0; row->values[0].count && v < session->settings->values; v++)
		set_noise(session, probed, v, &row->values[v], cold / calls);
	row->started_late = probed->starts_late ? row->values[0].count : 0;
	row->overhead +=
		(uint64_t)((calls + cold * (calibration_cold_factor(session->calibration) - 1)) *
			   (double)probed_cost(session, probed));
	session->overhead += MAX(row_calls(row), 0) * probed_cost(session, probed);
	APPEND(profile->rows, *row);
}

static void collect_plain(struct session *session, uint32_t bank, struct profile *profile)
{
	uint32_t shards = session->settings->shards;

	for (uint32_t target = 0; target < session->targets; target++) {
		struct probed *probed = &session->probed[target];
		struct row row = { .subject = &probed->subject };

		if (probed->internal || probed->error)
			continue;
		for (uint32_t shard = 0; shard < shards; shard++)
			drain_row(session, target * shards + shard, bank, &row);
		count_misses(session, probed, &row);
		budget_collect(session, probed, &row);
		if (session->stopped)
			branches_collect(session, probed, &row);
		add_row(session, profile, &row);
	}
}

/* A row is made after its caller's, so that one's path is known by now. */
static const char *callers_of(struct session *session, uint32_t id)
{
	const struct row_key *key = &session->labels[id - session->settings->first_keyed_row].key;
	const char *callers = key->parent == NO_ROW ? "" : session->paths[key->parent] ?: "others" PATH_MARK;

	if (!session->paths[id])
		session->paths[id] = tree_path(callers, session->probed[key->target].subject.name);
	return callers;
}

static void collect_keyed(struct session *session, uint32_t bank, struct profile *profile)
{
	uint32_t first = session->settings->first_keyed_row;
	uint64_t count = MIN(session->status->rows, session->settings->rows - first);

	for (uint32_t i = 0; i < count; i++) {
		struct row row = {};

		/* Its label may not be written yet. */
		if (!session->tallies[(first + i) * session->settings->banks].entered)
			continue;
		drain_row(session, first + i, bank, &row);
		/* In a tree, a caller that has not ended yet holds its callees. */
		if (row_is_empty(&row) && !session->settings->tree)
			continue;
		row.subject = &session->probed[session->labels[i].key.target].subject;
		if (session->settings->split &&
		    (!session->options.split_on_demand || session->labels[i].key.id))
			row.key = describe_key(session, &session->labels[i]);
		if (session->settings->tree)
			row.key.callers = xstrdup(callers_of(session, first + i));
		add_row(session, profile, &row);
	}
}

void session_collect(struct session *session, struct profile *profile)
{
	struct profile found = {};
	uint32_t bank = session->control->bank;

	if (!session->stopped) {
		session->control->bank = !bank;
		await_writers(session, bank);
	}
	if (session->options.hardware && !session->options.paths)
		while (session_read_stream(session, NULL) && session->stopped)
			;
	if (session->settings->probes_branches)
		symbolizer_poll(session->options.symbolizer);
	collect_plain(session, bank, &found);
	collect_keyed(session, bank, &found);
	regions_collect(session->options.regions, &found);
	profile_merge(profile, &found, KEEP_ALL);
	profile_free(&found);
	if (session->options.stream == STREAM_SAMPLES)
		samples_collect(session, bank);
}
