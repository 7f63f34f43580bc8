/* Sets the BPF object's constants and map sizes from the plan, and loads it. */
#include "backend/bpf/load.h"

#include <errno.h>
#include <math.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/param.h>
#include <unistd.h>

#include "backend/bpf/features.h"
#include "backend/bpf/links.h"
#include "binary/kallsyms.h"
#include "binary/kernel_btf.h"
#include "counter/counter.h"
#include "support/diag.h"

enum {
	MAX_THREADS = 1 << 14,
	MAX_GOROUTINES = 1 << 15,
	MAX_FRAMES = 1 << 15,
	MAX_PARKED = 1 << 12,
	MAX_GIVENS = 1 << 14,
	MAX_MEMBERS = 1 << 15,
	MAX_KEYED_ROWS = 1 << 14,
	MAX_BRANCHING_THREADS = 1 << 12,
	MAX_DESTINATIONS = 1 << 16,
	MAX_SHARDS = 16,
	MAX_SHARDED_ROWS = 2048,
	FEWEST_CHUNKS = 1 << 15,
	MOST_CHUNKS = 1 << 19,
	MAX_WAIT_STACKS = 1 << 12,
	INNER_BYTES = 48 << 20,
	RING_BYTES = 64 << 20,
};

static void describe_events(struct settings *settings, const struct events *events)
{
	settings->values = events->count;
	for (size_t v = 1; v < events->count; v++) {
		if (events->at[v].kind == EVENT_OFF_CPU)
			settings->off_cpu = v;
		if (events->at[v].per_ns > 0) {
			settings->stand_in = v;
			settings->stand_in_rate = lround(events->at[v].per_ns * (1 << 16));
		}
		settings->turns |= (events->at[v].set > 0) << v;
		settings->switches |= event_counts_switches(&events->at[v]) << v;
		settings->branches |= (event_is(&events->at[v], PERF_TYPE_HARDWARE,
						PERF_COUNT_HW_BRANCH_INSTRUCTIONS) &&
				       !events->at[v].attr.exclude_user)
				      << v;
		settings->faults |= event_counts_user_faults(&events->at[v]) << v;
		settings->instructions |= counter_counts_instructions(&events->at[v]) << v;
	}
}

/* CPUs get rows of their own while that is cheap, so that they do not share cache lines. */
static void lay_out_rows(const struct probes *probes, struct settings *settings)
{
	settings->banks = probes->plan->intervals ? 2 : 1;
	for (settings->shards = 1; settings->shards < MIN(settings->cpus, MAX_SHARDS) &&
				   probes->most_targets * settings->shards * 2 <= MAX_SHARDED_ROWS;)
		settings->shards *= 2;
	settings->first_keyed_row = probes->most_targets * settings->shards;
	settings->rows = settings->first_keyed_row +
			 (settings->splits || settings->tree ? MAX_KEYED_ROWS : 0);

	/* Few histograms can have every octave. Many have 8 each, to share as they need. */
	uint64_t histograms = (uint64_t)settings->rows * settings->banks * settings->values;

	settings->chunks =
		MIN(MIN(histograms * OCTAVES + 1, MAX(histograms * 8, FEWEST_CHUNKS)), MOST_CHUNKS);
}

static void describe_trees(struct settings *settings, const struct plan *plan)
{
	if (!plan_traces_trees(plan))
		return;
	settings->holds_inner = plan_chooses_trees(plan);
	settings->shows_inner = plan->query->arguments;
	settings->inner_size = INNER_CALL_SIZE(settings->values) +
			       (settings->shows_inner ? sizeof(struct given) : 0);
}

