/* Symbol names: compilers' suffixes, demangling, and matching against what the user wrote. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

/* A name such as "parse.part.0.cold", taken apart. */
struct name_parts {
	size_t length; /* of the name as in the source */
	bool clone, part, cold;
	bool version; /* one of several, each for some kind of CPU */
	size_t thunk; /* of C++, where the name of its function goes on; or 0 */
};

struct name_parts name_split(const char *symbol);

bool name_is_of_rust(const char *symbol);
/* The symbol of the function that it is a part of. The caller frees it, and the next. */
char *name_base(const char *symbol, struct name_parts parts);
/* What stays of it from build to build, which of Rust's is nothing. */
char *name_without_hashes(const char *symbol);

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
