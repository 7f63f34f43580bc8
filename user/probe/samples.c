/* Turns samples by address into samples by function. */
#include "probe/internal.h"

void samples_clear(struct session *session)
{
	EACH (spot, session->hot_spots) {
		free(spot->name);
		free(spot->object);
	}
	free(session->hot_spots.at);
	session->hot_spots = (hot_spots_t){};
}

static void add_samples(struct session *session, const struct sample_key *key, uint64_t samples)
{
	struct location place =
		symbolizer_find(session->options.symbolizer, (pid_t)key->pid, key->ip);
	uint64_t address = place.symbol ? place.symbol->address : 0;

	EACH (spot, session->hot_spots) {
		if (spot->address == address && !strcmp(spot->object, place.object_name)) {
			spot->samples += samples;
			return;
		}
	}
	APPEND(session->hot_spots, { location_name(&place), xstrdup(place.object_name), address,
				     samples, place.object });
}

void samples_collect(struct session *session, uint32_t bank)
{
	SCOPED struct sample_key *keys = xcalloc(MAX_SAMPLE_KEYS, sizeof(*keys));
	SCOPED uint64_t *counts = xcalloc(MAX_SAMPLE_KEYS, sizeof(*counts));
	int map = bpf_map__fd(session->bpf->maps.samples);
	uint32_t found = MAX_SAMPLE_KEYS, position;

	samples_clear(session);
	bpf_map_lookup_batch(map, NULL, &position, keys, counts, &found, NULL);
	for (uint32_t i = 0; i < found; i++) {
		if (keys[i].bank != bank)
			continue;
		add_samples(session, &keys[i], counts[i]);
		bpf_map_delete_elem(map, &keys[i]);
	}
}

const hot_spots_t *session_hot_spots(const struct session *session)
{
	return &session->hot_spots;
}
