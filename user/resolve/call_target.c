/* Finds the function that a call leads to, as the dynamic loader would. */
#include "resolve/call_target.h"

#include <string.h>

#include "binary/cfi.h"
#include "decode/plt.h"
#include "process/loader.h"

static bool find_export(struct object *object, struct call_target *found)
{
	if (!object)
		return false;
	EACH (symbol, object_symbols(object)->all) {
		if (symbol->exported && !symbol->version && symbol->kind != SYMBOL_DATA &&
		    !strcmp(symbol->name, found->name)) {
			*found = (struct call_target){ object, symbol, found->name };
			return true;
		}
	}
	return false;
}

/* In the dynamic loader's order. */
static struct call_target find_import(struct resolver *resolver, struct object *caller,
				      const char *name)
{
	const struct program *program = resolver_program_of(resolver, caller);
	struct call_target found = { .name = name, .problem = "no library has it" };

	EACH (object, program->objects)
		if (find_export(*object, &found))
			return found;
	if (find_export(caller, &found))
		return found;
	EACH (needed, caller->needed)
		if (find_export(loader_find_needed(&resolver->catalog, program, caller, *needed),
				&found))
			break;
	return found;
}

/* Debug symbols give its resolver a second name, as a plain function. */
static const struct symbol *ifunc_at(struct object *object, uint64_t address)
{
	EACH (symbol, object_symbols(object)->all)
		if (symbol->address == address && symbol->kind == SYMBOL_IFUNC)
			return symbol;
	return NULL;
}

struct call_target call_target_find(struct resolver *resolver, struct object *object, uint64_t to,
				    uint64_t slot)
{
	struct plt_target link = plt_target_of(object, to, slot);

	if (link.name)
		return find_import(resolver, object, link.name);
	if (!to && !link.resolver)
		return (struct call_target){};
	const struct symbol *symbol =
		link.resolver ? ifunc_at(object, link.resolver) : function_at(object, to);

	if (symbol && (link.resolver || symbol->address == to))
		return (struct call_target){ object, symbol };
	return (struct call_target){
		.problem = "neither a symbol nor the unwind tables have a function there"
	};
}
