/* Parses the keys of --by, and compares and prints labels. */
#include "profile/labels.h"

#include <inttypes.h>

#include "support/text.h"

static void add_split(struct splits *splits, enum split kind, const char *name)
{
	splits->at[splits->count] = kind;
	snprintf(splits->names[splits->count++], SPLIT_NAME, "%s", name);
}

bool splits_parse(struct splits *splits, const char *text)
{
	static const char *const names[] = {
		"thread", "process", "comm", "cpu", "cgroup", "caller"
	};
	SCOPED_STRINGS words = text_split_list(text);
	SCOPED_STRINGS distinct = {};

	*splits = (struct splits){};
	EACH (word, words)
		strings_add_once(&distinct, xstrdup(!strcmp(*word, "tid")   ? "thread"
						    : !strcmp(*word, "pid") ? "process"
									    : *word));
	EACH (word, distinct) {
		enum split kind = 0;

		if (!**word || strlen(*word) >= SPLIT_NAME || splits->count == MOST_SPLITS)
			return false;
		while (kind < SPLIT_VALUE && strcmp(*word, names[kind]) != 0)
			kind++;
		add_split(splits, strcmp(*word, CALLSITE) ? kind : SPLIT_CALLER, *word);
	}
	return true;
}

char *splits_spell(const struct splits *splits)
{
	char *text = xstrdup("");

	for (int i = 0; i < splits->count; i++)
		text = reconcat(text, text, i ? "," : "", splits->names[i], NULL);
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

bool splits_need_threads(const struct splits *splits)
{
	return splits_have(splits, SPLIT_THREAD) || splits_have(splits, SPLIT_COMM);
}

struct splits splits_of_values(const struct splits *splits)
{
	struct splits values = {};

	for (int i = 0; i < splits->count; i++)
		if (splits->at[i] == SPLIT_VALUE)
			add_split(&values, SPLIT_VALUE, splits->names[i]);
	return values;
}

bool splits_end_in_sizes(const struct splits *splits)
{
	const char *name = splits->count ? splits->names[splits->count - 1] : "";
	int depth = 1;

	if (!starts_with(name, "log2("))
		return false;
	for (name += strlen("log2("); *name && depth; name++)
		depth += (*name == '(') - (*name == ')');
	return !*name;
}

/* They go by their ids, as their names can change. */
struct label label_of_task(enum split kind, const char *comm, uint32_t pid, uint32_t tid)
{
	uint32_t id = kind == SPLIT_THREAD ? tid : pid;

	if (kind == SPLIT_COMM)
		return (struct label){ kind, xstrndup(comm, COMM_SIZE) };
	return (struct label){ kind, formatted("%.*s %u", COMM_SIZE, comm, id), id, pid };
}

struct label label_of_cpu(uint64_t cpu)
{
	return (struct label){ SPLIT_CPU, formatted("cpu %" PRIu64, cpu), cpu };
}

struct label label_of_number(uint64_t number, bool is_signed)
{
	bool negative = is_signed && (int64_t)number < 0;

	return (struct label){ SPLIT_VALUE, formatted(negative ? "%" PRId64 : "%" PRIu64, number),
			       number, .form = negative ? FORM_NEGATIVE : FORM_NATURAL };
}

struct label label_of_text(char *text)
{
	return (struct label){ SPLIT_VALUE, text ?: xstrdup("null"),
			       .form = text ? FORM_TEXT : FORM_NULL };
}

char *label_spell(const struct label *label)
{
	bool unclear =
		label->kind == SPLIT_VALUE && label->form == FORM_TEXT &&
		is_listed(label->text, (const char *[]){ "", "null", "others", "\"*", NULL });

	return unclear ? concat("\"", label->text, "\"", NULL) : xstrdup(label->text);
}

static labels_t copy_from(const labels_t *labels, enum split first_kind)
{
	labels_t copy = {};

	EACH (label, *labels)
		if (label->kind >= first_kind)
			APPEND(copy, *label)->text = xstrdup(label->text);
	return copy;
}

labels_t labels_copy(const labels_t *labels)
{
	return copy_from(labels, 0);
}

labels_t labels_of_values(const labels_t *labels)
{
	return copy_from(labels, SPLIT_VALUE);
}

/* None come last. */
int labels_compare(const labels_t *a, const labels_t *b)
{
	int order = COMPARE(b->count, a->count);

	for (size_t i = 0; !order && i < a->count; i++)
		order = COMPARE(a->at[i].form, b->at[i].form) ?: COMPARE(a->at[i].id, b->at[i].id)
				?: a->at[i].id ? 0
					       : strcmp(a->at[i].text, b->at[i].text);
	return order;
}

char *labels_join(const labels_t *labels)
{
	char *text = xstrdup("");

	EACH (label, *labels) {
		SCOPED char *own = label_spell(label);

		text = reconcat(text, text, label > labels->at ? ", " : "", own, NULL);
	}
	return text;
}

void labels_free(labels_t *labels)
{
	EACH (label, *labels)
		free(label->text);
	free(labels->at);
	*labels = (labels_t){};
}
