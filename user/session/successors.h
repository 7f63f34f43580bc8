/* Gives a function that is probed again, as in a new build, the subject that its rows had. */
#pragma once

#include <stdint.h> /* which the next one needs */

#include <libiberty/splay-tree.h>

#include "profile/profile.h"

struct successors {
	splay_tree by_name; /* of struct lineage */
	ARRAY(struct subject *) copies;
	unsigned generation;
};

/* One of the first subjects, which rows have as it is. */
void successors_add(struct successors *successors, const struct subject *subject);
/* The back end has new subjects from now on. */
void successors_begin(struct successors *successors);
/* The subject for the rows of one of those. */
const struct subject *successors_find(struct successors *successors, const struct subject *current);
/* The other way round, or NULL. */
const struct subject *successors_current(const struct successors *successors,
					 const struct subject *lasting);
void successors_free(struct successors *successors);
