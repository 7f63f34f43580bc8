/* Chooses the instructions to relocate for a function's entry and exits. */
#include "backend/hooks/codegen/patcher.h"

#include <sys/param.h>

#include "backend/hooks/codegen/patch_ranges.h"
#include "binary/cfi.h"
#include "sites/function_sites.h"
#include "support/text.h"

enum {
	LARGEST_OBJECT = 1 << 30
};

static bool has_text_relocations(const struct object *object, const GElf_Phdr *segment)
{
	Elf_Data *data = elf_getdata_rawchunk(object->elf, (int64_t)segment->p_offset,
					      segment->p_filesz, ELF_T_DYN);
	GElf_Dyn entry;

	for (int i = 0; gelf_getdyn(data, i, &entry); i++)
		if (entry.d_tag == DT_TEXTREL ||
		    (entry.d_tag == DT_FLAGS && entry.d_un.d_val & DF_TEXTREL))
			return true;
	return false;
}

static void widen(struct range *range, uint64_t start, uint64_t size)
{
	*range = (struct range){ MIN(range->start, start), MAX(range->end, start + size) };
}

static const char *survey_object(struct patched_object *patched, bool attaches)
{
	const struct object *object = patched->object;
	bool changes = false;
	GElf_Phdr segment;

	patched->range = patched->text = (struct range){ UINT64_MAX, 0 };
	for (int i = 0; gelf_getphdr(object->elf, i, &segment); i++) {
		if (segment.p_type == PT_LOAD)
			widen(&patched->range, segment.p_vaddr & -SMALLEST_PAGE,
			      segment.p_memsz + segment.p_vaddr % SMALLEST_PAGE);
		if (segment.p_type == PT_DYNAMIC) {
			patched->dynamic = segment.p_vaddr;
			changes |= has_text_relocations(object, &segment);
		}
	}
	EACH (code, object->code) {
		widen(&patched->text, code->p_vaddr, code->p_filesz);
		changes |= code->p_flags & PF_W;
	}
	if (object->go)
		return "Go moves its stacks and looks its code up in tables of its own. Leave "
		       "--hook "
		       "out, and probes measure it";
	if (!attaches && (!patched->dynamic || object_is_static(object)))
		return "the program is linked statically, so it loads no runtime. Leave --hook "
		       "out, and probes measure it. Or start it, and give -p";
	if (changes)
		return "its file's code is changed once it is loaded";
	if (patched->range.end - patched->range.start > LARGEST_OBJECT ||
	    patched->text.end - patched->text.start > LARGEST_OBJECT)
		return "its file takes more than 1 GiB of memory";
	patched->uses = xcalloc(patched->text.end - patched->text.start, 1);
	return NULL;
}

static struct patched_object *patched_of(struct patcher *patcher, struct object *object)
{
	EACH (known, patcher->objects)
		if ((*known)->object == object)
			return *known;
	struct patched_object *patched = *APPEND(patcher->objects, xcalloc(1, sizeof(*patched)));

	patched->object = object;
	patched->problem = survey_object(patched, patcher->attaches);
	return patched;
}

/* The first instruction that is no landing pad, as those have to stay where they are. */
static const struct insn *entry_of(const struct body *body)
{
	const struct insn *insn = body->insns.at;

	while (insn->landing && insn + 1 < body->insns.at + body->insns.count)
		insn++;
	return insn;
}

static const char *place_entry(struct patch_ranges *ranges, struct target *target,
			       const struct piece *piece)
{
	const struct insn *insn = entry_of(&piece->body);
	uint8_t passed = insn - piece->body.insns.at;

	if (passed && ranges_has_hidden_way(ranges, insn->address))
		return "other code jumps to its second instruction";
	if (!ranges_move(ranges, insn))
		return "there is no room for a jump at its entry";
	APPEND(target->entries, piece->body.range.start);
	APPEND(target->sites,
	       { insn->address,
		 .site = { .flags = SITE_ENTER | (piece->part ? SITE_PART : 0), .passed = passed },
		 .may_compare = ranges_flags_are_dead(ranges, insn->address) });
	/* A loop that begins after the landing pad would look like a new call. */
	EACH (other, ranges->code->pieces) {
		EACH (jump, other->body.insns) {
			if (!insn_jumps(jump) || jump->to <= piece->body.range.start ||
			    jump->to > insn->address)
				continue;
			if (!ranges_move(ranges, jump))
				return "there is no room for a jump where it loops to its entry";
			APPEND(target->sites,
			       { jump->address,
				 .site = { .flags = SITE_AGAIN, .guard = jump->guard },
				 .to = insn->address });
		}
	}
	return NULL;
}

