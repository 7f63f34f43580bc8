/* The target of a span from one tracepoint to another. */
#include <string.h>

#include "counter/tracepoint.h"
#include "resolve/resolve.h"
#include "support/diag.h"

static int add_end(struct target *target, const char *name, unsigned flags)
{
	SCOPED_STRINGS all = tracepoints_list("*");
	struct suggestions suggestions = { .word = name };
	bool found = false;

	EACH (known, all) {
		found |= !strcmp(*known, name);
		suggestions_offer(&suggestions, *known);
	}
	SCOPED char *near = suggestions_finish(&suggestions);

	if (!all.count)
		return fail("cannot read the kernel's tracepoints. That takes root and tracefs");
	if (!found)
		return fail("there is no tracepoint %s.%s funcstat list 't:*' shows them", name,
			    near);
	APPEND(target->tracepoints, xstrdup(name));
	APPEND(target->sites,
	       { .site = { .flags = SITE_KERNEL | SITE_SPAN | flags, .trap = TRAP_TRACEPOINT } });
	return 0;
}

int resolver_add_tracepoints(const struct spec *spec, struct targets *targets)
{
	struct target target = { xstrdup(spec->name), .named = true, .span = true };
	int error = spec->kind != SPEC_TRACEPOINTS
			    ? fail("'%s' is not of the form t:GROUP:BEGIN..END. To count a tracepoint "
				   "in each call of a function, give it to -e", spec->text)
		    : !strcmp(spec->pattern, spec->end)
			    ? fail("the two ends of '%s' must be different tracepoints", spec->text)
			    : add_end(&target, spec->pattern, SITE_ENTER)
				      ?: add_end(&target, spec->end, SITE_CLOSE | SITE_PAIRED);

	if (error)
		target_free(&target);
	else
		APPEND(*targets, target);
	return error;
}
