/* A span from the entry of one function to the return of another. It has the sites of both. */
#include "resolve/resolve.h"
#include "support/diag.h"

static int place_function(struct resolver *resolver, const char *text, struct target *target)
{
	found_list_t list = {};
	const struct found *found = NULL;
	size_t matches = 0;
	int error = resolver_look_up(resolver, text, &list);

	EACH (one, list) {
		matches += one->functions.count;
		found = one->functions.count ? one : found;
	}
	if (!error && (matches != 1 || !found))
		error = fail("each end of a span is one function, and '%s' %s", text,
			     matches ? "matches several" : "is inlined wherever it is called");
	const char *problem = error ? NULL
			      : found->object && found->object->go
				      ? "in a Go program only whole functions can be followed"
				      : resolver_make_target(resolver, found->object,
							     found->functions.at, true, target);

	if (problem)
		error = fail("cannot %s %s: %s", resolver->placer.verb, text, problem);
	if (!error && found->inlined.count)
		APPEND(resolver->notes,
		       formatted("%s is also inlined, and those calls neither begin nor end a span",
				 target->name));
	found_free(&list);
	return error;
}

static void take_sites(struct target *span, const struct target *function, unsigned flags)
{
	EACH (site, function->sites) {
		struct probe_site *own = APPEND(span->sites, *site);

		own->object = function->object;
		own->site.flags |= site->site.flags & SITE_ENTER ? flags : 0;
	}
	EACH (entry, function->entries)
		if (function->object == span->object)
			APPEND(span->entries, *entry);
	span->module = span->module ?: function->module;
}

int resolver_add_between(struct resolver *resolver, const struct spec *spec,
			 struct targets *targets)
{
	SCOPED char *object = xstrndup(spec->text, spec->name - spec->text);
	struct spec last_spec;
	int error = spec_parse(&last_spec, spec->end);
	SCOPED char *first_text = concat(object, spec->pattern, NULL),
		    *last_text =
			    concat(last_spec.name == last_spec.text ? object : "", spec->end, NULL);
	struct target first = {}, last = {};

	spec_free(&last_spec);
	resolver->has_spans = true;
	error = error ?: place_function(resolver, first_text, &first) ?: place_function(resolver, last_text, &last);
	if (!error && !first.object != !last.object)
		error = fail("the ends of %s must both be in the kernel, or both outside it",
			     spec->text);
	if (!error && first.object == last.object && first.address == last.address)
		error = fail("both ends of %s are one function. Measure %s itself", spec->text,
			     first.name);
	if (!error) {
		struct target *span =
			APPEND(*targets, { xstrdup(spec->name), .object = first.object,
					   .address = first.address, .named = true, .span = true,
					   .tail_calls = last.tail_calls });

		take_sites(span, &first, SITE_BEGINS);
		take_sites(span, &last, SITE_ENDS);
	}
	target_free(&first);
	target_free(&last);
	return error;
}

static const struct target *other_owner(const struct targets *targets, const struct target *span,
					const struct probe_site *bound)
{
	EACH (target, *targets)
		EACH (site, target->sites)
			if (target != span && site->address == bound->address &&
			    (site->site.flags & (SITE_ENTER | SITE_SPAN)) == SITE_ENTER &&
			    site_object(target, site) == site_object(span, bound))
				return target;
	return NULL;
}

int resolver_check_bounds(const struct targets *targets)
{
	EACH (span, *targets) {
		EACH (site, span->sites) {
			const struct target *other = site->site.flags & SITE_BOUNDS
							     ? other_owner(targets, span, site)
							     : NULL;

			if (other)
				return fail("%s and %s have a function in common. Measure them in "
					    "separate runs",
					    span->name, other->name);
		}
	}
	return 0;
}
