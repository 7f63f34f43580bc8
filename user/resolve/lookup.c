/* Looks for a target's functions: in the program, else its libraries, else the kernel. */
#include "process/languages.h"
#include "resolve/resolve.h"

#include <inttypes.h>
#include <string.h>
#include <unistd.h>

#include "binary/cfi.h"
#include "binary/dwarf_units.h"
#include "binary/kallsyms.h"
#include "binary/kernel_code.h"
#include "binary/names.h"
#include "decode/extent.h"
#include "process/loader.h"
#include "resolve/spec.h"
#include "support/diag.h"

struct request {
	struct spec spec;
	found_list_t *found;
	ARRAY(struct object *) searched; /* NULL is the kernel */
	const struct symbol *data;
	const char *module; /* the only one whose functions are wanted, or NULL */
};

static const struct symbols *symbols_of(struct object *object)
{
	return object ? object_symbols(object) : kernel_symbols();
}

static struct functions function_by_address(struct object *object, uint64_t address)
{
	const struct symbol *symbol = object ? function_at(object, address) : NULL;
	struct functions found = { .exact = true };

	/* A function's cold part has an unwind entry too, but begins with its frame made. */
	if (symbol && symbol->address == address && !cfi_has_frame(object, address)) {
		struct function *function =
			APPEND(found, { name_with_parameters(symbol->name), symbol });

		APPEND(function->pieces, symbol);
	}
	return found;
}

static void keep_module(struct functions *functions, const char *module)
{
	struct functions others = {};
	size_t kept = 0;

	EACH (function, *functions) {
		if (!strcmp(function->symbol->file ?: "", module))
			functions->at[kept++] = *function;
		else
			APPEND(others, *function);
	}
	functions->count = kept;
	functions_free(&others);
}

/* The kernel's debug information is large, so only the function's own unit is searched. */
static inlined_list_t inlined_beside(const struct functions *functions, const char *pattern)
{
	const struct symbol *symbol = functions->at->symbol;
	struct object *kernel = functions->exact && !symbol->file ? kernel_debug_object() : NULL;

	return kernel ? inlined_find_in_unit(kernel, symbol->address - kernel->shift, pattern)
		      : (inlined_list_t){};
}

static void look_in(struct request *request, struct object *object)
{
	EACH (searched, request->searched)
		if (*searched == object)
			return;
	APPEND(request->searched, object);
	if (object)
		extents_complete(object);
	struct found found = { object, request->spec.address
					       ? function_by_address(object, request->spec.address)
					       : functions_find(symbols_of(object),
								request->spec.pattern) };

	if (request->module)
		keep_module(&found.functions, request->module);
	request->data = request->data ?: found.functions.data;
	if (!found.functions.count) {
		functions_free(&found.functions);
		return;
	}
	if (!object)
		found.inlined = inlined_beside(&found.functions, request->spec.pattern);
	else if (!inlined_is_slow(object))
		found.inlined = inlined_find(object, request->spec.pattern);
	APPEND(*request->found, found);
}

/* A function that is inlined everywhere has no symbol. */
static void look_for_inlined(struct request *request, size_t objects)
{
	for (size_t i = 0; !request->found->count && i < objects; i++) {
		struct object *object = request->searched.at[i];
		inlined_list_t inlined = inlined_find(object, request->spec.pattern);

		if (inlined.count)
			APPEND(*request->found, { .object = object, .inlined = inlined });
	}
}

static void look_in_kernel(struct request *request, bool thoroughly)
{
	look_in(request, NULL);
	struct object *kernel = thoroughly && !request->found->count && !request->data
					? kernel_debug_object()
					: NULL;
	inlined_list_t inlined =
		kernel ? inlined_find(kernel, request->spec.pattern) : (inlined_list_t){};

	if (inlined.count)
		APPEND(*request->found, { .inlined = inlined });
}

static void look_within(struct object *object, struct request *request)
{
	look_in(request, object);
	look_for_inlined(request, 1);
}

