/*
 * Decoding all of a large file would be slow, so every byte of it that could be a jump or a pointer
 * is taken for one. That errs only toward refusing a hook.
 */
#include "backend/hooks/codegen/jump_targets.h"

#include <sys/param.h>

#include "binary/cfi.h"
#include "binary/landing_pads.h"

enum {
	UNKNOWN_WAY = UINT8_MAX, /* in place of a count of long jumps */
	SHORT_REACH = 130,
	LONG_JUMP = 5,
	LONGEST_GAP = 512,
	LOCK = 0xf0
};

typedef ARRAY(struct range) tables_t; /* where each starts, and the instruction that says so */

static void add_way(struct patched_object *patched, uint64_t to, bool counted)
{
	if (!range_holds(patched->text, to))
		return;
	uint8_t *ways = &patched->ways_in[to - patched->text.start];

	*ways = counted && *ways < UNKNOWN_WAY ? *ways + 1 : UNKNOWN_WAY;
}

static int32_t word_at(const uint8_t *bytes)
{
	int32_t word;

	memcpy(&word, bytes, sizeof(word));
	return word;
}

static void scan_code(struct patched_object *patched, const GElf_Phdr *segment, tables_t *tables)
{
	const uint8_t *code = patched->object->bytes + segment->p_offset;

	for (uint64_t at = 0; at + LONG_JUMP <= segment->p_filesz; at++) {
		uint8_t before = at ? code[at - 1] : 0;
		bool jumps = code[at] == 0xe9 || (before == 0x0f && code[at] >> 4 == 8);
		bool lea = before == 0x8d && (code[at] & 0xc7) == 5;

		if (!jumps && !lea && code[at] != 0xe8)
			continue;
		uint64_t to = segment->p_vaddr + at + LONG_JUMP + word_at(code + at + 1);

		add_way(patched, to, jumps);
		if (lea && range_holds(patched->range, to))
			APPEND(*tables, { to, segment->p_vaddr + at });
	}
}

static int compare_starts(const void *left, const void *right)
{
	return COMPARE(((const struct range *)left)->start, ((const struct range *)right)->start);
}

/* A switch's table has distances from its own start. It ends where something else is used. */
static void scan_table(struct patched_object *patched, const GElf_Phdr *segment,
		       const tables_t *tables, const struct range *table)
{
	const struct range *next = table, *end = tables->at + tables->count;

	for (uint64_t at = table->start; at + 4 <= segment->p_vaddr + segment->p_filesz; at += 4) {
		uint64_t to = table->start + word_at(patched->object->bytes + segment->p_offset +
						     (at - segment->p_vaddr));

		while (next < end && next->start < MAX(at, table->start + 1))
			next++;
		if (!range_holds(patched->text, to) ||
		    (next < end && next->start == at &&
		     !range_holds(function_range(patched->object, table->end), to)))
			return;
		add_way(patched, to, false);
	}
}

static uint64_t pointer_at(const uint8_t *bytes)
{
	uint64_t pointer;

	memcpy(&pointer, bytes, sizeof(pointer));
	return pointer;
}

/* Whether that word of the segment is in the list, or is the addend of a relocation for it. */
static bool is_listed_in(const GElf_Shdr *list, const GElf_Phdr *segment, const uint8_t *data,
			 uint64_t at)
{
	const uint64_t addend = offsetof(Elf64_Rela, r_addend);

	return segment->p_vaddr + at - list->sh_addr < list->sh_size ||
	       (at >= addend && pointer_at(data + at - addend) - list->sh_addr < list->sh_size &&
		pointer_at(data + at - sizeof(uint64_t)) == R_X86_64_RELATIVE);
}