static void configure(struct probes *probes)
{
	const struct plan *plan = probes->plan;
	struct settings *settings = probes->settings;

	*settings = (struct settings){
		.skip = plan->skip,
		.limit = plan->stream == STREAM_OCCURRENCES ? 0 : plan->limit,
		.cpus = libbpf_num_possible_cpus(),
		.page_size = getpagesize(),
		.kernel_stack_size = MAX(getpagesize(), 16 << 10),
		.splits = splits_mask(&plan->splits),
		.split_on_demand = plan->split_on_demand,
		.members_only = plan->command || plan->pids.count || plan->tids.count,
		.inherit = plan->inherit,
		.some_cpus = plan->cpus,
		.one_cgroup = plan->cgroup >= 0,
		.subtract = !plan->raw,
		.go = plan->stream == STREAM_SAMPLES,
		.tails = plan->stream == STREAM_SAMPLES,
		.trace = plan->stream == STREAM_CALLS && !plan->hardware,
		.tree = plan->tree,
		.budget = plan->budget > 0,
		.paths = plan->paths && !plan->hardware,
		.stacks = plan->stacks,
		.only_stacks = plan->stream == STREAM_STACKS,
		.blocks = plan->blocks,
		.explains = plan->explains,
		.formulas = plan->query->bindings.count,
		.shows = plan_shows_values(plan),
		.per = plan->query->per.root,
		.inside_only = plan->targets->count,
		.has_read_value = has_feature(FEATURE_READ_VALUE),
		.has_atomics = has_feature(FEATURE_ATOMICS),
		/* Older arm64 kernels cannot mix tail calls with functions, and have no need to. */
		.has_tail_calls = has_feature(FEATURE_ATOMICS) && has_feature(FEATURE_UPROBE_MULTI),
	};
	describe_events(settings, plan->events);
	describe_trees(settings, plan);
	lay_out_rows(probes, settings);
	/* The loader needs a record of each call that has a path, to free its steps. */
	for (int v = 0; !plan->paths && v < MAX_VALUES; v++)
		settings->filter |= (settings->minimum[v] = plan->minimum[v]) > 0;
	if (plan->stream == STREAM_OCCURRENCES && plan->sampled->attr.type == PERF_TYPE_SOFTWARE &&
	    !event_is_clock(plan->sampled))
		settings->every = plan->period;
	EACH (target, *plan->targets) {
		settings->go |= target->object && target->object->go;
		settings->indirect |= target->indirect;
		EACH (site, target->sites) {
			settings->tails |= !!(site->site.flags & SITE_TAIL);
			settings->spans |= !!(site->site.flags & (SITE_SPAN | SITE_BOUNDS));
			settings->bounds |= !!(site->site.flags & SITE_BOUNDS);
			settings->probes_branches |= !!(site->site.flags & SITE_BRANCH);
		}
	}
	/* The callees that are added later may have tail calls. */
	settings->tails |= settings->indirect;
	settings->keeps_givens = settings->formulas && (settings->shows || settings->bounds ||
							query_is_late(plan->query));
	settings->shortcuts = settings->splits == 1 << SPLIT_VALUE && !settings->keeps_givens &&
			      !settings->tree && !settings->spans && !settings->split_on_demand;
}

/* It is per CPU on x86. BTF has it also where kallsyms lists no variables, or hides addresses. */
static void find_preempt_count(struct settings *settings)
{
	/* From Linux 6.2 to 6.14 it follows the current task in a struct. */
	int64_t hot = per_cpu_offset("pcpu_hot"), run_queue = per_cpu_offset("runqueues"),
		count = hot < 0 ? per_cpu_offset("__preempt_count") : hot + (int64_t)sizeof(void *);

	if (count < 0 || run_queue < 0)
		return;
	settings->preempt_count = count - run_queue;
	/* The kernels that have this variable count disabled interrupts in the bits from 16 on. */
	settings->hardirq_shift = per_cpu_offset("local_interrupt_disable_state") < 0 ? 16 : 24;
}

static void configure_contexts(const struct plan *plan, struct settings *settings)
{
	bool kernel = plan->stream == STREAM_SAMPLES;

	EACH (target, *plan->targets)
		kernel |= !target->object;
	settings->asks_whose =
		kernel &&
		(settings->members_only || settings->trace ||
		 settings->splits & (1 << SPLIT_THREAD | 1 << SPLIT_PROCESS | 1 << SPLIT_COMM) ||
		 settings->one_cgroup || query_reads_comm(plan->query));
	if (settings->asks_whose || settings->explains)
		find_preempt_count(settings);
}

static bool has_tracepoints(const struct plan *plan)
{
	EACH (target, *plan->targets)
		if (target->tracepoints.count)
			return true;
	return false;
}

