/* Finds the implementations that an IFUNC resolver can choose. */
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

static void add_implementation(struct function_code *code, uint64_t address)
{
	struct range range = function_range(code->object, address);

	if (range.end && range.start == address && !code_piece_at(code, address))
		code_add(code, range, true, false);
}

/* funcstat must not run a foreign resolver as root, so take every function that it mentions. */
static void add_candidates(struct function_code *code, const struct body *resolver)
{
	const struct insn *pages[32] = {};

	EACH (insn, resolver->insns) {
		if (insn->page)
			pages[insn->sum.to] = insn;
		else if (insn->sum.adds && pages[insn->sum.from])
			add_implementation(code, pages[insn->sum.from]->refers + insn->sum.addend);
		else if (insn->refers && !insn->loads)
			add_implementation(code, insn->refers);
	}
}

const char *ifunc_decode(struct function_code *code, const struct symbol *symbol, bool as_here)
{
	struct body resolver;
	uint64_t address;

	if (resolve_here(code->object, symbol, &address)) {
		if (!object_offset(code->object, address))
			return "it runs in the vDSO, where no probe can go";
		if (as_here)
			add_implementation(code, address);
	}
	if (code->pieces.count)
		return NULL;
	body_read(&resolver, code->object, function_range(code->object, symbol->address));
	add_candidates(code, &resolver);
	body_free(&resolver);
	return code->pieces.count ? NULL
				  : "it is an IFUNC, and its resolver does not show what it "
				    "picks. Name the implementation";
}