static const char *place_exit(struct patch_ranges *ranges, struct target *target,
			      const struct code_exit *exit)
{
	const struct piece *own = code_piece_at(ranges->code, exit->insn->address);
	bool loops = exit->kind == EXIT_LOOP;

	if ((loops && !target->entries.count) || ranges_is_switch(ranges, exit->insn))
		return NULL;
	if (!ranges_move(ranges, exit->insn))
		return loops ? "there is no room for a jump where it loops to its entry"
			     : "there is no room for a jump at one of its exits";
	struct probe_site *site =
		APPEND(target->sites,
		       { exit->insn->address, .site = { .flags = loops ? SITE_AGAIN : SITE_LEAVE,
							.guard = exit->guard } });

	site->may_compare = !target->entries.count && exit->insn->flow == FLOW_JUMP &&
			    ranges_flags_are_dead(ranges, exit->insn->to);
	target->tail_calls |= exit->kind == EXIT_TAIL_CALL;
	if (exit->kind == EXIT_TAIL_CALL)
		site_mark_tail_call(site, exit);
	if (loops && !exit->runs_on && exit->to == own->body.range.start)
		site->to = entry_of(&own->body)->address;
	return NULL;
}

const char *patcher_knows_harm(struct object *object, uint64_t function)
{
	const struct symbol *symbol = symbols_at(object_symbols(object), function);
	const char *name = symbol ? symbol->name : "";

	/* It takes a fault for an overflow only in its own code, or has no guard page at all. */
	if (object->ocaml)
		return "native OCaml watches the end of its stack, which a hook would run over. "
		       "Leave "
		       "--hook out, and probes measure it";
	if (is_listed(name, (const char *[]){ "Builtins_*", "v8_*_embedded_blob_code*", NULL }))
		return "V8 runs a copy of its builtins from another address. Leave --hook out, and "
		       "probes measure it";
	if (is_listed(name, (const char *[]){ "SafeFetch*_impl", "_SafeFetch*", NULL }))
		return "the JVM expects a fault at its very address. Leave --hook out, and probes "
		       "measure it";
	return NULL;
}

/* NULL, or why no part of the function can be hooked. */
static const char *obstacle_to(const struct patched_object *patched,
			       const struct function_code *code)
{
	const char *problem = patched->problem;

	if (!problem && code->pieces.count)
		problem = patcher_knows_harm(code->object, code->pieces.at[0].body.range.start);
	if (!problem && code->object->shadow_stack)
		problem = "the program may have a shadow stack, which a moved call would upset";
	return problem
		       ?: code->decoded ? NULL
					: "its code does not decode, so its exits are unknown";
}

static const char *place(struct patcher *patcher, struct target *target,
			 const struct function_code *code, bool entries)
{
	struct patched_object *patched = patched_of(patcher, code->object);
	const char *problem = obstacle_to(patched, code);

	if (problem)
		return problem;
	struct patch_ranges ranges = { patched, code };
	struct ranges_mark before = ranges_mark(&ranges);
	code_exits_t exits = exits_find(code);

	problem = ranges_open(&ranges);
	EACH (piece, code->pieces)
		if (entries && piece->entry && !problem)
			problem = place_entry(&ranges, target, piece);
	EACH (exit, exits)
		problem = problem ?: place_exit(&ranges, target, exit);
	if (problem)
		ranges_undo(&ranges, before);
	free(ranges.jumps.at);
	free(exits.at);
	return problem;
}

const char *patcher_place(struct patcher *patcher, struct target *target,
			  const struct function_code *code)
{
	return place(patcher, target, code, true);
}

const char *patcher_place_exits(struct patcher *patcher, struct target *target,
				const struct function_code *code)
{
	return place(patcher, target, code, false);
}

/* Moves the instructions of all the span's sites that are in the same function as that one. */
static const char *place_in_function(struct patched_object *patched, const struct target *target,
				     const struct probe_site *first, bool *placed)
{
	struct function_code code = { .object = target->object };
	struct patch_ranges ranges = { patched, &code };

	code_add(&code, function_range(code.object, first->function ?: first->address), true,
		 false);
	code_complete(&code);
	const char *problem = obstacle_to(patched, &code) ?: ranges_open(&ranges);

	EACH (site, target->sites) {
		const struct piece *piece = code_piece_at(&code, site->address);
		const struct insn *insn = piece ? body_at(&piece->body, site->address) : NULL;

		if (problem || site->function != first->function || (!insn && site != first))
			continue;
		if (!insn || !ranges_move(&ranges, insn))
			problem = "there is no room for a jump at one of its ends";
		placed[site - target->sites.at] = true;
	}
	free(ranges.jumps.at);
	code_free(&code);
	return problem;
}

const char *patcher_place_span(struct patcher *patcher, const struct target *target)
{
	struct patch_ranges ranges = { patched_of(patcher, target->object) };
	struct ranges_mark before = ranges_mark(&ranges);
	SCOPED bool *placed = xcalloc(target->sites.count, sizeof(*placed));
	const char *problem = NULL;

	EACH (site, target->sites)
		if (!problem && site->site.flags & SITE_SPAN && !placed[site - target->sites.at])
			problem = place_in_function(ranges.patched, target, site, placed);
	if (problem || patcher->forgets_spans)
		ranges_undo(&ranges, before);
	return problem;
}

void patcher_free(struct patcher *patcher)
{
	if (!patcher)
		return;
	EACH (patched, patcher->objects) {
		free((*patched)->ways_in);
		free((*patched)->uses);
		free((*patched)->moved.at);
		free((*patched)->patches.at);
		free(*patched);
	}
	free(patcher->objects.at);
	free(patcher);
}
