/* What the kernel's own instructions mean, where that differs from user code. */
#include <string.h>

#include "decode/code.h"
#include "support/text.h"

/* x86 kernels return, and jump through registers, by way of thunks. */
static void see_through_thunk(const char *name, struct insn *insn)
{
	/* In the order of pt_regs. */
	static const char *const registers[] = { "r15", "r14", "r13", "r12", "rbp",
						 "rbx", "r11", "r10", "r9",  "r8",
						 "rax", "rcx", "rdx", "rsi", "rdi" };

	if (insn->flow == FLOW_JUMP && strstr(name, "return_thunk")) {
		insn->flow = FLOW_RETURN;
		insn->to = 0;
	}
	if (insn->flow == FLOW_BRANCH || !starts_with(name, "__x86_indirect_"))
		return;
	for (size_t i = 0; i < ARRAY_SIZE(registers); i++) {
		if (strcmp(strrchr(name, '_') + 1, registers[i]) != 0)
			continue;
		insn->flow = insn->flow == FLOW_CALL ? FLOW_INDIRECT_CALL : FLOW_INDIRECT_JUMP;
		insn->guard = (struct guard){ .kind = GUARD_REGISTER, .base = i };
		insn->to = 0;
	}
}

void kernel_reread(struct object *kernel, struct insn *insn)
{
	const struct symbols *symbols = object_symbols(kernel);
	const struct symbol *to = insn->to ? symbols_at(symbols, insn->to) : NULL;

	/* The first thunk shares its address with the ends of sections. */
	for (const struct symbol *alias = to;
	     insn->to && alias && alias < symbols->all.at + symbols->all.count &&
	     alias->address == to->address;
	     alias++)
		see_through_thunk(alias->name, insn);
#ifdef __x86_64__
	/* A nop may be the place of ftrace or of a static key. */
	insn->probeable = insn->flow != FLOW_STOP && !insn->padding &&
			  (insn->flow != FLOW_BRANCH || insn->guard.kind);
#endif
}
