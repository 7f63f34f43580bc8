/* Symbol names: compilers' suffixes, demangling, and matching against what the user wrote. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A name such as "parse.part.0.cold", taken apart. */
struct name_parts {
	size_t length; /* of the name as in the source */
	bool clone, part, cold;
};

struct name_parts name_split(const char *symbol);

/* These return what the caller frees. A name that is not mangled comes back as it is. */
char *name_with_parameters(const char *symbol);
char *name_without_parameters(const char *symbol);

struct pattern {
	const char *text;
	char *literal; /* is in every symbol that can match, which saves demangling the others */
	bool glob;
};

enum match {
	MATCH_NONE,
	MATCH_GLOB,
	MATCH_EXACT,
};

void pattern_init(struct pattern *pattern, const char *text);
void pattern_free(struct pattern *pattern);
enum match pattern_match(const struct pattern *pattern, const char *symbol);
