#include "session/successors.h"

enum {
	FIRST_ORDER = 1 << 28 /* above those of any back end */
};

struct lineage {
	const struct subject *lasting, *current;
	unsigned generation; /* of the second */
};

static char *key_of(const struct subject *subject)
{
	return concat(subject->object, ":", subject->name, NULL);
}

static struct lineage *lineage_of(const struct successors *successors,
				  const struct subject *subject)
{
	SCOPED char *key = key_of(subject);
	splay_tree_node known =
		successors->by_name ? splay_tree_lookup(successors->by_name, (splay_tree_key)key)
				    : NULL;

	return known ? (struct lineage *)known->value : NULL;
}

void successors_add(struct successors *successors, const struct subject *subject)
{
	if (!successors->by_name)
		successors->by_name =
			splay_tree_new(splay_tree_compare_strings, splay_tree_delete_pointers,
				       splay_tree_delete_pointers);
	if (!lineage_of(successors, subject))
		splay_tree_insert(successors->by_name, (splay_tree_key)key_of(subject),
				  (splay_tree_value)xmemdup(&(struct lineage){ subject },
							    sizeof(struct lineage),
							    sizeof(struct lineage)));
}

void successors_begin(struct successors *successors)
{
	successors->generation++;
}

const struct subject *successors_find(struct successors *successors, const struct subject *current)
{
	if (!lineage_of(successors, current)) {
		struct subject *copy = xmemdup(current, sizeof(*copy), sizeof(*copy));

		copy->order = FIRST_ORDER + successors->copies.count;
		successors_add(successors, *APPEND(successors->copies, copy));
	}
	struct lineage *lineage = lineage_of(successors, current);

	/* The newest file comes first. */
	if (lineage->generation != successors->generation)
		*lineage = (struct lineage){ lineage->lasting, current, successors->generation };
	return lineage->lasting;
}

const struct subject *successors_current(const struct successors *successors,
					 const struct subject *lasting)
{
	const struct lineage *lineage = lineage_of(successors, lasting);

	return lineage && lineage->generation == successors->generation ? lineage->current : NULL;
}

void successors_free(struct successors *successors)
{
	EACH (copy, successors->copies)
		free(*copy);
	free(successors->copies.at);
	if (successors->by_name)
		splay_tree_delete(successors->by_name);
}
