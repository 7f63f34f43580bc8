/* Lays out and links an object's trampolines. */
#include "backend/hooks/codegen/trampolines.h"

#include <sys/param.h>
#include <unistd.h>

#include "backend/hooks/codegen/patch_ranges.h"
#include "backend/hooks/codegen/tally.h"
#include "backend/hooks/codegen/unwind_table.h"
#include "binary/cfi.h"

/* When an instruction's hook runs. */
enum moment {
	ON_ENTRY,
	BEFORE,
	IF_TAKEN,
	UNLESS_TAKEN,
};

/* Where an instruction's copy is. */
struct copy {
	size_t start, past_entry;
};

struct link {
	size_t jump;
	uint64_t to;
	bool past_entry;
};

/* The way from an entry's test to the runtime, and back. */
struct slow_path {
	struct tally_test test;
	const struct insn *insn;
	size_t hook, back;
};

enum {
	LONGEST_RUN = 4096 /* of code with no slow paths between: within the reach of any branch */
};

struct writer {
	struct emitter *emitter;
	hook_sites_t *table;
	struct trampoline_options options;
	const struct placed_site *first, *end; /* of the instruction at hand */
	ARRAY(struct link) links;
	ARRAY(struct slow_path) slow_paths; /* that are yet to be written */
	/* The trampoline's own instructions since the last hook, and that hook's index or 0. */
	unsigned extra;
	size_t last_hook;
};

/* A patch range can hold several instructions only where they can be shorter than a jump. */
static const bool copies_join = CALL_PUSHES > 0;

static enum moment moment_of(const struct placed_site *placed, const struct insn *insn)
{
	const struct site *site = &placed->site->site;

	if ((placed->flags & (SITE_ENTER | SITE_SPAN)) == SITE_ENTER)
		return ON_ENTRY;
	if (insn->flow != FLOW_BRANCH || !site->guard.kind ||
	    (placed->flags & SITE_SPAN &&
	     !(placed->flags & (SITE_ON_EDGE | SITE_LEAVE | SITE_TAIL))))
		return BEFORE;
	return site->guard.kind == insn->guard.kind && site->guard.mask == insn->guard.mask
		       ? IF_TAKEN
		       : UNLESS_TAKEN;
}

/* A loop to the entry needs no hook, as it can go past the one that is there. */
static bool is_bypass(const struct placed_site *placed)
{
	return (placed->flags & (SITE_AGAIN | SITE_SPAN)) == SITE_AGAIN && placed->site->to;
}

static enum hook_gate gate_of(const struct hook_site *site)
{
	if (site->service)
		return site->flags & SITE_SERVICE ? GATE_SERVICE : GATE_PLAIN;
	return site->flags & SITE_ENTER			 ? GATE_ENTRY
	       : site->flags & (SITE_LEAVE | SITE_CLOSE) ? GATE_EXIT
							 : GATE_PLAIN;
}

static size_t add_site(struct writer *writer, struct hook_site site)
{
	site.lead = writer->extra;
	writer->extra = 0;
	APPEND(*writer->table, site);
	return writer->last_hook = writer->table->count - 1;
}

static void add_call_of_gate(struct writer *writer, size_t hook, const struct insn *insn)
{
	struct hook_site *site = &writer->table->at[hook];
	size_t at = emit_hook(writer->emitter, gate_of(site), hook, site->indirect ? insn : NULL);

	site->past_lowest = site->goes_to ? at - lowest_word(site->goes_to) * sizeof(uint64_t) : 0;
}

static void add_hook(struct writer *writer, struct hook_site site, const struct insn *insn)
{
	add_call_of_gate(writer, add_site(writer, site), insn);
}

static struct hook_site describe(const struct writer *writer, const struct placed_site *placed,
				 const struct insn *insn)
{
	const struct site *site = &placed->site->site;
	struct hook_site described = {
		placed->flags | (site->formula ? SITE_VALUES : 0),
		placed->target,
		site->function,
		placed->flags & SITE_TAIL ? site->goes_to : 0,
		.formula = site->formula,
		.service = placed->service,
		.indirect = insn->flow == FLOW_INDIRECT_JUMP && placed->flags & SITE_CUT,
		.passed = site->passed,
		.frame = site->frame,
		.copy = placed->site->copy,
		.frame_offset = site->frame_offset - placed->site->copy - CALL_PUSHES
	};

	for (int i = 0; described.indirect && i < GUARD_RANGES; i++) {
		described.inside[i].start = insn->address + site->guard.inside[i].start -
					    writer->emitter->patched->range.start;
		described.inside[i].size = site->guard.inside[i].size;
	}
	return described;
}