static void size_maps(const struct probes *probes)
{
	const struct settings *settings = probes->settings;
	const typeof(probes->bpf->maps) *maps = &probes->bpf->maps;
	enum stream stream = probes->plan->stream;
	uint32_t slots = settings->rows * settings->banks,
		 chunk_size = sizeof(struct inner_chunk) + CHUNK_CALLS * settings->inner_size;
	const struct {
		struct bpf_map *map;
		uint32_t entries;
	} sizes[] = {
		{ maps->sites, probes->most_sites },
		{ maps->cpus, settings->cpus },
		{ maps->labels, MAX(settings->rows - settings->first_keyed_row, 1) },
		{ maps->keyed_rows, MAX(settings->rows - settings->first_keyed_row, 1) },
		{ maps->counts_by_row, slots },
		{ maps->totals, slots * settings->values },
		{ maps->chunks, settings->chunks },
		{ maps->members, settings->members_only ? MAX_MEMBERS : 1 },
		{ maps->threads, MAX_THREADS },
		{ maps->contexts,
		  has_tracepoints(probes->plan) ? settings->cpus * CONTEXTS_PER_CPU : 1 },
		{ maps->goroutines, settings->go ? MAX_GOROUTINES : 1 },
		{ maps->frames, MAX_FRAMES },
		{ maps->spans, settings->spans || settings->probes_branches ? MAX_FRAMES : 1 },
		{ maps->branch_sites, settings->probes_branches ? probes->most_sites : 1 },
		{ maps->destinations,
		  settings->probes_branches || settings->indirect ? MAX_DESTINATIONS : 1 },
		{ maps->last_ways, settings->probes_branches ? MAX_BRANCHING_THREADS : 1 },
		{ maps->windows, settings->budget ? probes->most_targets : 1 },
		{ maps->parked, MAX_PARKED },
		{ maps->inner_chunks, settings->inner_size ? INNER_BYTES / chunk_size : 1 },
		{ maps->wait_stacks, settings->inner_size ? MAX_WAIT_STACKS : 1 },
		{ maps->places,
		  settings->explains || stream >= STREAM_SAMPLES ? 2 * settings->cpus + 1 : 1 },
		{ maps->formulas, probes->plan->query->bindings.count + 1 },
		{ maps->row_givens,
		  splits_have(&probes->plan->splits, SPLIT_VALUE) ? MAX_KEYED_ROWS : 1 },
		{ maps->shares, settings->per ? slots * settings->values : 1 },
		{ maps->scratches, settings->formulas ? MAX_THREADS : 1 },
		{ maps->givens, settings->keeps_givens ? MAX_GIVENS : 1 },
		{ maps->samples, stream == STREAM_SAMPLES ? MAX_SAMPLE_KEYS : 1 },
		{ maps->counters, settings->values * settings->cpus },
		{ maps->records, stream == STREAM_CALLS || stream == STREAM_OCCURRENCES ||
						 stream == STREAM_STACKS ||
						 probes->plan->hardware == HARDWARE_LBR
					 ? RING_BYTES
				 : stream == STREAM_SAMPLES ? RING_BYTES / 4
							    : settings->page_size },
	};

	for (size_t i = 0; i < ARRAY_SIZE(sizes); i++)
		bpf_map__set_max_entries(sizes[i].map, sizes[i].entries);
	bpf_map__set_value_size(maps->inner_chunks, chunk_size);
	bpf_map__set_value_size(maps->blank_chunk, chunk_size);
	bpf_map__set_value_size(maps->frames, FRAME_SIZE(settings->values));
	bpf_map__set_value_size(maps->parked, FRAME_SIZE(settings->values));
}

static void choose_programs(struct probes *probes)
{
	const struct plan *plan = probes->plan;
	const typeof(probes->bpf->progs) *programs = &probes->bpf->progs;
	bool sampling = plan->stream == STREAM_SAMPLES, user = sampling, kernel = sampling;
	bool waits = plan->explains || plan->blocks || plan_traces_trees(plan);
	bool counts = waits || (probes->settings->values > 1 && (sampling || plan->targets->count));
	bool inside_kernel = false;
	struct bpf_program *program;

	EACH (target, *plan->targets) {
		user |= target->object != NULL;
		kernel |= target_kernel_pairs(target);
		kernel |= !target->object && target->indirect;
		inside_kernel |= !target->object && !target->tracepoints.count &&
				 target->sites.count > target_kernel_pairs(target) * 2;
	}
	probes->uprobe_multi = user && has_feature(FEATURE_UPROBE_MULTI);
	probes->kprobe_multi = kernel && has_feature(FEATURE_KPROBES) &&
			       has_feature(FEATURE_KPROBE_MULTI) && !kernel_hides_addresses();
	bpf_object__for_each_program(program, probes->bpf->obj) bpf_program__set_autoload(
		program, bpf_program__type(program) != BPF_PROG_TYPE_TRACING &&
				 !starts_with(bpf_program__name(program), "on_tracepoint_"));
	bpf_program__set_autoload(programs->on_system_call, false);
	/* Another handler of the same breakpoint would find a stack without its top frame. */
	probes->settings->writes_registers =
		user && !plan->stacks && has_feature(FEATURE_UPROBE_SKIP);
	bpf_program__set_autoload(programs->on_uprobe, user);
	bpf_program__set_autoload(programs->on_kprobe, kernel && has_feature(FEATURE_KPROBES));
	bpf_program__set_autoload(programs->on_kernel_site,
				  inside_kernel && has_feature(FEATURE_KPROBES));
	bpf_program__set_autoload(programs->on_branch_stack, plan->hardware == HARDWARE_LBR);
	bpf_program__set_autoload(programs->on_switch, counts);
	bpf_program__set_autoload(programs->on_switched_in, counts);
	bpf_program__set_autoload(programs->on_fork, probes->settings->members_only);
	bpf_program__set_autoload(programs->on_page_fault, user && probes->settings->faults);
	bpf_program__set_autoload(programs->on_occurrence, plan->stream == STREAM_OCCURRENCES);
	bpf_program__set_autoload(programs->on_sample, plan->stream >= STREAM_SAMPLES);
	bpf_program__set_autoload(programs->on_running, plan->explains);
	bpf_program__set_autoload(programs->on_waking, waits);
	/* On a whole machine, nearly all that it would find are idle. */
	bpf_program__set_autoload(programs->list_blocked, plan->blocks &&
								  probes->settings->members_only &&
								  !plan->cpus && plan->cgroup < 0);
	/*
	 * The largest maps. A kernel with the BPF allocator can grow them safely, unless a kprobe
	 * is on it.
	 */
	if (probes->uprobe_multi && !kernel && !inside_kernel && !has_tracepoints(plan)) {
		bpf_map__set_map_flags(probes->bpf->maps.threads, BPF_F_NO_PREALLOC);
		bpf_map__set_map_flags(probes->bpf->maps.scratches, BPF_F_NO_PREALLOC);
	}
	if (probes->uprobe_multi)
		bpf_program__set_expected_attach_type(programs->on_uprobe,
						      (enum bpf_attach_type)ATTACH_UPROBE_MULTI);
	if (probes->kprobe_multi)
		bpf_program__set_expected_attach_type(programs->on_kprobe, BPF_TRACE_KPROBE_MULTI);
}

