#include "sites/safety.h"

#include <string.h>
#include <unistd.h>

#include "binary/cfi.h"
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
	if (!frame_base_at(object, insn->address, &base))
		return true;
	int64_t offset = insn->stack.offset - base.offset;

	return insn->stack.reg == base.reg && offset < 0 &&
	       offset + insn->stack.size > -CALL_PUSHES;
}

static bool is_closed(const struct outline *outline, int depth, int *budget);

// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_DEPTH
static bool callee_is_closed(struct object *object, uint64_t address, int depth, int *budget)
{
	struct range range = function_range(object, address);
	struct outline outline = { .object = object };

	if (range.start != address || depth == MOST_DEPTH || --*budget < 0)
		return false;
	outline_add(&outline, range, true, false);
	outline_complete(&outline);
	bool closed = is_closed(&outline, depth + 1, budget);

	outline_free(&outline);
	return closed;
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_DEPTH
static bool insn_is_closed(const struct outline *outline, const struct insn *insn, int depth,
			   int *budget)
{
	const struct piece *piece = outline_piece_at(outline, insn->to);

	if (insn->system_call || touches_return_address(outline->object, insn) ||
	    insn->flow == FLOW_INDIRECT_CALL || insn->flow == FLOW_INDIRECT_JUMP)
		return false;
	if (insn->flow == FLOW_CALL || (insn_jumps(insn) && !piece))
		return !piece && callee_is_closed(outline->object, insn->to, depth, budget);
	/* Each pass through an entry would use up one of the kernel's returns. */
	if (insn_jumps(insn))
		return !piece->entry || insn->to != piece->body.range.start;
	/* A function that moves the stack pointer without saying so may be switching stacks. */
	return insn->keeps_stack || insn->flow == FLOW_RETURN ||
	       frame_is_open(outline->object, insn->address) ||
	       frame_is_open(outline->object, insn_end(insn));
}

// NOLINTNEXTLINE(misc-no-recursion): bounded by MOST_DEPTH
static bool is_closed(const struct outline *outline, int depth, int *budget)
{
	if (!outline->decoded)
		return false;
	EACH (piece, outline->pieces) {
		const struct body *body = &piece->body;

		if (insn_falls_through(&body->insns.at[body->insns.count - 1]))
			return false;
		EACH (insn, body->insns)
			if (!insn_is_closed(outline, insn, depth, budget))
				return false;
	}
	return true;
}

bool function_is_closed(const struct outline *outline)
{
	int budget = MOST_FUNCTIONS;

	return is_closed(outline, 0, &budget);
}

/* Imports tell what a program can do only if libc makes its system calls for it. */
static bool may_call(const struct program *program, const char *const names[])
{
	/* These do such things only when the program asks. */
	static const char *const runtime[] = { "libc.so*",     "libm.so*",	"libpthread.so*",
					       "libdl.so*",    "librt.so*",	"ld-linux*",
					       "libgcc_s.so*", "libstdc++.so*", NULL };

	if (!program->complete || !program->objects.at[0]->needed.count)
		return true;
	EACH (object, program->objects)
		if ((*object)->go || (!is_listed(lbasename((*object)->path), runtime) &&
				      object_imports(*object, names)))
			return true;
	return false;
}

/* Only a signal handler can run other code inside a closed function. */
bool program_is_plain(const struct program *program)
{
	static const char *const unknowns[] = { "dlopen",
						"dlmopen",
						"*exec[lv]*",
						"prctl",
						"syscall",
						"seccomp_*",
						"pthread_setcanceltype",
						NULL };
	static const char *const handlers[] = { "*signal", "*sigaction", "sigset", NULL };
	static const char *const unwinders[] = {
		"_Unwind_*",   "_U*_step",  "__cxa_throw",    "__gxx_personality*",
		"_ZSt*throw*", "backtrace", "pthread_cancel", "pthread_exit",
		"*longjmp*",   "*context",  "sigaltstack",    NULL
	};
	/* A command inherits funcstat's own filter. */
	pid_t pid = program->pid ?: getpid();
	SCOPED char *seccomp = read_field("Seccomp", "/proc/%d/status", pid);
	SCOPED char *features = read_field("x86_Thread_features", "/proc/%d/status", pid);

	if ((seccomp && strcmp(seccomp, "0") != 0) || (features && strstr(features, "shstk")))
		return false;
	return !may_call(program, unknowns) &&
	       !(may_call(program, handlers) && may_call(program, unwinders));
}

bool program_stays_alone(const struct program *program)
{
	static const char *const spawners[] = { "fork",	  "vfork",  "_Fork",	    "forkpty",
						"clone",  "daemon", "posix_spawn*", "pidfd_spawn*",
						"system", "popen",  "wordexp",	    "pthread_exit",
						NULL };

	return !may_call(program, spawners);
}
