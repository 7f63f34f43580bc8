/* Writes an expression for each of a function's parameters. */
#include "value/arguments.h"

#include "support/text.h"
#include "value/compile.h"

enum {
	MOST_MEMBERS = 4
};

/* What is not const is often a buffer that has yet to be filled. */
static bool is_text(struct type *type)
{
	return is_text_slice(type) || (type->kind == TYPE_POINTER && type->inner->is_const &&
				       !strcmp(type->inner->name, "const char"));
}

static void add(arguments_t *arguments, const char *name, const char *text, struct type *type)
{
	APPEND(*arguments,
	       { xstrdup(name), is_text(type) ? concat("str(", text, ")", NULL) : xstrdup(text) });
}

static void add_parameter(arguments_t *arguments, const char *name, const char *text,
			  struct type *type)
{
	struct type *value = type_open(type->is_reference ? type->inner : type);

	if (value->kind != TYPE_RECORD || is_text(value)) {
		add(arguments, name, text, value);
		return;
	}
	for (size_t i = 0; i < value->members.count && i < MOST_MEMBERS; i++) {
		const struct member *member = &value->members.at[i];
		SCOPED char *own_name = concat(name, ".", member->name, NULL),
			    *own_text = concat(text, ".", member->name, NULL);

		if (member->name && (member->type->kind != TYPE_RECORD || is_text(member->type)))
			add(arguments, own_name, own_text, member->type);
	}
}

arguments_t arguments_of(const struct signature *signature, const struct parameter *result)
{
	arguments_t arguments = {};

	for (size_t i = 0; i < signature->declared; i++) {
		const struct parameter *parameter = &signature->parameters.at[i];
		SCOPED char *position = formatted("arg%zu", i);
		const char *name = parameter->name && *parameter->name ? parameter->name : position;
		bool by_name = starts_with(name, "arg") || parameter->follows_gap;

		add_parameter(&arguments, name, by_name ? name : position, parameter->type);
	}
	if (result->type->kind != TYPE_VOID)
		add_parameter(&arguments, "retval", "retval", result->type);
	return arguments;
}

size_t arguments_count_texts(const arguments_t *arguments)
{
	size_t texts = 0;

	EACH (argument, *arguments)
		texts += starts_with(argument->text, "str(");
	return texts;
}

void arguments_free(arguments_t *arguments)
{
	EACH (argument, *arguments) {
		free(argument->name);
		free(argument->text);
	}
	free(arguments->at);
}
