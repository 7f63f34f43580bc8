/* Opens LBR or BTS, and counts the records that fall in the targets. */
#include "backend/bpf/branch_hardware.h"

#include <errno.h>
#include <glob.h>
#include <sys/ioctl.h>
#include <unistd.h>

#include "backend/bpf/branch_counts.h"
#include "backend/bpf/links.h"
#include "counter/branch_records.h"
#include "counter/counter.h"
#include "counter/pmu.h"
#include "counter/ring.h"
#include "process/symbolizer.h"
#include "support/diag.h"
#include "support/system.h"

enum {
	TRACE_PAGES = 1024,
	LONGEST_PIECE = 4096
};

/* One thread's ring of branch records, and where the last of them led. */
struct trace {
	struct ring ring;
	struct jump last;
};

struct cpu_branches {
	struct probes *probes;
	ARRAY(struct trace) traces;
	uint64_t lost;
};

/* Records that follow one another, and the path that they make in one function. */
struct record_piece {
	struct cpu_branches *branches;
	const struct stream_reader *reader;
	struct jump *last;
	struct call_record record;
	struct traced_call call;
	struct strings goals;
};

static int refuse(const char *what, const char *cause)
{
	return fail("this machine gives no %s (%s). Leave --hw out: probes count branches exactly, "
		    "on any machine",
		    what, cause);
}

static int open_stacks(struct probes *probes, bool kernel)
{
	int opened = 0;

	for (uint32_t cpu = 0; cpu < probes->settings->cpus; cpu++) {
		int fd = branch_stack_open(kernel, (int)cpu);
		int link = fd < 0 ? -1
				  : link_event(bpf_program__fd(probes->bpf->progs.on_branch_stack),
					       fd, 0);

		if (link >= 0)
			opened = !!APPEND(probes->links, link);
		if (fd >= 0)
			close(fd);
	}
	return opened ? 0 : refuse("stacks of branches", "it takes a PMU with LBR or the like");
}

/* BTS slows a thread down many times over, so it is never on for a whole CPU. */
static int open_trace(struct cpu_branches *branches, pid_t pid)
{
	struct perf_event_attr attr = branch_trace_attr();
	struct core_kinds kinds = pmu_core_kinds();
	SCOPED char *pattern = formatted("/proc/%d/task/*", pid);
	size_t each = kinds.count ?: 1;
	glob_t threads = {};
	int error = 0;

	glob(pattern, 0, NULL, &threads);
	for (size_t i = 0; !error && i < threads.gl_pathc * each; i++) {
		int fd = perf_open_for(
			kinds.at[i % each].pmu, &attr,
			(pid_t)strtol(lbasename(threads.gl_pathv[i / each]), NULL, 10));
		struct trace trace = {};

		if (fd < 0 || !ring_open(&trace.ring, fd, TRACE_PAGES) ||
		    ioctl(fd, PERF_EVENT_IOC_ENABLE, 0))
			error = refuse("trace of branches",
				       fd < 0 ? "it takes an Intel CPU with BTS" : strerror(errno));
		else
			APPEND(branches->traces, trace);
		close(fd);
	}
	globfree(&threads);
	return error;
}

static int open_records(struct cpu_branches *branches)
{
	struct probes *probes = branches->probes;
	const struct plan *plan = probes->plan;
	bool kernel = !plan->targets->at[0].object;

	if (plan->hardware == HARDWARE_LBR)
		return open_stacks(probes, kernel);
	/* Other CPUs would take the request for plain sampling. */
	SCOPED char *vendor = read_field("vendor_id", "/proc/cpuinfo");

	if (strcmp(vendor ?: "", "GenuineIntel") != 0)
		return refuse("trace of branches", "it takes an Intel CPU with BTS");
	if (kernel)
		return fail("Linux allows --hw=bts only for user code. Use --hw=lbr, or leave --hw "
			    "out");
	if (!plan->command && !plan->pids.count)
		return fail("--hw=bts needs -p or a command");
	EACH (pid, plan->pids)
		if (open_trace(branches, *pid))
			return -1;
	return plan->command ? open_trace(branches, plan->command) : 0;
}

struct cpu_branches *cpu_branches_open(struct probes *probes)
{
	struct cpu_branches *branches = xcalloc(1, sizeof(*branches));

