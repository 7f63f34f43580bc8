/* Names the destinations of indirect calls, and gives each a subject. */
#include "backend/bpf/destinations.h"

#include <sys/param.h>

#include "backend/subjects.h"
#include "binary/cfi.h"

struct named {
	struct subject subject;
	uint64_t address;
};

struct destinations {
	ARRAY(struct named *) named; /* those that are no target */
	uint32_t rows_seen;
};

static struct destinations *state_of(struct probes *probes)
{
	return probes->destinations =
		       probes->destinations ?: xcalloc(1, sizeof(*probes->destinations));
}

static struct location locate(const struct probes *probes, const struct row_key *key)
{
	struct location place =
		symbolizer_find(probes->plan->symbolizer, (pid_t)key->pid, key->caller);

	if (place.object && !place.symbol)
		place.symbol = function_at(place.object, place.address);
	place.address = place.symbol ? place.symbol->address : 0;
	return place;
}

static bool is_same(const struct subject *a, uint64_t a_address, const struct subject *b,
		    uint64_t b_address)
{
	return a_address == b_address && !strcmp(lbasename(a->object), lbasename(b->object)) &&
	       (a_address || !strcmp(a->name, b->name));
}

static const struct subject *find(struct probes *probes, const struct subject *subject,
				  uint64_t address, uint32_t targets)
{
	EACH (named, state_of(probes)->named)
		if (is_same(&(*named)->subject, (*named)->address, subject, address))
			return &(*named)->subject;
	for (const struct probed *probed = probes->probed; probed < probes->probed + targets;
	     probed++)
		if (!probed->internal && !probed->indirect_level && !probed->error &&
		    is_same(&probed->subject, probed->address, subject, address))
			return &probed->subject;
	return NULL;
}

const struct subject *destination_subject(struct probes *probes, const struct row_key *key)
{
	struct location place = locate(probes, key);
	SCOPED char *name = location_name(&place);
	struct subject subject = { .name = name,
				   .object = (char *)place.object_name,
				   .symbol = place.symbol ? (char *)place.symbol->name : NULL,
				   .build_id = place.object ? place.object->build_id : NULL,
				   .probe = probes->probed[key->target].subject.probe,
				   .optional = true };
	const struct subject *known = find(probes, &subject, place.address, probes->targets);

	if (known)
		return known;
	struct named named = { subject_copy(&subject, probes->most_targets +
							      probes->destinations->named.count),
			       place.address };

	return &(*APPEND(probes->destinations->named,
			 xmemdup(&named, sizeof(named), sizeof(named))))
			->subject;
}

void destinations_adopt(struct probes *probes, struct probed *probed)
{
	if (!probed->indirect_level)
		probed->shown_as = find(probes, &probed->subject, probed->address, 0);
}

static uint32_t rows_made(const struct probes *probes)
{
	return MIN(probes->status->rows,
		   probes->settings->rows - probes->settings->first_keyed_row);
}

destinations_t destinations_take(void *self)
{
	struct probes *probes = self;
	struct destinations *state = state_of(probes);
	uint32_t end = rows_made(probes);
	destinations_t found = {};

	for (; state->rows_seen < end; state->rows_seen++) {
		const struct row_label *label = &probes->arrays.labels[state->rows_seen];

		if (!__atomic_load_n(&label->written, __ATOMIC_ACQUIRE))
			break;
		unsigned level = probes->probed[label->key.target].indirect_level;
		struct location place = level ? locate(probes, &label->key) : (struct location){};

		if (place.symbol)
			APPEND(found, { place.object,
					place.address,
					level,
					{ label->key.caller, 0, label->key.pid } });
	}
	return found;
}

void destinations_open_up(void *self, const struct destination_found *function)
{
	struct probes *probes = self;

	if (function->key.to)
		bpf_map_update_elem(bpf_map__fd(probes->bpf->maps.destinations), &function->key,
				    &(uint64_t){ 1 }, BPF_ANY);
	for (struct probed *probed = probes->probed;
	     !function->key.to && probed < probes->probed + probes->targets; probed++)
		if (probed->placed.object == function->object &&
		    probed->address == function->address && !probed->indirect_level)
			for (uint32_t i = 0; i < probed->sites; i++)
				probes->arrays.sites[probed->first_site + i].flags &= ~SITE_LEAF;
}

void destinations_begin_anew(void *self)
{
	struct probes *probes = self;

	for (uint32_t i = 0; i < rows_made(probes); i++)
		probes->arrays.labels[i].blind = false;
}

void destinations_free(struct probes *probes)
{
	EACH (named, state_of(probes)->named) {
		subject_free(&(*named)->subject);
		free(*named);
	}
	free(probes->destinations->named.at);
	free(probes->destinations);
}
