/*
 * Reads the hooks' rows. Their threads use no atomic instruction, so nothing is taken out of them:
 * a private mirror remembers what has been read.
 */

#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "hook/internal.h"
#include "profile/drain.h"
#include "profile/tree.h"
#include "support/system.h"

/* What is known of a row that has been seen. */
struct known_row {
	hook_ref ref, thread;
	const struct subject *subject; /* or NULL for one that is not shown */
	char *parent, *path;
	labels_t labels;
	uint64_t ended;
};

struct hook_reader {
	char *mirror;
	size_t size;
	ARRAY(struct known_row) rows; /* oldest first, so a parent comes before its children */
	struct catalog callers;
	uint64_t overhead;
};

struct hook_reader *reader_new(const struct hooked *hooked)
{
	struct hook_reader *reader = xcalloc(1, sizeof(*reader));

	reader->size = hooked->units * HOOK_UNIT;
	reader->mirror = xcalloc(reader->size, 1);
	return reader;
}

void reader_free(struct hook_reader *reader)
{
	if (!reader)
		return;
	EACH (row, reader->rows) {
		free(row->parent);
		free(row->path);
		labels_free(&row->labels);
	}
	catalog_free(&reader->callers);
	free(reader->rows.at);
	free(reader->mirror);
	free(reader);
}

static void *mirror_of(const struct hooked *hooked, const void *place)
{
	return hooked->reader->mirror + ((const char *)place - (const char *)hooked->memory);
}

/* How much a word has grown since the last time. */
static uint64_t growth(const struct hooked *hooked, const void *word)
{
	uint64_t *seen = mirror_of(hooked, word), before = *seen;

	*seen = __atomic_load_n((const uint64_t *)word, __ATOMIC_ACQUIRE);
	return *seen - before;
}

static struct hook_row *row_at(const struct hooked *hooked, hook_ref ref)
{
	return hooked_at(hooked, ref,
			 sizeof(struct hook_row) + hooked->settings.values * sizeof(struct totals));
}

/* NULL for the runtime's own target, and for nonsense. */
static const struct subject *subject_of(const struct hooked *hooked, uint32_t target)
{
	uint32_t region = target - hooked->settings.targets - 1;

	if (target >= hooked_subjects(hooked))
		return NULL;
	struct subject *subject = &hooked->subjects[target];
	const char *name =
		region < HOOK_REGIONS
			? hooked_at(hooked, LOAD(hooked->memory->regions[region]), ARENA_NAME)
			: NULL;

	if (name && !subject->name)
		*subject = (struct subject){
			xstrndup(name, ARENA_NAME),
			xstrdup(hooked->plan->command_path
					?: hooked->plan->programs->at[0].objects.at[0]->path),
			.probe = "hook", .order = target
		};
	return subject->name ? subject : NULL;
}

static struct label label_of_caller(const struct hooked *hooked, const struct hook_row *row)
{
	const struct hook_file *file = hooked_at(hooked, LOAD(row->caller_file), sizeof(*file));
	SCOPED char *path = file ? xstrndup(file->path, sizeof(file->path)) : xstrdup("");
	/* A return address is just past its call, which may end the function. */
	struct location place = { catalog_try(&hooked->reader->callers, "", path), NULL, "unknown",
				  row->caller_at - 1 };

	if (place.object && object_offset(place.object, place.address)) {
		place.object_name = path;
		place.symbol = symbols_at(object_symbols(place.object), place.address);
	}
	return (struct label){ SPLIT_CALLER, location_name(&place) };
}

static labels_t labels_of(const struct hooked *hooked, const struct hook_row *row)
{
	const struct hook_plan *settings = &hooked->settings;
	const struct given *given = hooked_at(hooked, LOAD(row->given), sizeof(*given));
	labels_t labels = {};
	size_t next = 0;

	if ((settings->by_caller && !row->caller) || (settings->by_value && !given) ||
	    ((settings->by_thread || settings->by_process) && !row->pid))
		return labels;
	labels_t values = given ? query_labels(hooked->plan->query, given) : labels;

	EACH (kind, hooked->plan->splits)
		APPEND(labels, *kind == SPLIT_VALUE && next < values.count ? values.at[next++]
			       : *kind == SPLIT_CALLER
				       ? label_of_caller(hooked, row)
				       : label_of_task(*kind,
						       *kind == SPLIT_THREAD ? row->comm
									     : row->process_comm,
						       row->pid, row->tid));
	free(values.at);
	return labels;
}

/* The mirror of a row's `identity` has its place among the known rows, plus 1. */
static uint32_t *place_of(const struct hooked *hooked, const struct hook_row *row)
{
	return mirror_of(hooked, &row->identity);
}

