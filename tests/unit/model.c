#include "unit/model.h"

#include <errno.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>

#include "counter/pmu.h"
#include "runtime/machine.h"

enum {
	FIRST_FD = 100000,
	EVENTS = 256,
	LAST_CPU = 255,
	ARM_CYCLES = 0x11
};

const struct model skylake = { "Skylake",
			       INTEL,
			       { { "cpu", 4, 0, LAST_CPU, 4, true, true } },
			       .watchdog = true,
			       .width = 48 };
const struct model alder_lake = { "Alder Lake",
				  INTEL,
				  { { "cpu_core", 4, 0, 15, 8, true, true },
				    { "cpu_atom", 10, 16, LAST_CPU, 6, true, true } },
				  true,
				  .width = 48 };
const struct model zen_3 = {
	"Zen 3", AMD, { { "cpu", 4, 0, LAST_CPU, 6 } }, .zen_3 = true, .width = 48
};
const struct model zen_4 = {
	"Zen 4", AMD, { { "cpu", 4, 0, LAST_CPU, 6 } }, .watchdog = true, .width = 48
};
const struct model graviton = {
	"Graviton", ARM, { { "armv8_pmuv3_0", 8, 0, LAST_CPU, 6, true } }, .width = 32
};
const struct model big_little = { "big.LITTLE on Linux 6.1",
				  ARM,
				  { { "armv8_cortex_a55", 8, 0, 15, 6, true },
				    { "armv8_cortex_a76", 9, 16, LAST_CPU, 6, true } },
				  .no_registers = true,
				  .width = 32 };
const struct model apple = { "Apple M1",
			     APPLE,
			     { { "apple_icestorm_pmu", 8, 0, 15, 8, true, true },
			       { "apple_firestorm_pmu", 9, 16, LAST_CPU, 8, true, true } },
			     true,
			     .no_registers = true,
			     .width = 47 };
const struct model small_vm = {
	"a cloud VM", ARM, { { "armv8_pmuv3_0", 8, 0, LAST_CPU, 2 } }, .width = 32
};

static struct modelled {
	struct perf_event_attr attr;
	const struct model_pmu *pmu; /* NULL for a software event */
	struct modelled *leader;
	int cpu, references; /* the first is -1 for the thread's */
	bool enabled, failed;
	uint64_t count, time_enabled, time_running;
	struct perf_event_mmap_page page;
	bool was_read; /* since it was last scheduled */
} events[EVENTS];

static const struct model *model;
static int thread_cpu;
static char folder[64];
void (*model_interruption)(void);
bool model_locks_no_page;

#define EACH_EVENT(event)                                                                          \
	for (struct modelled *event = events; event < events + EVENTS; event++)                    \
		if (event->references)

static void describe(const struct model_pmu *pmu, const char *name, const char *format, int first,
		     int second)
{
	char path[128];

	snprintf(path, sizeof(path), "%s/%s", folder, pmu->name);
	mkdir(path, 0755);
	snprintf(path, sizeof(path), "%s/%s/%s", folder, pmu->name, name);
	FILE *file = format ? fopen(path, "w") : NULL;

	if (file) {
		fprintf(file, format, first, second);
		fclose(file);
	} else {
		remove(path);
		*strrchr(path, '/') = '\0';
		remove(path);
	}
}

void model_use(const struct model *chosen)
{
	for (int i = 0; model && i < 2 && model->pmus[i].name; i++) {
		describe(&model->pmus[i], "type", NULL, 0, 0);
		describe(&model->pmus[i], "cpus", NULL, 0, 0);
	}
	if (model)
		remove(folder);
	memset(events, 0, sizeof(events));
	thread_cpu = 0;
	model = chosen;
	pmu_folder = model ? mkdtemp(strcpy(folder, "/tmp/funcstat-model-XXXXXX"))
			   : "/sys/bus/event_source/devices";
	for (const struct model_pmu *pmu = model ? model->pmus : NULL;
	     model && pmu < model->pmus + 2 && pmu->name; pmu++) {
		describe(pmu, "type", "%d\n", (int)pmu->type, 0);
		if (strcmp(pmu->name, "cpu") != 0)
			describe(pmu, "cpus", "%d-%d\n", pmu->first_cpu, pmu->last_cpu);
	}
}

