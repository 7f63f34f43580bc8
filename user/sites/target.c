#include "sites/target.h"

#include <inttypes.h>
#include <string.h>

static int compare_places(const void *left, const void *right)
{
	const struct target *a = *(struct target *const *)left, *b = *(struct target *const *)right;

	return COMPARE(a->object, b->object) ?: COMPARE(a->address, b->address) ?: (a->span && b->span ? strcmp(a->name, b->name) : 0) ?: COMPARE(a, b);
}

static int compare_names(const void *left, const void *right)
{
	const struct target *a = *(struct target *const *)left, *b = *(struct target *const *)right;

	return strcmp(target_object(a), target_object(b)) ?: strcmp(a->name, b->name);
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
		target_free(order[i]);
		order[i]->name = NULL;
	}
	EACH (target, *targets)
		if (target->name)
			targets->at[kept++] = *target;
	targets->count = kept;
}

/* What sets a target apart from its namesakes: its file, else its symbol, else its address. */
static char *distinction(struct target *const *namesakes, size_t count, const struct target *target)
{
	bool by_file = true, by_symbol = true;

	for (size_t i = 0; i < count; i++) {
		by_file &= namesakes[i] == target ||
			   strcmp(namesakes[i]->file ?: "", target->file ?: "") != 0;
		by_symbol &= namesakes[i] == target ||
			     strcmp(namesakes[i]->symbol ?: "", target->symbol ?: "") != 0;
	}
	if (by_file)
		return target->file ? formatted(" (%s)", target->file) : xstrdup("");
	return by_symbol ? formatted(" (%s)", target->symbol ?: "inlined")
			 : formatted(" (%#" PRIx64 ")", target->address);
}

static void tell_apart(struct targets *targets)
{
	SCOPED struct target **order = sorted(targets, compare_names);

	for (size_t first = 0, end = 0; first < targets->count; first = end) {
		while (end < targets->count && !compare_names(&order[first], &order[end]))
			end++;
		for (size_t i = first; end - first > 1 && i < end; i++) {
			SCOPED char *suffix = distinction(order + first, end - first, order[i]);

			order[i]->name = reconcat(order[i]->name, order[i]->name, suffix, NULL);
		}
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
	strings_free(&target->aliases);
}

void targets_free(struct targets *targets)
{
	EACH (target, *targets)
		target_free(target);
	free(targets->at);
}