int programs_open(struct probes *probes)
{
	probes->bpf = funcstat_bpf__open();
	if (!probes->bpf)
		return fail("cannot open the BPF object: %s", strerror(errno));
	probes->settings = &probes->bpf->rodata->settings;
	configure(probes);
	configure_contexts(probes->plan, probes->settings);
	size_maps(probes);
	choose_programs(probes);
	return 0;
}

static size_t bytes_of(const struct bpf_map *map)
{
	return (size_t)bpf_map__value_size(map) * bpf_map__max_entries(map);
}

/* Maps the arrays into funcstat's memory, or takes them out again. */
static bool share_arrays(struct probes *probes, bool share)
{
	const typeof(probes->bpf->maps) *maps = &probes->bpf->maps;
	const struct {
		const struct bpf_map *map;
		void *pointer;
	} arrays[] = {
		{ maps->sites, &probes->arrays.sites },
		{ maps->cpus, &probes->arrays.cpus },
		{ maps->labels, &probes->arrays.labels },
		{ maps->counts_by_row, &probes->arrays.counts_by_row },
		{ maps->totals, &probes->arrays.totals },
		{ maps->chunks, &probes->arrays.chunks },
		{ maps->branch_sites, &probes->arrays.branch_sites },
		{ maps->windows, &probes->arrays.windows },
		{ maps->formulas, &probes->arrays.formulas },
		{ maps->row_givens, &probes->arrays.row_givens },
		{ maps->shares, &probes->arrays.shares },
	};

	for (size_t i = 0; i < ARRAY_SIZE(arrays); i++) {
		void **memory = arrays[i].pointer;

		if (share)
			*memory = mmap(NULL, bytes_of(arrays[i].map), PROT_READ | PROT_WRITE,
				       MAP_SHARED, bpf_map__fd(arrays[i].map), 0);
		if (!*memory || *memory == MAP_FAILED)
			return false;
		if (!share)
			munmap(*memory, bytes_of(arrays[i].map));
	}
	return true;
}

int programs_load(struct probes *probes)
{
	if (funcstat_bpf__load(probes->bpf) || !share_arrays(probes, true)) {
		if (errno == EMFILE)
			return fail(
				"too many open files to load the BPF programs. Raise ulimit -n");
		/* Before 6.2, a verifier may follow every value exactly through a program with
		 * functions. */
		if (errno == E2BIG)
			return fail("this kernel's BPF verifier gave up on programs of this size. "
				    "Ask for fewer events and options, or update the kernel");
		return fail("the kernel did not take the BPF programs: %s. Run funcstat doctor, or "
			    "add -v for its log",
			    strerror(errno));
	}
	probes->control = &probes->bpf->bss->control;
	probes->status = &probes->bpf->bss->status;
	return 0;
}

void programs_close(struct probes *probes)
{
	if (probes->bpf)
		share_arrays(probes, false);
	funcstat_bpf__destroy(probes->bpf);
}
