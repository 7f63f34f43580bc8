/* Writes the .eh_frame of trampolines. */
#include "backend/hooks/codegen/unwind_table.h"

#include <dwarf.h>
#include <sys/param.h>

#include "binary/cfi.h"

/*
 * On arm64 the link register may be the program's, so the address has libgcc's spare column. And
 * libgcc tells frames apart by their stack pointer, which there a leaf shares with its caller,
 * unless a signal has interrupted it. Where none has, it takes one off the address.
 */
enum {
	AS_SIGNAL = CALL_PUSHES == 0,
	RETURN_COLUMN = CALL_PUSHES > 0 ? DWARF_RETURN : 96
};

static void advance(struct emitter *emitter)
{
	size_t distance = emitter->code.count - emitter->rules_end;

	if (distance < DW_CFA_advance_loc) {
		ADD_BYTES(&emitter->rules, DW_CFA_advance_loc | distance);
	} else {
		ADD_BYTES(&emitter->rules, DW_CFA_advance_loc4);
		add_word(&emitter->rules, distance);
	}
	emitter->rules_end = emitter->code.count;
}

void unwind_origin(struct emitter *emitter, uint64_t address)
{
	APPEND(emitter->detours, { emitter->code.count, 0, address });
	advance(emitter);
	ADD_BYTES(&emitter->rules, DW_CFA_val_expression, RETURN_COLUMN, 9, DW_OP_addr);
	APPEND(emitter->rule_fixups,
	       { emitter->rules.count, FIX_ADDRESS, (int64_t)address + !AS_SIGNAL });
	bytes_add(&emitter->rules, &(uint64_t){ 0 }, sizeof(uint64_t));
}

void unwind_depth(struct emitter *emitter, unsigned bytes)
{
	APPEND(emitter->detours, { emitter->code.count, bytes,
				   emitter->detours.at[emitter->detours.count - 1].origin });
	advance(emitter);
	ADD_BYTES(&emitter->rules, DW_CFA_def_cfa_offset, bytes | 0x80, bytes >> 7);
}

void unwind_kept(struct emitter *emitter, unsigned dwarf, unsigned depth)
{
	advance(emitter);
	if (depth)
		ADD_BYTES(&emitter->rules, DW_CFA_offset | dwarf, depth | 0x80, depth >> 7);
	else
		ADD_BYTES(&emitter->rules, DW_CFA_same_value, dwarf);
}

static void align(bytes_t *bytes)
{
	while (bytes->count % 4)
		ADD_BYTES(bytes, DW_CFA_nop);
}

/* A header with no index, one common entry, and one entry for all the code. */
size_t unwind_finish(struct emitter *emitter)
{
	const uint8_t relative = DW_EH_PE_pcrel | DW_EH_PE_sdata4;
	bytes_t *code = &emitter->code;

	APPEND(emitter->detours, { code->count });
	for (size_t end = roundup(code->count, sizeof(uint64_t)) + HOOK_SYMBOL_FILE;
	     code->count < end;)
		ADD_BYTES(code, 0);
	size_t header = code->count;

	ADD_BYTES(code, 1, relative, DW_EH_PE_omit, DW_EH_PE_omit, 4, 0, 0, 0);
	size_t common = code->count;

	ADD_BYTES(code, 20, 0, 0, 0, 0, 0, 0, 0, 1, 'z', 'R');
	bytes_add(code, AS_SIGNAL ? "S" : "", 1 + AS_SIGNAL);
	ADD_BYTES(code, 1, 0x7f /* -1 */, RETURN_COLUMN, 1, relative, DW_CFA_def_cfa, DWARF_SP, 0,
		  DW_CFA_nop);
	align(code);
	align(&emitter->rules);
	add_word(code, emitter->rules.count + 16);
	add_word(code, code->count - common);
	add_word(code, -code->count);
	add_word(code, header);
	add_word(code, 0);
	EACH (fixup, emitter->rule_fixups)
		add_fixup(emitter, code->count + fixup->at, FIX_ADDRESS, fixup->to);
	bytes_add(code, emitter->rules.at, emitter->rules.count);
	add_word(code, 0);
	free(emitter->rules.at);
	free(emitter->rule_fixups.at);
	return header;
}