static void add_jump(struct writer *writer, uint64_t to, bool past_entry)
{
	APPEND(writer->links, { emit_jump(writer->emitter), to, past_entry });
}

static void add_plain_exit(struct writer *writer, const struct insn *insn)
{
	if (insn->flow == FLOW_RETURN)
		emit_copy(writer->emitter, insn);
	else
		add_jump(writer, insn->to, false);
}

/* Whether the calls that need no hook can have their own copy of the exit. */
static bool is_plain_exit(const struct writer *writer, const struct insn *insn)
{
	return writer->end == writer->first + 1 && moment_of(writer->first, insn) == BEFORE &&
	       (insn->flow == FLOW_RETURN || insn->flow == FLOW_JUMP);
}

/* Takes those calls past the hook that follows. Returns a jump for end_detour(), or 0. */
static size_t begin_detour(struct writer *writer, const struct insn *insn)
{
	if (!is_plain_exit(writer, insn))
		return emit_jump(writer->emitter);
	add_plain_exit(writer, insn);
	return 0;
}

static void end_detour(struct writer *writer, size_t jump)
{
	if (jump)
		aim_at_copy(writer->emitter, jump, writer->emitter->code.count);
}

/* Unmeasured calls also run through this exit. */
static void add_hook_after_jump(struct writer *writer, struct hook_site site,
				const struct insn *insn)
{
	struct emitter *emitter = writer->emitter;

	if (is_plain_exit(writer, insn) && writer->first->compares) {
		size_t comparison = emit_compare(emitter, site.function);

		add_plain_exit(writer, insn);
		emit_compare_failed(emitter, comparison);
	}
	size_t test = emit_unless_jumped(emitter), detour = begin_detour(writer, insn);

	emit_if_jumped(emitter, test);
	add_hook(writer, site, insn);
	end_detour(writer, detour);
}

static void add_hook_unless_tallied(struct writer *writer, const struct placed_site *placed,
				    const struct insn *insn)
{
	struct hook_site site = describe(writer, placed, insn);
	bool enters = placed->flags & SITE_ENTER;
	struct tally_test test = { enters || writer->options.records,
				   placed->target,
				   placed->compares && enters,
				   writer->options.running,
				   writer->options.records,
				   .gated_inside = site.indirect,
				   .gated_outside = enters && !(placed->flags & SITE_CALLEE),
				   .event = event_of_site(writer->table->count, site.flags) };

	emit_tally_test(writer->emitter, &test);
	if (test.counts) {
		writer->extra += test.steps;
		APPEND(writer->slow_paths,
		       { test, insn, add_site(writer, site), writer->emitter->code.count });
		writer->extra++; /* the jump back */
		return;
	}
	size_t detour = begin_detour(writer, insn);

	emit_tally_failed(writer->emitter, &test);
	writer->extra += test.steps;
	add_hook(writer, site, insn);
	end_detour(writer, detour);
}

/* They are kept apart, so that a call that is only counted takes no jump around one. */
static void add_slow_paths(struct writer *writer)
{
	EACH (path, writer->slow_paths) {
		unwind_origin(writer->emitter, path->insn->address);
		emit_tally_failed(writer->emitter, &path->test);
		add_call_of_gate(writer, path->hook, path->insn);
		aim_at_copy(writer->emitter, emit_jump(writer->emitter), path->back);
	}
	writer->slow_paths.count = 0;
}

/* For calibration. To an unwinder it looks like the entry of the first function that has a hook. */
static void add_empty_function(struct writer *writer, uint64_t origin)
{
	struct emitter *emitter = writer->emitter;

	unwind_origin(emitter, origin);
	emit_landing_pad(emitter);
	for (int enters = true; enters >= 0; enters--) {
		struct tally_test test = { enters || writer->options.records,
					   writer->options.own_target, enters,
					   writer->options.running, writer->options.records };
		size_t detour = 0;

		emit_tally_test(emitter, &test);
		if (enters)
			detour = emit_jump(emitter);
		else
			emit_return(emitter);
		emit_tally_failed(emitter, &test);
		emit_hook(emitter, enters ? GATE_ENTRY : GATE_EXIT,
			  enters ? OWN_UNTIMED_ENTRY : OWN_EXIT, NULL);
		end_detour(writer, detour);
	}
	emit_return(emitter);
}

