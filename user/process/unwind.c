/* Unwinds a copied stack, through libdwfl. */
#include "process/unwind.h"

#include <fcntl.h>
#include <unistd.h>

#include "binary/cfi.h"
#include "binary/kallsyms.h"
#include "process/family.h"
#include "support/text.h"

enum {
	MOST_FRAMES = 512,
	LARGEST_FRAME = 8 << 20,
	KEPT_PROCESSES = 61,
	KEPT_FOR = 256 /* stacks of other processes */
};

/* arm64 signs return addresses in their top bits. */
#define ADDRESS_MASK (CALL_PUSHES ? UINT64_MAX : (1ULL << 48) - 1)

struct unwinder {
	struct symbolizer *symbolizer;
	Elf *own; /* tells libdwfl the instruction set, as a stack may begin in no file */
	struct process_modules {
		pid_t pid;
		Dwfl *dwfl;
		uint64_t last_used; /* as `stacks` was then */
	} processes[KEPT_PROCESSES], *process;
	uint64_t stacks;
	const struct stack_copy *record;
	struct code_position start; /* of that, as if it had no hooks */
	struct unwound found;
	ARRAY(struct stack_word) words; /* all that have been read */
	bool stale;			/* a module of the process has been replaced, as by exec */
};

struct unwinder *unwinder_new(struct symbolizer *symbolizer)
{
	struct unwinder *unwinder = xcalloc(1, sizeof(*unwinder));
	int fd = open("/proc/self/exe", O_RDONLY | O_CLOEXEC);

	unwinder->symbolizer = symbolizer;
	elf_version(EV_CURRENT);
	unwinder->own = elf_begin(fd, ELF_C_READ_MMAP, NULL);
	close(fd);
	return unwinder;
}

void unwinder_free(struct unwinder *unwinder)
{
	if (!unwinder)
		return;
	for (int i = 0; i < KEPT_PROCESSES; i++)
		dwfl_end(unwinder->processes[i].dwfl);
	elf_end(unwinder->own);
	free(unwinder->found.frames.at);
	free(unwinder->found.returns.at);
	free(unwinder->words.at);
	free(unwinder);
}

static pid_t only_thread(__attribute__((unused)) Dwfl *dwfl, void *unwinder, void **thread)
{
	bool first = !*thread;

	*thread = unwinder;
	return first;
}

static bool read_word(const struct stack_copy *copy, uint64_t offset, uint64_t *value)
{
	if (offset >= (uint64_t)copy->user_size || copy->user_size - offset < sizeof(*value))
		return false;
	memcpy(value, copy->user + offset, sizeof(*value));
	*value &= ADDRESS_MASK;
	return true;
}

bool stack_has(const struct stack_copy *copy, const struct stack_word *words, size_t count)
{
	for (uint64_t value; count--; words++)
		if (!read_word(copy, words->offset, &value) || value != words->value)
			return false;
	return true;
}

static bool read_stack(__attribute__((unused)) Dwfl *dwfl, Dwarf_Addr address, Dwarf_Word *value,
		       void *context)
{
	const struct stack_copy *record = ((struct unwinder *)context)->record;
	uint64_t offset = address - (record->sp & -STACK_PIECE);

	*value = 0;
	/* The rules of an epilogue still name what has been popped, and lies below the copy. */
	if ((int64_t)offset < 0 && (int64_t)offset >= -STACK_PIECE) {
		*value = record->fp;
		return true;
	}
	if (!read_word(record, offset, value)) {
		((struct unwinder *)context)->found.cut |=
			record->user_size == WHOLE_STACK_PIECES * STACK_PIECE &&
			offset < LARGEST_FRAME;
		return false;
	}
	APPEND(((struct unwinder *)context)->words, { offset, *value });
	return true;
}

static bool set_registers(Dwfl_Thread *thread, void *context)
{
	const struct stack_copy *record = ((struct unwinder *)context)->record;
	struct code_position start = ((struct unwinder *)context)->start;

	dwfl_thread_state_register_pc(thread, start.ip);
	return dwfl_thread_state_registers(thread, DWARF_SP, 1, &(Dwarf_Word){ start.sp }) &&
	       dwfl_thread_state_registers(thread, DWARF_FP, 1, &(Dwarf_Word){ record->fp }) &&
	       dwfl_thread_state_registers(
		       thread, DWARF_RETURN, 1,
		       &(Dwarf_Word){ CALL_PUSHES ? start.ip : record->lr & ADDRESS_MASK });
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
	struct unwound *found = &unwinder->found;
	bool first = found->frames.count == found->kernel;
	Dwarf_Addr address;
	Dwarf_Word sp;

	if (!dwfl_frame_pc(frame, &address, NULL) || !address ||
	    (!first && !dwfl_frame_reg(frame, DWARF_SP, &sp) && sp >= unwinder->record->limit))
		return DWARF_CB_ABORT;
	EACH (word, unwinder->words)
		if (word->value == address)
			APPEND(found->returns, *word);
	unwinder->words.count = 0;
	/* A return address is just past its call, which may end the function. */
	APPEND(found->frames, locate(unwinder, address - !first));
	found->cut |= found->frames.count >= MOST_FRAMES;
	return found->frames.count >= MOST_FRAMES ? DWARF_CB_ABORT : DWARF_CB_OK;
}

