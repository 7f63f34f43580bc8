/* Maps an object's trampolines, and sets the gates that they lead to. */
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

/* funcstat writes the code of a running process, which thus needs no permission to do so itself. */
static char *map_at(uint64_t at, uint64_t size)
{
	return map_memory(at, size, PROT_READ | (process.injection ? PROT_EXEC : PROT_WRITE),
			  MAP_PRIVATE | MAP_ANONYMOUS | (at ? MAP_FIXED_NOREPLACE : 0), -1);
}

/* Below the object if it can, or else as far above as it can, so that the heap can still grow. */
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

char *trampolines_map(const struct hook_object *object, uint64_t base)
{
	return map_near(base, base + object->high - object->low, object->code_size);
}

void trampolines_open(char *code)
{
	write_gates(code);
	((bool **)code)[HOOK_UNJUMPED] = process.unjumped;
	((struct hook_tally ***)code)[HOOK_SLOTS] = process.slots;
	((int64_t *)code)[HOOK_LOCAL] = process.injection
						? process.injection->id_offset
						: (int64_t)((uintptr_t)&local - thread_pointer());
}

/* The kernel counts its uprobes in the same words. */
void semaphores_change(const struct hook_object *object, uint64_t base, int change)
{
	const uint32_t *places = planned(object->semaphores);

	for (uint32_t i = 0; i < object->semaphore_count; i++)
		FETCH_ADD(*(uint16_t *)(base + places[i]), change);
}

void trampolines_choose_gates(void)
{
	gates[GATE_PLAIN] = gates[GATE_SERVICE] = plain_gate;
	gates[GATE_ENTRY] = process.clockless	  ? plain_gate
			    : process.careful	  ? careful_entry_gate
			    : process.plan.budget ? sampled_entry_gate
						  : entry_gate;
	gates[GATE_EXIT] = process.clockless || process.careful ? plain_gate
			   : process.plan.budget		? sampled_exit_gate
								: exit_gate;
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