/* glibc 2.34 took these in, and left empty libraries of their names. */
static bool is_part_of_libc(const char *name)
{
	static const char *const parts[] = { "pthread", "dl", "rt", "util", "anl", NULL };
	const char *file = lbasename(name);

	file += starts_with(file, "lib") ? strlen("lib") : 0;
	SCOPED char *stem = xstrndup(file, strcspn(file, ".-"));

	return is_listed(stem, parts);
}

static int look_in_named(struct resolver *resolver, struct request *request, const char *name)
{
	objects_t objects = resolver_objects_named(resolver, name);

	EACH (object, objects)
		look_in(request, *object);
	look_for_inlined(request, request->searched.count);
	free(objects.at);
	return objects.count ? 0 : -1;
}

static int look_in_library(struct resolver *resolver, struct request *request)
{
	const char *name = request->spec.object;

	if (is_part_of_libc(name)) {
		bool held = diag_hold(true);

		look_in_named(resolver, request, name);
		diag_hold(held);
		name = request->found->count ? NULL : "libc";
	}
	return name ? look_in_named(resolver, request, name) : 0;
}

/* A program of that name comes first. A module that is built in has lost its name. */
static int look_in_object(struct resolver *resolver, struct request *request)
{
	SCOPED char *module = xstrdup(request->spec.object);

	for (char *dash = module; (dash = strchr(dash, '-'));)
		*dash = '_';
	SCOPED char *folder = concat("/sys/module/", module, NULL);
	SCOPED char *sections = concat(folder, "/initstate", NULL);

	if (strpbrk(module, "/.") || access(folder, F_OK))
		return look_in_library(resolver, request);
	bool held = diag_hold(true), loaded = !access(sections, F_OK);

	look_in_library(resolver, request);
	diag_hold(held);
	request->module = loaded ? module : NULL;
	if (!request->found->count && (loaded || !strpbrk(request->spec.pattern, "*?[")))
		look_in(request, NULL);
	request->module = NULL;
	if (request->found->count)
		return 0;
	return loaded ? fail("no function matches '%s' in the module %s. funcstat list '%s:*' "
			     "shows them",
			     request->spec.pattern, module, module)
		      : fail("%s is built into the kernel, which does not tell its functions "
			     "apart. "
			     "Look for them with funcstat list 'k:%s_*'",
			     module, module);
}

objects_t resolver_objects_named(struct resolver *resolver, const char *name)
{
	const struct program *first = resolver_program_of(resolver, NULL);
	objects_t objects = {};

	/* Of a command's programs, only one needs to have it. */
	EACH (program, resolver->programs) {
		struct object *object =
			program->pid ? loader_find_object(&resolver->catalog, program, name)
				     : loader_find_loaded(program, name);

		if (object)
			APPEND(objects, object);
	}
	struct object *object = objects.count || first->pid
					? NULL
					: loader_find_object(&resolver->catalog, first, name);

	if (object)
		APPEND(objects, object);
	return objects;
}

objects_t resolver_objects_for(struct resolver *resolver, const struct spec *spec)
{
	objects_t objects = {};

	if (resolver->within) {
		APPEND(objects, resolver->within);
		return objects;
	}
	if (spec->object)
		return resolver_objects_named(resolver, spec->object);
	EACH (program, resolver->programs)
		EACH (object, program->objects)
			if (!spec->kernel && resolver_program_of(resolver, *object) == program)
				APPEND(objects, *object);
	return objects;
}

static void look_in_programs(struct resolver *resolver, struct request *request)
{
	EACH (program, resolver->programs)
		if (program->objects.count)
			look_in(request, program->objects.at[0]);
	look_for_inlined(request, request->searched.count);
	if (request->found->count || request->spec.address)
		return;
	EACH (program, resolver->programs)
		EACH (object, program->objects)
			look_in(request, *object);
}

