/* The functions and source lines that an instruction is of, with the calls that were inlined. */
#pragma once

#include "binary/object.h"

struct source_place {
	char *file; /* or NULL */
	uint32_t line;
};

struct source_frame {
	const char *symbol; /* NULL in the outermost, which was not inlined */
	struct source_place at, declared;
};

typedef ARRAY(struct source_frame) source_frames_t;

/* It makes many lookups in one object quick. */
struct source_index *source_index_new(struct object *object);
void source_index_free(struct source_index *index);

/* Innermost first, and none with no debug information. The caller frees the list and its files. */
source_frames_t source_frames_at(struct source_index *index, uint64_t address);