/* Returns whether there was any. */
static bool add_hooks(struct writer *writer, const struct insn *insn, enum moment moment)
{
	size_t before = writer->table->count;

	for (const struct placed_site *placed = writer->first; placed < writer->end; placed++) {
		if (moment_of(placed, insn) != moment || is_bypass(placed))
			continue;
		if (writer->options.tallies && !placed->service &&
		    ~placed->flags & (SITE_ENTER | SITE_GATED))
			add_hook_unless_tallied(writer, placed, insn);
		/* With counters on, always call the runtime, so that its cost can be subtracted. */
		else if (placed->flags & SITE_AFTER_JUMP && !writer->options.counted)
			add_hook_after_jump(writer, describe(writer, placed, insn), insn);
		else
			add_hook(writer, describe(writer, placed, insn), insn);
	}
	return writer->table->count > before;
}

static void end_path(struct writer *writer)
{
	if (writer->last_hook)
		writer->table->at[writer->last_hook].trail += writer->extra;
	writer->last_hook = writer->extra = 0;
}

static void add_taken_jump(struct writer *writer, const struct insn *insn, bool has_hook)
{
	for (const struct placed_site *placed = writer->first; placed < writer->end; placed++) {
		if (!is_bypass(placed))
			continue;
		if (writer->options.counted && !has_hook)
			add_hook(writer, (struct hook_site){}, insn);
		/* The entry's copy has a jump of its own, unless it is this very instruction. */
		writer->extra += placed->site->to != insn->address;
		add_jump(writer, placed->site->to, true);
		return;
	}
	add_jump(writer, insn->to, false);
}

static void add_branch(struct writer *writer, const struct insn *insn)
{
	size_t skip = emit_skip(writer->emitter, insn), last_hook = writer->last_hook,
	       hooks = writer->table->count;
	unsigned extra = writer->extra++;

	writer->last_hook = 0;
	add_taken_jump(writer, insn, add_hooks(writer, insn, IF_TAKEN));
	end_path(writer);
	emit_land(writer->emitter, skip);
	writer->extra = extra;
	writer->last_hook = last_hook;
	if (!add_hooks(writer, insn, UNLESS_TAKEN) && writer->options.counted &&
	    writer->table->count > hooks)
		add_hook(writer, (struct hook_site){}, insn);
}

static struct copy add_instruction(struct writer *writer, const struct insn *insn, bool joins)
{
	struct copy copy = { writer->emitter->code.count };

	unwind_origin(writer->emitter, insn->address);
	add_hooks(writer, insn, ON_ENTRY);
	copy.past_entry = writer->emitter->code.count;
	add_hooks(writer, insn, BEFORE);
	if (insn->flow == FLOW_BRANCH)
		add_branch(writer, insn);
	else if (insn->flow == FLOW_JUMP)
		add_taken_jump(writer, insn, false);
	else
		writer->extra += emit_copy(writer->emitter, insn);
	bool goes_on = insn->flow == FLOW_NEXT || insn->flow == FLOW_BRANCH;

	if (goes_on && joins)
		return copy;
	if (goes_on) {
		unwind_origin(writer->emitter, insn_end(insn));
		add_jump(writer, insn_end(insn), false);
		writer->extra++;
	}
	end_path(writer);
	writer->extra = 1; /* the patch that leads to the next */
	return copy;
}

static int compare_insns(const void *left, const void *right)
{
	return COMPARE(((const struct insn *)left)->address, ((const struct insn *)right)->address);
}

/* A pass ends before its function does, but is linked to it once that has made a tail call. */
static int rank_of(const struct placed_site *placed)
{
	static const uint32_t order[] = { SITE_FORGET, SITE_CLOSE, SITE_ENTER, SITE_LEAVE };

	for (size_t i = 0; placed->flags & SITE_SPAN && i < ARRAY_SIZE(order); i++)
		if (placed->flags & order[i])
			return (int)i - (int)ARRAY_SIZE(order);
	return (placed->flags & SITE_SPAN) != 0;
}

/* Passes that have begun together end in the opposite order. */
static int compare_sites(const void *left, const void *right)
{
	const struct placed_site *a = left, *b = right;
	bool ends_pass = a->flags & SITE_SPAN && a->flags & (SITE_CLOSE | SITE_LEAVE);

	return COMPARE(a->site->address, b->site->address) ?: COMPARE(rank_of(a), rank_of(b)) ?: ends_pass ? COMPARE(b->target, a->target) : COMPARE(a->target, b->target);
}

int compare_patches(const void *left, const void *right)
{
	return COMPARE(((const struct hook_patch *)left)->at,
		       ((const struct hook_patch *)right)->at);
}

static const struct copy *copy_of(const struct patched_object *patched, const struct copy *copies,
				  uint64_t address)
{
	const struct insn *moved =
		SEARCH(patched->moved, &(struct insn){ .address = address }, compare_insns);

	return moved ? &copies[moved - patched->moved.at] : NULL;
}

