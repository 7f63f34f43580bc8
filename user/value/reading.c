/* Turns the slots of a call into labels and values. */
#include <arpa/inet.h>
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

static struct label read_value(const struct query *query, const struct binding *binding,
			       struct compiled compiled, const struct given *given)
{
	uint64_t number = given->slots[compiled.slot], second = given->slots[compiled.second];
	char address[INET6_ADDRSTRLEN];

	if (!compiled.slot || !is_known(given, compiled.slot) || !is_known(given, compiled.second))
		return label_of_text(NULL);
	if (!compiled.type)
		return read_text(&binding->formula.operations[compiled.slot], given);
	if (compiled.notation >= NOTATION_IPV4)
		return label_of_text(xstrdup(
			inet_ntop(compiled.notation == NOTATION_IPV4 ? AF_INET : AF_INET6,
				  (uint64_t[]){ number, second }, address, sizeof(address))));
	char *symbol = compiled.notation == NOTATION_SYMBOL && query->symbolizer
			       ? symbolizer_name(query->symbolizer, (pid_t)second, number)
			       : NULL;

	if (symbol)
		return label_of_text(symbol);
	/* As text, since many readers of JSON keep only 53 bits of a number. */
	if (compiled.type->kind == TYPE_POINTER || compiled.notation == NOTATION_SYMBOL)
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
			APPEND(labels, read_value(query, binding, output->compiled, given));
	while (labels.count < query->by.count)
		APPEND(labels, label_of_text(NULL));
	return labels;
}

void query_show(const struct query *query, const struct given *given, struct traced_call *call)
{
	const struct binding *binding = binding_of(query, given);

	EACH (output, binding->outputs)
		APPEND(call->shown,
		       { xstrdup(output->name), read_value(query, binding, output->compiled, given),
			 output->is_label });
	if (binding->formula.decides || call->record->role == ROLE_INNER)
		return;
	EACH (expression, query->by)
		APPEND(call->shown, { xstrdup(expression->text), label_of_text(NULL), true });
	EACH (expression, query->show)
		APPEND(call->shown, { xstrdup(expression->text), label_of_text(NULL) });
}

void query_set_process(const struct query *query, struct given *given, pid_t pid)
{
	EACH (output, binding_of(query, given)->outputs)
		if (output->compiled.notation == NOTATION_SYMBOL)
			given->slots[output->compiled.second] = pid;
}