static const struct known_row *known_of(const struct hooked *hooked, hook_ref ref)
{
	const struct hook_row *row = row_at(hooked, ref);
	uint32_t index = row ? *place_of(hooked, row) - 1 : UINT32_MAX;

	return index < hooked->reader->rows.count ? &hooked->reader->rows.at[index] : NULL;
}

static void meet_row(const struct hooked *hooked, hook_ref ref)
{
	const struct hook_row *row = row_at(hooked, ref);
	const struct known_row *around = known_of(hooked, LOAD(row->parent));
	struct known_row known = { ref, LOAD(row->thread), subject_of(hooked, LOAD(row->target)) };

	if (known.subject && hooked->plan->tree) {
		known.parent = xstrdup(around && around->path ? around->path : "");
		known.path = tree_path(known.parent, known.subject->name);
	}
	if (known.subject)
		known.labels = around ? labels_copy(&around->labels) : labels_of(hooked, row);
	APPEND(hooked->reader->rows, known);
	*place_of(hooked, row) = hooked->reader->rows.count;
}

static void meet_new_rows(const struct hooked *hooked)
{
	ARRAY(hook_ref) fresh = {};

	for (hook_ref ref = LOAD(hooked->memory->last_row);
	     row_at(hooked, ref) && !known_of(hooked, ref) && fresh.count < hooked->units;
	     ref = LOAD(row_at(hooked, ref)->previous))
		APPEND(fresh, ref);
	while (fresh.count--)
		if (!known_of(hooked, fresh.at[fresh.count]))
			meet_row(hooked, fresh.at[fresh.count]);
	free(fresh.at);
}

static uint64_t in_units(const struct hooked *hooked, uint32_t v, uint64_t count)
{
	return v ? count : (int64_t)count < 0 ? 0 : ticks_to_ns(count, hooked->settings.tick);
}

/* Gives what nested hooks have cost. */
static uint64_t take_histogram(const struct hooked *hooked, const struct totals *totals, uint32_t v,
			       struct histogram *into)
{
	struct chunk chunks[OCTAVES + 1];
	struct totals news = {};
	bool any = false;

	for (uint32_t octave = 0; octave < OCTAVES; octave++) {
		const struct chunk *chunk =
			hooked_at(hooked, LOAD(totals->chunks[octave]), HOOK_UNIT);

		news.chunks[octave] = chunk ? octave + 1 : 0;
		for (uint32_t i = 0; chunk && i < OCTAVE_BUCKETS; i++)
			any |= (chunks[octave + 1].counts[i] = growth(hooked, &chunk->counts[i])) !=
			       0;
	}
	if (!any)
		return 0;
	news.sum = growth(hooked, &totals->sum);
	news.nested = (int64_t)growth(hooked, &totals->nested);
	news.floor = (int64_t)in_units(hooked, v, growth(hooked, &totals->floor));
	news.probes = (int64_t)in_units(hooked, v, growth(hooked, &totals->probes));
	news.max = LOAD(totals->max);
	news.inverted_min = LOAD(totals->inverted_min);
	return histogram_drain(into, &news, chunks, OCTAVES + 1);
}

static bool reached_limit(const struct hooked *hooked)
{
	return hooked->started && hooked->plan->limit &&
	       LOAD(hooked->memory->ended) >= hooked->plan->limit;
}

static bool is_alive(const struct hook_owner *owner)
{
	uint64_t ids = LOAD(owner->ids);
	SCOPED char *state = read_field("State", "/proc/%u/task/%u/status", (uint32_t)(ids >> 32),
					(uint32_t)ids);

	struct stat own = {};

	/* The ids of a container mean nothing here. */
	stat("/proc/self/ns/pid", &own);
	return !ids || LOAD(owner->namespace) != own.st_ino || (state && *state != 'Z');
}

static void take_values(const struct hooked *hooked, const struct hook_row *shared,
			const struct hook_owner *owner, struct row *row)
{
	uint64_t cost = BOUNDED(in_units(hooked, 0, LOAD(owner->cost)));
	const struct share *shares =
		hooked_at(hooked, LOAD(shared->shares), hooked->settings.values * sizeof(*shares));

	for (uint32_t v = 0; v < hooked->settings.values; v++) {
		struct histogram *values = &row->values[v];
		uint64_t nested = take_histogram(hooked, &shared->totals[v], v, values),
			 error = BOUNDED(in_units(hooked, v, LOAD(owner->error[v])));

		if (!values->count)
			continue;
		if (shares)
			row->shares[v] = (struct share){ growth(hooked, &shares[v].sum),
							 growth(hooked, &shares[v].units),
							 growth(hooked, &shares[v].calls) };
		/* With time alone, what nested hooks cost is an estimate. */
		values->noise =
			noise_bound(error ? error + floor_error(nested / values->count, 0) : 0);
		if (!v)
			row->overhead = nested + cost * values->count;
	}
	hooked->reader->overhead += cost * (row->values[0].count + row->below_min);
}

