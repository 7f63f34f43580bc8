/* Takes the sampler's counts and records in, and adds them up by function. */
#include "backend/bpf/samples.h"

#include <errno.h>
#include <sys/param.h>
#include <sys/uio.h>

#include "backend/bpf/stack_samples.h"
#include "backend/bpf/stream.h"
#include "binary/cfi.h"
#include "support/diag.h"
#include "support/system.h"

enum {
	NEAR_CALLERS = 8192, /* bytes of the stack */
	READ_PERIOD = 20 * MILLISECOND
};

struct samples {
	hot_spots_t spots, collected;
	const struct strings *callees; /* whose callers are wanted, or NULL */
	bool wants_stacks;
	struct unwinder *unwinder;
	struct stack_samples *stacks;
};

static void choose_records(struct probes *probes)
{
	const struct samples *samples = probes->samples;

	probes->control->sends_samples = samples->wants_stacks ? WHOLE_STACK_PIECES * STACK_PIECE
					 : samples->callees    ? NEAR_CALLERS
							       : 0;
}

void samples_open(struct probes *probes, struct unwinder *unwinder)
{
	probes->samples = xmalloc(sizeof(*probes->samples));
	*probes->samples = (struct samples){ .unwinder = unwinder,
					     .stacks = stack_samples_new(probes->plan, unwinder) };
	samples_want_stacks(probes, probes->plan->stream == STREAM_STACKS);
}

static void forget_spots(hot_spots_t *spots)
{
	EACH (spot, *spots) {
		free(spot->name);
		free(spot->object);
	}
	spots->count = 0;
}

void samples_free(struct probes *probes)
{
	if (!probes->samples)
		return;
	forget_spots(&probes->samples->spots);
	stack_samples_free(probes->samples->stacks);
	forget_spots(&probes->samples->collected);
	free(probes->samples->spots.at);
	free(probes->samples->collected.at);
	free(probes->samples);
}

void samples_focus(struct probes *probes, const struct strings *callees)
{
	probes->samples->callees = callees->count ? callees : NULL;
	choose_records(probes);
}

/* Which threads are idle shows only in the samples of all. */
void samples_want_stacks(struct probes *probes, bool wanted)
{
	probes->samples->wants_stacks = wanted || probes->plan->blocks;
	choose_records(probes);
}

static void add_samples(struct probes *probes, const struct location *place, uint64_t samples)
{
	uint64_t address = place->symbol ? place->symbol->address : 0;

	EACH (spot, probes->samples->spots) {
		if (spot->address == address && !strcmp(spot->object, place->object_name) &&
		    (!place->jit_name || !strcmp(spot->name, place->jit_name))) {
			spot->samples += samples;
			return;
		}
	}
	APPEND(probes->samples->spots, { location_name(place), xstrdup(place->object_name), address,
					 samples, place->object });
}

static bool is_named(const struct location *place, const char *name)
{
	SCOPED char *own = location_name(place);

	return !strcmp(own, name);
}

/* A caller without a symbol gets a name from the unwind tables, so that it can be probed. */
static void add_caller(struct probes *probes, const struct place_record *record)
{
	const struct strings *callees = probes->samples->callees;
	const struct stack_copy *copy = &record->stack;
	struct location place = symbolizer_find(probes->plan->symbolizer, (pid_t)record->pid,
						copy->kernel_size > 0 ? copy->kernel[0] : copy->ip);

	if (!is_named(&place, callees->at[0]))
		return;
	const struct unwound *stack = unwind(probes->samples->unwinder, (pid_t)record->pid, copy);

	for (size_t i = 1; i <= callees->count; i++) {
		place = i < stack->frames.count ? stack->frames.at[i]
						: (struct location){ .object_name = "unknown" };
		if (place.object && !place.symbol)
			place.symbol = function_at(place.object, place.address);
		if (i < callees->count && !is_named(&place, callees->at[i]))
			return;
	}
	add_samples(probes, &place, 1);
}

/* As copy_stack() does for the current thread. The read stops at the end of the stack. */
static void read_user_stack(struct place_record *record)
{
	struct stack_copy *copy = &record->stack;
	size_t most = (size_t)WHOLE_STACK_PIECES * STACK_PIECE;
	ssize_t size = process_vm_readv(
		(pid_t)record->tid,
		&(struct iovec){ (char *)record + offsetof(struct place_record, stack.user), most },
		1, &(struct iovec){ (void *)(copy->sp & -STACK_PIECE), most }, 1, 0);

	copy->limit = ~0ULL;
	copy->user_size = (int)MAX(size, 0);
}

void samples_start(struct probes *probes)
{
	struct bpf_program *program = probes->bpf->progs.list_blocked;

	if (!bpf_program__autoload(program))
		return;
	struct bpf_link *link = bpf_program__attach_iter(program, NULL);
	FILE *tasks = link ? fdopen(bpf_iter_create(bpf_link__fd(link)), "r") : NULL;
	SCOPED struct place_record *record = xmalloc(sizeof(*record));

	if (!tasks)
		note("cannot see the blocks that began before the run: %s", strerror(errno));
	while (tasks && fread(record, offsetof(struct place_record, stack.user), 1, tasks)) {
		read_user_stack(record);
		stack_samples_add_blocked(probes->samples->stacks, record);
	}
	if (tasks)
		fclose(tasks);
	bpf_link__destroy(link);
}

void samples_add(struct probes *probes, const struct place_record *record)
{
	if (probes->samples->callees && record->type == RECORD_SAMPLE)
		add_caller(probes, record);
	if (probes->samples->wants_stacks)
		stack_samples_add(probes->samples->stacks, record);
}

void samples_resume(struct probes *probes, const struct resume_record *record)
{
	stack_samples_resume(probes->samples->stacks, record);
}

uint64_t samples_tend(struct probes *probes)
{
	if (!probes->samples || !probes->control->sends_samples)
		return UINT64_MAX;
	stream_read(probes, NULL);
	return now_ns() + READ_PERIOD;
}

static void collect_counts(struct probes *probes, uint32_t bank)
{
	SCOPED struct sample_key *keys = xcalloc(MAX_SAMPLE_KEYS, sizeof(*keys));
	SCOPED uint64_t *counts = xcalloc(MAX_SAMPLE_KEYS, sizeof(*counts));
	int map = bpf_map__fd(probes->bpf->maps.samples);
	uint32_t found = MAX_SAMPLE_KEYS, position;

	bpf_map_lookup_batch(map, NULL, &position, keys, counts, &found, NULL);
	for (uint32_t i = 0; i < found; i++) {
		if (keys[i].bank != bank)
			continue;
		struct location place =
			symbolizer_find(probes->plan->symbolizer, (pid_t)keys[i].pid, keys[i].ip);

		if (!probes->samples->callees)
			add_samples(probes, &place, counts[i]);
		bpf_map_delete_elem(map, &keys[i]);
	}
}

void samples_collect(struct probes *probes, uint32_t bank, struct profile *profile)
{
	struct samples *samples = probes->samples;
	uint64_t now = now_ns();

	while (stream_read(probes, NULL) && probes->stopped)
		;
	if (probes->plan->stream == STREAM_SAMPLES)
		collect_counts(probes, bank);
	if (samples->wants_stacks)
		profile->sampling = stack_samples_take(samples->stacks, now);
	forget_spots(&samples->collected);
	hot_spots_t spare = samples->collected;

	samples->collected = samples->spots;
	samples->spots = spare;
}

const hot_spots_t *samples_hot_spots(const struct probes *probes)
{
	static const hot_spots_t none;

	return probes->samples ? &probes->samples->collected : &none;
}
