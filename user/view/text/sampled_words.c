/* The sentences, names and suggested commands of a sampled run. */
#include <inttypes.h>

#include "support/text.h"
#include "view/text/sampled.h"

enum {
	FEW_SAMPLES = 100,
	LABEL_WIDTH = 6
};

struct figure format_share(uint64_t part, uint64_t whole)
{
	return part ? format_ratio(100.0 * (double)part / (double)whole, true) : (struct figure){};
}

static struct figure format_amount(const struct sampling *sampling, uint64_t amount)
{
	return format_value((double)amount, sampling_unit(sampling));
}

char *function_title(const struct sampled_function *function)
{
	const char *object = lbasename(function->object), *ending = strstr(object, ".so");
	const char *mark = function->inlined ? " (inlined)" : "";

	if (!function->kernel && (!ending || !sampled_has_name(function)))
		return concat(function->name, mark, NULL);
	return formatted("%s%s [%.*s]", function->name, mark,
			 (int)(ending ? strcspn(object, ".") : strlen(object)), object);
}

char *sampling_summary(const struct profile *profile)
{
	const struct sampling *sampling = profile->sampling;
	struct figure duration = format_value((double)profile->duration_ns, "ns");
	SCOPED char *runs =
		profile->runs.count ? formatted(" in %zu runs", profile->runs.count) : xstrdup("");
	SCOPED char *start =
		formatted("%s sample%s in %s%s", format_count((int64_t)sampling->samples).text,
			  plural((int64_t)sampling->samples), duration.text, runs);

	if (sampling->event)
		return formatted("%s: %s %s", start, format_amount(sampling, sampling->total).text,
				 sampling->event);
	return formatted("%s: running for %s%s%s", start,
			 format_amount(sampling, sampling->total).text,
			 sampling->blocked ? ", blocked for " : "",
			 sampling->blocked ? format_amount(sampling, sampling->blocked).text : "");
}

/* If less than half of one CPU is in use, the time goes to waiting. */
enum state sampling_leading_state(const struct profile *profile)
{
	const struct sampling *sampling = profile->sampling;

	return sampling->blocked > sampling->total && sampling->total < profile->duration_ns / 2
		       ? BLOCKED
		       : RUNNING;
}

struct blame {
	const struct sampled_function *function, *inner;
	uint64_t amount, in_inner;
};

/* What the owner of a stack has called for it: the outermost frame of the system's code. */
static const struct sampled_function *called_by_owner(const struct sampled_stack *stack,
						      const struct sampled_function *owner)
{
	size_t i = 0;

	while (stack->frames[i] != owner)
		i++;
	while (i > 1 && stack->frames[i - 1]->inlined)
		i--;
	return i ? stack->frames[i - 1] : NULL;
}

/* The user's function with the most time, where the system's code counts for its caller. */
static struct blame find_blame(const struct sampling *sampling, enum state state)
{
	size_t count = sampling->functions.count, best = 0, inner = 0;
	SCOPED uint64_t *owned = xcalloc(count + 1, sizeof(*owned)),
			*called = xcalloc(count + 1, sizeof(*called));

	EACH (stack, sampling->stacks) {
		size_t index = sampled_owner((*stack)->frames, (*stack)->count)->index;

		owned[index] += (*stack)->state == state ? (*stack)->amount : 0;
		best = owned[index] > owned[best] ? index : best;
	}
	if (!owned[best])
		return (struct blame){};
	const struct sampled_function *function = sampling->functions.at[best];

	EACH (stack, sampling->stacks) {
		const struct sampled_function *callee =
			sampled_owner((*stack)->frames, (*stack)->count) == function
				? called_by_owner(*stack, function)
				: NULL;

		if (!callee || (*stack)->state != state)
			continue;
		called[callee->index] += (*stack)->amount;
		inner = called[callee->index] > called[inner] ? callee->index : inner;
	}
	return (struct blame){ function, sampling->functions.at[inner], owned[best],
			       called[inner] };
}

const struct sampled_function *sampling_suspect(const struct profile *profile)
{
	return find_blame(profile->sampling, sampling_leading_state(profile)).function;
}

static char *describe_inner(const struct sampled_function *inner)
{
	if (inner->kernel)
		return xstrdup(strstr(inner->name, "page_fault") ? ", mostly in page faults"
								 : ", mostly in the kernel");
	return concat(", mostly in its calls of ", inner->name, NULL);
}

char *sampling_finding(const struct profile *profile)
{
	const struct sampling *sampling = profile->sampling;
	enum state state = sampling_leading_state(profile);
	struct blame blame = find_blame(sampling, state);
	uint64_t whole = state == RUNNING ? sampling->total : sampling->blocked;

	if (!blame.function)
		return xstrdup(sampling->event
				       ? "The event did not occur often enough for a sample."
				       : "Nothing ran for long enough to be sampled, and no "
					 "thread began to wait.");
	SCOPED char *title = function_title(blame.function);
	SCOPED char *inside =
		blame.in_inner * 2 > blame.amount ? describe_inner(blame.inner) : xstrdup("");
	SCOPED char *doubt =
		state == RUNNING && sampling->samples < FEW_SAMPLES
			? xstrdup(" With so few samples that is rough: give it more work.")
			: xstrdup("");

	return formatted("%s%s has %s of the %s%s.%s",
			 state == BLOCKED ? "It waits more than it runs. " : "", title,
			 format_share(blame.amount, whole).text,
			 sampling->event
				 ?: state == BLOCKED ? "blocked time"
						     : "running time",
			 inside, doubt);
}

