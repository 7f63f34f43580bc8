#include "decode/ifunc.h"

#include <dlfcn.h>
#include <link.h>
#include <sys/stat.h>

#include "binary/cfi.h"

/* Where the symbol leads in funcstat itself, if that has loaded the same file. */
static bool resolve_here(const struct object *object, const struct symbol *symbol,
			 uint64_t *address)
{
	void *handle = dlopen(object->path, RTLD_LAZY | RTLD_NOLOAD), *function = NULL;
	struct link_map *map = NULL;
	struct stat status;

	if (!handle)
		return false;
	if (!dlinfo(handle, RTLD_DI_LINKMAP, &map) && !stat(map->l_name, &status) &&
	    status.st_dev == object->device && status.st_ino == object->inode)
		function = symbol->version ? dlvsym(handle, symbol->name, symbol->version)
					   : dlsym(handle, symbol->name);
	if (function)
		*address = (uintptr_t)function - map->l_addr;
	dlclose(handle);
	return function;
}

static void add_implementation(struct outline *outline, uint64_t address)
{
	struct range range = function_range(outline->object, address);

	if (range.end && range.start == address && !outline_piece_at(outline, address))
		outline_add(outline, range, true, false);
}

/* Running another's resolver as root is no option, so take every function that it mentions. */
static void add_candidates(struct outline *outline, const struct body *resolver)
{
	const struct insn *pages[32] = {};

	EACH (insn, resolver->insns) {
		if (insn->page)
			pages[insn->sum.to] = insn;
		else if (insn->sum.adds && pages[insn->sum.from])
			add_implementation(outline,
					   pages[insn->sum.from]->refers + insn->sum.addend);
		else if (insn->refers && !insn->loads)
			add_implementation(outline, insn->refers);
	}
}

const char *ifunc_outline(struct outline *outline, const struct symbol *symbol, bool as_here)
{
	struct body resolver;
	uint64_t address;

	if (resolve_here(outline->object, symbol, &address)) {
		if (!object_offset(outline->object, address))
			return "it runs in the vDSO, where no probe can go";
		if (as_here)
			add_implementation(outline, address);
	}
	if (outline->pieces.count)
		return NULL;
	body_read(&resolver, outline->object, function_range(outline->object, symbol->address));
	add_candidates(outline, &resolver);
	body_free(&resolver);
	return outline->pieces.count ? NULL
				     : "it is an IFUNC, and its resolver does not show what it "
				       "picks. Name the implementation";
}
