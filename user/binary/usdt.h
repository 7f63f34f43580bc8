/* USDT markers, from an object's .note.stapsdt. */
#pragma once

#include "binary/object.h"

struct marker {
	const char *provider, *name;
	uint64_t address;
	uint64_t semaphore; /* its offset in the file, or 0 */
	const char *arguments;
};

typedef ARRAY(struct marker) markers_t;

markers_t usdt_read(const struct object *object);
