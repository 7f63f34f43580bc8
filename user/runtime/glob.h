/* Matches the names of regions as fnmatch() would in UTF-8, with no libc, so in hooks too. */
#pragma once

#include "arena.h"
#include "runtime/system_calls.h"

static inline bool is_in_class(const char *class, unsigned c)
{
	static const char classes[][2][10] = {
		{ "digit:]", "09" },	 { "alpha:]", "AZaz" },	  { "alnum:]", "09AZaz" },
		{ "upper:]", "AZ" },	 { "lower:]", "az" },	  { "xdigit:]", "09AFaf" },
		{ "space:]", "\t\r  " }, { "blank:]", "\t\t  " }, { "punct:]", "!/:@[`{~" },
		{ "print:]", " ~" },	 { "graph:]", "!~" },	  { "cntrl:]", "\1\37\177\177" }
	};

	for (size_t i = 0; i < sizeof(classes) / sizeof(*classes); i++)
		for (const char *range = classes[i][1];
		     *range && after_prefix(class, classes[i][0]); range += 2)
			if (c >= (unsigned)range[0] && c <= (unsigned)range[1])
				return true;
	return false;
}

/* Returns the bytes of one character as a number that keeps their order. */
static inline unsigned next_character(const char **text)
{
	unsigned c = (unsigned char)*(*text)++;

	while (c >= 0xc0 && (**text & 0xc0) == 0x80)
		c = c << 8 | (unsigned char)*(*text)++;
	return c;
}

static inline unsigned next_literal(const char **pattern)
{
	*pattern += **pattern == '\\' && (*pattern)[1];
	return next_character(pattern);
}

/* Returns the rest of the pattern if its first item takes the character, or else NULL. */
static inline const char *match_one(const char *pattern, unsigned c)
{
	if (*pattern != '[')
		return *pattern == '?' ? pattern + 1 : next_literal(&pattern) == c ? pattern : NULL;
	bool negated = pattern[1] == '!' || pattern[1] == '^', found = false;
	const char *item = pattern + 1 + negated;

	do {
		if (!*item)
			return c == '[' ? pattern + 1 : NULL;
		if (after_prefix(item, "[:")) {
			found |= is_in_class(item + 2, c);
			while (*item && *item++ != ']')
				;
			continue;
		}
		unsigned low = next_literal(&item), high = low;

		if (*item == '-' && item[1] && item[1] != ']')
			item++, high = next_literal(&item);
		found |= c >= low && c <= high;
	} while (*item != ']');
	return found != negated ? item + 1 : NULL;
}

/* A name also matches itself, whatever characters it has. */
static inline bool glob_matches(const char *pattern, const char *name)
{
	const char *after_star = NULL, *resume = NULL;

	if (is_copy(pattern, name, (size_t)-1))
		return true;
	while (*name || *pattern == '*') {
		const char *rest = name,
			   *next = *pattern == '*' ? NULL
						   : match_one(pattern, next_character(&rest));

		if (*pattern == '*') {
			after_star = ++pattern;
			resume = name;
		} else if (next) {
			pattern = next;
			name = rest;
		} else if (after_star) {
			pattern = after_star;
			next_character(&resume);
			name = resume;
		} else {
			return false;
		}
	}
	return !*pattern;
}

enum wanted {
	WANTED_NOT,
	WANTED_INSIDE,
	WANTED_ANYWHERE
};

/* Of patterns that each end with a 0. `matched` may be NULL, or has an item for each byte. */
static inline enum wanted patterns_want(const char *patterns, const char *name, bool *matched)
{
	enum wanted wanted = WANTED_NOT;

	for (const char *pattern = patterns; *pattern; pattern++) {
		bool inside = *pattern == *INSIDE_MARK;

		if (glob_matches(pattern + inside, name)) {
			wanted = !inside || wanted == WANTED_ANYWHERE ? WANTED_ANYWHERE
								      : WANTED_INSIDE;
			if (matched && !matched[pattern - patterns])
				matched[pattern - patterns] = true;
		}
		while (*pattern)
			pattern++;
	}
	return wanted;
}
