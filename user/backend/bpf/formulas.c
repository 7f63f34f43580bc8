/* Translates formulas' registers to pt_regs, or to fentry's arguments. */
#include "backend/bpf/formulas.h"

/* Its place in pt_regs. */
static unsigned saved_index(unsigned dwarf)
{
#ifdef __x86_64__
	static const uint8_t indexes[] = {
		10, 12, 11, 5, 13, 14, 4, 19, 9, 8, 7, 6, 3, 2, 1, 0, 16
	};

	return indexes[dwarf % ARRAY_SIZE(indexes)];
#else
	return dwarf;
#endif
}

/* A trampoline has the arguments and then the result. Returns -1 for any other register. */
static int trampoline_index(const struct binding *binding, const struct operation *read)
{
	if (read->phase != PHASE_ENTRY)
		return read->at ? -1 : (int)binding->words;
	for (unsigned i = 0; i < binding->words; i++)
		if (argument_registers[i] == read->at)
			return (int)i;
	return -1;
}

bool formula_suits_fentry(const struct probes *probes, const struct site *site)
{
	if (!site->formula)
		return true;
	const struct binding *binding = &probes->plan->query->bindings.at[site->formula - 1];
	/* The retval of a span's first formula is on the trampoline of another function. */
	bool own_result = !(site->flags & (SITE_BEGINS | SITE_BEGINS_LATE)),
	     suits = !binding->on_stack;

	for (int slot = 1; slot < binding->formula.count; slot++) {
		const struct operation *operation = &binding->formula.operations[slot];

		suits &= operation->code != OP_REGISTER ||
			 (trampoline_index(binding, operation) >= 0 &&
			  (operation->phase != PHASE_EXIT || own_result));
	}
	return suits;
}

void formula_write(struct probes *probes, const struct site *site)
{
	if (!site->formula)
		return;
	const struct binding *binding = &probes->plan->query->bindings.at[site->formula - 1];
	struct formula formula = binding->formula;

	for (struct operation *operation = formula.operations;
	     operation < formula.operations + formula.count; operation++)
		if (operation->code == OP_REGISTER && site->trap != TRAP_TRACEPOINT)
			operation->at = site->trap == TRAP_FENTRY
						? (unsigned)trampoline_index(binding, operation)
						: saved_index(operation->at);
	probes->arrays.formulas[site->formula] = formula;
}
