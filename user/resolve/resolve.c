/* Resolves each text of a run, in order, into targets. */
#include "resolve/resolve.h"

#include <string.h>
#include <sys/stat.h>

#include "sites/function_sites.h"
#include "sites/safety.h"
#include "support/notes.h"

static int add_found(struct resolver *resolver, const struct found *found, struct targets *targets,
		     struct strings *left_out)
{
	const struct functions *functions = &found->functions;
	size_t first = targets->count;

	EACH (function, *functions) {
		struct target target;
		const char *problem = resolver_make_target(resolver, found->object, function,
							   functions->exact, &target);

		target.exact = functions->exact;
		target.named &= functions->count == 1;
		target.optional = function->symbol->version && functions->count > 1;
		if (problem) {
			APPEND(*left_out, formatted("%s: %s", function->name, problem));
			target_free(&target);
			continue;
		}
		if (function->symbol->kind == SYMBOL_IFUNC && functions->exact)
			APPEND(resolver->notes,
			       formatted("%s is an IFUNC: the row is the implementation that runs, "
					 "by whichever name it is called",
					 function->name));
		APPEND(*targets, target);
	}
	if (targets->count > first)
		resolver_note_folded_aliases(resolver, targets->at + first, targets->count - first);
	return resolver_add_inlined(resolver, found, targets, first);
}

static void note_origin(struct targets *targets, size_t first, const struct lookup *lookup)
{
	for (struct target *target = targets->at + first; target < targets->at + targets->count;
	     target++) {
		target->asked = lookup->text;
		target->callee = lookup->inside;
		target->optional |= lookup->inside;
		target->exact |= target->named;
	}
}

static int add_text(struct resolver *resolver, const struct lookup *lookup,
		    const found_list_t *list, struct targets *targets)
{
	const char *text = lookup->text;
	SCOPED_STRINGS left_out = {};
	size_t before = targets->count;
	int error = 0;

	EACH (found, *list) {
		resolver_add_bodies(resolver, found);
		resolver_note_rival(resolver, list, found);
		error = error ?: add_found(resolver, found, targets, &left_out);
	}
	note_origin(targets, before, lookup);
	if (error || !left_out.count || lookup->optional)
		return error;
	if (targets->count == before)
		return fail("cannot %s %s", resolver->placer.verb, left_out.at[0]);
	APPEND(resolver->notes,
	       note_with_list(&left_out,
			      "left out %zu of %zu matches of '%s' that cannot be %s. -v says why",
			      left_out.count, left_out.count + targets->count - before, text,
			      resolver->placer.participle));
	return 0;
}

static int place_spans(const struct resolver *resolver, struct targets *targets, size_t first)
{
	const struct placer *placer = &resolver->placer;

	for (size_t i = first; i < targets->count; i++) {
		const char *problem = placer->place_span(placer->context, &targets->at[i]);

		if (problem)
			return fail("cannot %s %s: %s", placer->verb, targets->at[i].name, problem);
	}
	return 0;
}

/* Leaves the others in `functions`. */
static int add_spans(struct resolver *resolver, const lookups_t *lookups, struct targets *targets,
		     lookups_t *functions)
{
	EACH (lookup, *lookups) {
		size_t before = targets->count;
		struct spec spec;
		int error = spec_parse(&spec, lookup->text);

		resolver->within = lookup->within;
		if (!error && spec.kind == SPEC_FUNCTIONS)
			APPEND(*functions, *lookup);
		else if (!error && resolver->placer.no_spans)
			error = fail("%s, and %s is none", resolver->placer.no_spans, lookup->text);
		else if (!error && spec.kind >= SPEC_TRACEPOINTS)
			error = resolver_add_tracepoints(&spec, targets);
		else if (!error && spec.kind == SPEC_BETWEEN)
			error = resolver_add_between(resolver, &spec, targets);
		else if (!error)
			error = resolver_add_span(resolver, &spec, targets);
		spec_free(&spec);
		if (error || place_spans(resolver, targets, before))
			return -1;
		note_origin(targets, before, lookup);
	}
	return 0;
}

