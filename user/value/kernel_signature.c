/* The signature of a kernel function or a tracepoint, from BTF. */
#include "binary/kallsyms.h"
#include "binary/kernel_btf.h"
#include "binary/names.h"
#include "counter/tracepoint.h"
#include "support/system.h"
#include "value/signature.h"

#define CLONE "the compiler made a clone of the function, and BTF does not say how that is called"

static struct signature read_prototype(struct types *pool, const struct btf *btf, int function)
{
	const struct btf_type *prototype =
		btf__type_by_id(btf, btf__type_by_id(btf, function)->type);
	struct signature signature = { .result.type = type_from_btf(pool, btf, prototype->type),
				       .typed = true };

	for (int i = 0; i < btf_vlen(prototype); i++) {
		const struct btf_param *parameter = &btf_params(prototype)[i];

		signature.variadic = !parameter->type;
		if (parameter->type)
			APPEND(signature.parameters,
			       { btf__name_by_offset(btf, parameter->name_off),
				 type_from_btf(pool, btf, parameter->type) });
	}
	signature_place(&signature, CONVENTION_C);
	return signature;
}

struct signature signature_of_kernel(struct types *pool, const char *symbol, const char *module)
{
	const struct btf *btf = kernel_btf(module);
	struct name_parts parts = name_split(symbol);
	SCOPED char *name = xstrndup(symbol, parts.length);
	/* BTF goes by names alone, so of namesakes it describes any one. */
	int function = btf && kernel_is_unique(symbol)
			       ? btf__find_by_name_kind(btf, name, BTF_KIND_FUNC)
			       : -1;
	struct signature signature = function < 0 ? signature_untyped(pool, CONVENTION_C)
						  : read_prototype(pool, btf, function);

	if (parts.clone) {
		signature_lose_arguments(&signature, CLONE);
		parameter_lose(&signature.result, CLONE);
	}
	return signature;
}

/* The arguments are an array of words, whose indexes stand in for registers. */
static void add_word(struct signature *signature, const char *name, struct type *type)
{
	struct parameter *parameter = APPEND(signature->parameters, { name, type });

	APPEND(parameter->parts, { 0, sizeof(uint64_t), .base = (int)signature->declared++ });
}

/* Takes a declaration such as "const char * buf". */
static struct type *type_spelled(struct types *pool, const char *text)
{
	static const char *const words[] = { "struct", "union", "enum" };
	static const int kinds[] = { BTF_KIND_STRUCT, BTF_KIND_UNION, BTF_KIND_ENUM };
	const struct btf *btf = kernel_btf(NULL);
	const char *start = text + (starts_with(text, "const ") ? strlen("const ") : 0);
	size_t length = strchr(start, '*') ? strcspn(start, "*") - 1
					   : (size_t)(strrchr(start, ' ') - start);
	SCOPED char *name = xstrndup(start, length);
	int id = btf__find_by_name_kind(btf, name, BTF_KIND_TYPEDEF);

	id = id > 0 ? id
		    : btf__find_by_name_kind(btf, strcmp(name, "unsigned") ? name : "unsigned int",
					     BTF_KIND_INT);
	for (size_t i = 0; i < ARRAY_SIZE(words); i++)
		if (starts_with(name, words[i]) && name[strlen(words[i])] == ' ')
			id = btf__find_by_name_kind(btf, name + strlen(words[i]) + 1, kinds[i]);
	/* BTF spells the kinds of long in its own way. */
	struct type *type = id > 0 ? type_from_btf(pool, btf, id)
				   : type_integer(pool, sizeof(long), !strstr(name, "unsigned"));

	for (const char *star = start; (star = strchr(star, '*')); star++)
		type = type_pointer(pool, type);
	return type;
}

static void read_format(struct signature *signature, struct types *pool, const char *tracepoint)
{
	SCOPED_FILE *file = tracepoint_open_format(tracepoint);
	SCOPED char *line = NULL;

	for (size_t size = 0; file && getline(&line, &size, file) > 0;) {
		char declaration[256];
		const char *name = sscanf(line, " field:%255[^;]", declaration) == 1
					   ? strrchr(declaration, ' ')
					   : NULL;

		if (name && !starts_with(name, " common_") && !starts_with(name, " __"))
			add_word(signature, *APPEND(pool->names, xstrdup(name + 1)),
				 type_spelled(pool, declaration));
	}
}

struct signature signature_of_tracepoint(struct types *pool, const char *tracepoint)
{
	SCOPED char *name = concat("__traceiter_", strchr(tracepoint, ':') + 1, NULL);
	const struct symbol *symbol = symbols_named(kernel_symbols(), name);
	const struct btf *btf = kernel_btf(symbol ? symbol->file : NULL);
	int function = btf ? btf__find_by_name_kind(btf, name, BTF_KIND_FUNC) : -1;
	struct signature signature = { .result.type = type_from_btf(pool, kernel_btf(NULL), 0),
				       .typed = true };

	if (tracepoint_is_system_call(tracepoint))
		read_format(&signature, pool, tracepoint);
	if (function < 0)
		return signature;
	const struct btf_type *prototype =
		btf__type_by_id(btf, btf__type_by_id(btf, function)->type);

	/* The first is for the kernel's own use. */
	for (int i = 1; i < btf_vlen(prototype); i++)
		add_word(&signature, btf__name_by_offset(btf, btf_params(prototype)[i].name_off),
			 type_from_btf(pool, btf, btf_params(prototype)[i].type));
	return signature;
}
