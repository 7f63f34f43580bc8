/* list. */
#include <fnmatch.h>
#include <string.h>

#include "cli/choices.h"
#include "cli/commands.h"
#include "counter/counter.h"
#include "counter/pmu.h"
#include "counter/vendor.h"
#include "support/diag.h"
#include "target/search.h"

static void print_safely(const char *text)
{
	SCOPED char *safe = text_for_terminal(text);

	puts(safe);
}

static bool is_wanted(const struct options *options, const char *name)
{
	EACH (pattern, options->targets)
		if (!fnmatch(*pattern, name, FNM_CASEFOLD) || strcasestr(name, *pattern))
			return true;
	return !options->targets.count;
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

static void list_function(struct resolver *resolver, const struct found *found,
			  const struct function *function)
{
	struct target target;
	const char *problem = resolver_place(resolver, found->object, function, false, &target);
	SCOPED char *aliases = text_join(&function->aliases, function->aliases.count);
	SCOPED char *line =
		concat(found->object ? found->object->path : "k", ":", target.name, NULL);

	if (target.file || target.module)
		line = reconcat(line, line, "  [", target.file ?: target.module, "]", NULL);
	if (*aliases)
		line = reconcat(line, line, "  also ", aliases, NULL);
	if (problem)
		line = reconcat(line, line, "  cannot be probed: ", problem, NULL);
	print_safely(line);
	target_free(&target);
}

static int list_target(struct resolver *resolver, const char *text)
{
	found_list_t list = {};
	int error = resolver_find(resolver, text, &list);

	EACH (found, list) {
		EACH (function, found->functions)
			list_function(resolver, found, function);
		EACH (inlined, found->inlined) {
			SCOPED char *places = text_join(&inlined->places, inlined->places.count);
			SCOPED char *line = formatted("%s:%s  inlined in %s", found->object->path,
						      inlined->name, places);

			print_safely(line);
		}
	}
	found_free(&list);
	return error;
}

int run_list(struct options *options)
{
	struct resolver resolver = {};
	pids_t processes = {};

	if (options->list_events)
		return list_events(options);
	SCOPED char *command = options->argv ? search_command(options->argv[0]) : NULL;
	int error = choose_processes(options, &resolver, &processes);

	if (command)
		program_of_command(APPEND(resolver.programs, {}), &resolver.catalog, command);
	EACH (text, options->targets)
		error = error ?: list_target(&resolver, *text);
	resolver_free(&resolver);
	free(processes.at);
	return error ? EXIT_FAILURE : EXIT_SUCCESS;
}
