/* The list command: functions, lines, markers and events that can be measured. */
#include <fnmatch.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>

#include "binary/cfi.h"
#include "binary/kernel_code.h"
#include "binary/source.h"
#include "binary/usdt.h"
#include "cli/commands.h"
#include "counter/counter.h"
#include "counter/pmu.h"
#include "counter/tracepoint.h"
#include "counter/vendor.h"
#include "process/loader.h"
#include "process/wrappers.h"
#include "run/scope.h"
#include "sites/line_sites.h"
#include "support/system.h"

static void print_safely(const char *text)
{
	SCOPED char *safe = text_for_terminal(text);

	puts(safe);
}

static bool is_wanted(const struct options *options, const char *name)
{
	EACH (pattern, options->request.targets)
		if (!fnmatch(*pattern, name, FNM_CASEFOLD) || strcasestr(name, *pattern))
			return true;
	return !options->request.targets.count;
}

static int list_events(const struct options *options)
{
	bool has_pmu = counter_works("cycles");
	SCOPED_STRINGS generic = event_generic_names();
	SCOPED_STRINGS of_pmus = pmu_event_names();
	SCOPED_STRINGS of_vendor = has_pmu ? vendor_event_names() : (struct strings){};

	EACH (name, generic)
		if (is_wanted(options, *name) && counter_works(*name))
			puts(*name);
	EACH (name, of_vendor)
		APPEND(of_pmus, xstrdup(*name));
	EACH (name, of_pmus)
		if (is_wanted(options, *name))
			print_safely(*name);
	if (!has_pmu)
		note("no hardware events: this machine has no PMU, or it takes root. See funcstat "
		     "doctor");
	return EXIT_SUCCESS;
}

static void print_signature(const struct target *target)
{
	struct types pool = {};
	struct signature signature =
		target->object ? signature_of_user(&pool, target->object, target->address)
			       : signature_of_kernel(&pool, target->symbol, target->module);
	SCOPED char *name = xstrndup(target->name, target->object && target->object->go
							   ? SIZE_MAX
							   : strcspn(target->name, "("));
	SCOPED char *text = signature_spell(&signature, name);

	fputs("    ", stdout);
	print_safely(signature.typed ? text
				     : "its signature is not known: it has no debug information");
	signature_free(&signature);
	types_free(&pool);
}

static void list_function(struct resolver *resolver, const struct found *found,
			  const struct function *function)
{
	struct target target;
	const char *problem =
		resolver_make_target(resolver, found->object, function, false, &target);
	SCOPED char *aliases = text_join(&function->aliases, function->aliases.count);
	SCOPED char *line =
		concat(found->object ? found->object->path : "k", ":", target.name, NULL);

	if (target.file || target.module)
		line = reconcat(line, line, "  [", target.file ?: target.module, "]", NULL);
	if (*aliases)
		line = reconcat(line, line, "  also ", aliases, NULL);
	if (problem)
		line = reconcat(line, line, "  cannot be ", resolver->placer.participle, ": ",
				problem, NULL);
	print_safely(line);
	if (diag_verbose)
		print_signature(&target);
	target_free(&target);
}

/* Whether a line that has code can be hooked. One that is no span at all has no mark. */
static char mark_for_hooks(const struct placer *placer, struct object *object, const char *file,
			   int line)
{
	struct target target = { .object = object };
	const char *problem =
		lines_place(&(struct span_placer){ &target }, &(struct lines){ file, line, line });
	int mark = problem || !target.sites.count		  ? ' '
		   : placer->place_span(placer->context, &target) ? '!'
								  : '*';

	target_free(&target);
	return (char)mark;
}

static void print_source_line(int number, char mark, char *text)
{
	printf("%5d %c ", number, mark);
	for (char *piece; (piece = strsep(&text, "\t"));) {
		SCOPED char *safe = text_for_terminal(piece);

		printf("%s%s", safe, text ? "    " : "\n");
	}
}

/* Without the source, the numbers alone. `hooks` is NULL unless those are asked about. */
static void print_source(const struct placer *hooks, struct object *object,
			 const statements_t *statements)
{
	const struct statement *first = statements->at;
	SCOPED char *path = source_path(first->folder, first->file);
	SCOPED_STRINGS lines = source_read(path);
	int last = 0;

	print_safely(path);
	EACH (statement, *statements)
		last = MAX(last, strcmp(statement->file, first->file) ? 0 : statement->line);
	for (int number = first->line; number <= last; number++) {
		bool has_text = (size_t)number <= lines.count, has_code = false;
		EACH (statement, *statements)
			has_code |=
				statement->line == number && !strcmp(statement->file, first->file);
		if (has_text || has_code)
			print_source_line(
				number,
				(char)(!has_code ? ' '
				       : hooks ? mark_for_hooks(hooks, object, first->file, number)
					       : '*'),
				has_text ? lines.at[number - 1] : (char[]){ "" });
	}
}

static bool list_lines(const struct placer *hooks, struct object *object,
		       const struct function *function)
{
	statements_t statements = {};

	object = object ?: kernel_debug_object();
	if (object)
		statements = lines_statements(
			object, NULL,
			function_range(object, function->symbol->address - object->shift));
	if (statements.count)
		print_source(hooks, object, &statements);
	free(statements.at);
	return statements.count;
}

