/* Names a call by its function, or else by its line or its offset. */
#include "backend/callers.h"

#include <inttypes.h>

#include "binary/cfi.h"
#include "binary/kernel_code.h"
#include "decode/body.h"
#include "sites/line_sites.h"

static char *call_offset(struct location place)
{
	const struct symbol *symbol = place.symbol;
	uint64_t start = place.address + 1;
	struct body body = {};

	if (body_read(&body, place.object ?: kernel_object(),
		      (struct range){ symbol->address, symbol->address + symbol->size }))
		EACH (insn, body.insns)
			start = insn_end(insn) == place.address + 1 ? insn->address : start;
	body_free(&body);
	SCOPED char *name = location_name(&place);

	return formatted("%s+%#" PRIx64, name, start - symbol->address);
}

static char *callsite_name(struct location place)
{
	struct object *object = place.object
					?: is_kernel_address(place.address) ? kernel_debug_object()
									    : NULL;
	struct statement line =
		object ? lines_at(object, place.address - object->shift) : (struct statement){};

	if (line.file)
		return formatted("%s:%d", lbasename(line.file), line.line);
	if (place.object && !place.symbol)
		place.symbol = function_at(place.object, place.address);
	return place.symbol ? call_offset(place) : location_name(&place);
}

struct label label_of_call(const char *key, struct location place)
{
	return (struct label){ SPLIT_CALLER, strcmp(key, CALLSITE) ? location_name(&place)
								   : callsite_name(place) };
}
