/* A kernel function's signature, from BTF. */
#include <bpf/btf.h>

#include "binary/kallsyms.h"
#include "binary/names.h"
#include "value/signature.h"

#define CLONE "the compiler made a clone of the function, and BTF does not say how that is called"

/* Types point into it, so it stays until funcstat ends. */
static const struct btf *btf_of(const char *module)
{
	static struct btf *kernel;
	static ARRAY(struct {
		const char *name;
		struct btf *btf;
	}) modules;

	kernel = kernel ?: btf__load_vmlinux_btf();
	if (!module || !kernel)
		return kernel;
	EACH (known, modules)
		if (!strcmp(known->name, module))
			return known->btf;
	return APPEND(modules, { module, btf__load_module_btf(module, kernel) })->btf;
}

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
	const struct btf *btf = btf_of(module);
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