/* A library may be loaded only later, and a command may only start the program. */
static char *target_text(const struct sampling *sampling, const struct sampled_function *function,
			 const char *name)
{
	const char *scope = sampling->scope ?: "", *object = lbasename(function->object),
		   *command = strstr(scope, "-- ");
	SCOPED char *first = command ? xstrndup(command + 3, strcspn(command + 3, " ")) : NULL;
	bool plain = starts_with(scope, "-p") || starts_with(scope, "-t")
			     ? !strstr(object, ".so") && !strstr(scope, "--inherit")
			     : first && !strcmp(lbasename(first), object);
	plain &= !starts_with(name, "0x");
	SCOPED char *text = concat(function->kernel ? "k"
				   : plain	    ? ""
						    : function->object,
				   function->kernel || !plain ? ":" : "", name, NULL);

	return text_for_shell(text);
}

static char *event_option(const struct sampling *sampling)
{
	return sampling->event ? concat("-e ", sampling->event, " ", NULL) : xstrdup("");
}

char *sampling_next_step(const struct profile *profile)
{
	const struct sampling *sampling = profile->sampling;
	const struct sampled_function *function = sampling_suspect(profile);

	if (!function || *function->name == '[' || (!function->kernel && *function->object != '/'))
		return NULL;
	const char *unnamed = strstr(function->name, "+0x");
	SCOPED char *target =
			    target_text(sampling, function, unnamed ? unnamed + 1 : function->name),
		    *event = event_option(sampling);

	return formatted("sudo funcstat annotate %s%s %s", event, target, sampling->scope ?: "");
}

const struct sampled_line *hottest_line(const struct sampled_function *function)
{
	const struct sampled_line *best = NULL;

	EACH (line, function->lines)
		best = line->amount > (best ? best->amount : 0) ? line : best;
	return best;
}

char *line_span(const struct sampled_function *function, const struct sampled_line *line)
{
	const char *ending = strrchr(function->file ?: "", '.');

	if ((ending && !strcmp(ending, ".go")) ||
	    (!line->line && (!line->size || strchr(line->file, '+'))))
		return NULL;
	if (line->line)
		return formatted("%s:%u", lbasename(line->file), line->line);
	return formatted("%s+%#" PRIx64 "..%s+%#" PRIx64, line->file, line->offset, line->file,
			 line->offset + line->size);
}

char *line_label(const struct sampled_function *function, const struct sampled_line *line)
{
	if (!line->line)
		return formatted("%s+0x%" PRIx64, strstr(line->file, ".cold") ? "cold" : "",
				 line->offset);
	if (function->file && !strcmp(line->file, function->file))
		return formatted("%u", line->line);
	return formatted("%s:%u", lbasename(line->file), line->line);
}

char *annotation_next_step(const struct sampling *sampling, const struct sampled_function *function)
{
	const struct sampled_line *line = hottest_line(function);
	SCOPED char *span = line ? line_span(function, line) : NULL;

	if (!span)
		return NULL;
	SCOPED char *target = target_text(sampling, function, span),
		    *event = event_option(sampling);
	const char *scope = sampling->scope ?: "";
	bool hooks = !function->kernel && (starts_with(scope, "-p") || starts_with(scope, "-- "));

	return formatted("%sfuncstat hist %s%s%s %s", hooks && scope[1] == '-' ? "" : "sudo ",
			 hooks ? "--hook " : "", event, target, scope);
}

char *annotation_finding(const struct sampling *sampling, const struct sampled_function *function)
{
	const struct sampled_line *line = hottest_line(function);
	uint64_t whole = sampled_whole(sampling, function);

	if (!whole)
		return formatted("%s had no sample. It was not called, or takes too little: "
				 "funcstat stat counts its calls.",
				 function->name);
	SCOPED char *blocked = function->blocked && !sampling->event
				       ? formatted(", and was blocked for %s of that",
						   format_amount(sampling, function->blocked).text)
				       : xstrdup("");
	SCOPED char *label = line ? line_label(function, line) : NULL;
	SCOPED char *top =
		line ? formatted(" %s %s has %s of it.", line->line ? "Line" : "The code at", label,
				 format_share(line->amount, whole).text)
		     : xstrdup(" It has no lines, and its code does not decode.");

	return formatted("%s %s %s%s%s%s.%s", function->name, sampling->event ? "had" : "took",
			 format_amount(sampling, whole).text, sampling->event ? " " : "",
			 sampling->event ?: "", blocked, top);
}

char *annotated_line(const struct sampling *sampling, const struct sampled_function *function,
		     const struct sampled_line *line)
{
	uint64_t whole = sampled_whole(sampling, function);
	SCOPED char *label = line_label(function, line), *source = xstrdup(line->source ?: "");
	char *text = formatted("%6s %6s %*s  ", format_share(line->amount, whole).text,
			       format_share(line->self, whole).text, LABEL_WIDTH, label);

	for (char *rest = source, *piece; (piece = strsep(&rest, "\t"));)
		text = reconcat(text, text, piece, rest ? "    " : "", NULL);
	return text;
}
