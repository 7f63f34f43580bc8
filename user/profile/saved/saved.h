/* Saved runs, read back and merged. */
#pragma once

#include "profile/profile.h"

struct saved {
	struct profile total;
	ARRAY(struct profile) intervals, parts; /* the second are the total's `runs` */
	size_t runs;
	/* What the profiles point to. */
	ARRAY(struct subject *) subjects;
	struct strings texts, notes, command;
};

/* Merges the files' runs, bucket by bucket. */
int saved_read(struct saved *saved, const struct strings *paths);
void saved_free(struct saved *saved);