/* Relocations are loaded too, so this finds the pointers that the loader fills in. */
static void scan_data(struct patched_object *patched, const GElf_Phdr *segment,
		      const tables_t *tables)
{
	const uint8_t *data = patched->object->bytes + segment->p_offset;
	GElf_Shdr list = {};

	/* It tells a tracer where the no-ops are, and nothing jumps through it. */
	if (!find_section(patched->object->elf, "__patchable_function_entries", &list))
		list.sh_size = 0;
	for (uint64_t at = -segment->p_vaddr % 8; at + 8 <= segment->p_filesz; at += 8) {
		uint64_t pointer = pointer_at(data + at);

		if (range_holds(patched->text, pointer) && !is_listed_in(&list, segment, data, at))
			add_way(patched, pointer, false);
	}
	EACH (table, *tables)
		if (table->start - segment->p_vaddr < segment->p_filesz &&
		    (table == tables->at || table[-1].start != table->start))
			scan_table(patched, segment, tables, table);
}

static void scan_object(struct patched_object *patched)
{
	struct object *object = patched->object;
	landing_pads_t pads = {};
	tables_t tables = {};
	GElf_Phdr segment;

	patched->ways_in = xcalloc(patched->text.end - patched->text.start, 1);
	EACH (code, object->code)
		scan_code(patched, code, &tables);
	SORT(tables, compare_starts);
	for (int i = 0; gelf_getphdr(object->elf, i, &segment); i++)
		if (segment.p_type == PT_LOAD)
			scan_data(patched, &segment, &tables);
	EACH (symbol, object_symbols(object)->all)
		add_way(patched, symbol->address, false);
	patched->knows_pads = landing_pads_read(object, &pads);
	EACH (pad, pads)
		add_way(patched, *pad, false);
	free(tables.at);
	free(pads.at);
}

static int compare_destinations(const void *left, const void *right)
{
	return COMPARE((*(const struct insn *const *)left)->to,
		       (*(const struct insn *const *)right)->to);
}

/* In a program that is linked to a fixed address, a label can be a plain number. */
static bool names_label(const struct function_code *code, const struct insn *insn)
{
	uint64_t named = insn->loads ? 0 : insn->refers;

	if (!named && insn->flow == FLOW_NEXT && insn->length >= LONG_JUMP && !insn->loads)
		named = word_at(object_code(code->object,
					    (struct range){ insn_end(insn) - 4, insn_end(insn) }));
	const struct piece *piece = code_piece_at(code, named);

	return piece && named != piece->body.range.start && body_at(&piece->body, named);
}

const char *ranges_open(struct patch_ranges *ranges)
{
	const struct function_code *code = ranges->code;
	bool indirect = false, labels = false, restartable = false;
	GElf_Shdr sequences = {};

	if (!ranges->patched->ways_in) {
		scan_object(ranges->patched);
		if (find_section(code->object->elf, "__rseq_cs", &sequences))
			ranges->patched->sequences =
				(struct range){ sequences.sh_addr,
						sequences.sh_addr + sequences.sh_size };
	}
	EACH (piece, code->pieces) {
		indirect |= piece->body.jumps_indirectly;
		EACH (insn, piece->body.insns) {
			if (insn_jumps(insn))
				APPEND(ranges->jumps, insn);
			labels = labels || names_label(code, insn);
			restartable |= range_holds(ranges->patched->sequences, insn->refers);
		}
	}
	SORT(ranges->jumps, compare_destinations);
	ranges->computes_labels = indirect && labels;
	return restartable ? "it has a restartable sequence, which the kernel knows by its address"
			   : NULL;
}