	branches->probes = probes;
	if (!open_records(branches))
		return branches;
	cpu_branches_close(branches);
	return NULL;
}

void cpu_branches_close(struct cpu_branches *branches)
{
	if (!branches)
		return;
	EACH (trace, branches->traces)
		ring_close(&trace->ring);
	free(branches->traces.at);
	free(branches);
}

uint64_t cpu_branches_lost(const struct cpu_branches *branches)
{
	return branches->lost;
}

static void end_piece(struct record_piece *piece)
{
	const struct stream_reader *reader = piece->reader;

	piece->call.record = &piece->record;
	if (piece->call.path.count && reader)
		reader->call(reader->context, &piece->call);
	free(piece->call.path.at);
	strings_free(&piece->goals);
	piece->call = (struct traced_call){};
}

static void add_step(struct record_piece *piece, const struct probed *probed,
		     const struct jump *jump, struct step step)
{
	if (piece->call.subject != &probed->subject || piece->call.path.count == LONGEST_PIECE) {
		end_piece(piece);
		piece->record = (struct call_record){
			.start = jump->time, .pid = jump->pid, .tid = jump->tid, .reason = MEASURED
		};
		piece->call.subject = &probed->subject;
	}
	APPEND(piece->call.path, step);
}

static void count_jump(struct record_piece *piece, struct probed *probed, const struct jump *jump,
		       int64_t start, int64_t end)
{
	struct branch *taken = branches_at(&probed->branches, end);

	size_t first,
		count = branches_take(&probed->branches, start, end, jump->mispredicted, &first);

	for (size_t i = first; i < first + count; i++)
		add_step(piece, probed, jump, (struct step){ jump->time, &probed->branches.at[i] });
	if (!taken)
		return;
	taken->lacks_predictions |= !jump->has_prediction;
	add_step(piece, probed, jump, (struct step){ jump->time, taken, true });
	if (taken->kind != BRANCH_CONDITIONAL) {
		const char *goal = *APPEND(piece->goals, goal_name(piece->branches->probes,
								   (pid_t)jump->pid, jump->to));

		piece->call.path.at[piece->call.path.count - 1].goal = goal;
		branch_add_goal(taken, goal, 1);
	}
}

static void take_jump(struct record_piece *piece, const struct jump *jump)
{
	struct probes *probes = piece->branches->probes;
	struct location from =
		symbolizer_find(probes->plan->symbolizer, (pid_t)jump->pid, jump->from);
	struct location landed =
		symbolizer_find(probes->plan->symbolizer, (pid_t)jump->pid, piece->last->to);
	/* Code runs straight on from where the last branch led, if that is in the same function. */
	uint64_t start =
		from.symbol && from.symbol == landed.symbol ? landed.address : from.address;

	*piece->last = *jump;
	for (struct probed *probed = probes->probed; probed < probes->probed + probes->targets;
	     probed++)
		if (probed->branches.count &&
		    !strcmp(probed->subject.object,
			    from.object ? from.object->path : from.object_name))
			count_jump(piece, probed, jump, (int64_t)(start - probed->address),
				   (int64_t)(from.address - probed->address));
}

void cpu_branches_read_stack(struct cpu_branches *branches,
			     const struct branch_stack_record *record,
			     const struct stream_reader *reader)
{
	struct record_piece piece = { branches, reader, &(struct jump){} };

	for (unsigned age = record->count; age--;) {
		struct jump jump = branch_stack_decode(record, age);

		if (!jump.wrong_path)
			take_jump(&piece, &jump);
	}
	end_piece(&piece);
}

static void take_record(void *context, const struct perf_event_header *header)
{
	struct record_piece *piece = context;
	struct jump jump;

	if (!branch_trace_decode(header, &jump, &piece->branches->lost))
		*piece->last = (struct jump){};
	else if (piece->branches->probes->control->counting || piece->branches->probes->stopped)
		take_jump(piece, &jump);
}

void cpu_branches_read_traces(struct cpu_branches *branches, const struct stream_reader *reader)
{
	EACH (trace, branches->traces) {
		struct record_piece piece = { branches, reader, &trace->last };

		ring_read(&trace->ring, take_record, &piece);
		end_piece(&piece);
	}
}
