/* Maps an object's trampolines, and sets the gates that they lead to. */
#include "hook_fix.h"
#include "runtime/hooks/internal.h"

enum {
#ifdef __x86_64__
	REACH = INT32_MAX,
#else
	REACH = (1 << 27) - 4,
#endif
	STEP = 1 << 20,
	LARGEST_PAGE = 1 << 16
};

void (*gates[HOOK_GATES])(void);

static bool is_within_reach(uint64_t at, uint64_t size, uint64_t low, uint64_t high)
{
	return (at + size > high ? at + size : high) - (at < low ? at : low) <= REACH;
}

static char *map_at(uint64_t at, uint64_t size)
{
	return map_memory(at, size, PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED_NOREPLACE : 0), -1);
}

/* Below the object if it can, or else as far above as it can, where the heap has room to grow. */
static char *map_near(uint64_t low, uint64_t high, uint64_t size)
{
	char *code = map_at(0, size);

	if (!code || is_within_reach((uintptr_t)code, size, low, high))
		return code;
	SYS(munmap, (long)code, (long)size);
	for (uint64_t at = (low - size) & -LARGEST_PAGE;
	     at >= LARGEST_PAGE && at < low && is_within_reach(at, size, low, high); at -= STEP)
		if ((code = map_at(at, size)))
			return code;
	for (uint64_t at = (low + REACH - size) & -LARGEST_PAGE; at > high; at -= STEP)
		if ((code = map_at(at, size)))
			return code;
	return NULL;
}

/* Their page stays writable, as a program that forbids the clock may forbid mprotect() too. */
static void write_gates(char *trampolines)
{
	for (int i = 0; i < HOOK_GATES; i++)
		STORE(((void (**)(void))trampolines)[i], gates[i]);
}

static bool write_trampolines(const struct hook_object *object, char *code, uint64_t base)
{
	const struct hook_fixup *fixups = shared(object->fixups);

	__builtin_memcpy(code, shared(object->code), object->code_size);
	write_gates(code);
	((bool **)code)[HOOK_UNJUMPED] = process.unjumped;
	for (uint32_t i = 0; i < object->fixup_count; i++)
		hook_fix(code + fixups[i].at, (uintptr_t)code + fixups[i].at, fixups[i].kind,
			 base + fixups[i].to);
	__builtin___clear_cache(code, code + object->code_size);
	return !SYS(mprotect, (long)code + process.plan.page, object->code_size - process.plan.page,
		    PROT_READ | PROT_EXEC);
}

char *trampolines_map(const struct hook_object *object, uint64_t base, enum hook_failure *failure)
{
	char *code = map_near(base, base + object->high - object->low, object->code_size);

	*failure = !code				   ? FAILED_NO_PLACE
		   : write_trampolines(object, code, base) ? FAILED_NOT
							   : FAILED_FORBIDDEN;
	return code;
}

void trampolines_avoid_clock(void)
{
	gates[GATE_ENTRY] = gates[GATE_EXIT] = plain_gate;
	for (uint32_t i = 0; i < process.plan.objects; i++)
		if (process.trampolines[i])
			write_gates(process.trampolines[i]);
}

/* Only those of the site's object, as another thread may be unloading any other. */
void trampolines_close(const struct hook_site *site)
{
	void (**own)(void) = (void (**)(void))process.trampolines[site->object];

	for (int i = 0; own && !(site->flags & SITE_CALIBRATION) && i < GATE_SERVICE; i++)
		STORE(own[i], NULL);
}

bool trampolines_find(uint64_t address, struct found_object *found)
{
	for (uint32_t i = 0; i < process.plan.objects; i++) {
		const struct hook_object *object = &process.hooks->objects[i];
		char *code = process.trampolines[i];

		if (code && address - (uintptr_t)code < object->code_size) {
			*found = (struct found_object){ 0, code, code + object->code_size, NULL,
							code + object->unwind_at };
			return true;
		}
	}
	return false;
}