static void aim_links(struct writer *writer, const struct copy *copies)
{
	EACH (link, writer->links) {
		const struct copy *copy = copy_of(writer->emitter->patched, copies, link->to);

		if (copy && (copies_join || link->past_entry))
			aim_at_copy(writer->emitter, link->jump,
				    link->past_entry ? copy->past_entry : copy->start);
		else
			aim_at_original(writer->emitter, link->jump, link->to);
	}
	free(writer->links.at);
}

int compare_moves(const void *left, const void *right)
{
	return COMPARE(((const struct move *)left)->from, ((const struct move *)right)->from);
}

/* One at the start of a patch range stays, as the kernel may yet take it back to a system call. */
static void add_moves(struct trampolines *made, const struct copy *copies,
		      const struct hook_patch *patch)
{
	const struct patched_object *patched = made->emitter.patched;

	for (uint32_t at = patch->at + (patch->origin == patch->at); at < patch->at + patch->length;
	     at++) {
		const struct copy *copy = copy_of(patched, copies, patched->range.start + at);

		if (copy)
			APPEND(made->moves, { at, copy->start });
	}
}

static void encode_patches(struct trampolines *made, const struct copy *copies)
{
	const struct patched_object *patched = made->emitter.patched;

	EACH (patch, patched->patches) {
		const struct copy *copy = copy_of(patched, copies, patch->copy_of);
		struct hook_patch encoded = {
			patch->at - patched->range.start, copy ? copy->start : 0,
			(copy ? patch->copy_of : patch->at) - patched->range.start,
			object_offset(patched->object, patch->at), patch_length(patch)
		};

		memcpy(encoded.before,
		       object_code(patched->object,
				   (struct range){ patch->at, patch->at + encoded.length }),
		       encoded.length);
		encode_patch(patch, &encoded);
		APPEND(made->patches, encoded);
		add_moves(made, copies, &encoded);
	}
	SORT(made->patches, compare_patches);
	SORT(made->moves, compare_moves);
}

static void pad_to(bytes_t *code, size_t size)
{
	while (code->count < size)
		ADD_BYTES(code, 0);
}

/* The runtime fills in the gates. */
static void add_first_page(bytes_t *code)
{
	pad_to(code, FIRST_LOWEST * sizeof(int64_t));
	for (int i = 0; i < LOWEST_WORDS; i++)
		bytes_add(code, &(int64_t){ INT64_MAX }, sizeof(int64_t));
	pad_to(code, getpagesize());
}

struct trampolines trampolines_make(struct patched_object *patched, placed_sites_t *sites,
				    hook_sites_t *table, struct trampoline_options options)
{
	struct trampolines made = { .emitter.patched = patched };
	struct writer writer = { &made.emitter, table, options, .end = sites->at, .extra = 1 };
	bool joins = false;

	ranges_copy_loops(patched);
	SCOPED struct copy *copies = xcalloc(patched->moved.count, sizeof(*copies));

	SORT(patched->moved, compare_insns);
	SORT(*sites, compare_sites);
	add_first_page(&made.emitter.code);
	if (options.tallies)
		add_empty_function(&writer,
				   function_range(patched->object, sites->at->site->address).start);
	for (size_t i = 0; i < patched->moved.count; i++) {
		const struct insn *insn = &patched->moved.at[i];

		for (writer.first = writer.end; writer.end < sites->at + sites->count &&
						writer.end->site->address == insn->address;)
			writer.end++;
		if (!joins && writer.slow_paths.count &&
		    made.emitter.code.count - writer.slow_paths.at->back > LONGEST_RUN)
			add_slow_paths(&writer);
		/*
		 * Align to a cache line: the fast path is a quarter faster. Other hooks are faster
		 * when packed.
		 */
		if (!joins && writer.first < sites->at + sites->count &&
		    writer.first->flags & SITE_AFTER_JUMP)
			pad_to(&made.emitter.code, roundup(made.emitter.code.count, CACHE_LINE));
		joins = copies_join && i + 1 < patched->moved.count &&
			insn[1].address == insn_end(insn);
		copies[i] = add_instruction(&writer, insn, joins);
	}
	add_slow_paths(&writer);
	free(writer.slow_paths.at);
	aim_links(&writer, copies);
	encode_patches(&made, copies);
	made.unwind_at = unwind_finish(&made.emitter);
	return made;
}

void trampolines_free(struct trampolines *trampolines)
{
	free(trampolines->emitter.code.at);
	free(trampolines->emitter.fixups.at);
	free(trampolines->emitter.detours.at);
	free(trampolines->patches.at);
	free(trampolines->moves.at);
}
