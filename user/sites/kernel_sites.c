/* Gives kernel functions, and spans in them, their sites. */
#include "sites/kernel_sites.h"

#include "binary/kallsyms.h"
#include "binary/names.h"

const char *kernel_place(struct target *target, const struct symbol *own,
			 const symbol_list_t *pieces)
{
	const char *problem = kernel_refusal(own);

	target->module = own->file;
	if (problem)
		return problem;
	EACH (piece, *pieces) {
		const struct symbol *symbol = *piece;
		struct name_parts parts = name_split(symbol->name);
		bool unique = kernel_is_unique(symbol->name);
		struct probe_site site = { symbol->address, unique ? symbol->name : NULL, {} };

		if (parts.cold || (!target->named && !kernel_is_traceable(symbol->name)))
			continue;
		if (!unique && kernel_hides_addresses())
			return "it shares its name, and kernel.kptr_restrict hides its address";
		site.site.flags =
			SITE_KERNEL | SITE_HIJACKED | SITE_ENTER | (parts.part ? SITE_PART : 0);
		APPEND(target->sites, site);
		site.site.flags = SITE_KERNEL | SITE_LEAVE;
		APPEND(target->sites, site);
	}
	return target->sites.count ? NULL : "the kernel was built not to trace it";
}

const char *kernel_adopt(struct target *target)
{
	uint64_t shift = target->object ? target->object->shift : 0;

	target->object = NULL;
	EACH (site, target->sites) {
		const struct symbol *symbol = symbols_at(kernel_symbols(), site->address += shift);
		const char *problem =
			symbol ? kernel_refusal(symbol) : "it is not in the running kernel";

		if (problem)
			return problem;
		target->module = symbol->file;
		site->site.flags |= SITE_KERNEL;
		site->site.trap = TRAP_KERNEL_SITE;
	}
	return NULL;
}
