/* Targets that are no whole function: source lines, offsets, and pairs of markers. */
#include "resolve/resolve.h"

#include <inttypes.h>
#include <stdio.h>
#include <string.h>

#include "binary/cfi.h"
#include "binary/dwarf_units.h"
#include "binary/kernel_code.h"
#include "binary/usdt.h"
#include "process/loader.h"
#include "sites/kernel_sites.h"
#include "sites/line_sites.h"
#include "support/diag.h"

static int explain_no_code(const struct spec *spec, const statements_t *statements)
{
	int before = 0, after = 0;

	EACH (statement, *statements) {
		if (statement->line < (int)spec->first && statement->line > before)
			before = statement->line;
		if (statement->line > (int)spec->last && (!after || statement->line < after))
			after = statement->line;
	}
	SCOPED char *nearest = before && after ? formatted("s are %d and %d", before, after)
					       : formatted(" is %d", before ?: after);

	return fail("%s has no code of its own. The nearest line%s", spec->text, nearest);
}

/* These return 1 if the object has the target, 0 if not, and -1 after reporting an error. */
static int place_lines(struct resolver *resolver, const struct spec *spec, struct target *target)
{
	statements_t statements = lines_statements(target->object, spec->pattern, (struct range){});
	SCOPED struct statement *owned = statements.at;
	struct span_placer placer = { target };

	if (!owned)
		return 0;
	const char *problem = lines_place(
		&placer, &(struct lines){ spec->pattern, (int)spec->first, (int)spec->last });

	if (problem)
		return fail("cannot probe %s: %s", spec->text, problem);
	if (!target->sites.count && dwarf_problem(target->object))
		return fail("cannot probe %s: %s", spec->text, dwarf_problem(target->object));
	if (!target->sites.count)
		return explain_no_code(spec, &statements);
	if (placer.approximate)
		APPEND(resolver->notes, formatted("the compiler mixed %s with other lines, so its "
						  "figures are approximate",
						  target->name));
	return 1;
}

static const char *place_offset(struct span_placer *placer, uint64_t offset, unsigned flags)
{
	const struct body *body = &placer->code->pieces.at[0].body;
	const struct insn *insn = body_at(body, body->range.start + offset);
	static char problem[96];

	if (offset >= body->range.end - body->range.start)
		return "an offset is past the function's end";
	if (insn && insn->probeable)
		return span_add_site(placer, insn, flags, (struct guard){});
	int length = sprintf(problem, "+%#" PRIx64 " is %s", offset,
			     insn ? "where no probe can go" : "inside an instruction");

	EACH (next, body->insns)
		if (next->address > body->range.start + offset && next->probeable &&
		    !problem[length])
			sprintf(problem + length, ". The next that will do is +%#" PRIx64,
				next->address - body->range.start);
	return problem;
}

static int place_offsets(const struct spec *spec, struct target *target)
{
	struct functions found = functions_find(object_symbols(target->object), spec->pattern);
	struct function_code code = { .object = target->object };
	struct span_placer placer = { target, &code };
	const char *problem = found.count > 1 ? "several functions have that name" : NULL;
	int present = found.count > 0;

	if (found.count == 1) {
		code_add(&code, function_range(target->object, found.at[0].symbol->address), true,
			 false);
		problem = !code.decoded ? code_problem(&code) :
			  place_offset(&placer, spec->first, SITE_ENTER) ?: place_offset(&placer, spec->last, SITE_CLOSE | SITE_PAIRED) ?: span_guard_entries(&placer);
	}
	code_free(&code);
	functions_free(&found);
	return problem ? fail("cannot probe %s: %s", spec->text, problem) : present;
}

/* A note is only data: a marker that is not a nop at the start of an instruction is left alone. */
static bool is_nop(struct object *object, uint64_t address)
{
	struct body body;
	bool decoded = body_read(&body, object, function_range(object, address));
	const struct insn *insn = decoded ? body_at(&body, address) : NULL;
	bool nop = insn && insn->padding && insn->flow == FLOW_NEXT &&
		   (insn->probeable || CALL_PUSHES == 0);

	body_free(&body);
	return nop;
}

