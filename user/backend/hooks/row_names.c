/* Works out the subject, the labels and the path of each new row of a process. */
#include "backend/callers.h"
#include "backend/hooks/results.h"
#include "profile/tree.h"

/* In place of a row's place among the known ones. */
#define WAITING UINT32_MAX

static char *text_at(struct results *results, hook_ref ref, size_t size)
{
	const char *shared = results_at(results, ref, size);
	char *text = shared ? xcalloc(size + 1, 1) : NULL;

	return text ? memcpy(text, shared, size) : NULL;
}

const struct subject *subject_of(const struct hooked *hooked, struct results *results,
				 uint32_t target)
{
	const struct plan *plan = hooked->plan;
	struct hook_reader *reader = hooked->reader;
	uint32_t region = target - hooked->settings.targets - 1;

	if (target < hooked->settings.targets)
		return &reader->targets[target];
	if (!plan->regions->count || region >= HOOK_REGIONS)
		return NULL;
	/* Each process numbers the regions in its own way. */
	uint32_t *place = results_mirror(results, &results->head->regions[region]);

	if (*place - 1 < reader->regions.count)
		return reader->regions.at[*place - 1];
	SCOPED char *name = text_at(results, LOAD(results->head->regions[region]), ARENA_NAME);
	size_t index = 0;

	if (!name)
		return NULL;
	while (index < reader->regions.count && strcmp(reader->regions.at[index]->name, name) != 0)
		index++;
	if (index == reader->regions.count)
		**APPEND(reader->regions, xmalloc(sizeof(struct subject))) = (struct subject){
			xstrdup(name),
			xstrdup(plan->command_path ?: plan->programs->at[0].objects.at[0]->path),
			.probe = "hook",
			.order = plan->first_order + hooked->settings.targets + 1 + index
		};
	*place = index + 1;
	return reader->regions.at[index];
}

static char *file_of_caller(const struct hooked *hooked, struct results *results, uint32_t file)
{
	if (!hooked_attaches(hooked))
		return text_at(results, file, HOOK_PATH) ?: xstrdup("");
	return xstrdup(file - 1 < hooked->files.count ? hooked->files.at[file - 1] : "");
}

static struct label label_of_caller(const struct hooked *hooked, struct results *results,
				    const struct hook_row *row, const char *key)
{
	SCOPED char *path = file_of_caller(hooked, results, row->caller_file);
	/* A return address is just past its call, which may end the function. */
	struct location place = { catalog_try(&hooked->reader->callers, "", path), NULL, "unknown",
				  row->caller_at - 1 };

	if (place.object && object_offset(place.object, place.address)) {
		place.object_name = path;
		place.symbol = symbols_at(object_symbols(place.object), place.address);
	}
	return label_of_call(key, place);
}

static labels_t labels_of(const struct hooked *hooked, struct results *results,
			  const struct hook_row *row)
{
	const struct hook_plan *settings = &hooked->settings;
	const struct given *shared = results_at(results, row->given, sizeof(*shared));
	labels_t labels = {};
	size_t next = 0;

	if ((settings->by_caller && !row->caller) || (settings->by_value && !shared) ||
	    ((settings->by_thread || settings->by_process) && !row->pid))
		return labels;
	struct given given = shared ? *(const volatile struct given *)shared : (struct given){};

	query_set_process(hooked->plan->query, &given, results->pid);
	labels_t values = settings->by_value ? query_labels(hooked->plan->query, &given) : labels;

	EACH (kind, hooked->plan->splits)
		APPEND(labels,
		       *kind == SPLIT_VALUE && next < values.count ? values.at[next++]
		       : *kind == SPLIT_CALLER
			       ? label_of_caller(
					 hooked, results, row,
					 hooked->plan->splits.names[kind - hooked->plan->splits.at])
			       : label_of_task(*kind,
					       *kind != SPLIT_PROCESS ? row->comm
								      : row->process_comm,
					       row->pid, row->tid));
	free(values.at);
	return labels;
}

static const struct hook_row *row_at(const struct hooked *hooked, struct results *results,
				     hook_ref ref)
{
	return results_at(results, ref,
			  sizeof(struct hook_row) +
				  hooked->settings.values * sizeof(struct totals));
}

/* The mirror of a row's `identity` has its place among the known rows, plus 1. */
static uint32_t *place_of(const struct results *results, const struct hook_row *row)
{
	return results_mirror(results, &row->identity);
}

static void meet_row(const struct hooked *hooked, struct results *results,
		     const struct hook_row *shared)
{
	struct hook_row row = *(const volatile struct hook_row *)shared;
	const struct hook_row *parent = row_at(hooked, results, row.parent);
	uint32_t index = parent ? *place_of(results, parent) - 1 : WAITING;
	const struct known_row *around =
		index < results->rows.count ? &results->rows.at[index] : NULL;
	struct known_row known = { shared, results_at(results, row.owner, sizeof(*known.owner)),
				   .depth = around ? around->depth + 1 : 0 };

	if (known.owner && known.depth <= HOOK_DEPTH)
		known.subject = subject_of(hooked, results, row.target);
	if (known.subject && hooked->plan->tree) {
		known.parent = xstrdup(around && around->path ? around->path : "");
		known.path = tree_path(known.parent, known.subject->name);
	}
	if (known.subject)
		known.labels =
			around ? labels_copy(&around->labels) : labels_of(hooked, results, &row);
	APPEND(results->rows, known);
	*place_of(results, shared) = results->rows.count;
}

void meet_new_rows(const struct hooked *hooked, struct results *results)
{
	ARRAY(const struct hook_row *) fresh = {};

	for (const struct hook_row *row = row_at(hooked, results, LOAD(results->head->last_row));
	     row && !*place_of(results, row); row = row_at(hooked, results, LOAD(row->previous)))
		*place_of(results, *APPEND(fresh, row)) = WAITING;
	while (fresh.count--)
		meet_row(hooked, results, fresh.at[fresh.count]);
	free(fresh.at);
}
