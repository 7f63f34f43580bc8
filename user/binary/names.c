/* Takes symbol names apart, demangles them and matches them. */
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

static bool is_number(const char *dot)
{
	size_t digits = strspn(dot + 1, "0123456789");

	return digits && strchr(".", dot[1 + digits]);
}

/* What follows the name of a function that is compiled for several kinds of CPU. */
static bool is_for_some_cpus(const char *dot)
{
	static const char *const kinds[] = { "default", "arch_*", "avx*",   "sse*", "ssse3",
					     "fma*",	"bmi*",	  "popcnt", "aes",  "*pclmul*",
					     "gfni",	"_M*",	  NULL };
	SCOPED char *kind = xstrndup(dot + 1, strcspn(dot + 1, "."));

	return is_listed(kind, kinds);
}

/*
 * "_ZThn16_N4Both3runEv" adjusts `this` for "_ZN4Both3runEv". Returns where the rest begins, or 0.
 */
static size_t past_thunk(const char *symbol)
{
	const char *rest = symbol + strlen("_ZT");

	if (!starts_with(symbol, "_ZT") || !*rest || !strchr("hvc", *rest))
		return 0;
	for (int offsets = *rest == 'c' ? (rest++, 2) : 1; offsets; offsets--)
		for (int numbers = *rest == 'v' ? 2 : 1; numbers; numbers--) {
			if (!(rest = strchr(rest, '_')))
				return 0;
			rest++;
		}
	return rest - symbol;
}

struct name_parts name_split(const char *symbol)
{
	struct name_parts parts = { .length = strlen(symbol), .thunk = past_thunk(symbol) };

	for (const char *dot = strchr(symbol, '.'), *first = dot; dot; dot = strchr(dot + 1, '.')) {
		bool part = is_suffix(dot, ".part"), cold = is_suffix(dot, ".cold");
		bool clone = part || cold || is_suffix(dot, ".isra") ||
			     is_suffix(dot, ".constprop") || is_suffix(dot, ".specialized");
		bool renamed = is_suffix(dot, ".lto_priv") || is_suffix(dot, ".llvm") ||
			       is_suffix(dot, ".__uniq") || is_suffix(dot, ".localalias") ||
			       (dot == first && is_number(dot));
		bool version = dot == first && is_for_some_cpus(dot);

		/* Rust writes "::" as "..". */
		if (dot == symbol || dot[-1] == '.' || !(clone || renamed || version))
			continue;
		if (!symbol[parts.length])
			parts.length = dot - symbol;
		parts.clone |= clone;
		parts.part |= part;
		parts.cold |= cold;
		parts.version |= version;
	}
	return parts;
}

char *name_base(const char *symbol, struct name_parts parts)
{
	return formatted("%s%.*s", parts.thunk ? "_Z" : "", (int)(parts.length - parts.thunk),
			 symbol + parts.thunk);
}

/* The older mangling ends in "17h", 16 digits and "E". */
static const char *find_rust_hash(const char *symbol)
{
	for (const char *hash = symbol; (hash = strstr(hash, "17h")); hash++)
		if (strspn(hash + 3, "0123456789abcdef") == 16 && hash[19] == 'E')
			return hash;
	return NULL;
}

bool name_is_of_rust(const char *symbol)
{
	return starts_with(symbol, "_R") || (starts_with(symbol, "_ZN") && find_rust_hash(symbol));
}

char *name_without_hashes(const char *symbol)
{
	const char *renamed = strstr(symbol, ".llvm.") ?: strstr(symbol, ".__uniq.");

	if (name_is_of_rust(symbol))
		return xstrdup("");
	return xstrndup(symbol, renamed ? (size_t)(strchr(renamed + 1, '.') - symbol) : SIZE_MAX);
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

static void drop_text(char *name, const char *text)
{
	for (char *at; (at = strstr(name, text));)
		memmove(at, at + strlen(text), strlen(at + strlen(text)) + 1);
}

/* Rust's "<a::Type>::run" and "<a::Type as b::Trait>::run" become "a::Type::run". */
static void drop_trait(char *name)
{
	char *end = NULL, *c = name + 1;

	for (int depth = 1; *name == '<' && *c && depth; c++) {
		depth += (*c == '<') - (*c == '>' && c[-1] != '-');
		if (!end && (!depth || (depth == 1 && starts_with(c, " as "))))
			end = c;
	}
	if (!end)
		return;
	memmove(end, c, strlen(c) + 1);
	memmove(name, name + 1, strlen(name));
}

/* gfortran's "__grid_MOD_relax" is "grid::relax", and "relax" too. */
static enum match match_in_module(const struct pattern *pattern, const char *symbol,
				  enum match match)
{
	const char *mark = starts_with(symbol, "__") ? strstr(symbol + 2, "_MOD_") : NULL;

	if (!mark)
		return match;
	const char *own = mark + strlen("_MOD_");
	SCOPED char *whole = formatted("%.*s::%s", (int)(mark - symbol - 2), symbol + 2, own);

	return match_form(pattern, own, match_form(pattern, whole, match));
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
		drop_text(full, "(anonymous namespace)::");
		match = match_form(pattern, full, match);
	}
	SCOPED char *name = name_without_parameters(symbol), *plain = xstrdup(name);

	match = match_form(pattern, name, match);
	drop_arguments(name);
	match = match_form(pattern, name, match);
	/* As the source spells it. */
	drop_text(plain, "(anonymous namespace)::");
	drop_trait(plain);
	match = match_form(pattern, plain, match);
	drop_arguments(plain);
	return match_in_module(pattern, symbol, match_form(pattern, plain, match));
}
