/* Hands the formulas to the runtime, with registers numbered as a hit has them. */
#include <sys/resource.h>
#include <sys/uio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "backend/hooks/internal.h"
#include "binary/cfi.h"

/* Returns -1 for one that a hook does not save. */
static int word_of(unsigned dwarf)
{
#ifdef __x86_64__
	static const int words[] = { 14, 13, 16, 0, 7, 6, 1, -1, 8, 9, 10, 11, 2, 3, 4, 5 };
#else
	static const int words[] = { 12, 13, 14, 15, 16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26,
				     27, -1, -1, 28, 0,	 1,  2,	 3,  4,	 5,  6,	 7,  8,	 9,  10 };
#endif

	return dwarf == DWARF_SP	   ? HOOK_STACK_POINTER
	       : dwarf < ARRAY_SIZE(words) ? words[dwarf]
					   : -1;
}

/* The command inherits funcstat's seccomp filters, which may kill for that call. */
static bool may_read_memory(void)
{
	int status = 1;
	pid_t child = fork();

	if (!child) {
		struct iovec word = { &status, sizeof(status) };

		setrlimit(RLIMIT_CORE, &(struct rlimit){});
		_exit(process_vm_readv(getpid(), &word, 1, &word, 1, 0) < 0);
	}
	return child > 0 && waitpid(child, &status, 0) == child && !status;
}

void formulas_write(struct hooked *hooked)
{
	const struct query *query = hooked->plan->query;
	struct hook_plan *settings = &hooked->settings;
	size_t count = query->bindings.count + 1;
	SCOPED struct formula *formulas = xcalloc(count, sizeof(*formulas));
	struct formula *formula = formulas;

	EACH (binding, query->bindings) {
		*++formula = binding->formula;
		for (struct operation *step = formula->operations;
		     step < formula->operations + formula->count; step++) {
			settings->reads_memory |= step->code == OP_LOAD || step->code == OP_TEXT;
			if (step->code == OP_REGISTER && word_of(step->at) < 0)
				step->code = OP_UNKNOWN;
			else if (step->code == OP_REGISTER)
				step->at = word_of(step->at);
		}
	}
	settings->formulas = draft_add(hooked, formulas, count * sizeof(*formulas));
	settings->may_read_memory = settings->reads_memory && may_read_memory();
	if (settings->reads_memory && !settings->may_read_memory)
		APPEND(*hooked->plan->notes, xstrdup("process_vm_readv is forbidden here, so hooks "
						     "cannot follow pointers"));
}
