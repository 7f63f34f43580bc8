/* What profile and annotate need of the engine, beside the sampler. */
#include <inttypes.h>

#include "binary/kallsyms.h"
#include "binary/names.h"
#include "profile/sampling.h"
#include "run/internal.h"
#include "support/notes.h"

/* The name that samples in it get, which can be that of an alias. */
static char *name_in_samples(struct object *object, const struct symbol *symbol)
{
	const struct symbols *symbols = object ? object_symbols(object) : kernel_symbols();

	return function_name(symbols, symbols_at(symbols, symbol->address) ?: symbol);
}

static void annotate(struct run *run, struct found *found)
{
	struct object *object = found->object;
	struct annotated like = { NULL, object ? object->inode : 0,
				  object ? object->path : "kernel" };

	resolver_add_bodies(&run->resolver, found);
	EACH (function, found->functions) {
		like.name = name_in_samples(object, function->symbol);
		like.named = found->functions.exact;
		APPEND(run->plan.annotated, like);
	}
	EACH (inlined, found->inlined) {
		like.name = xstrdup(inlined->name);
		like.named = found->inlined.count == 1 && !found->functions.count;
		APPEND(run->plan.annotated, like);
	}
}

static int hook_everything(struct run *run)
{
	lookups_t lookups = {};

	EACH (object, run->resolver.catalog.objects)
		if (program_has(resolver_program_of(&run->resolver, *object), *object))
			APPEND(lookups, { "*", *object, true });
	size_t before = run->resolver.notes.count;
	int error = resolver_add_lookups(&run->resolver, &lookups, &run->targets);

	/* They are about rows. A function that is not counted has no calls in the report. */
	while (run->resolver.notes.count > before)
		free(run->resolver.notes.at[--run->resolver.notes.count]);
	free(lookups.at);
	if (!error && !run->targets.count)
		return fail("no function of this program can be hooked. Leave --hook out, or see "
			    "why with funcstat list --hook");
	return error;
}

int sampled_find_functions(struct run *run)
{
	EACH (text, run->request->annotated) {
		found_list_t list = {};
		int error = resolver_look_up(&run->resolver, *text, &list);

		EACH (found, list)
			annotate(run, found);
		found_free(&list);
		if (error)
			return -1;
	}
	return request_counts_all(run->request) ? hook_everything(run) : 0;
}

static int compare_with_target(const void *row, const void *target)
{
	const struct subject *subject = ((const struct row *)row)->subject;

	return strcmp(subject->name, ((const struct target *)target)->name)
		       ?: strcmp(subject->object, target_object(target));
}

static int compare_targets(const void *left, const void *right)
{
	const struct target *a = left, *b = right;

	return strcmp(a->name, b->name) ?: strcmp(target_object(a), target_object(b));
}

/* The rows are only a means to count. An IFUNC's row has all of its implementations. */
static void move_calls(const struct run *run, struct profile *total)
{
	size_t size = run->targets.count * sizeof(struct target);
	SCOPED struct target *sorted = xmemdup(run->targets.at, size, size);

	qsort(sorted, run->targets.count, sizeof(*sorted), compare_targets);
	EACH (row, total->rows) {
		const struct target *target = bsearch(row, sorted, run->targets.count,
						      sizeof(*sorted), compare_with_target);
		const struct symbol *symbol =
			target && !target->ifunc
				? symbols_at(object_symbols(target->object), target->address)
				: NULL;
		SCOPED char *name = symbol ? name_in_samples(target->object, symbol) : NULL,
			    *path = name ? realpath(target->object->path, NULL) : NULL;

		if (name && row_calls(row) > 0)
			sampling_add_function(
				total->sampling,
				&(struct sampled_function){ name, path ?: target->object->path,
							    .calls = row_calls(row) });
		row_free(row);
	}
	total->rows.count = 0;
}

static bool was_sampled(const struct sampling *sampling, const char *name)
{
	EACH (function, sampling->functions)
		if ((*function)->annotated && !strcmp((*function)->name, name))
			return true;
	return false;
}

void sampled_finish(struct run *run, struct profile *total)
{
	struct sampling *sampling = total->sampling;
	uint64_t lost = session_status(run->session).lost_places;

	sampling->scope = xstrdup(run->request->scope ?: "");
	if (run->targets.count)
		move_calls(run, total);
	EACH (wanted, run->plan.annotated)
		if ((wanted->named ||
		     (wanted + 1 == run->plan.annotated.at + run->plan.annotated.count &&
		      !sampling_annotates(sampling))) &&
		    !was_sampled(sampling, wanted->name))
			sampling_function(sampling,
					  &(struct sampled_function){
						  wanted->name, (char *)wanted->object,
						  .kernel = !wanted->inode, .annotated = true });
	sampling_read_sources(sampling);
	if (lost)
		note_show(
			*APPEND(run->resolver.notes,
				formatted("lost %" PRIu64 " samples and switches, as a buffer or a "
					  "table was full",
					  lost)));
}
