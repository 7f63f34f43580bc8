/* Decides whether a function and its program can survive a uretprobe. */
#include "sites/safety.h"

#include <fnmatch.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "binary/cfi.h"
#include "process/family.h"
#include "support/system.h"
#include "support/text.h"

/* Recursion runs out of depth too, and the kernel keeps only 64 returns for a thread. */
enum {
	MOST_DEPTH = 8,
	MOST_FUNCTIONS = 64
};

static bool touches_return_address(struct object *object, const struct insn *insn)
{
	struct frame_base base;

	if (insn->flow == FLOW_RETURN || !insn->stack.reg)
		return false;
	if (!cfi_base_at(object, insn->address, &base))
		return true;
	int64_t offset = insn->stack.offset - base.offset;

	return insn->stack.reg == base.reg && offset < 0 &&
	       offset + insn->stack.size > -CALL_PUSHES;
}

static bool is_closed(const struct function_code *code, int depth, int *budget);

// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_DEPTH
static bool callee_is_closed(struct object *object, uint64_t address, int depth, int *budget)
{
	struct range range = function_range(object, address);
	struct function_code code = { .object = object };

	if (range.start != address || depth == MOST_DEPTH || --*budget < 0)
		return false;
	code_add(&code, range, true, false);
	code_complete(&code);
	bool closed = is_closed(&code, depth + 1, budget);

	code_free(&code);
	return closed;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_DEPTH
static bool insn_is_closed(const struct function_code *code, const struct insn *insn, int depth,
			   int *budget)
{
	const struct piece *piece = code_piece_at(code, insn->to);

	if (insn->system_call || touches_return_address(code->object, insn) ||
	    insn->flow == FLOW_INDIRECT_CALL || insn->flow == FLOW_INDIRECT_JUMP)
		return false;
	if (insn->flow == FLOW_CALL || (insn_jumps(insn) && !piece))
		return !piece && callee_is_closed(code->object, insn->to, depth, budget);
	/* Each pass through an entry would use up one of the kernel's returns. */
	if (insn_jumps(insn))
		return !piece->entry || insn->to != piece->body.range.start;
	/* A function that moves the stack pointer without saying so may be switching stacks. */
	return insn->keeps_stack || insn->flow == FLOW_RETURN ||
	       cfi_has_frame(code->object, insn->address) ||
	       cfi_has_frame(code->object, insn_end(insn));
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_DEPTH
static bool is_closed(const struct function_code *code, int depth, int *budget)
{
	if (!code->decoded)
		return false;
	EACH (piece, code->pieces) {
		const struct body *body = &piece->body;

		if (insn_falls_through(&body->insns.at[body->insns.count - 1]))
			return false;
		EACH (insn, body->insns)
			if (!insn_is_closed(code, insn, depth, budget))
				return false;
	}
	return true;
}

bool function_is_closed(const struct function_code *code)
{
	int budget = MOST_FUNCTIONS;

	return is_closed(code, 0, &budget);
}

/* These libraries neither unwind nor switch stacks unless the program asks. */
static bool is_runtime(const struct object *object)
{
	static const char *const runtime[] = { "libc.so*",  "libm.so*",	    "libpthread.so*",
					       "libdl.so*", "librt.so*",    "ld-linux*",
					       "ld-musl*",  "libgcc_s.so*", "libstdc++.so*",
					       NULL };

	return is_listed(lbasename(object->path), runtime);
}

/* Imports tell what a program can do only if libc makes its system calls for it. */
static bool may_call(const struct program *program, const char *const names[])
{
	if (!program->complete || !program->objects.at[0]->needed.count)
		return true;
	EACH (object, program->objects)
		if ((*object)->go || (!is_runtime(*object) && object_imports(*object, names)))
			return true;
	return false;
}

static bool is_system_call(struct object *object, uint64_t address)
{
	struct body body;
	bool decoded = body_read(&body, object, function_range(object, address));
	const struct insn *insn = body_at(&body, address);
	bool found = !decoded || (insn && insn->system_call);

	body_free(&body);
	return found;
}

/* Only x86 is asked, where `syscall` and `int $0x80` are these two pairs of bytes. */
static bool makes_system_calls(struct object *object)
{
	EACH (segment, object->code) {
		const uint8_t *code = object->bytes + segment->p_offset;

		for (uint64_t at = 0; at + 1 < segment->p_filesz; at++)
			if (((code[at] == 0x0f && code[at + 1] == 0x05) ||
			     (code[at] == 0xcd && code[at + 1] == 0x80)) &&
			    is_system_call(object, segment->p_vaddr + at))
				return true;
	}
	return false;
}

static bool status_has(pid_t pid, const char *key, const char *part)
{
	SCOPED char *value = read_field(key, "/proc/%d/status", pid);

	return value && strstr(value, part);
}

/*
 * Only a signal handler can run other code inside a closed function. Nothing tells what a handler
 * does, as it can unwind with a static libgcc or swap registers, so the program must have none.
 */
bool program_is_plain(const struct program *program)
{
	static const char *const unknowns[] = { "dl*open",
						"dl*sym",
						"*exec[lv]*",
						"prctl",
						"syscall",
						"seccomp_*",
						"pthread_setcanceltype",
						"*signal",
						"*sigaction",
						"sigset",
						"sigvec",
						NULL };
	/* A command inherits funcstat's own filter. */
	pid_t pid = program->pid ?: getpid();

	if (status_has(pid, "Seccomp", "1") || status_has(pid, "Seccomp", "2") ||
	    program_has_shadow_stack(program) || may_call(program, unknowns))
		return false;
	EACH (object, program->objects)
		if (!is_runtime(*object) && makes_system_calls(*object))
			return false;
	return true;
}

/* A command inherits funcstat's limit. */
bool program_may_dump_core(const struct program *program)
{
	struct rlimit core = { RLIM_INFINITY };

	prlimit(program->pid, RLIMIT_CORE, NULL, &core);
	return core.rlim_cur ||
	       may_call(program, (const char *[]){ "setrlimit*", "prlimit*", NULL });
}

/* glibc gives a new process one only if it is told to. */
bool program_has_shadow_stack(const struct program *program)
{
	SCOPED char *tunables = program_getenv(program, "GLIBC_TUNABLES");

	return program->pid ? status_has(program->pid, "x86_Thread_features", "shstk")
			    : tunables && strcasestr(tunables, "shstk");
}

bool anyone_has_shadow_stack(void)
{
	SCOPED char *possible = read_field("x86_Thread_features", "/proc/self/status");
	pids_t all = possible ? processes_all() : (pids_t){};
	bool found = false;

	EACH (pid, all)
		found = found || status_has(*pid, "x86_Thread_features", "shstk");
	free(all.at);
	return found;
}

const char *program_copies_code(const struct program *program, char *const *words,
				const struct object *object)
{
	static const struct {
		const char *variable, *sign, *name;
		bool option;	/* the sign can be on the command line too */
		bool libraries; /* are copied too, and not only the executable or libnode */
	} known[] = {
		{ "NODE_OPTIONS", "*--use[-_]largepages[= ][os][ni]*", "node's --use-largepages",
		  .option = true },
		{ "HUGETLB_ELFMAP", "*[Rr]*", "HUGETLB_ELFMAP" },
		{ "LD_PRELOAD", "*liblppreload*", "liblppreload", .libraries = true },
		{ NULL, "*opcache.huge_code_pages=[1oO]*", "PHP's opcache.huge_code_pages",
		  .option = true },
	};
	bool main_code =
		program->objects.at[0] == object || starts_with(lbasename(object->path), "libnode");

	for (size_t i = 0; i < ARRAY_SIZE(known); i++) {
		SCOPED char *value =
			known[i].variable ? program_getenv(program, known[i].variable) : NULL;
		bool found = value && !fnmatch(known[i].sign, value, 0);

		for (char *const *word = words; *word && known[i].option; word++)
			found |= !fnmatch(known[i].sign, *word, 0);
		if (found && (main_code || known[i].libraries))
			return known[i].name;
	}
	return NULL;
}

bool program_stays_alone(const struct program *program)
{
	static const char *const spawners[] = { "fork",	  "vfork",  "_Fork",	    "forkpty",
						"clone",  "daemon", "posix_spawn*", "pidfd_spawn*",
						"system", "popen",  "wordexp",	    "pthread_exit",
						NULL };

	return !may_call(program, spawners);
}
