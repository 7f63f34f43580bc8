/* Measures the inlined copies of a function, as spans that share its row. */
#include <string.h>

#include "binary/cfi.h"
#include "binary/dwarf_units.h"
#include "binary/kallsyms.h"
#include "binary/kernel_code.h"
#include "binary/names.h"
#include "resolve/resolve.h"
#include "sites/kernel_sites.h"
#include "sites/line_sites.h"
#include "support/notes.h"
#include "support/text.h"

enum {
	WIDEST_NAME = 36,
	MOST_COPIES = 1024
};

bool found_wants_inlined(const struct found *found)
{
	return found->inlined.count && (found->functions.exact || !found->functions.count);
}

/* A thunk that holds a copy of the function is one of its entries, and counts as that. */
static bool is_in_own_thunk(const struct target *target, Dwarf_Die *copy)
{
	Dwarf_Addr base, start = 0, end;

	dwarf_ranges(copy, 0, &base, &start, &end);
	const struct symbol *around = target->object ? function_at(target->object, start) : NULL;

	EACH (entry, target->entries)
		if (around && *entry == around->address && name_split(around->name).thunk)
			return true;
	return false;
}

static const char *place_copies(struct span_placer *placer, const struct inlined *inlined,
				const struct target *function)
{
	const char *problem = NULL;

	if (placer->target->object->go)
		return "in a Go program only whole functions can be followed";
	if (inlined->copies.count > MOST_COPIES)
		return "there are more than 1,024 places";
	EACH (copy, inlined->copies) {
		size_t first = placer->target->sites.count;

		if (!problem && !is_in_own_thunk(function, copy))
			problem = lines_place_inlined(placer, copy);
		while (first < placer->target->sites.count)
			placer->target->sites.at[first++].inlined = *copy;
	}
	return problem
		       ?: placer->target->sites.count || function->sites.count
			  ? NULL
			  : "the compiler left no code of it";
}

/* They are placed apart, as an instruction has a site for the function and one for its spans. */
static const char *add_copies(const struct resolver *resolver, struct target *target,
			      const struct inlined *inlined, bool *approximate)
{
	struct target spans = { .object = target->object ?: kernel_debug_object() };
	struct span_placer placer = { &spans };
	const char *problem = NULL;

	/* Such a call would count at its head, and again in the part. */
	EACH (site, target->sites)
		if (site->site.flags & SITE_PART || strstr(target->symbol, ".part."))
			problem = "only those that reach its .part clone are";
	problem = problem ?: place_copies(&placer, inlined, target);
	if (!problem && !target->object)
		problem = kernel_adopt(&spans);
	EACH (site, spans.sites)
		if (!problem && !target->object &&
		    !kernel_is_traceable(symbols_at(kernel_symbols(), site->address)->name))
			problem = "the kernel was built not to trace one of those places";
	problem = problem ?: resolver->placer.place_span(resolver->placer.context, &spans);
	EACH (site, spans.sites)
		if (!problem)
			APPEND(target->sites, *site);
	target->backend = target->backend ?: spans.backend;
	*approximate = placer.approximate;
	target->tail_calls |= !problem && spans.tail_calls;
	target->may_be_unrolled |= !problem && placer.may_be_unrolled;
	target->starts_late |= !problem && spans.starts_late;
	target_free(&spans);
	return problem;
}

static int add_inlined(struct resolver *resolver, const struct found *found,
		       const struct inlined *inlined, struct targets *targets, size_t first)
{
	SCOPED char *name = text_fit(inlined->name, WIDEST_NAME),
		    *first_place = text_fit(inlined->places.at[0], WIDEST_NAME);
	SCOPED char *places = inlined->places.count == 1
				      ? xstrdup(first_place)
				      : formatted("%zu places (see -v)", inlined->places.count);
	struct target alone = { xstrdup(inlined->name), .object = found->object, .named = true,
				.span = true };
	struct target *target = &alone;
	bool approximate = false;

	for (size_t i = first; i < targets->count; i++)
		if (!strcmp(targets->at[i].name, inlined->name))
			target = &targets->at[i];
	const char *problem =
		resolver->placer.no_spans ?: add_copies(resolver, target, inlined, &approximate);

	if (target == &alone && !problem)
		APPEND(*targets, alone);
	else
		target_free(&alone);
	if (problem && !found->functions.count && targets->count == first &&
	    inlined == &found->inlined.at[found->inlined.count - 1])
		return fail("%s is inlined wherever it is called, in %s, and cannot be %s: %s",
			    inlined->name, places, resolver->placer.participle, problem);
	APPEND(resolver->notes,
	       note_with_list(&inlined->places, "%s is inlined in %s. Those calls %s%s", name,
			      places,
			      problem	    ? "are not counted: "
			      : approximate ? "count too, but their figures are approximate"
					    : "count too",
			      problem ?: ""));
	return 0;
}

int resolver_add_inlined(struct resolver *resolver, const struct found *found,
			 struct targets *targets, size_t first)
{
	SCOPED_STRINGS names = {};

	EACH (inlined, found->inlined) {
		if (!found_wants_inlined(found))
			APPEND(names, xstrdup(inlined->name));
		else if (add_inlined(resolver, found, inlined, targets, first))
			return -1;
	}
	SCOPED char *which = names.count == 1 ? text_fit(names.at[0], WIDEST_NAME)
					      : formatted("%zu functions (see -v)", names.count);

	if (names.count)
		APPEND(resolver->notes, note_with_list(&names,
						       "inlined calls of %s are not counted. Name "
						       "a function, with no glob, to count them",
						       which));
	if (found->functions.count && found->object && inlined_is_slow(found->object))
		APPEND(resolver->notes,
		       formatted("the debug information of %s is too large to search for inlined "
				 "calls. Any that there are do not count",
				 lbasename(found->object->path)));
	else if (found->functions.count && found->object && dwarf_problem(found->object))
		strings_add_once(&resolver->notes, formatted("inlined calls in %s do not count: %s",
							     lbasename(found->object->path),
							     dwarf_problem(found->object)));
	return 0;
}
