/* Reads the sampler's maps, and adds their counts up by function. */
#include "backend/bpf/samples.h"

#include "backend/bpf/stream.h"
#include "binary/cfi.h"

struct samples {
	hot_spots_t spots;
	const struct strings *callees; /* whose callers are wanted, or NULL */
};

static struct samples *samples_of(struct probes *probes)
{
	return probes->samples = probes->samples ?: xcalloc(1, sizeof(*probes->samples));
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
	forget_spots(&samples_of(probes)->spots);
	free(probes->samples->spots.at);
	free(probes->samples);
}

void samples_focus(struct probes *probes, const struct strings *callees)
{
	samples_of(probes)->callees = callees;
	probes->control->sends_samples = callees->count > 0;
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
void samples_add_caller(struct probes *probes, struct unwinder *unwinder,
			const struct place_record *record)
{
	const struct strings *callees = probes->samples->callees;
	const struct stack_copy *copy = &record->stack;

	if (!record->has_stack || !callees->count)
		return;
	struct location place = symbolizer_find(probes->plan->symbolizer, (pid_t)record->pid,
						copy->kernel_size > 0 ? copy->kernel[0] : copy->ip);

	if (!is_named(&place, callees->at[0]))
		return;
	const struct unwound *stack = unwind(unwinder, (pid_t)record->pid, copy);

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

void samples_collect(struct probes *probes, uint32_t bank)
{
	SCOPED struct sample_key *keys = xcalloc(MAX_SAMPLE_KEYS, sizeof(*keys));
	SCOPED uint64_t *counts = xcalloc(MAX_SAMPLE_KEYS, sizeof(*counts));
	int map = bpf_map__fd(probes->bpf->maps.samples);
	uint32_t found = MAX_SAMPLE_KEYS, position;

	forget_spots(&samples_of(probes)->spots);
	stream_read(probes, NULL);
	bpf_map_lookup_batch(map, NULL, &position, keys, counts, &found, NULL);
	for (uint32_t i = 0; i < found; i++) {
		if (keys[i].bank != bank)
			continue;
		struct location place =
			symbolizer_find(probes->plan->symbolizer, (pid_t)keys[i].pid, keys[i].ip);

		if (!probes->control->sends_samples)
			add_samples(probes, &place, counts[i]);
		bpf_map_delete_elem(map, &keys[i]);
	}
}

const hot_spots_t *samples_hot_spots(const struct probes *probes)
{
	static const hot_spots_t none;

	return probes->samples ? &probes->samples->spots : &none;
}