static void take_row(const struct hooked *hooked, struct known_row *known, struct profile *profile)
{
	const struct hook_row *shared = row_at(hooked, known->ref);
	const struct hook_owner *owner = hooked_at(hooked, known->thread, sizeof(*owner));
	struct row row = { known->subject, .below_min = BOUNDED(growth(hooked, &shared->below)),
			   .cut_short = BOUNDED(growth(hooked, &shared->cut_short)) };

	if (!known->subject || !owner)
		return;
	take_values(hooked, shared, owner, &row);
	for (int reason = 0; reason < ARENA_LOSSES; reason++)
		row.unmeasured[reason] = (int32_t)growth(hooked, &shared->unmeasured[reason]);
	known->ended += row_calls(&row) + row.below_min;
	uint64_t entered = BOUNDED(LOAD(shared->entered));

	if (hooked->stopped && !reached_limit(hooked) && entered > known->ended)
		row.unmeasured[is_alive(owner) ? REASON_IN_FLIGHT : REASON_UNWOUND] +=
			(int64_t)(entered - known->ended);
	/* In a tree, a caller that has not ended yet holds its callees. */
	if (row_is_empty(&row) && !hooked->plan->tree)
		return;
	row.parent = known->parent ? xstrdup(known->parent) : NULL;
	row.labels = labels_copy(&known->labels);
	APPEND(profile->rows, row);
}

static void take_left_out(const struct hooked *hooked, struct profile *profile)
{
	for (uint32_t i = 0; i < MIN(LOAD(hooked->memory->thread_count), HOOK_THREADS); i++) {
		const struct hook_owner *owner =
			hooked_at(hooked, LOAD(hooked->memory->threads[i]), sizeof(*owner));

		for (int verdict = 0; owner && verdict < LEFT_OUT; verdict++) {
			uint64_t calls = BOUNDED(growth(hooked, &owner->left_out[verdict]));

			profile->left_out[verdict] += calls;
			hooked->reader->overhead +=
				calls * BOUNDED(in_units(hooked, 0, LOAD(owner->cost)));
		}
	}
}

void hooks_collect(void *self, struct profile *profile)
{
	struct hooked *hooked = self;
	const struct hook_refusals *refusals = hooks_at(hooked->memory, hooked->settings.refused);

	meet_new_rows(hooked);
	for (uint32_t target = 0; target < hooked->settings.targets; target++) {
		struct row *row = APPEND(profile->rows, { &hooked->subjects[target] });

		for (int reason = 0; reason < REASONS; reason++)
			row->unmeasured[reason] =
				(int64_t)BOUNDED(growth(hooked, &refusals[target].calls[reason]));
	}
	EACH (known, hooked->reader->rows)
		take_row(hooked, known, profile);
	take_left_out(hooked, profile);
}

static uint64_t time_of(const struct hooked *hooked, uint64_t ticks)
{
	return hooked->opened.ns + in_units(hooked, 0, ticks - hooked->opened.ticks);
}

static bool read_record(struct hooked *hooked, const struct stream_reader *reader)
{
	uint64_t index = hooked->read % hooked->settings.record_count;
	const struct call_record *shared =
		(struct call_record *)hooks_at(hooked->memory, hooked->settings.records) + index;
	const struct given *givens = hooks_at(hooked->memory, hooked->settings.record_givens);

	if (LOAD(shared->turn) != hooked->read + 1)
		return false;
	struct call_record call = *(const volatile struct call_record *)shared;
	struct traced_call traced = { &call, subject_of(hooked, call.row) };

	if (hooked->settings.record_givens)
		query_show(hooked->plan->query, &givens[index], &traced);
	STORE(hooked->memory->read, ++hooked->read);
	call.start = time_of(hooked, call.start);
	call.end = time_of(hooked, call.end);
	call.reason = MIN(call.reason, MEASURED);
	if (traced.subject)
		reader->call(reader->context, &traced);
	traced_call_free(&traced);
	return true;
}

int hooks_read_stream(void *self, const struct stream_reader *reader)
{
	struct hooked *hooked = self;
	bool last = hooked->stopped;
	int rows = 0;

	while (rows < HOOK_RECORDS && read_record(hooked, reader))
		rows++;
	/* Once stopped, one round has emptied it, whatever the program goes on writing. */
	return last ? 0 : rows;
}

void hooks_status(const void *self, struct session_status *status)
{
	const struct hooked *hooked = self;

	if (!hooked->started)
		return;
	status->reached_limit |= reached_limit(hooked);
	status->unfollowed += hooked_attaches(hooked) ? LOAD(hooked->memory->unfollowed) : 0;
	status->overhead += hooked->reader->overhead;
	status->pauses = hooked->pauses;
	/* Those that are still there wait behind a record whose writer was killed. */
	status->lost += LOAD(hooked->memory->lost) + LOAD(hooked->memory->sent) - hooked->read;
}