static bool serves(const struct model_pmu *pmu, int cpu)
{
	return !pmu || cpu < 0 || (cpu >= pmu->first_cpu && cpu <= pmu->last_cpu);
}

/* As perf_init_event() and the drivers' event_init() do. */
static const struct model_pmu *find_pmu(struct perf_event_attr *attr, int cpu)
{
	unsigned named = is_generic(attr->type) ? attr->config >> PERF_PMU_TYPE_SHIFT : 0;
	bool any = model->maker >= ARM && !named && is_of_cpu(attr->type);
	unsigned type = named ?: is_generic(attr->type) ? PERF_TYPE_RAW : attr->type;

	attr->config &= named ? UINT32_MAX : UINT64_MAX;
	if (named && named != PERF_TYPE_RAW && !model->extended_type)
		return NULL;
	for (const struct model_pmu *pmu = model->pmus; pmu < model->pmus + 2 && pmu->name; pmu++)
		if ((any || pmu->type == type) && serves(pmu, cpu))
			return pmu;
	return NULL;
}

static bool is_hardware(const struct modelled *event, unsigned config)
{
	return event->attr.type == PERF_TYPE_HARDWARE && event->attr.config == config;
}

/* Whether the PMU has room for a group, beside the pinned events that are on that CPU, if any. */
static bool fits(const struct modelled *leader, const struct model_pmu *pmu, int cpu)
{
	int all = cpu >= 0 && model->watchdog, cycles = all, instructions = 0;

	EACH_EVENT (event) {
		const struct modelled *head = event->leader;

		if (event->pmu != pmu ||
		    (head != leader &&
		     (cpu < 0 || !head->enabled || head->failed || !head->attr.pinned ||
		      (head->cpu != cpu && (head->cpu >= 0 || leader->cpu >= 0)))))
			continue;
		all++;
		cycles += is_hardware(event, PERF_COUNT_HW_CPU_CYCLES) ||
			  (!is_generic(event->attr.type) && event->attr.config == ARM_CYCLES);
		instructions += is_hardware(event, PERF_COUNT_HW_INSTRUCTIONS);
	}
	return all - (cycles && pmu->fixed_cycles) - (instructions && pmu->fixed_instructions) <=
	       pmu->general;
}

static bool is_running(const struct modelled *event)
{
	bool here = event->leader->enabled && !event->leader->failed;

	EACH_EVENT (member)
		here &= member->leader != event->leader ||
			serves(member->pmu, event->cpu < 0 ? thread_cpu : event->cpu);
	return here;
}

/* A counter starts anywhere, and the page says what to add. */
static void update_page(struct modelled *event)
{
	struct perf_event_mmap_page *page = &event->page;

	event->was_read = false;
	page->lock += 2;
	page->cap_user_rdpmc = event->pmu && !model->no_registers;
	page->index = page->cap_user_rdpmc && is_running(event) ? event - events + 1 : 0;
	page->pmc_width = model->width;
	page->offset = (int64_t)event->count + (page->index ? 1000 + page->lock : 0);
	page->time_enabled = event->time_enabled;
	page->time_running = event->time_running;
}

/* As merge_sched_in() does, it puts a pinned group that does not fit into an error state. */
static void schedule(struct modelled *leader)
{
	int cpu = leader->cpu < 0 ? thread_cpu : leader->cpu;

	EACH_EVENT (event)
		if (event->leader == leader && event->pmu && is_running(event))
			leader->failed |= leader->attr.pinned && !fits(leader, event->pmu, cpu);
	EACH_EVENT (event)
		if (event->leader == leader)
			update_page(event);
}

static long refusal(const struct modelled *event)
{
	const struct perf_event_attr *attr = &event->attr;
	bool bts = model->maker == INTEL && is_hardware(event, PERF_COUNT_HW_BRANCH_INSTRUCTIONS) &&
		   !attr->freq && attr->sample_period == 1;

	if (attr->type == PERF_TYPE_SOFTWARE)
		return 0;
	if (!event->pmu)
		return -ENOENT;
	if ((model->maker == APPLE && !attr->exclude_guest) || (bts && !attr->exclude_kernel))
		return -EOPNOTSUPP;
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK && model->maker >= ARM)
		return -EOPNOTSUPP;
	if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK && model->zen_3 &&
	    (attr->type != PERF_TYPE_RAW || attr->config != 0xc4))
		return -EINVAL;
	return (event->leader->pmu && event->leader->pmu != event->pmu) ||
			       !fits(event->leader, event->pmu, -1)
		       ? -EINVAL
		       : 0;
}

