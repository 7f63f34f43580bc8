/* Attaches the sampling programs, and decodes the ring buffer's records. */
#include "backend/bpf/stream.h"

#include <errno.h>
#include <unistd.h>

#include "backend/bpf/branch_hardware.h"
#include "backend/bpf/branch_paths.h"
#include "backend/bpf/inner_calls.h"
#include "backend/bpf/links.h"
#include "backend/bpf/samples.h"
#include "backend/bpf/stack_names.h"
#include "counter/counter.h"
#include "counter/ring.h"
#include "support/system.h"

/* The first two are primes, so that they keep step with no timer. In a VM a sample takes 20 us. */
enum {
	SAMPLES_PER_SECOND = 997,
	EXPLAINING_SAMPLES = 499,
	RING_PAGES = 4,
	ROWS_PER_READ = 1 << 16
};

struct record_stream {
	struct ring_buffer *records;
	const struct stream_reader *reader;
	int rows_read;
	ARRAY(struct ring) rings; /* of the sampled event */
	uint64_t throttled;
	struct unwinder *unwinder;
	struct stack_names *stack_names;
	struct paths *paths;
	struct cpu_branches *cpu_branches;
};

static int attach_sampler(struct probes *probes, const struct bpf_program *program,
			  const struct event *event, uint64_t period)
{
	size_t before = probes->links.count;
	cpu_set_t cpus;

	online_cpus(&cpus);
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (!CPU_ISSET(cpu, &cpus))
			continue;
		int fd = sampler_open(event, cpu,
				      period
					      ?: probes->plan->explains ? EXPLAINING_SAMPLES
									: SAMPLES_PER_SECOND,
				      !period);
		int link = fd < 0 ? -1 : link_event(bpf_program__fd(program), fd, 0);
		struct ring ring;

		if (fd < 0 && counter_is_elsewhere(errno, cpu))
			continue;
		if (link < 0)
			return counter_explain(event, errno);
		APPEND(probes->links, link);
		if (!counter_is_scheduled(fd))
			return counter_explain(event, ENOSPC);
		/*
		 * The BPF programs swallow the samples, so this ring gets only
		 * PERF_RECORD_THROTTLE.
		 */
		if (event == probes->plan->sampled && ring_open(&ring, fd, RING_PAGES))
			APPEND(probes->stream->rings, ring);
		close(fd);
	}
	return probes->links.count > before ? 0 : counter_explain(event, ENOENT);
}

static void read_long_parts(struct probes *probes, const struct long_record *record,
			    struct traced_call *call)
{
	const struct stream_reader *reader = probes->stream->reader;

	call->delays = record->delays;
	call->outermost = record->outermost;
	if ((call->tree = record->tree) && !probes->plan->explains)
		reader->call(reader->context,
			     &(struct traced_call){
				     &(struct call_record){ .values = { record->inner_calls },
							    .role = ROLE_COUNT },
				     .tree = record->tree });
	if (record->has_given)
		query_show(probes->plan->query, &record->given, call);
	if (record->call.type != RECORD_STACK)
		return;
	const struct unwound *stack =
		unwind(probes->stream->unwinder, (pid_t)record->call.pid, &record->stack);

	EACH (frame, stack->frames)
		APPEND(call->stack, location_name(frame));
}

static void read_place(struct probes *probes, const struct place_record *record)
{
	struct record_stream *stream = probes->stream;
	struct slice slice = { record->type == RECORD_SAMPLE ? RUNNING : BLOCKED, record->tid,
			       record->time };

	if (probes->plan->stream >= STREAM_SAMPLES) {
		samples_add(probes, record);
		return;
	}
	if (record->has_stack)
		*(record->type == RECORD_WAKE ? &slice.waker : &slice.stack) =
			stack_name(stream->stack_names, (pid_t)record->pid, &record->stack);
	if (record->type == RECORD_BLOCK && record->futex)
		slice.lock = lock_name(stream->stack_names, (pid_t)record->pid, record->futex);
	/* The time of the probes is in no call's figures, so their samples are in none either. */
	if (slice.state == BLOCKED || !slice.stack || !slice.stack->in_probe)
		stream->reader->slice(stream->reader->context, &slice);
}

static void read_resume(const struct stream_reader *reader, const struct resume_record *record)
{
	if (record->delays.blocked)
		reader->slice(reader->context,
			      &(struct slice){ BLOCKED, record->tid, record->time,
					       record->delays.blocked, .other = record->waker });
	reader->slice(reader->context,
		      &(struct slice){ WAITING, record->tid, record->time, record->delays.waiting,
				       .other = record->competitor });
}

static void read_call(struct probes *probes, const struct call_record *record)
{
	const struct stream_reader *reader = probes->stream->reader;
	struct traced_call call = { record, &probes->probed[record->row].subject };

	if (record->type == RECORD_LONG || record->type == RECORD_STACK)
		read_long_parts(probes, (const void *)record, &call);
	if (record->type == RECORD_PATH)
		paths_end_call(probes->stream->paths, (const void *)record, &call, reader);
	else
		reader->call(reader->context, &call);
	traced_call_free(&call);
}

