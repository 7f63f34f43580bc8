#include "profile/labels.h"

#include <inttypes.h>

const char *const split_names[SPLITS] = { "thread", "process", "cpu", "cgroup", "caller" };

bool splits_parse(struct splits *splits, const char *text)
{
	SCOPED char *copy = xstrdup(text);

	*splits = (struct splits){};
	for (char *rest = copy, *word; (word = strsep(&rest, ","));) {
		enum split kind = 0;

		while (kind < SPLITS && strcmp(word + strspn(word, " "), split_names[kind]) != 0)
			kind++;
		if (kind == SPLITS)
			return false;
		if (!splits_have(splits, kind))
			splits->at[splits->count++] = kind;
	}
	return true;
}

char *splits_spell(const struct splits *splits)
{
	char *text = xstrdup("");

	EACH (kind, *splits)
		text = reconcat(text, text, *text ? "," : "", split_names[*kind], NULL);
	return text;
}

unsigned splits_mask(const struct splits *splits)
{
	unsigned mask = 0;

	EACH (kind, *splits)
		mask |= 1 << *kind;
	return mask;
}

bool splits_have(const struct splits *splits, enum split kind)
{
	return splits_mask(splits) >> kind & 1;
}

/* They go by their ids, as their names can change. */
struct label label_of_task(enum split kind, const char *comm, uint32_t pid, uint32_t tid)
{
	uint32_t id = kind == SPLIT_THREAD ? tid : pid;

	return (struct label){ kind, formatted("%.*s %u", COMM_SIZE, comm, id), id, pid };
}

struct label label_of_cpu(uint64_t cpu)
{
	return (struct label){ SPLIT_CPU, formatted("cpu %" PRIu64, cpu), cpu };
}

labels_t labels_copy(const labels_t *labels)
{
	labels_t copy = {};

	EACH (label, *labels)
		APPEND(copy, { label->kind, xstrdup(label->text), label->id, label->pid });
	return copy;
}

/* None come last. */
int labels_compare(const labels_t *a, const labels_t *b)
{
	int order = COMPARE(b->count, a->count);

	for (size_t i = 0; !order && i < a->count; i++)
		order = COMPARE(a->at[i].id, b->at[i].id)
				?: a->at[i].id ? 0
					       : strcmp(a->at[i].text, b->at[i].text);
	return order;
}

char *labels_join(const labels_t *labels)
{
	char *text = xstrdup("");

	EACH (label, *labels)
		text = reconcat(text, text, label > labels->at ? ", " : "", label->text, NULL);
	return text;
}

void labels_free(labels_t *labels)
{
	EACH (label, *labels)
		free(label->text);
	free(labels->at);
	*labels = (labels_t){};
}
