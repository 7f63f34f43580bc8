/* Reads the records of calls, of which each process has a ring. */
#include <sys/param.h>

#include "backend/hooks/results.h"

/* A process with records to read. */
struct source {
	struct results *results;
	const struct call_record *next; /* or NULL */
	uint64_t until; /* at most once around the ring, however fast the program writes */
};

static const struct hook_block *block_of(const struct hooked *hooked, const struct results *results)
{
	return &results->head->blocks[results->read % hooked->settings.record_count / HOOK_BLOCK];
}

static const struct call_record *peek(const struct hooked *hooked, struct results *results)
{
	const struct call_record *block = results_at(
		results, LOAD(block_of(hooked, results)->records), HOOK_BLOCK * sizeof(*block));

	return block && LOAD(block[results->read % HOOK_BLOCK].turn) == results->read + 1
		       ? &block[results->read % HOOK_BLOCK]
		       : NULL;
}

bool records_are_waiting(const struct hooked *hooked, struct results *results)
{
	return hooked->settings.records && peek(hooked, results);
}

static uint64_t time_of(const struct hooked *hooked, uint64_t ticks)
{
	return hooked->opened.ns + ticks_in_ns(hooked, ticks - hooked->opened.ticks);
}

static void show_values(const struct hooked *hooked, struct results *results,
			struct traced_call *traced)
{
	const volatile struct given *block = results_at(
		results, LOAD(block_of(hooked, results)->givens), HOOK_BLOCK * sizeof(*block));
	struct given given = block ? block[results->read % HOOK_BLOCK] : (struct given){};

	query_set_process(hooked->plan->query, &given, results->pid);
	query_show(hooked->plan->query, &given, traced);
}

static void pass_on(const struct hooked *hooked, const struct source *source,
		    const struct stream_reader *reader)
{
	struct results *results = source->results;
	struct call_record call = *(const volatile struct call_record *)source->next;
	struct traced_call traced = { &call, subject_of(hooked, results, call.row),
				      .tree = tree_of_thread(&call) ^ (uintptr_t)results };

	call.role = role_in_process(hooked->plan, &call);
	if (hooked->settings.record_givens)
		show_values(hooked, results, &traced);
	__atomic_store_n(&results->head->read, ++results->read, __ATOMIC_RELEASE);
	call.start = time_of(hooked, call.start);
	call.end = time_of(hooked, call.end);
	call.reason = MIN(call.reason, MEASURED);
	if (traced.subject || call.role == ROLE_COUNT)
		reader->call(reader->context, &traced);
	traced_call_free(&traced);
}

int records_read(const struct hooked *hooked, const struct stream_reader *reader)
{
	ARRAY(struct source) sources = {};
	int count = 0;

	EACH (results, hooked->reader->processes) {
		const struct call_record *next = peek(hooked, *results);

		if (next)
			APPEND(sources, { *results, next,
					  (*results)->read + hooked->settings.record_count });
	}
	for (; sources.count; count++) {
		struct source *first = sources.at;

		EACH (source, sources)
			first = LOAD(source->next->end) < LOAD(first->next->end) ? source : first;
		pass_on(hooked, first, reader);
		if (first->results->read == first->until ||
		    !(first->next = peek(hooked, first->results)))
			*first = sources.at[--sources.count];
	}
	free(sources.at);
	return count;
}
