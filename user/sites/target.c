/* Copies and frees targets, and tells namesakes apart. */
#include "sites/target.h"

#include <inttypes.h>
#include <string.h>

#include "binary/dwarf_units.h"
#include "binary/names.h"

static int compare_places(const void *left, const void *right)
{
	const struct target *a = *(struct target *const *)left, *b = *(struct target *const *)right;

	return COMPARE(a->object, b->object) ?: COMPARE(a->address, b->address) ?: (a->span && b->span ? strcmp(a->name, b->name) : 0) ?: COMPARE(a, b);
}

static int compare_names(const void *left, const void *right)
{
	const struct target *a = *(struct target *const *)left, *b = *(struct target *const *)right;

	return COMPARE(a->object, b->object) ?: strcmp(a->module ?: "", b->module ?: "") ?: strcmp(a->name, b->name);
}

static struct target **sorted(const struct targets *targets,
			      int (*compare)(const void *, const void *))
{
	struct target **order = xcalloc(targets->count, sizeof(struct target *));

	for (size_t i = 0; i < targets->count; i++)
		order[i] = &targets->at[i];
	qsort(order, targets->count, sizeof(struct target *), compare);
	return order;
}

/* Two patterns, or two IFUNCs, can lead to one address. The first name stays. */
static void merge_repeats(struct targets *targets)
{
	SCOPED struct target **order = sorted(targets, compare_places);
	size_t kept = 0;

	for (size_t first = 0, i = 1; i < targets->count; i++) {
		if (order[i]->object != order[first]->object ||
		    order[i]->address != order[first]->address ||
		    (order[i]->span && strcmp(order[i]->name, order[first]->name) != 0)) {
			first = i;
			continue;
		}
		if (strcmp(order[first]->name, order[i]->name) != 0)
			APPEND(order[first]->aliases, xstrdup(order[i]->name));
		order[first]->named |= order[i]->named;
		order[first]->exact |= order[i]->exact;
		order[first]->callee &= order[i]->callee;
		target_free(order[i]);
		order[i]->name = NULL;
	}
	EACH (target, *targets)
		if (target->name)
			targets->at[kept++] = *target;
	targets->count = kept;
}

/*
 * What can set a target apart from its namesakes. Those that last from build to build come first.
 */
enum mark {
	MARK_UNIT,
	MARK_SYMBOL,
	MARK_TYPES,
	MARK_FILE,
	MARK_LINE,
	MARK_HASH,
	MARK_ADDRESS,
};

/* The debug information is slow to search, so a glob does without. */
static char *mark_in_source(const struct target *target, enum mark mark)
{
	Dwarf_Die unit, function;
	int line = 0;

	if (!target->exact || !target->object ||
	    !dwarf_function_at(target->object, target->address, target->symbol ?: "", &unit,
			       &function))
		return xstrdup("");
	const char *file = lbasename(dwarf_decl_file(&function) ?: "");

	dwarf_decl_line(&function, &line);
	return mark == MARK_LINE ? formatted("%s:%d", file, line)
				 : xstrdup(mark == MARK_FILE ? file : dwarf_diename(&function) ?: "");
}

static char *mark_of(const struct target *target, enum mark mark)
{
	const char *symbol = target->symbol ?: "inlined";

	switch (mark) {
	case MARK_UNIT:
		/* Rust's units have hashes in their names. */
		return xstrdup(name_is_of_rust(symbol) ? "" : target->file ?: "");
	case MARK_SYMBOL:
		return name_without_hashes(symbol);
	case MARK_HASH:
		return xstrdup(symbol);
	case MARK_ADDRESS:
		return formatted("%#" PRIx64, target->address);
	default:
		return mark_in_source(target, mark);
	}
}

static void mark_namesakes(struct target *const *namesakes, size_t count)
{
	SCOPED bool *marked = xcalloc(count, sizeof(*marked));
	size_t left = count;

	for (int mark = 0; left && mark <= MARK_ADDRESS; mark++) {
		SCOPED_STRINGS marks = {};

		for (size_t i = 0; i < count; i++)
			APPEND(marks, mark_of(namesakes[i], mark));
		for (size_t i = 0; i < count; i++) {
			bool own = !marked[i] && (*marks.at[i] || mark == MARK_UNIT);

			for (size_t j = 0; own && mark != MARK_ADDRESS && j < count; j++)
				own = j == i || strcmp(marks.at[i], marks.at[j]) != 0;
			if (own && *marks.at[i])
				namesakes[i]->name =
					reconcat(namesakes[i]->name, namesakes[i]->name, " (",
						 marks.at[i], ")", NULL);
			marked[i] |= own;
			left -= own;
		}
	}
}

static void tell_apart(struct targets *targets)
{
	SCOPED struct target **order = sorted(targets, compare_names);

	for (size_t first = 0, end = 0; first < targets->count; first = end) {
		while (end < targets->count && !compare_names(&order[first], &order[end]))
			end++;
		if (end - first > 1)
			mark_namesakes(order + first, end - first);
	}
}

void targets_make_distinct(struct targets *targets)
{
	merge_repeats(targets);
	tell_apart(targets);
}

bool target_touches(const struct target *target, const struct object *object)
{
	EACH (site, target->sites)
		if (site_object(target, site) == object)
			return true;
	return false;
}

void target_free(struct target *target)
{
	free(target->name);
	free(target->entries.at);
	free(target->sites.at);
	free(target->branches.at);
	free(target->calls.at);
	strings_free(&target->tracepoints);
	strings_free(&target->aliases);
}

void targets_free(struct targets *targets)
{
	EACH (target, *targets)
		target_free(target);
	free(targets->at);
}
