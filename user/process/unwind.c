#include "process/unwind.h"

#include <dwarf.h>
#include <string.h>

#include "binary/cfi.h"
#include "support/text.h"

enum {
	MOST_FRAMES = 128
};

/* arm64 signs return addresses in their top bits. */
#define ADDRESS_MASK ((1ULL << 48) - 1)

struct cursor {
	const struct stack_record *record;
	uint64_t ip, sp, fp, lr;
};

static bool peek(const struct stack_record *record, uint64_t address, uint64_t *value)
{
	uint64_t offset = address - (record->sp & -STACK_PIECE);

	if (offset >= (uint64_t)record->user_size || record->user_size - offset < sizeof(*value))
		return false;
	memcpy(value, record->user + offset, sizeof(*value));
	return true;
}

/* Leaves the value alone if the function has not saved the register. */
static bool restore(const struct cursor *cursor, Dwarf_Frame *rules, int reg, uint64_t base,
		    uint64_t *value)
{
	Dwarf_Op room[3], *rule;
	size_t length;

	if (dwarf_frame_register(rules, reg, room, &rule, &length))
		return false;
	if (length != 2 || rule[0].atom != DW_OP_call_frame_cfa ||
	    rule[1].atom != DW_OP_plus_uconst)
		return !length;
	/* Below the stack pointer it has been restored already. */
	return base + rule[1].number < cursor->sp ||
	       peek(cursor->record, base + rule[1].number, value);
}

static bool step_by_frame_pointer(struct cursor *cursor)
{
	uint64_t frame = cursor->fp;

	if (frame < cursor->sp)
		return false;
	cursor->sp = frame + 2 * sizeof(frame);
	return peek(cursor->record, frame + sizeof(frame), &cursor->ip) &&
	       peek(cursor->record, frame, &cursor->fp);
}

static bool step(struct cursor *cursor, const struct location *place)
{
	struct frame_base rule;

	if (!place->object || !cfi_base_at(place->object, place->address, &rule))
		return step_by_frame_pointer(cursor);
	SCOPED Dwarf_Frame *rules = cfi_rules_at(place->object, place->address);
	uint64_t base = (rule.reg == DWARF_SP ? cursor->sp : cursor->fp) + rule.offset;

	cursor->ip = cursor->lr;
	cursor->lr = 0;
	if ((rule.reg != DWARF_SP && rule.reg != DWARF_FP) ||
	    !restore(cursor, rules, DWARF_RETURN, base, &cursor->ip) ||
	    !restore(cursor, rules, DWARF_FP, base, &cursor->fp))
		return false;
	cursor->sp = base;
	return true;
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

struct strings unwind(struct symbolizer *symbolizer, const struct stack_record *record)
{
	struct cursor cursor = { record, record->ip, record->sp, record->fp, record->lr };
	struct strings names = {};

	add_kernel_frames(symbolizer, record, &names);
	for (int i = 0; record->user_size && cursor.ip && i < MOST_FRAMES; i++) {
		/* A return address is just past its call, which may end the function. */
		struct location place = symbolizer_find(symbolizer, (pid_t)record->call.origin.pid,
							(cursor.ip & ADDRESS_MASK) - (i > 0));

		APPEND(names, location_name(&place));
		if (!step(&cursor, &place))
			break;
	}
	return names;
}
