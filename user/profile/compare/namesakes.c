/* Merges functions of one name that cannot be paired across builds. */
#include "profile/compare/namesakes.h"

#include <libiberty/hashtab.h>

static size_t stem_of(const char *name)
{
	const char *suffix = NULL;

	for (const char *next = name; (next = strstr(next, " (")); next++)
		suffix = next;
	return suffix && name[strlen(name) - 1] == ')' ? (size_t)(suffix - name) : strlen(name);
}

static htab_t names_of(const struct saved *run)
{
	htab_t names = htab_create(1, htab_hash_string, htab_eq_string, free);

	EACH (subject, run->subjects) {
		void **known = htab_find_slot(names, (*subject)->name, INSERT);

		*known = *known ?: xstrdup((*subject)->name);
	}
	return names;
}

static void redirect(struct profile *profile, const struct subject *from, const struct subject *to)
{
	EACH (row, profile->rows)
		row->subject = row->subject == from ? to : row->subject;
}

static bool is_lone(const struct subject *subject, htab_t theirs)
{
	return subject->name[stem_of(subject->name)] && !htab_find(theirs, subject->name);
}

static bool are_namesakes(const struct subject *a, const struct subject *b)
{
	size_t stem = stem_of(a->name);

	return stem == stem_of(b->name) && !strncmp(a->name, b->name, stem);
}

typedef ARRAY(struct subject *) subjects_t;

static subjects_t find_lone(const struct saved *run, const struct saved *other)
{
	htab_t theirs = names_of(other);
	subjects_t lone = {};

	EACH (subject, run->subjects)
		if (is_lone(*subject, theirs))
			APPEND(lone, *subject);
	htab_delete(theirs);
	return lone;
}

/* The first of them gets the rows of the others. */
static void fold(struct saved *run, const subjects_t *lone, const subjects_t *theirs)
{
	EACH (subject, *lone) {
		struct subject **head = lone->at;
		bool wanted = false;

		EACH (other, *theirs)
			wanted = wanted || are_namesakes(*subject, *other);
		if (!wanted)
			continue;
		while (!are_namesakes(*head, *subject))
			head++;
		redirect(&run->total, *subject, *head);
		EACH (part, run->parts)
			redirect(part, *subject, *head);
		SCOPED char *stem = xstrndup((*subject)->name, stem_of((*subject)->name));

		(*subject)->name = reconcat((*subject)->name, stem, " (its copies)", NULL);
	}
}

void namesakes_fold(struct saved *old, struct saved *new)
{
	subjects_t lone[] = { find_lone(old, new), find_lone(new, old) };

	fold(old, &lone[0], &lone[1]);
	fold(new, &lone[1], &lone[0]);
	free(lone[0].at);
	free(lone[1].at);
}