static int add_functions(struct resolver *resolver, const lookups_t *lookups,
			 struct targets *targets)
{
	SCOPED found_list_t *lists = xcalloc(lookups->count, sizeof(*lists));
	bool spans = targets->count;
	int error = 0;

	for (size_t i = 0; !error && i < lookups->count; i++) {
		bool held = lookups->at[i].optional && diag_hold(true);

		resolver->within = lookups->at[i].within;
		error = resolver_look_up(resolver, lookups->at[i].text, &lists[i]) &&
			!lookups->at[i].optional;
		if (lookups->at[i].optional)
			diag_hold(held);
		EACH (found, lists[i])
			spans |= !resolver->placer.no_spans && found_wants_inlined(found);
	}
	resolver->has_spans |= spans;
	for (size_t i = 0; i < lookups->count; i++) {
		error = error ?: add_text(resolver, &lookups->at[i], &lists[i], targets);
		found_free(&lists[i]);
	}
	return error;
}

/* The first target in each Go program gets the sites that follow its runtime. */
static void watch_go(const struct resolver *resolver, struct targets *targets)
{
	bool with_c = false;

	EACH (target, *targets)
		with_c |= target->object && !target->span && target->sites.count &&
			  !(target->sites.at[0].site.flags & SITE_GO);
	EACH (object, resolver->catalog.objects) {
		EACH (target, *targets) {
			if (!(*object)->go || target->object != *object ||
			    !(target->sites.count && target->sites.at[0].site.flags & SITE_GO))
				continue;
			if (resolver->counters || resolver->waits)
				sites_watch_scheduler(target, resolver->waits);
			if (with_c)
				sites_watch_cgo(target);
			break;
		}
	}
}

int resolver_add(struct resolver *resolver, const struct strings *texts, struct targets *targets)
{
	lookups_t lookups = {};

	EACH (text, *texts)
		APPEND(lookups, { *text });
	EACH (text, resolver->inside)
		APPEND(lookups, { *text, .inside = true });
	int error = resolver_add_lookups(resolver, &lookups, targets);

	free(lookups.at);
	return error;
}

int resolver_add_lookups(struct resolver *resolver, const lookups_t *lookups,
			 struct targets *targets)
{
	lookups_t functions = {};
	int error = add_spans(resolver, lookups, targets, &functions)
			    ?: add_functions(resolver, &functions, targets);

	resolver->within = NULL;
	free(functions.at);
	if (error)
		return -1;
	resolver_add_callees(resolver, targets);
	if (resolver_check_bounds(targets))
		return -1;
	targets_make_distinct(targets);
	if (resolver->query && resolver_bind_values(resolver, targets))
		return -1;
	watch_go(resolver, targets);
	resolver_follow_tails(resolver, targets);
	return 0;
}

void resolver_add_descendant(struct resolver *resolver, pid_t pid)
{
	SCOPED char *link = formatted("/proc/%d/exe", pid);
	struct stat file;

	if (stat(link, &file))
		return;
	EACH (known, resolver->programs)
		if (known->objects.count && known->objects.at[0]->inode == file.st_ino &&
		    known->objects.at[0]->device == file.st_dev)
			return;
	program_of_process(APPEND(resolver->programs, {}), &resolver->catalog, pid);
}

void resolver_judge_programs(struct resolver *resolver, bool confined)
{
	bool shadow_stack = !confined && anyone_has_shadow_stack();

	EACH (program, resolver->programs)
		shadow_stack |= program_has_shadow_stack(program);
	resolver->catalog.shadow_stack = shadow_stack;
	EACH (object, resolver->catalog.objects)
		(*object)->shadow_stack = shadow_stack;
}

const struct program *resolver_program_of(const struct resolver *resolver,
					  const struct object *object)
{
	static const struct program nobody = { .root = "" };

	EACH (program, resolver->programs)
		if (program_has(program, object))
			return program;
	return resolver->programs.count ? resolver->programs.at : &nobody;
}

void resolver_free(struct resolver *resolver)
{
	tails_free(&resolver->tails);
	free(resolver->found_callees.known.at);
	free(resolver->found_callees.opened.at);
	EACH (program, resolver->programs)
		program_free(program);
	free(resolver->programs.at);
	catalog_free(&resolver->catalog);
	strings_free(&resolver->notes);
}
