/* Reads /proc/kallsyms, and the kernel's list of functions that must not be probed. */
#include "binary/kallsyms.h"

#include <fcntl.h>
#include <libiberty/hashtab.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/param.h>
#include <unistd.h>

#include "binary/names.h"
#include "support/system.h"
#include "support/text.h"

/* A probe on one of these would run inside the probes' own machinery, or where RCU sleeps. */
static const char *const machinery[] = { "*bpf_*",
					 "*rcu_*",
					 "*ftrace*",
					 "*kprobe*",
					 "*kretprobe*",
					 "*fprobe*",
					 "*rethook*",
					 "*fgraph*",
					 "trace_*",
					 "perf_trace_*",
					 "__traceiter_*",
					 "__probestub_*",
					 "*migrate_*able",
					 "preempt_count_*",
					 "preempt_schedule*",
					 "*cpu_idle*",
					 "*cpuidle*",
					 "*default_idle*",
					 "do_idle",
					 "*safe_halt",
					 "ct_*",
					 "*htab_*",
					 "*pcpu_freelist_*",
					 "lookup_nulls_elem_raw",
					 "*queued_spin_*",
					 "pv_*",
					 "kvm_wait",
					 "*resilient_*",
					 "*_nofault*",
					 "*sched_clock*",
					 "*kvm_clock_*",
					 "pvclock_*",
					 "ktime_get_*fast*",
					 "read_tsc",
					 "arch_counter_*",
					 "perf_event_read_local",
					 "*nmi*",
					 "*text_poke*",
					 "*int3*",
					 NULL };

enum {
	LARGEST_SYMBOL = 256 << 10
};

static struct {
	struct symbols symbols, variables;
	htab_t duplicates, traceable;
	bool hidden, has_traceable, has_variables;
} kernel;

static htab_t new_name_set(void)
{
	return htab_create(1 << 16, htab_hash_string, htab_eq_string, NULL);
}

/* Returns false if the name was there already. */
static bool add_name(htab_t set, const char *name)
{
	void **slot = htab_find_slot(set, name, INSERT);
	bool added = !*slot;

	*slot = (void *)name;
	return added;
}

/* The whole file, for names to point into. */
static char *read_all(FILE *file)
{
	char *text = NULL;
	size_t size = 0;

	if (file && getdelim(&text, &size, '\0', file) > 0)
		return text;
	free(text);
	return NULL;
}

/* "ffffffffc0002010 t name\t[module]" */
static void add_symbol(char *line, htab_t seen)
{
	uint64_t address = strtoull(line, &line, 16);

	if (strlen(line) < 4)
		return;
	char *module = line + 3, *name = strsep(&module, "\t");

	/* Padding, and arm64's marks of code and data. */
	if (starts_with(name, "__pfx_") || starts_with(name, "__cfi_") || *name == '$')
		return;
	if (module)
		module[strlen(module) - 1] = '\0';
	if (!strchr("tTwW", line[1])) {
		APPEND(kernel.variables.all, { address, 1, name, .file = module ? module + 1 : NULL,
					       .unit = module ? htab_hash_string(module) : 0 });
		return;
	}
	if (!add_name(seen, name))
		add_name(kernel.duplicates, name);
	kernel.hidden = !address;
	APPEND(kernel.symbols.all, { .address = address ?: kernel.symbols.all.count + 1,
				     .size = 1,
				     .name = name,
				     .file = module ? module + 1 : NULL,
				     .unit = module ? htab_hash_string(module) : 0 });
}

/*
 * kallsyms has no sizes, so a symbol ends where the next begins. The last of a mapping may not
 * reach past the guard page, as BPF programs that are loaded later lie between the mappings.
 */
static void sort_and_size(struct symbols *symbols)
{
	uint64_t page = getpagesize(), size = page;

	symbols_sort(symbols);
	for (size_t i = symbols->all.count; i--;) {
		struct symbol *symbol = &symbols->all.at[i];
		uint64_t gap = i + 1 < symbols->all.count ? symbol[1].address - symbol->address
							  : UINT64_MAX;

		if (gap > LARGEST_SYMBOL || (gap && symbol[1].unit != symbol->unit))
			size = MIN(gap, 2 * page - symbol->address % page);
		else if (gap)
			size = gap;
		symbol->size = size;
	}
}

const struct symbols *kernel_symbols(void)
{
	if (kernel.duplicates)
		return &kernel.symbols;
	SCOPED_FILE *file = fopen("/proc/kallsyms", "re");
	htab_t seen = new_name_set();

	kernel.duplicates = new_name_set();
	for (char *rest = read_all(file), *line; (line = strsep(&rest, "\n"));)
		add_symbol(line, seen);
	htab_delete(seen);
	sort_and_size(&kernel.symbols);
	return &kernel.symbols;
}

const struct symbols *kernel_variables(void)
{
	kernel_symbols();
	if (!kernel.has_variables)
		sort_and_size(&kernel.variables);
	kernel.has_variables = true;
	return &kernel.variables;
}

bool kernel_hides_addresses(void)
{
	kernel_symbols();
	return kernel.hidden;
}

/* Through a mount of its own that is attached nowhere, as tracefs often is not mounted. */
static FILE *open_traceable(void)
{
	int context = fsopen("tracefs", FSOPEN_CLOEXEC);

	fsconfig(context, FSCONFIG_CMD_CREATE, NULL, NULL, 0);
	int mount = fsmount(context, FSMOUNT_CLOEXEC, MOUNT_ATTR_RDONLY);
	int fd = openat(mount, "available_filter_functions", O_RDONLY | O_CLOEXEC);

	close(mount);
	close(context);
	return fdopen(fd, "r");
}

/* Without the list, attaching tells. */
bool kernel_is_traceable(const char *name)
{
	if (!kernel.has_traceable) {
		SCOPED_FILE *file = open_traceable();
		char *rest = read_all(file);

		kernel.has_traceable = true;
		kernel.traceable = rest ? new_name_set() : NULL;
		for (char *line; (line = strsep(&rest, "\n"));)
			add_name(kernel.traceable, strsep(&line, " "));
	}
	return !kernel.traceable || htab_find(kernel.traceable, name);
}

static bool is_freed(const struct symbol *symbol)
{
	static const struct symbol *start, *end;

	if (!start) {
		start = symbols_named(&kernel.symbols, "_sinittext") ?: symbol;
		end = symbols_named(&kernel.symbols, "_einittext") ?: start;
	}
	return symbol->address >= start->address && symbol->address < end->address;
}

const char *kernel_refusal(const struct symbol *symbol)
{
	static const char *const generated[] = { "bpf", "__builtin__*", NULL };
	SCOPED char *name = xstrndup(symbol->name, name_split(symbol->name).length);

	if (is_listed(name, machinery) || is_listed(symbol->file ?: "", generated))
		return "the probes themselves depend on it";
	return is_freed(symbol) ? "it runs only during boot" : NULL;
}

bool kernel_is_unique(const char *name)
{
	return !htab_find(kernel.duplicates, name);
}
