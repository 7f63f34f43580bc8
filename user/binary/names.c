#include "binary/names.h"

#include <ctype.h>
#include <fnmatch.h>
#include <libiberty/demangle.h>
#include <string.h>

#include "support/text.h"

static bool is_suffix(const char *text, const char *word)
{
	return starts_with(text, word) && (!text[strlen(word)] || text[strlen(word)] == '.');
}

struct name_parts name_split(const char *symbol)
{
	struct name_parts parts = { .length = strlen(symbol) };

	for (const char *dot = strchr(symbol, '.'); dot; dot = strchr(dot + 1, '.')) {
		bool part = is_suffix(dot, ".part"), cold = is_suffix(dot, ".cold");
		bool clone = part || cold || is_suffix(dot, ".isra") ||
			     is_suffix(dot, ".constprop") || is_suffix(dot, ".specialized");
		bool renamed = is_suffix(dot, ".lto_priv") || is_suffix(dot, ".llvm") ||
			       is_suffix(dot, ".__uniq") || is_suffix(dot, ".localalias");

		/* Rust writes "::" as "..". */
		if (dot == symbol || dot[-1] == '.' || !(clone || renamed))
			continue;
		if (!symbol[parts.length])
			parts.length = dot - symbol;
		parts.clone |= clone;
		parts.part |= part;
		parts.cold |= cold;
	}
	return parts;
}

static bool is_mangled(const char *symbol)
{
	return starts_with(symbol, "_Z") || starts_with(symbol, "_R");
}

static char *demangle(const char *symbol, int options)
{
	char *name = is_mangled(symbol) ? cplus_demangle(symbol, DMGL_AUTO | options) : NULL;

	return name ? name : xstrdup(symbol);
}

char *name_with_parameters(const char *symbol)
{
	return demangle(symbol, DMGL_PARAMS | DMGL_ANSI | DMGL_RET_DROP);
}

char *name_without_parameters(const char *symbol)
{
	return demangle(symbol, 0);
}

/* Takes out template arguments, ABI tags and Go's type arguments. */
static void drop_arguments(char *name)
{
	const char *c = name;
	char *end = name;

	for (int depth = 0; *c; c++) {
		if (!depth && starts_with(c, "operator")) {
			size_t length = strlen("operator");

			length += strspn(c + length, "<>=-[]");
			end = (char *)memmove(end, c, length) + length;
			c += length - 1;
		} else if (c > name && (*c == '<' || *c == '[')) {
			depth++;
		} else if (depth) {
			depth -= *c == '>' || *c == ']';
		} else {
			*end++ = *c;
		}
	}
	/* The space of "operator< <int>", and the "::" of Rust's "name::<T>". */
	while (end > name && (end[-1] == ' ' || end[-1] == ':'))
		end--;
	*end = '\0';
}

static char *find_literal(const char *text)
{
	/* What a demangler writes of its own. */
	static const char invented[] =
		"std allocator basic_string basic_istream basic_ostream basic_iostream char_traits "
		"anonymous namespace lambda closure shim vtable virtual thunk to for as impl abi";
	const char *end = text + strcspn(text, "(<[{@\\"), *keyword = strstr(text, "operat");
	char *longest = xstrdup("");

	if (keyword && keyword < end)
		end = keyword;
	for (const char *start = text, *c = text; c <= end; c++) {
		if (c < end && (isalnum((unsigned char)*c) || *c == '_'))
			continue;
		SCOPED char *word = xstrndup(start, c - start);

		if (strlen(word) > strlen(longest) && !strstr(invented, word) &&
		    !strstr("operator", word))
			longest = reconcat(longest, word, NULL);
		start = c + 1;
	}
	return longest;
}

void pattern_init(struct pattern *pattern, const char *text)
{
	*pattern = (struct pattern){ text, find_literal(text), strpbrk(text, "*?[") };
}

void pattern_free(struct pattern *pattern)
{
	free(pattern->literal);
}

static enum match match_form(const struct pattern *pattern, const char *name, enum match so_far)
{
	if (!strcmp(pattern->text, name))
		return MATCH_EXACT;
	return !so_far && pattern->glob && !fnmatch(pattern->text, name, 0) ? MATCH_GLOB : so_far;
}

enum match pattern_match(const struct pattern *pattern, const char *symbol)
{
	enum match match = MATCH_NONE;

	if (!strstr(symbol, pattern->literal))
		return MATCH_NONE;
	if (is_mangled(pattern->text))
		return match_form(pattern, symbol, match);
	if (is_mangled(symbol) && strchr(pattern->text, '(')) {
		SCOPED char *full = name_with_parameters(symbol);

		match = match_form(pattern, full, match);
	}
	SCOPED char *name = name_without_parameters(symbol);

	match = match_form(pattern, name, match);
	drop_arguments(name);
	return match_form(pattern, name, match);
}
