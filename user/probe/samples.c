#include "probe/samples.h"

struct samples {
	hot_spots_t spots;
};

void samples_free(struct probes *probes)
{
	if (!probes->samples)
		return;
	EACH (spot, probes->samples->spots) {
		free(spot->name);
		free(spot->object);
	}
	free(probes->samples->spots.at);
	free(probes->samples);
}

static void add_samples(struct probes *probes, const struct sample_key *key, uint64_t samples)
{
	struct location place = symbolizer_find(probes->plan->symbolizer, (pid_t)key->pid, key->ip);
	uint64_t address = place.symbol ? place.symbol->address : 0;

	EACH (spot, probes->samples->spots) {
		if (spot->address == address && !strcmp(spot->object, place.object_name)) {
			spot->samples += samples;
			return;
		}
	}
	APPEND(probes->samples->spots, { location_name(&place), xstrdup(place.object_name), address,
					 samples, place.object });
}

void samples_collect(struct probes *probes, uint32_t bank)
{
	SCOPED struct sample_key *keys = xcalloc(MAX_SAMPLE_KEYS, sizeof(*keys));
	SCOPED uint64_t *counts = xcalloc(MAX_SAMPLE_KEYS, sizeof(*counts));
	int map = bpf_map__fd(probes->bpf->maps.samples);
	uint32_t found = MAX_SAMPLE_KEYS, position;

	samples_free(probes);
	probes->samples = xcalloc(1, sizeof(*probes->samples));
	bpf_map_lookup_batch(map, NULL, &position, keys, counts, &found, NULL);
	for (uint32_t i = 0; i < found; i++) {
		if (keys[i].bank != bank)
			continue;
		add_samples(probes, &keys[i], counts[i]);
		bpf_map_delete_elem(map, &keys[i]);
	}
}

const hot_spots_t *samples_hot_spots(const struct probes *probes)
{
	static const hot_spots_t none;

	return probes->samples ? &probes->samples->spots : &none;
}