static void read_occurrence(struct probes *probes, const struct event_record *record)
{
	struct location place =
		symbolizer_find(probes->plan->symbolizer, (pid_t)record->origin.pid, record->ip);
	SCOPED char *symbol = location_name(&place);
	struct occurrence occurrence = { record, NULL, probes->plan->sampled->name, symbol,
					 place.object_name };

	if (record->origin.target != NO_TARGET)
		occurrence.inside = &probes->probed[record->origin.target].subject;
	probes->stream->reader->occurrence(probes->stream->reader->context, &occurrence);
}

/* Stops now and then, or a busy target would keep the caller here for good. */
static int read_record(void *context, void *data, __attribute__((unused)) size_t size)
{
	struct probes *probes = context;
	struct record_stream *stream = probes->stream;

	switch (*(const __u64 *)data) {
	case RECORD_BRANCH_STACK:
		cpu_branches_read_stack(stream->cpu_branches, data, stream->reader);
		break;
	case RECORD_STEP:
		paths_add_step(stream->paths, data);
		break;
	case RECORD_SAMPLE:
	case RECORD_BLOCK:
	case RECORD_WAKE:
		read_place(probes, data);
		break;
	case RECORD_RESUME:
		if (probes->plan->blocks)
			samples_resume(probes, data);
		else
			read_resume(stream->reader, data);
		break;
	case RECORD_INNER:
		inner_calls_read(probes, data, stream->reader);
		break;
	case RECORD_EVENT:
		read_occurrence(probes, data);
		break;
	default:
		read_call(probes, data);
	}
	return ++stream->rows_read < ROWS_PER_READ ? 0 : -EAGAIN;
}

int stream_open(struct probes *probes)
{
	const struct plan *plan = probes->plan;
	const typeof(probes->bpf->progs) *programs = &probes->bpf->progs;
	const struct event faults = { "page-faults",
				      .attr = { .size = sizeof(faults.attr),
						.type = PERF_TYPE_SOFTWARE,
						.config = PERF_COUNT_SW_PAGE_FAULTS } };
	struct record_stream *stream = probes->stream = xcalloc(1, sizeof(*stream));

	if (bpf_program__autoload(programs->on_page_fault) &&
	    attach_sampler(probes, programs->on_page_fault, &faults, 1))
		return -1;
	if (plan->stream == STREAM_NONE && !plan->hardware)
		return 0;
	stream->records =
		ring_buffer__new(bpf_map__fd(probes->bpf->maps.records), read_record, probes, NULL);
	if (!stream->records)
		return fail("cannot map the ring buffer: %s", strerror(errno));
	if (plan->hardware)
		return (stream->cpu_branches = cpu_branches_open(probes)) ? 0 : -1;
	if (plan->stacks || plan->sampled)
		stream->unwinder = unwinder_new(plan->symbolizer);
	if (plan->stream >= STREAM_SAMPLES) {
		samples_open(probes, stream->unwinder);
		return attach_sampler(probes, programs->on_sample, plan->sampled, plan->period);
	}
	if (plan->explains) {
		stream->stack_names = stack_names_new(stream->unwinder, plan->symbolizer);
		return attach_sampler(probes, programs->on_running, plan->sampled, 0);
	}
	if (plan->paths)
		stream->paths = paths_new(probes);
	if (plan->stream == STREAM_CALLS)
		return 0;
	/* Where it can, the program picks every Nth itself: the kernel would count everyone's. */
	return attach_sampler(probes, programs->on_occurrence, plan->sampled,
			      probes->settings->every ? 1 : plan->period);
}

static void count_throttle(void *context, const struct perf_event_header *header)
{
	*(uint64_t *)context += header->type == PERF_RECORD_THROTTLE;
}

int stream_read(struct probes *probes, const struct stream_reader *reader)
{
	struct record_stream *stream = probes->stream;

	stream->reader = reader;
	stream->rows_read = 0;
	if (probes->plan->explains)
		probes->control->shows_from = reader->shows_from;
	if (probes->plan->symbolizer)
		symbolizer_poll(probes->plan->symbolizer);
	ring_buffer__consume(stream->records);
	if (stream->cpu_branches)
		cpu_branches_read_traces(stream->cpu_branches, reader);
	EACH (ring, stream->rings)
		ring_read(ring, count_throttle, &stream->throttled);
	return stream->rows_read;
}

void stream_status(const struct probes *probes, struct session_status *status)
{
	const struct record_stream *stream = probes->stream;

	status->lost += probes->status->lost +
			(stream->cpu_branches ? cpu_branches_lost(stream->cpu_branches) : 0);
	status->lost_places += probes->status->lost_places;
	status->throttled += stream->throttled;
}

void stream_close(struct probes *probes)
{
	struct record_stream *stream = probes->stream;

	if (!stream)
		return;
	ring_buffer__free(stream->records);
	EACH (ring, stream->rings)
		ring_close(ring);
	free(stream->rings.at);
	cpu_branches_close(stream->cpu_branches);
	stack_names_free(stream->stack_names);
	unwinder_free(stream->unwinder);
	paths_free(stream->paths);
	inner_calls_free(probes);
	free(stream);
}
