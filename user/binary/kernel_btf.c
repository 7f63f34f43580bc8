/* Loads the kernel's BTF once, and finds per-CPU variables in it. */
#include "binary/kernel_btf.h"

#include <string.h>

#include "support/array.h"

const struct btf *kernel_btf(const char *module)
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

int64_t per_cpu_offset(const char *name)
{
	const struct btf *btf = kernel_btf(NULL);
	int id = btf ? btf__find_by_name_kind(btf, ".data..percpu", BTF_KIND_DATASEC) : -1;

	if (id < 0)
		return -1;
	const struct btf_type *section = btf__type_by_id(btf, id);
	const struct btf_var_secinfo *places = btf_var_secinfos(section);

	for (int i = 0; i < btf_vlen(section); i++) {
		const struct btf_type *variable = btf__type_by_id(btf, places[i].type);

		if (!strcmp(btf__name_by_offset(btf, variable->name_off), name))
			return places[i].offset;
	}
	return -1;
}
