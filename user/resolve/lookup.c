/* Looks for a target's functions: in the program, else its libraries, else the kernel. */
#include "resolve/resolve.h"

#include <string.h>

#include "binary/kallsyms.h"
#include "process/loader.h"
#include "resolve/spec.h"
#include "support/diag.h"

struct query {
	struct spec spec;
	found_list_t *found;
	ARRAY(struct object *) searched; /* NULL is the kernel */
	const struct symbol *data;
};

static const struct symbols *symbols_of(struct object *object)
{
	return object ? object_symbols(object) : kernel_symbols();
}

static void look_in(struct query *query, struct object *object)
{
	EACH (searched, query->searched)
		if (*searched == object)
			return;
	APPEND(query->searched, object);
	struct found found = { object,
			       functions_find(symbols_of(object), query->spec.pattern),
			       {} };

	query->data = query->data ?: found.functions.data;
	if (!found.functions.count) {
		functions_free(&found.functions);
		return;
	}
	if (object && !inlined_is_slow(object))
		found.inlined = inlined_find(object, query->spec.pattern);
	APPEND(*query->found, found);
}

/* A function that is inlined everywhere has no symbol. */
static void look_for_inlined(struct query *query, size_t objects)
{
	for (size_t i = 0; !query->found->count && i < objects; i++) {
		struct object *object = query->searched.at[i];
		inlined_list_t inlined = inlined_find(object, query->spec.pattern);

		if (inlined.count)
			APPEND(*query->found, { .object = object, .inlined = inlined });
	}
}

static int look_in_named(struct resolver *resolver, struct query *query)
{
	struct program nobody = { .root = "" };

	for (size_t i = 0; !i || i < resolver->programs.count; i++) {
		struct program *program =
			resolver->programs.count ? &resolver->programs.at[i] : &nobody;
		struct object *object =
			search_object(&resolver->catalog, program, query->spec.object);

		if (!object)
			return -1;
		look_in(query, object);
	}
	look_for_inlined(query, query->searched.count);
	return 0;
}

static void look_in_programs(struct resolver *resolver, struct query *query)
{
	EACH (program, resolver->programs)
		if (program->objects.count)
			look_in(query, program->objects.at[0]);
	look_for_inlined(query, query->searched.count);
	if (query->found->count)
		return;
	EACH (program, resolver->programs)
		EACH (object, program->objects)
			look_in(query, *object);
}

static int explain_absence(const struct resolver *resolver, const struct query *query)
{
	struct suggestions suggestions = { .word = query->spec.pattern };
	struct object *first = query->searched.at[0];
	const char *hint = "";

	if (query->data)
		return fail("%s is data, not a function", query->spec.pattern);
	EACH (program, resolver->programs)
		if (program->problem && !query->spec.object && !query->spec.kernel)
			return fail("%s is no kernel function, and %s", query->spec.pattern,
				    program->problem);
	EACH (object, query->searched)
		functions_suggest(symbols_of(*object), &suggestions);
	SCOPED char *near = suggestions_finish(&suggestions);

	if (first && first->stripped)
		hint = " The file is stripped: for its other functions, install its debug symbols "
		       "or set DEBUGINFOD_URLS.";
	else if (!first && !query->spec.kernel)
		hint = " For a user function, write PROGRAM:FUNCTION.";
	else if (!*near && first && !query->spec.object)
		hint = " For a library that is loaded later, write LIBRARY:FUNCTION.";
	else if (!*near)
		hint = " Look for it with funcstat list and a glob.";
	return fail("no function matches '%s' in %s%s.%s%s", query->spec.pattern,
		    first ? first->path : "the kernel",
		    first && !query->spec.object ? ", its libraries or the kernel" : "", near,
		    hint);
}

int resolver_find(struct resolver *resolver, const char *text, found_list_t *found)
{
	struct query query = { .found = found };
	int error = spec_parse(&query.spec, text);

	if (!error && query.spec.kind != SPEC_FUNCTIONS)
		error = fail("'%s' is no function. For source lines, try list --lines FUNCTION",
			     text);
	if (!error && query.spec.object)
		error = look_in_named(resolver, &query);
	else if (!error && !query.spec.kernel)
		look_in_programs(resolver, &query);
	if (!error && !query.spec.object && !found->count && !query.data)
		look_in(&query, NULL);
	if (!error && !found->count)
		error = explain_absence(resolver, &query);
	free(query.searched.at);
	spec_free(&query.spec);
	return error;
}

void found_free(found_list_t *list)
{
	EACH (found, *list) {
		functions_free(&found->functions);
		inlined_free(&found->inlined);
	}
	free(list->at);
}
