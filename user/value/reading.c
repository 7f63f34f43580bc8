/* Turns the slots of a call into labels and values. */
#include <inttypes.h>

#include "value/query.h"

static struct label read_text(const struct operation *operation, const struct given *given)
{
	size_t most = operation->size - 2;
	SCOPED char *text = xstrndup(given->texts + operation->at, most);

	struct label label =
		label_of_text(concat(text, given->texts[operation->at + most] ? "..." : "", NULL));

	label.is_string = true;
	return label;
}

static struct label read_value(const struct binding *binding, struct compiled compiled,
			       const struct given *given)
{
	uint64_t number = given->slots[compiled.slot];

	if (!compiled.slot || !is_known(given, compiled.slot))
		return label_of_text(NULL);
	if (!compiled.type)
		return read_text(&binding->formula.operations[compiled.slot], given);
	/* As text, since many readers of JSON keep only 53 bits of a number. */
	if (compiled.type->kind == TYPE_POINTER)
		return label_of_text(formatted("0x%" PRIx64, number));
	const char *name = type_enumerator(compiled.type, number);

	return name ? label_of_text(xstrdup(name))
		    : label_of_number(number, compiled.type->is_signed);
}

static const struct binding *binding_of(const struct query *query, const struct given *given)
{
	static const struct binding none;
	uint64_t index = given->formula - 1;

	return index < query->bindings.count ? &query->bindings.at[index] : &none;
}

labels_t query_labels(const struct query *query, const struct given *given)
{
	const struct binding *binding = binding_of(query, given);
	labels_t labels = {};

	EACH (output, binding->outputs)
		if (output->is_label)
			APPEND(labels, read_value(binding, output->compiled, given));
	while (labels.count < query->by.count)
		APPEND(labels, label_of_text(NULL));
	return labels;
}

void query_show(const struct query *query, const struct given *given, struct traced_call *call)
{
	const struct binding *binding = binding_of(query, given);

	EACH (output, binding->outputs)
		APPEND(call->shown,
		       { xstrdup(output->name), read_value(binding, output->compiled, given),
			 output->is_label });
	if (binding->formula.decides)
		return;
	EACH (expression, query->by)
		APPEND(call->shown, { xstrdup(expression->text), label_of_text(NULL), true });
	EACH (expression, query->show)
		APPEND(call->shown, { xstrdup(expression->text), label_of_text(NULL) });
}
