/* Programs on perf events, and what comes back from them and from the ring buffer. */
#include "probe/internal.h"

#include <errno.h>
#include <unistd.h>

#include "arena/regions.h"
#include "counter/counter.h"
#include "probe/links.h"
#include "process/unwind.h"
#include "support/system.h"

/* A prime, so that it keeps step with no timer. */
enum {
	SAMPLES_PER_SECOND = 997,
	RING_PAGES = 4,
	ROWS_PER_READ = 1 << 16
};

static int attach_sampler(struct session *session, const struct bpf_program *program,
			  const struct event *event, uint64_t period)
{
	cpu_set_t cpus;

	online_cpus(&cpus);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (!CPU_ISSET(cpu, &cpus))
			continue;
		int fd = sampler_open(event, cpu, period ?: SAMPLES_PER_SECOND, !period);
		int link = fd < 0 ? -1 : link_event(bpf_program__fd(program), fd, 0);
		struct ring ring;

		if (link < 0)
			return counter_explain(event, errno);
		APPEND(session->links, link);
		/* The programs pass no sample on, so only word of throttling arrives in it. */
		if (event == session->options.sampled && ring_open(&ring, fd, RING_PAGES))
			APPEND(session->rings, ring);
		close(fd);
	}
	return 0;
}

static void read_call(struct session *session, const struct call_record *record, size_t size)
{
	struct traced_call call = { record, &session->probed[record->origin.target].subject, {} };

	if (size == sizeof(struct stack_record))
		call.stack = unwind(session->options.symbolizer, (const void *)record);
	if (session->options.paths)
		paths_end_call(session, &call);
	else
		session->reader->call(session->reader->context, &call);
	strings_free(&call.stack);
}

static void read_occurrence(struct session *session, const struct event_record *record)
{
	struct location place =
		symbolizer_find(session->options.symbolizer, (pid_t)record->origin.pid, record->ip);
	SCOPED char *symbol = location_name(&place);
	struct occurrence occurrence = { record, NULL, session->options.sampled->name, symbol,
					 place.object_name };

	if (record->origin.target != NO_TARGET)
		occurrence.inside = &session->probed[record->origin.target].subject;
	session->reader->occurrence(session->reader->context, &occurrence);
}

/* Stops now and then, or a busy target would keep the caller here for good. */
static int read_record(void *context, void *data, size_t size)
{
	struct session *session = context;

	if (session->options.hardware)
		hardware_read_stack(session, data);
	else if (session->options.paths && size == sizeof(struct step_record))
		paths_add_step(session, data);
	else if (session->options.stream == STREAM_CALLS)
		read_call(session, data, size);
	else
		read_occurrence(session, data);
	return ++session->rows_read < ROWS_PER_READ ? 0 : -EAGAIN;
}

int stream_open(struct session *session)
{
	const struct plan *options = &session->options;
	const typeof(session->bpf->progs) *programs = &session->bpf->progs;
	const struct event faults = { "page-faults",
				      .attr = { .size = sizeof(faults.attr),
						.type = PERF_TYPE_SOFTWARE,
						.config = PERF_COUNT_SW_PAGE_FAULTS } };

	if (bpf_program__autoload(programs->on_page_fault) &&
	    attach_sampler(session, programs->on_page_fault, &faults, 1))
		return -1;
	if (options->stream == STREAM_NONE && !options->hardware)
		return 0;
	if (options->stream == STREAM_SAMPLES)
		return attach_sampler(session, programs->on_sample, options->sampled, 0);
	session->records = ring_buffer__new(bpf_map__fd(session->bpf->maps.records), read_record,
					    session, NULL);
	if (!session->records)
		return fail("cannot map the ring buffer: %s", strerror(errno));
	if (options->hardware)
		return hardware_open(session);
	if (options->stream == STREAM_CALLS)
		return 0;
	/* Where it can, the program picks every Nth itself: the kernel would count everyone's. */
	return attach_sampler(session, programs->on_occurrence, options->sampled,
			      session->settings->every ? 1 : options->period);
}

int session_read_stream(struct session *session, const struct stream_reader *reader)
{
	session->reader = reader;
	session->rows_read = 0;
	if (session->options.symbolizer)
		symbolizer_poll(session->options.symbolizer);
	ring_buffer__consume(session->records);
	hardware_read_traces(session);
	return session->rows_read + regions_read_stream(session->options.regions, reader);
}

uint64_t session_lost(const struct session *session)
{
	return session->status->lost + session->lost_jumps + regions_lost(session->options.regions);
}

static void count_throttle(void *context, const struct perf_event_header *header)
{
	*(uint64_t *)context += header->type == PERF_RECORD_THROTTLE;
}

uint64_t session_throttled(struct session *session)
{
	EACH (ring, session->rings)
		ring_read(ring, count_throttle, &session->throttled);
	return session->throttled;
}

void stream_close(struct session *session)
{
	ring_buffer__free(session->records);
	EACH (ring, session->rings)
		ring_close(ring);
	free(session->rings.at);
	EACH (trace, session->traces)
		ring_close(&trace->ring);
	free(session->traces.at);
	if (session->steps)
		splay_tree_delete(session->steps);
}