size_t first_jump_to(const struct patch_ranges *ranges, uint64_t address)
{
	size_t low = 0, high = ranges->jumps.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (ranges->jumps.at[middle]->to < address)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

/* What seems to lead into the middle of one is a chance number, unless it skips a lock prefix. */
static bool can_begin_instruction(const struct function_code *code, uint64_t address)
{
	const struct piece *piece = code_piece_at(code, address);

	return !piece || body_at(&piece->body, address) ||
	       *object_code(code->object, (struct range){ address - 1, address }) == LOCK;
}

/* Start-up code has neither sizes nor unwind entries, so it is read on from the function before. */
static struct range range_to_decode(struct object *object, uint64_t address)
{
	struct range range = function_range(object, address);

	for (uint64_t at = address; !range.end && address - at < LONGEST_GAP; at--)
		if (function_range(object, at - 1).end)
			range = (struct range){ at, address + 2 };
	return range;
}

/* Code that cannot be decoded may be anything. A jump's opcode can follow a prefix. */
static bool may_be_jump(struct object *object, uint64_t from, uint64_t to)
{
	struct range range = range_to_decode(object, from);
	struct insn insn = {};
	struct body body;
	bool jumps = !range.end;

	if (body_read(&body, object, range))
		EACH (own, body.insns)
			jumps |= insn_end(own) == from + 2 && own->to == to;
	else
		for (uint64_t at = range.start; !jumps && at <= from; at = insn_end(&insn))
			jumps = !body_peek(object, at, &insn) || insn.to == to;
	body_free(&body);
	return jumps;
}

static bool has_foreign_short_jump(const struct patch_ranges *ranges, struct range range)
{
	struct object *object = ranges->code->object;

	for (uint64_t from = range.start - SHORT_REACH; from != range.end + SHORT_REACH; from++) {
		const uint8_t *code = object_code(object, (struct range){ from, from + 2 });

		if (!code || (code[0] != 0xeb && code[0] >> 4 != 7 && code[0] >> 2 != 0xe0 >> 2))
			continue;
		uint64_t to = from + 2 + (int8_t)code[1];

		if (range_holds(range, to) && !code_piece_at(ranges->code, from) &&
		    can_begin_instruction(ranges->code, to) && may_be_jump(object, from, to))
			return true;
	}
	return false;
}

static uint8_t long_ways(const struct patch_ranges *ranges, uint64_t address)
{
	return ranges->patched->ways_in[address - ranges->patched->text.start];
}

bool is_jump_target(const struct patch_ranges *ranges, struct range range)
{
	size_t jump = first_jump_to(ranges, range.start);

	for (uint64_t at = range.start; at < range.end; at++)
		if (long_ways(ranges, at) && can_begin_instruction(ranges->code, at))
			return true;
	return (jump < ranges->jumps.count && ranges->jumps.at[jump]->to < range.end) ||
	       has_foreign_short_jump(ranges, range);
}

bool ranges_has_hidden_way(const struct patch_ranges *ranges, uint64_t address)
{
	unsigned own = 0;

	for (size_t i = first_jump_to(ranges, address);
	     i < ranges->jumps.count && ranges->jumps.at[i]->to == address; i++)
		own += ranges->jumps.at[i]->length >= LONG_JUMP;
	return long_ways(ranges, address) == UNKNOWN_WAY || long_ways(ranges, address) > own ||
	       has_foreign_short_jump(ranges, (struct range){ address, address + 1 });
}

/* movslq (table, index, 4), to; add table, to; jmp *to */
bool ranges_is_switch(const struct patch_ranges *ranges, const struct insn *insn)
{
	const struct body *body = &code_piece_at(ranges->code, insn->address)->body;

	if (insn->guard.kind != GUARD_REGISTER || insn - body->insns.at < 2 || insn->jumped_to ||
	    insn[-1].length != 3 || insn[-1].jumped_to || insn[-2].length < 4)
		return false;
	const uint8_t *load = object_code(ranges->code->object,
					  (struct range){ insn[-2].address, insn_end(insn) }),
		      *add = load + (insn[-1].address - insn[-2].address);

	return load[1] == 0x63 && (load[2] & 7) == 4 && load[3] >> 6 == 2 && add[1] == 0x01 &&
	       add[2] >> 6 == 3 && (add[2] & 7) == (add[3 + insn->length - 1] & 7);
}
