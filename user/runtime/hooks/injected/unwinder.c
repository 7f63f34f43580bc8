/* Answers for the runtime and the trampolines, when libgcc asks libc for an unwind table. */
#include "runtime/hooks/injected/injected.h"

/* The lookup then goes on with an address that libc knows, and its result is ignored. */
void unwinder_answer(const struct hit *hit)
{
	static uint64_t unwanted[32];
	struct hit *question = (struct hit *)hit;
	struct found_object *found = (struct found_object *)hit->second;
	char *injection = (char *)process.injection;

	if (hit->first - (uintptr_t)injection < INJECTION_SIZE)
		*found = (struct found_object){ 0, injection, injection + INJECTION_SIZE, NULL,
						(void *)process.injection->unwind_table };
	else if (!trampolines_find(hit->first, found))
		return;
	const struct hook_site *site = &process.sites[(uint32_t)hit->site];
	const struct hook_object *object = &process.hooks->objects[site->object];

	question->first = process.bases[site->object] +
			  ((const struct hook_patch *)planned(object->patches))->at;
	question->second = (uintptr_t)unwanted;
}