static int explain_address(struct object *object, uint64_t address)
{
	const struct symbol *around = object ? function_at(object, address) : NULL;

	if (!object)
		return fail("an address needs a program, as in ./app:%#" PRIx64, address);
	if (around && around->address != address)
		return fail("%#" PRIx64 " is inside a function of %s, which begins at %#" PRIx64,
			    address, object->path, around->address);
	return fail("no function of %s begins at %#" PRIx64
		    ". Give an address as nm or objdump prints it",
		    object->path, address);
}

static enum language language_of(const struct resolver *resolver)
{
	EACH (program, resolver->programs)
		for (enum language language = LANGUAGE_JAVA; language < LANGUAGES; language++)
			if (program_runs(program, language))
				return language;
	return LANGUAGE_NONE;
}

static int explain_absence(const struct resolver *resolver, const struct request *request)
{
	struct suggestions suggestions = { .word = request->spec.pattern };
	struct object *first = request->searched.count ? request->searched.at[0] : NULL;
	const char *hint = "", *unread = first ? dwarf_problem(first) : NULL;

	if (request->spec.address)
		return explain_address(first, request->spec.address);
	if (request->data)
		return fail("%s is data, not a function", request->spec.pattern);
	EACH (program, resolver->programs)
		if (program->problem && !request->spec.object && !request->spec.kernel)
			return fail("%s is no kernel function, and %s", request->spec.pattern,
				    program->problem);
	if (unread)
		return fail(
			"no symbol of %s matches '%s', and its inlined functions are not known: %s",
			first->path, request->spec.pattern, unread);
	EACH (object, request->searched)
		functions_suggest(symbols_of(*object), &suggestions);
	SCOPED char *near = suggestions_finish(&suggestions);
	enum language language = language_of(resolver);

	if (language && !request->spec.object && !request->spec.kernel)
		return fail("no native function matches '%s'. In %s, name a %s as in %s, and "
			    "look for "
			    "it with: funcstat list '%s*%s'",
			    request->spec.pattern, languages[language].name,
			    languages[language].function, languages[language].example,
			    languages[language].prefix, request->spec.pattern);
	if (first && first->stripped)
		hint = " The file is stripped: for its other functions, install its debug symbols "
		       "or set DEBUGINFOD_URLS.";
	else if (!first && !kernel_debug_object() && !strpbrk(request->spec.pattern, "*?["))
		hint = " It may have been inlined: with linux-image-$(uname -r)-dbg installed, it "
		       "is "
		       "measured there. For a user function, write PROGRAM:FUNCTION.";
	else if (!first && !request->spec.kernel)
		hint = " For a user function, write PROGRAM:FUNCTION.";
	else if (!*near && first && !request->spec.object)
		hint = " For a library that is loaded later, write LIBRARY:FUNCTION.";
	else if (!*near)
		hint = " Look for it with funcstat list and a glob.";
	return fail("no function matches '%s' in %s%s.%s%s", request->spec.pattern,
		    first ? first->path : "the kernel",
		    first && !request->spec.object ? ", its libraries or the kernel" : "", near,
		    hint);
}

int resolver_look_up(struct resolver *resolver, const char *text, found_list_t *found)
{
	struct request request = { .found = found };
	int error = spec_parse(&request.spec, text);

	if (!error && request.spec.kind != SPEC_FUNCTIONS)
		error = fail("'%s' is no function. For source lines, try list --lines FUNCTION",
			     text);
	if (!error && request.spec.user && !resolver->programs.count)
		error = fail(
			"'%s' needs a program: give -p or a command, or its name before the ':'",
			text);
	if (!error && resolver->within)
		look_within(resolver->within, &request);
	else if (!error && request.spec.object)
		error = look_in_object(resolver, &request);
	else if (!error && !request.spec.kernel)
		look_in_programs(resolver, &request);
	if (!error && !resolver->within && !request.spec.object && !request.spec.user &&
	    !found->count && !request.data)
		look_in_kernel(&request, request.spec.kernel || !resolver->programs.count);
	if (!error && !found->count)
		error = explain_absence(resolver, &request);
	free(request.searched.at);
	spec_free(&request.spec);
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
