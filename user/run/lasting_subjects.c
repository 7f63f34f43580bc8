/* Copies of subjects, by object and name. */
#include "run/lasting_subjects.h"

#include "backend/subjects.h"

enum {
	FIRST_ORDER = 1 << 28 /* above those of any back end */
};

struct entry {
	struct subject subject;
	uint32_t own_order;
};

static void entry_free(splay_tree_value value)
{
	subject_free(&((struct entry *)value)->subject);
	free((void *)value);
}

static char *key_of(const struct subject *subject)
{
	return concat(subject->object, ":", subject->name, NULL);
}

static struct entry *find(const struct lasting_subjects *subjects, const struct subject *subject)
{
	SCOPED char *key = key_of(subject);
	splay_tree_node known =
		subjects->count ? splay_tree_lookup(subjects->by_name, (splay_tree_key)key) : NULL;

	return known ? (struct entry *)known->value : NULL;
}

const struct subject *lasting_subject(struct lasting_subjects *subjects, const struct subject *own)
{
	struct entry *entry = find(subjects, own);

	if (!subjects->count)
		subjects->by_name = splay_tree_new(splay_tree_compare_strings,
						   splay_tree_delete_pointers, entry_free);
	if (!entry) {
		entry = xmalloc(sizeof(*entry));
		entry->subject = subject_copy(own, FIRST_ORDER + subjects->count++);
		splay_tree_insert(subjects->by_name, (splay_tree_key)key_of(own),
				  (splay_tree_value)entry);
	}
	entry->own_order = own->order;
	return &entry->subject;
}

uint32_t lasting_subject_order(const struct lasting_subjects *subjects,
			       const struct subject *lasting)
{
	const struct entry *entry = find(subjects, lasting);

	return entry ? entry->own_order : UINT32_MAX;
}

void lasting_subjects_free(struct lasting_subjects *subjects)
{
	if (subjects->count)
		splay_tree_delete(subjects->by_name);
}