/* Each takes about a megabyte, and most of those in a long run have ended. */
static void forget_unused(struct unwinder *unwinder)
{
	for (struct process_modules *process = unwinder->processes;
	     process < unwinder->processes + KEPT_PROCESSES; process++) {
		if (process->dwfl && unwinder->stacks - process->last_used > KEPT_FOR &&
		    process_has_ended(process->pid)) {
			dwfl_end(process->dwfl);
			process->dwfl = NULL;
		}
	}
}

static void add_user_frames(struct unwinder *unwinder, pid_t pid, bool afresh)
{
	static const Dwfl_Callbacks files = { .find_debuginfo = dwfl_build_id_find_debuginfo };
	static const Dwfl_Thread_Callbacks stack = { only_thread, .memory_read = read_stack,
						     .set_initial_registers = set_registers };
	struct process_modules *process = unwinder->process =
		&unwinder->processes[pid % KEPT_PROCESSES];

	if (afresh || process->pid != pid || !process->dwfl) {
		forget_unused(unwinder);
		dwfl_end(process->dwfl);
		*process = (struct process_modules){ pid, dwfl_begin(&files) };
	}
	process->last_used = unwinder->stacks++;
	unwinder->stale = false;
	unwinder->start = symbolizer_leave_trampoline(
		unwinder->symbolizer, pid,
		(struct code_position){ unwinder->record->ip, unwinder->record->sp });
	struct location first = locate(unwinder, unwinder->start.ip);

	if (dwfl_pid(process->dwfl) < 0)
		dwfl_attach_state(process->dwfl, unwinder->own, pid, &stack, unwinder);
	dwfl_getthread_frames(process->dwfl, 1, add_frame, unwinder);
	if (unwinder->found.frames.count == unwinder->found.kernel)
		APPEND(unwinder->found.frames, first);
}

/* Returns how many of the kernel's frames are within the copy's limit. */
static int count_kernel_frames(const struct stack_copy *copy)
{
	static const char *const entries[] = { "asm_*interrupt",
					       "asm_sysvec_*",
					       "*fred_*entry*",
					       "el[01]*_irq",
					       "do_softirq*",
					       "run_ksoftirqd",
					       NULL };
	int count = copy->kernel_size / (int)sizeof(*copy->kernel);

	for (int i = 0; copy->limit == STACK_OF_INTERRUPT && i < count; i++) {
		const struct symbol *symbol = symbols_at(kernel_symbols(), copy->kernel[i] - 1);

		if (symbol && is_listed(symbol->name, entries))
			return i + 1;
	}
	for (int i = count; i-- > 0;)
		if (copy->kernel[i] == copy->limit)
			return i;
	return count;
}

/* Leaves out the frames of the probes. Those of BPF programs are in no symbol. */
static void add_kernel_frames(struct unwinder *unwinder)
{
	static const char *const probes[] = { "bpf_prog_*",	"bpf_trampoline_*",
					      "bpf_trace_run*", "bpf_get_stack*",
					      "__bpf_*",	"__traceiter_*",
					      "*rethook*",	"*ftrace*",
					      "*fprobe*",	"*kretprobe*",
					      "kprobe_multi_*", "return_to_handler",
					      "trace_call_bpf", NULL };
	static const char *const handlers[] = { "*uprobe*",    "*uretprobe*",  "*kprobe*",
						"*kretprobe*", "*fprobe*",     "*rethook*",
						"*exc_int3",   "*exc_debug*",  "el0_dbg",
						"bpf_prog_*",  "__bpf_prog_*", NULL };
	const struct stack_copy *copy = unwinder->record;
	struct unwound *found = &unwinder->found;

	found->in_probe = false;
	for (int i = 0, count = count_kernel_frames(copy); i < count; i++) {
		struct location place =
			symbolizer_find(unwinder->symbolizer, 0, copy->kernel[i] - !!i);

		found->in_probe |= place.symbol ? is_listed(place.symbol->name, handlers) : !i;
		if (place.symbol && !is_listed(place.symbol->name, probes))
			APPEND(found->frames, place);
	}
	found->kernel = found->frames.count;
}

const struct unwound *unwind(struct unwinder *unwinder, pid_t pid, const struct stack_copy *copy)
{
	unwinder->record = copy;
	for (bool afresh = false;; afresh = true) {
		unwinder->found.frames.count = unwinder->found.returns.count =
			unwinder->words.count = 0;
		unwinder->found.cut = false;
		add_kernel_frames(unwinder);
		if (copy->user_size && copy->ip && !limit_is_in_kernel(copy->limit))
			add_user_frames(unwinder, pid, afresh);
		if (afresh || !unwinder->stale)
			return &unwinder->found;
	}
}