static int place_marker(const markers_t *markers, const struct spec *spec, const char *name,
			unsigned flags, struct target *target)
{
	struct suggestions suggestions = { .word = name };
	size_t before = target->sites.count;
	bool sound = true;

	EACH (marker, *markers) {
		if (strcmp(marker->provider, spec->provider) != 0)
			continue;
		suggestions_offer(&suggestions, marker->name);
		if (strcmp(marker->name, name) != 0)
			continue;
		sound &= is_nop(target->object, marker->address);
		APPEND(target->sites,
		       { marker->address, .semaphore = marker->semaphore,
			 .arguments = marker->arguments,
			 .site = { .flags = SITE_SPAN | flags,
				   .trap = CALL_PUSHES ? TRAP_EMULATED : TRAP_STEPPED } });
	}
	SCOPED char *near = suggestions_finish(&suggestions);

	if (!sound)
		return fail("cannot probe %s: its note does not point at a nop", name);
	return target->sites.count > before
		       ? 0
		       : fail("%s has no marker '%s'.%s", spec->provider, name, near);
}

static int place_markers(const struct spec *spec, struct target *target)
{
	markers_t markers = usdt_read(target->object);
	int present = 0;

	EACH (marker, markers)
		present |= !strcmp(marker->provider, spec->provider);
	if (present && (place_marker(&markers, spec, spec->pattern, SITE_ENTER, target) ||
			place_marker(&markers, spec, spec->end, SITE_CLOSE | SITE_PAIRED, target)))
		present = -1;
	free(markers.at);
	return present;
}

static int add_from(struct resolver *resolver, const struct spec *spec, struct object *object,
		    struct targets *targets)
{
	struct target target = { xstrdup(spec->name), .object = object, .named = true,
				 .span = true };
	int found = 0;

	if (spec->kind == SPEC_LINES)
		found = place_lines(resolver, spec, &target);
	else
		found = spec->kind == SPEC_OFFSETS ? place_offsets(spec, &target)
						   : place_markers(spec, &target);
	if (found > 0 && object->go)
		found = fail(
			"cannot probe %s: in a Go program only whole functions can be followed",
			spec->text);
	const char *problem = found > 0 && object->kernel ? kernel_adopt(&target) : NULL;

	if (problem)
		found = fail("cannot probe %s: %s", spec->text, problem);
	if (found > 0)
		APPEND(*targets, target);
	else
		target_free(&target);
	return found;
}

static int explain_absence(const struct spec *spec, struct object *object)
{
	if (!object)
		return fail("%s needs a program: give -p, a command, or PROGRAM: before it",
			    spec->text);
	if (spec->kind == SPEC_MARKERS)
		return fail(
			"%s has no markers of the provider '%s'. funcstat list 'usdt:*' shows them",
			object->path, spec->provider);
	if (spec->kind == SPEC_OFFSETS)
		return fail("no function matches '%s' in %s", spec->pattern, object->path);
	if (dwarf_problem(object))
		return fail("cannot find %s in %s: %s", spec->name, object->path,
			    dwarf_problem(object));
	if (!object_dwarf(object))
		return fail("%s has no debug information. Build it with -g, or install its debug "
			    "symbols",
			    object->path);
	return fail("%s has no code from a file named %s", object->path, spec->pattern);
}

static int add_from_kernel(struct resolver *resolver, const struct spec *spec,
			   struct targets *targets)
{
	struct object *kernel = spec->kind == SPEC_LINES ? kernel_debug_object() : kernel_object();

	if (!kernel)
		return fail("%s needs the kernel's debug information: install linux-image-$(uname "
			    "-r)-dbg. For a program's lines, give -p, a command, or PROGRAM: "
			    "before them",
			    spec->text);
	int found = add_from(resolver, spec, kernel, targets);

	return found ? -(found < 0) : explain_absence(spec, kernel);
}

int resolver_add_span(struct resolver *resolver, const struct spec *spec, struct targets *targets)
{
	if (spec->kind == SPEC_MARKER_GLOB)
		return fail("'%s' is not of the form usdt:PROVIDER:BEGIN..END. funcstat list "
			    "'usdt:*' shows the markers",
			    spec->text);
	objects_t objects = resolver_objects_for(resolver, spec);
	struct object *first = objects.count ? objects.at[0] : NULL;
	int found = spec->object && !first ? -1 : 0;

	EACH (object, objects)
		found = found ?: add_from(resolver, spec, *object, targets);
	free(objects.at);
	if (!found && !spec->object && spec->kind != SPEC_MARKERS && !spec->user && !first)
		return add_from_kernel(resolver, spec, targets);
	return found ? -(found < 0) : explain_absence(spec, first);
}
