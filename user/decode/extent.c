/* Gives a size to the symbols that have none. */
#include "decode/extent.h"

#include <sys/param.h>

#include "binary/cfi.h"
#include "decode/body.h"

enum {
	LONGEST = 1 << 20
};

/* Returns the end of the last instruction that can be reached inside the bounds, or 0. */
static uint64_t follow_flow(struct object *object, struct range bounds)
{
	SCOPED bool *seen = xcalloc(bounds.end - bounds.start, sizeof(*seen));
	ARRAY(uint64_t) pending = {};
	uint64_t end = bounds.start;
	struct insn insn;

	APPEND(pending, bounds.start);
	while (end && pending.count) {
		uint64_t at = pending.at[--pending.count];

		if (!range_holds(bounds, at) || seen[at - bounds.start] ||
		    (at != bounds.start && function_range(object, at).start == at))
			continue;
		seen[at - bounds.start] = true;
		if (!body_peek(object, at, &insn) || insn_end(&insn) > bounds.end) {
			end = 0;
			break;
		}
		/* A jump through a table can lead anywhere up to the next function. */
		end = insn.flow == FLOW_INDIRECT_JUMP && insn.guard.kind
			      ? bounds.end
			      : MAX(end, insn_end(&insn));
		if (insn_jumps(&insn))
			APPEND(pending, insn.to);
		if (insn_falls_through(&insn))
			APPEND(pending, insn_end(&insn));
	}
	free(pending.at);
	return end;
}

/* Up to the next symbol that is no label, or the end of the code. */
static struct range bounds_of(const struct object *object, const struct symbol *symbol)
{
	const struct symbol *next = symbol,
			    *last = object->symbols.all.at + object->symbols.all.count;
	struct range bounds = { symbol->address, symbol->address };

	EACH (code, object->code)
		if (symbol->address - code->p_vaddr < code->p_filesz)
			bounds.end = MIN(code->p_vaddr + code->p_filesz, symbol->address + LONGEST);
	EACH (stubs, object->stubs)
		if (range_holds(bounds, stubs->start))
			bounds.end = stubs->start;
	while (next < last && (next->address == symbol->address ||
			       (next->untyped && !next->size && !next->global)))
		next++;
	bounds.end = next < last ? MIN(bounds.end, next->address) : bounds.end;
	return bounds;
}

static uint64_t size_of(struct object *object, const struct symbol *symbol)
{
	struct range known = function_range(object, symbol->address),
		     bounds = bounds_of(object, symbol);

	if (known.end)
		return known.start == symbol->address ? known.end - known.start : 0;
	/* One with no type may be a table, which a probe would corrupt. */
	uint64_t end =
		symbol->untyped || bounds.end <= bounds.start ? 0 : follow_flow(object, bounds);

	return end ? end - symbol->address : 0;
}

void extents_complete(struct object *object)
{
	object_symbols(object);
	if (object->has_extents || object->kernel)
		return;
	object->has_extents = true;
	EACH (symbol, object->symbols.all)
		if (!symbol->size && symbol->kind == SYMBOL_FUNCTION &&
		    !(symbol->untyped && symbols_at(&object->symbols, symbol->address)))
			symbol->size = size_of(object, symbol);
}
