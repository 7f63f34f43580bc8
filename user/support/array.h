/* Growing arrays. */
#pragma once

#include "support/memory.h"

#include <string.h>

#define ARRAY(type)                                                                                \
	struct {                                                                                   \
		type *at;                                                                          \
		size_t count, capacity;                                                            \
	}

static inline void *array_grow(void *items, size_t count, size_t *capacity, size_t size)
{
	if (count < *capacity)
		return items;
	*capacity = *capacity ? *capacity * 2 : 4;
	return xrealloc(items, *capacity * size);
}

/* Returns a pointer to the new item. */
#define APPEND(array, ...)                                                                         \
	({                                                                                         \
		typeof(*(array).at) appended = __VA_ARGS__;                                        \
		(array).at = array_grow((array).at, (array).count, &(array).capacity,              \
					sizeof(appended));                                         \
		(array).at[(array).count] = appended;                                              \
		&(array).at[(array).count++];                                                      \
	})

#define EACH(item, array)                                                                          \
	for (typeof(*(array).at) *item = (array).at;                                               \
	     (array).count && item < (array).at + (array).count; item++)

#define SORT(array, compare)                                                                       \
	((array).count ? qsort((array).at, (array).count, sizeof(*(array).at), compare) : (void)0)

#define SEARCH(array, key, compare)                                                                \
	((array).count ? bsearch(key, (array).at, (array).count, sizeof(*(array).at), compare)     \
		       : NULL)

#define COMPARE(a, b) (((a) > (b)) - ((a) < (b)))

struct strings {
	char **at;
	size_t count, capacity;
};

static inline void strings_free(struct strings *strings)
{
	EACH (string, *strings)
		free(*string);
	free(strings->at);
	*strings = (struct strings){};
}

/* Takes the text. */
static inline void strings_add_once(struct strings *set, char *text)
{
	EACH (known, *set) {
		if (!strcmp(*known, text)) {
			free(text);
			return;
		}
	}
	APPEND(*set, text);
}

#define SCOPED_STRINGS __attribute__((cleanup(strings_free))) struct strings
