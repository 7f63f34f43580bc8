/* Groups matching symbols with their clones and cold parts. */
#include "resolve/functions.h"

#include <string.h>

#include "binary/names.h"

struct candidate {
	const struct symbol *symbol;
	struct name_parts parts;
	enum match match;
	char *base;
};

typedef ARRAY(struct candidate) candidates_t;

static struct name_parts parts_of(const struct symbols *symbols, const char *name)
{
	return symbols->literal ? (struct name_parts){ .length = strlen(name) } : name_split(name);
}

static struct candidate judge(const struct symbols *symbols, const struct symbol *symbol,
			      const struct pattern *pattern)
{
	struct candidate candidate = { symbol, parts_of(symbols, symbol->name), MATCH_NONE };

	if (strstr(pattern->text, "thunk to") || starts_with(pattern->text, "_ZT"))
		candidate.parts.thunk = 0;
	SCOPED char *base = name_base(symbol->name, candidate.parts);

	if (symbol->version && strchr(pattern->text, '@'))
		base = reconcat(base, base, "@", symbol->version, NULL);
	candidate.match = pattern_match(pattern, base);
	/* A clone that is asked for by its own name stands alone. */
	if (!candidate.parts.cold && !strcmp(symbol->name, pattern->text)) {
		candidate.parts = (struct name_parts){ .length = strlen(symbol->name) };
		candidate.match = MATCH_EXACT;
	}
	return candidate;
}

static int compare_bases(const struct candidate *a, const struct candidate *b)
{
	return strcmp(a->base, b->base);
}

static bool is_copy(const struct candidate *candidate)
{
	return candidate->parts.clone || candidate->parts.version || candidate->parts.thunk;
}

/* Namesakes together, and functions before their clones. */
static int compare_candidates(const void *left, const void *right)
{
	const struct candidate *a = left, *b = right;

	return compare_bases(a, b)			      ?:
	       COMPARE(is_copy(a), is_copy(b)) ?: COMPARE(!!a->parts.thunk, !!b->parts.thunk) ?: COMPARE(a->parts.clone, b->parts.clone) ?:
	       COMPARE(a->parts.cold, b->parts.cold)   ?:
	       COMPARE(a->symbol, b->symbol);
}

/* A clone is static, and belongs to the nearest namesake of its file, or else to the global one. */
static struct function *find_owner(struct functions *found, size_t first,
				   const struct candidate *candidate)
{
	const struct symbol *symbol = candidate->symbol;
	struct function *nearest = NULL, *global = NULL;

	for (size_t i = first; i < found->count; i++) {
		struct function *function = &found->at[i];
		int64_t distance = (int64_t)(function->symbol->address - symbol->address);

		if (!distance)
			return function;
		if (function->symbol->global && !function->symbol->version)
			global = function;
		else if (function->symbol->unit == symbol->unit &&
			 (!nearest || labs(distance) < labs((int64_t)(nearest->symbol->address -
								      symbol->address))))
			nearest = function;
	}
	if (!is_copy(candidate))
		return NULL;
	return nearest ? nearest : global;
}

static void add_piece(struct function *function, const struct symbol *symbol)
{
	EACH (piece, function->pieces)
		if ((*piece)->address == symbol->address)
			return;
	APPEND(function->pieces, symbol);
}

static void gather(const struct symbols *symbols, candidates_t *candidates, struct functions *found)
{
	size_t first = 0;

	EACH (candidate, *candidates)
		candidate->base = name_base(candidate->symbol->name, candidate->parts);
	SORT(*candidates, compare_candidates);
	EACH (candidate, *candidates) {
		const struct symbol *symbol = candidate->symbol;
		struct function *owner;

		if (candidate > candidates->at && compare_bases(candidate, candidate - 1))
			first = found->count;
		owner = find_owner(found, first, candidate);
		if (!owner && candidate->parts.cold)
			continue;
		if (!owner) {
			bool whole = !symbol->name[candidate->parts.length];

			owner = APPEND(*found, { .symbol = symbol });
			owner->name = whole && !symbol->version ? name_with_parameters(symbol->name)
								: function_name(symbols, symbol);
		}
		add_piece(owner, symbol);
	}
	EACH (candidate, *candidates)
		free(candidate->base);
}

static int compare_functions(const void *left, const void *right)
{
	return COMPARE(((const struct function *)left)->symbol,
		       ((const struct function *)right)->symbol);
}

static void function_free(struct function *function)
{
	free(function->name);
	free(function->pieces.at);
	strings_free(&function->aliases);
}

static void merge_aliases(struct functions *found)
{
	size_t kept = 0;

	SORT(*found, compare_functions);
	EACH (function, *found) {
		struct function *last = kept ? &found->at[kept - 1] : NULL;

		if (!last || last->symbol->address != function->symbol->address) {
			found->at[kept++] = *function;
			continue;
		}
		if (strcmp(last->name, function->name) != 0)
			APPEND(last->aliases, xstrdup(function->name));
		EACH (piece, function->pieces)
			add_piece(last, *piece);
		function_free(function);
	}
	found->count = kept;
}

struct functions functions_find(const struct symbols *symbols, const char *text)
{
	candidates_t candidates = {};
	struct functions found = {};
	struct pattern pattern;

	pattern_init(&pattern, text);
	EACH (symbol, symbols->all) {
		if (!strstr(symbol->name, pattern.literal))
			continue;
		struct candidate candidate = judge(symbols, symbol, &pattern);

		/* Compilers number static variables too. */
		if (candidate.match == MATCH_EXACT && symbol->kind == SYMBOL_DATA &&
		    !symbol->name[candidate.parts.length])
			found.data = symbol;
		if (symbol->kind == SYMBOL_DATA ||
		    candidate.match < (found.exact ? MATCH_EXACT : MATCH_GLOB))
			continue;
		/* "operator*" and "main.(*T).Run" are names before they are globs. */
		if (candidate.match == MATCH_EXACT && !found.exact) {
			found.exact = true;
			candidates.count = 0;
		}
		APPEND(candidates, candidate);
	}
	gather(symbols, &candidates, &found);
	merge_aliases(&found);
	free(candidates.at);
	pattern_free(&pattern);
	return found;
}

void functions_free(struct functions *functions)
{
	EACH (function, *functions)
		function_free(function);
	free(functions->at);
}

void functions_suggest(const struct symbols *symbols, struct suggestions *suggestions)
{
	EACH (symbol, symbols->all) {
		if (symbol->kind == SYMBOL_DATA)
			continue;
		SCOPED char *base = xstrndup(symbol->name, parts_of(symbols, symbol->name).length);
		SCOPED char *name = name_without_parameters(base);

		suggestions_offer(suggestions, name);
	}
}