static int list_markers(struct resolver *resolver, const struct spec *spec, bool names_only)
{
	objects_t objects = resolver_objects_for(resolver, spec);
	SCOPED_STRINGS lines = {};

	EACH (object, objects) {
		markers_t markers = usdt_read(*object);

		EACH (marker, markers) {
			SCOPED char *name = concat(marker->provider, ":", marker->name, NULL);

			if (!fnmatch(spec->pattern, name, 0) ||
			    !strcmp(spec->pattern, marker->provider))
				strings_add_once(&lines, concat(names_only ? "" : (*object)->path,
								names_only ? "" : ":",
								"usdt:", name, NULL));
		}
		free(markers.at);
	}
	free(objects.at);
	EACH (line, lines)
		print_safely(*line);
	if (!objects.count)
		return spec->object ? -1
				    : fail("%s needs a program: give -p, a command, or PROGRAM: "
					   "before it",
					   spec->text);
	return lines.count ? 0 : fail("no USDT marker matches '%s'", spec->text);
}

static int list_tracepoints(const struct spec *spec, bool names_only)
{
	SCOPED_STRINGS names = tracepoints_list(spec->pattern);

	EACH (name, names) {
		SCOPED char *spelled = concat("t:", *name, NULL);
		struct types pool = {};

		if (names_only || !diag_verbose) {
			print_safely(spelled);
			continue;
		}
		struct signature signature = signature_of_tracepoint(&pool, *name);
		SCOPED char *text = signature_spell(&signature, spelled);

		print_safely(text + strlen("void "));
		signature_free(&signature);
		types_free(&pool);
	}
	return names.count
		       ? 0
		       : fail("no tracepoint matches '%s', or tracefs cannot be read", spec->text);
}

static void list_inlined(const struct found *found, const struct inlined *inlined)
{
	SCOPED_STRINGS distinct = {};

	EACH (place, inlined->places)
		strings_add_once(&distinct, xstrdup(*place));
	SCOPED char *places = text_join(&distinct, distinct.count);
	SCOPED char *line =
		formatted("%s:%s  inlined in %s", found->object ? found->object->path : "k",
			  inlined->name, places);

	print_safely(line);
}

static int list_functions(struct resolver *resolver, const char *text,
			  const struct options *options)
{
	const struct placer *hooks = options->request.hook ? &resolver->placer : NULL;
	found_list_t list = {};
	int error = resolver_look_up(resolver, text, &list);
	size_t with_lines = 0, without = 0;

	EACH (found, list) {
		EACH (function, found->functions) {
			if (options->list_names)
				print_safely(function->name);
			else if (!options->list_lines)
				list_function(resolver, found, function);
			else if (list_lines(hooks, found->object, function))
				with_lines++;
			else
				without++;
		}
		EACH (inlined, found->inlined) {
			if (options->list_names)
				print_safely(inlined->name);
			else if (!with_lines)
				list_inlined(found, inlined);
		}
	}
	found_free(&list);
	if (without && with_lines)
		note("%zu of the functions that match '%s' have no lines", without, text);
	else if (without)
		return fail(
			"there are no lines for %s. Build it with -g, or install its debug symbols",
			text);
	return error;
}

static int list_target(struct resolver *resolver, const char *text, const struct options *options)
{
	struct spec spec;
	int error = spec_parse(&spec, text)
			    ?: spec.kind == SPEC_MARKER_GLOB
			       ? list_markers(resolver, &spec, options->list_names)
		       : spec.kind == SPEC_TRACEPOINT_GLOB
			       ? list_tracepoints(&spec, options->list_names)
			       : list_functions(resolver, text, options);

	spec_free(&spec);
	return error;
}

/* An agent names them. A command is started for that, and ends before it runs its own code. */
static int list_by_agent(const struct options *options)
{
	SCOPED_STRINGS names = {};
	struct request request = options->request;
	struct run run;

	if (!request.language)
		return note("a program's regions are known only as they run. Try: funcstat stat "
			    "'region:*'"),
		       EXIT_USAGE;
	if (request.targets.count)
		return note("list takes %s targets by themselves",
			    languages[request.language].prefix),
		       EXIT_USAGE;
	request.listed = &names;
	request.duration = request_names_processes(&request);
	int status = request_check(&request) ? -1 : run_attach(&run, &request) ?: run_start(&run);

	if (status < 0)
		return EXIT_USAGE;
	if (!status) {
		run_wait(&run, UINT64_MAX, -1);
		run_stop(&run);
	}
	EACH (name, names) {
		SCOPED char *target = concat(languages[request.language].prefix, *name, NULL);

		print_safely(target);
	}
	return run_finish(&run, status);
}

int command_list(const struct options *options)
{
	const struct request *request = &options->request;
	struct resolver resolver = {};
	struct planner planner = { request,
				   { &resolver.programs, request_names_processes(request),
				     .only_lists = true },
				   .chosen = request->hook ? &hook_backend : &probe_backend };
	pids_t processes = {};

	if (options->list_events)
		return list_events(options);
	if (request->regions.count)
		return list_by_agent(options);
	SCOPED char *command = request->argv ? loader_find_command(request->argv[0]) : NULL;
	int error = scope_add_processes(request, &resolver, &processes);

	if (command)
		programs_of_command(&resolver.programs, &resolver.catalog, command, request->argv);
	planner_start(&planner, &resolver);
	EACH (text, options->request.targets)
		error = error ?: list_target(&resolver, *text, options);
	session_free(planner.session);
	resolver_free(&resolver);
	free(processes.at);
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
