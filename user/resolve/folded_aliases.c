/* Says when a function's row has the calls of another function too. */
#include "resolve/resolve.h"
#include "support/notes.h"

enum {
	MOST_NAMED = 2,
	WIDEST = 90
};

/* Names such as __libc_malloc and open64 are that function's own. */
static bool is_variant(const char *name, const char *other)
{
	name += strspn(name, "_");
	other += strspn(other, "_");
	size_t length = strlen(name);

	return starts_with(other, name) && (!other[length] || !strcmp(other + length, "64"));
}

/* Linkers and compilers fold functions that have the same code into one. */
static void find_folded_aliases(const struct target *target, struct strings *shared)
{
	const struct symbols *symbols = object_symbols(target->object);
	SCOPED_STRINGS others = {};

	for (const struct symbol *other = symbols_at(symbols, target->address);
	     other && other < symbols->all.at + symbols->all.count &&
	     other->address == target->address;
	     other++) {
		SCOPED char *name = function_name(symbols, other);

		if (other->kind == SYMBOL_FUNCTION && other->size && !other->version &&
		    *name != '_' && !is_variant(name, target->name) &&
		    !is_variant(target->name, name))
			strings_add_once(&others, xstrdup(name));
	}
	SCOPED char *list = text_join(&others, MOST_NAMED);

	if (others.count)
		APPEND(*shared, formatted("%s shares its address with %s", target->name, list));
}

void resolver_note_folded_aliases(struct resolver *resolver, const struct target *first,
				  size_t count)
{
	SCOPED_STRINGS shared = {};

	for (const struct target *target = first; target < first + count; target++)
		if (target->object && target->symbol && !target->ifunc)
			find_folded_aliases(target, &shared);
	SCOPED char *only = text_fit(shared.count ? shared.at[0] : "", WIDEST);

	if (shared.count == 1)
		APPEND(resolver->notes,
		       note_with_list(&shared, "%s, so its row has the calls of each", only));
	else if (shared.count)
		APPEND(resolver->notes,
		       note_with_list(&shared,
				      "%zu functions share their address with others, and their "
				      "rows have the calls of each. -v lists them",
				      shared.count));
}

static bool exports(struct object *object, const char *name)
{
	EACH (symbol, object_symbols(object)->all)
		if (symbol->exported && symbol->kind != SYMBOL_DATA && !symbol->version &&
		    !strcmp(symbol->name, name))
			return true;
	return false;
}

void resolver_note_rival(struct resolver *resolver, const found_list_t *list,
			 const struct found *found)
{
	const struct program *program = resolver_program_of(resolver, found->object);

	if (!found->functions.exact || !found->functions.count ||
	    !program_has(program, found->object))
		return;
	const char *name = found->functions.at->symbol->name;
	struct object **first = program->objects.at;

	while (*first != found->object && !exports(*first, name))
		first++;
	EACH (other, *list)
		if (other->object == *first)
			return;
	if (exports(found->object, name))
		APPEND(resolver->notes,
		       formatted("the %1$s that the program runs is that of %2$s, and not of %3$s. "
				 "For "
				 "its calls, give %2$s:%1$s",
				 found->functions.at->name, lbasename((*first)->path),
				 lbasename(found->object->path)));
}
