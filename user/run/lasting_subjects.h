/*
 * Subjects that outlast their back end, so that a function that is attached again keeps its rows.
 */
#pragma once

#include <stdint.h> /* which the next one needs */

#include <libiberty/splay-tree.h>

#include "profile/profile.h"

struct lasting_subjects {
	splay_tree by_name;
	uint32_t count;
};

/* The one with the same name and object as a back end's. */
const struct subject *lasting_subject(struct lasting_subjects *subjects, const struct subject *own);
/* The order that the back end gave it last, or UINT32_MAX. */
uint32_t lasting_subject_order(const struct lasting_subjects *subjects,
			       const struct subject *lasting);
void lasting_subjects_free(struct lasting_subjects *subjects);