static long open_event(const struct perf_event_attr *attr, int cpu, long leader)
{
	struct modelled *event = events;

	while (event->references)
		event++;
	*event = (struct modelled){
		*attr, NULL, leader < 0 ? event : &events[(leader - FIRST_FD) % EVENTS],
		cpu,   1,    !attr->disabled
	};
	event->pmu = attr->type == PERF_TYPE_SOFTWARE ? NULL : find_pmu(&event->attr, cpu);
	long error = refusal(event);

	event->references = !error;
	if (!error)
		schedule(event->leader);
	return error ?: FIRST_FD + (event - events);
}

static long read_event(const struct modelled *leader, uint64_t *words)
{
	uint64_t *next = words + 3;

	if (leader->failed)
		return 0;
	words[0] = leader->count;
	if (!(leader->attr.read_format & PERF_FORMAT_GROUP))
		return sizeof(*words);
	EACH_EVENT (event)
		if (event->leader == leader && (event->was_read = true))
			*next++ = event->count;
	words[0] = next - words - 3;
	words[1] = leader->time_enabled;
	words[2] = leader->time_running;
	return (char *)next - (char *)words;
}

long machine_call(long number, const long arguments[6])
{
	long fd = arguments[number == SYS_mmap ? 4 : 0];

	if (!model)
		return system_call(number, arguments);
	if (number == SYS_perf_event_open)
		return open_event((const void *)arguments[0], (int)arguments[2], arguments[3]);
	if (number == SYS_getcpu)
		return *(unsigned *)arguments[0] = thread_cpu, 0;
	if (number == SYS_munmap)
		return ((struct modelled *)(arguments[0] - offsetof(struct modelled, page)))
			       ->references--,
		       0;
	if (number == SYS_mmap && model_locks_no_page)
		return -EPERM;
	if (fd < FIRST_FD)
		return -EBADF;
	struct modelled *event = &events[(fd - FIRST_FD) % EVENTS];

	if (number == SYS_read)
		return read_event(event, (uint64_t *)arguments[1]);
	/* A read leaves prev_count without its sign, and mmap() makes the offset from that. */
	if (number == SYS_mmap && event->was_read && event->page.index)
		event->page.offset -= 1LL << model->width;
	event->references += (number == SYS_fcntl || number == SYS_mmap) - (number == SYS_close);
	if (number == SYS_ioctl && arguments[1] == PERF_EVENT_IOC_ENABLE) {
		event->enabled = true;
		schedule(event);
	} else if (number == SYS_ioctl && arguments[1] == PERF_EVENT_IOC_DISABLE) {
		event->enabled = false;
	} else if (number == SYS_ioctl) {
		*(uint64_t *)arguments[2] = event - events + 1;
	}
	return number == SYS_mmap ? (long)&event->page : number == SYS_fcntl ? fd + EVENTS : 0;
}

uint64_t machine_register(uint32_t number)
{
	void (*interruption)(void) = model_interruption;

	if (!model)
		return read_cpu_register(number);
	model_interruption = NULL;
	if (interruption)
		interruption();
	return (events[number].count - events[number].page.offset) & ((1ULL << model->width) - 1);
}

void model_run(int cpu, uint64_t count)
{
	bool moved = cpu != thread_cpu;

	thread_cpu = cpu;
	EACH_EVENT (event)
		if (moved && event->leader == event)
			schedule(event);
	EACH_EVENT (event) {
		event->time_enabled += count;
		event->time_running += is_running(event) ? count : 0;
		event->count += is_running(event) ? count : 0;
	}
}

int model_open_events(void)
{
	int count = 0;

	EACH_EVENT (event)
		count++;
	return count;
}

bool model_traces_branches(void)
{
	EACH_EVENT (event)
		if (model->maker == INTEL &&
		    is_hardware(event, PERF_COUNT_HW_BRANCH_INSTRUCTIONS) && !event->attr.freq &&
		    event->attr.sample_period == 1)
			return true;
	return false;
}
