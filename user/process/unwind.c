#include "process/unwind.h"

#include <unistd.h>

#include "binary/cfi.h"
#include "support/text.h"

enum {
	MOST_FRAMES = 128,
	KEPT_PROCESSES = 16
};

/* arm64 signs return addresses in their top bits. */
#define ADDRESS_MASK (CALL_PUSHES ? UINT64_MAX : (1ULL << 48) - 1)

struct unwinder {
	struct symbolizer *symbolizer;
	struct process_modules {
		pid_t pid;
		Dwfl *dwfl;
	} processes[KEPT_PROCESSES], *process;
	const struct stack_record *record;
	struct strings names;
	bool stale; /* a module of the process has been replaced, as by exec */
};

struct unwinder *unwinder_new(struct symbolizer *symbolizer)
{
	struct unwinder *unwinder = xcalloc(1, sizeof(*unwinder));

	unwinder->symbolizer = symbolizer;
	return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
	for (int i = 0; unwinder && i < KEPT_PROCESSES; i++)
		dwfl_end(unwinder->processes[i].dwfl);
	free(unwinder);
}

static pid_t only_thread(__attribute__((unused)) Dwfl *dwfl, void *unwinder, void **thread)
{
	bool first = !*thread;

	*thread = unwinder;
	return first;
}

static bool read_stack(__attribute__((unused)) Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *value,
		       void *context)
{
	const struct stack_record *record = ((struct unwinder *)context)->record;
	uint64_t offset = address - (record->sp & -STACK_PIECE);

	*value = 0;
	/* The rules of an epilogue still name what has been popped, and lies below the copy. */
	if ((int64_t)offset < 0 && (int64_t)offset >= -STACK_PIECE) {
		*value = record->fp;
		return true;
	}
	if (offset >= (uint64_t)record->user_size || record->user_size - offset < sizeof(*value))
		return false;
	memcpy(value, record->user + offset, sizeof(*value));
	*value &= ADDRESS_MASK;
	return true;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
	const struct stack_record *record = ((struct unwinder *)context)->record;

	dwfl_thread_state_register_pc(thread, record->ip);
	return dwfl_thread_state_registers(thread, DWARF_SP, 1, &(Dwarf_Word){ record->sp }) &&
	       dwfl_thread_state_registers(thread, DWARF_FP, 1, &(Dwarf_Word){ record->fp }) &&
	       dwfl_thread_state_registers(
		       thread, DWARF_RETURN, 1,
		       &(Dwarf_Word){ CALL_PUSHES ? record->ip : record->lr & ADDRESS_MASK });
}

/* Tells libdwfl of the file at an address, before it looks for the rules there. */
static struct location locate(struct unwinder *unwinder, uint64_t address)
{
	struct location location =
		symbolizer_find(unwinder->symbolizer, unwinder->process->pid, address);
	Dwfl *dwfl = unwinder->process->dwfl;
	Dwfl_Module *module = dwfl_addrmodule(dwfl, address);

	if (!location.object)
		return location;
	const char *path = location.object->path;

	if (!module)
		dwfl_report_elf(dwfl, path, path, dup(location.object->fd),
				address - location.address, true);
	else if (strcmp(dwfl_module_info(module, NULL, NULL, NULL, NULL, NULL, NULL, NULL), path) !=
		 0)
		unwinder->stale = true;
	return location;
}

static int add_frame(Dwfl_Frame *frame, void *context)
{
	struct unwinder *unwinder = context;
	Dwarf_Addr address;

	if (!dwfl_frame_pc(frame, &address, NULL) || !address)
		return DWARF_CB_ABORT;
	/* A return address is just past its call, which may end the function. */
	struct location location = locate(unwinder, address - (address != unwinder->record->ip));

	APPEND(unwinder->names, location_name(&location));
	return unwinder->names.count < MOST_FRAMES ? DWARF_CB_OK : DWARF_CB_ABORT;
}

static void add_user_frames(struct unwinder *unwinder, bool afresh)
{
	static const Dwfl_Callbacks files = { .find_debuginfo = dwfl_build_id_find_debuginfo };
	static const Dwfl_Thread_Callbacks stack = { only_thread, .memory_read = read_stack,
						     .set_initial_registers = set_registers };
	pid_t pid = (pid_t)unwinder->record->call.pid;
	struct process_modules *process = unwinder->process =
		&unwinder->processes[pid % KEPT_PROCESSES];

	if (afresh || process->pid != pid || !process->dwfl) {
		dwfl_end(process->dwfl);
		*process = (struct process_modules){ pid, dwfl_begin(&files) };
	}
	unwinder->stale = false;
	struct location first = locate(unwinder, unwinder->record->ip);
	size_t before = unwinder->names.count;

	if (dwfl_pid(process->dwfl) < 0)
		dwfl_attach_state(process->dwfl, NULL, pid, &stack, unwinder);
	dwfl_getthread_frames(process->dwfl, 1, add_frame, unwinder);
	if (unwinder->names.count == before)
		APPEND(unwinder->names, location_name(&first));
}

static void add_kernel_frames(struct symbolizer *symbolizer, const struct stack_record *record,
			      struct strings *names)
{
	static const char *const probes[] = { "bpf_*", "*rethook*", "*ftrace*", "[[]*", NULL };

	for (int i = 0; i < record->kernel_size / (int)sizeof(*record->kernel); i++) {
		struct location place = symbolizer_find(symbolizer, 0, record->kernel[i] - 1);
		char *name = location_name(&place);

		if (!names->count && is_listed(name, probes))
			free(name);
		else
			APPEND(*names, name);
	}
}

struct strings unwind(struct unwinder *unwinder, const struct stack_record *record)
{
	unwinder->record = record;
	for (bool afresh = false;; afresh = true) {
		unwinder->names = (struct strings){};
		add_kernel_frames(unwinder->symbolizer, record, &unwinder->names);
		if (record->user_size && record->ip)
			add_user_frames(unwinder, afresh);
		if (afresh || !unwinder->stale)
			return unwinder->names;
		strings_free(&unwinder->names);
	}
}
