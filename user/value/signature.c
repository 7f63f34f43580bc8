/* Makes, prints and frees signatures. */
#include "value/signature.h"

struct signature signature_untyped(struct types *pool, enum convention convention)
{
	struct signature signature = { .result.type = type_integer(pool, sizeof(int64_t), true),
				       .variadic = true };

	signature_place(&signature, convention);
	return signature;
}

void parameter_lose(struct parameter *parameter, const char *problem)
{
	parameter->parts.count = 0;
	parameter->indirect = false;
	parameter->problem = problem;
}

void signature_lose_arguments(struct signature *signature, const char *problem)
{
	EACH (parameter, signature->parameters)
		parameter_lose(parameter, problem);
	if (signature->result.indirect)
		parameter_lose(&signature->result, problem);
}

static char *declaration(const struct type *type, const char *name)
{
	bool joins = !*name || (*type->name && strchr("*&", type->name[strlen(type->name) - 1]));

	return concat(type->name, joins ? "" : " ", name, NULL);
}

char *signature_spell(const struct signature *signature, const char *name)
{
	SCOPED char *head = declaration(signature->result.type, name);
	char *text = concat(head, "(", NULL);

	for (size_t i = 0; i < signature->declared; i++) {
		const struct parameter *parameter = &signature->parameters.at[i];
		SCOPED char *own = declaration(parameter->type, parameter->name ?: "");

		text = reconcat(text, text, i ? ", " : "", own, NULL);
	}
	return reconcat(text, text,
			!signature->variadic  ? ""
			: signature->declared ? ", ..."
					      : "...",
			")", NULL);
}

void signature_free(struct signature *signature)
{
	EACH (parameter, signature->parameters)
		free(parameter->parts.at);
	free(signature->parameters.at);
	free(signature->result.parts.at);
}
