/* Decodes the chunks of inner calls, and names their indirect calls and their blocks. */
#include "backend/bpf/inner_calls.h"

#include <libiberty/splay-tree.h>

#include "backend/bpf/destinations.h"
#include "binary/kallsyms.h"

struct inner_names {
	splay_tree waits;	 /* by the id of a stack */
	splay_tree destinations; /* subjects, by a hash of address and process */
};

/* The function that has called the scheduler, as ps shows it for wchan. */
static const char *find_wait(const struct probes *probes, uint32_t id)
{
	uint64_t frames[WAIT_FRAMES] = {};
	bool in_scheduler = false;

	bpf_map_lookup_elem(bpf_map__fd(probes->bpf->maps.wait_stacks), &id, frames);
	for (int i = 0; i < WAIT_FRAMES && frames[i]; i++) {
		const struct symbol *symbol = symbols_at(kernel_symbols(), frames[i] - 1);
		bool schedules = symbol && strstr(symbol->name, "schedule");

		if (in_scheduler && !schedules)
			return symbol ? symbol->name : NULL;
		in_scheduler |= schedules;
	}
	return NULL;
}

static const char *wait_of(struct probes *probes, int64_t id)
{
	splay_tree waits = probes->inner_names->waits;

	if (id < 0)
		return NULL;
	return (const char *)(splay_tree_lookup(waits, id)
				      ?: splay_tree_insert(waits, id,
							   (splay_tree_value)find_wait(probes, id)))
		->value;
}

static const struct subject *subject_of(struct probes *probes, const struct inner_call *call,
					uint32_t pid)
{
	const struct probed *probed = &probes->probed[call->target];
	struct row_key key = { .caller = call->detail,
			       .target = call->target,
			       .pid = is_kernel_address(call->detail) ? 0 : pid };
	splay_tree known = probes->inner_names->destinations;
	uint64_t hash = scramble(key.caller) + key.pid;

	if (!probed->indirect_level)
		return &probed->subject;
	return (const struct subject *)(splay_tree_lookup(known, hash)
						?: splay_tree_insert(
							   known, hash,
							   (splay_tree_value)destination_subject(
								   probes, &key)))
		->value;
}

static void read_call(struct probes *probes, const struct inner_chunk *chunk,
		      const struct inner_call *inner, const struct stream_reader *reader)
{
	uint32_t values = probes->settings->values;
	const struct given *given = (const void *)((const char *)inner + INNER_CALL_SIZE(values));
	struct call_record record = { .pid = chunk->pid, .tid = chunk->tid };
	struct traced_call call = { &record, .tree = chunk->tree };

	inner_to_record(inner, values, &record);
	if (inner->role == ROLE_BLOCKED)
		call.wait = wait_of(probes, (int64_t)inner->detail);
	if (inner->role == ROLE_INNER)
		call.subject = subject_of(probes, inner, chunk->pid);
	if (inner->role == ROLE_INNER && probes->settings->shows_inner)
		query_show(probes->plan->query, given, &call);
	reader->call(reader->context, &call);
	traced_call_free(&call);
}

void inner_calls_read(struct probes *probes, const struct inner_chunk *chunk,
		      const struct stream_reader *reader)
{
	if (!probes->inner_names)
		*(probes->inner_names = xmalloc(sizeof(struct inner_names))) = (struct inner_names){
			splay_tree_new(splay_tree_compare_pointers, NULL, NULL),
			splay_tree_new(splay_tree_compare_pointers, NULL, NULL)
		};
	for (size_t i = 0; i < chunk->calls; i++) {
		const struct inner_call *call = (const void *)((const char *)(chunk + 1) +
							       i * probes->settings->inner_size);

		if (call->start)
			read_call(probes, chunk, call, reader);
	}
}

void inner_calls_free(struct probes *probes)
{
	if (!probes->inner_names)
		return;
	splay_tree_delete(probes->inner_names->waits);
	splay_tree_delete(probes->inner_names->destinations);
	free(probes->inner_names);
}
