/* Answers for the runtime and the trampolines, when libgcc asks libc for an unwind table. */
#include "runtime/hooks/internal.h"

/* The question then goes on with an address that libc knows, and its answer is thrown away. */
void serve_own(__attribute__((unused)) enum hook_service service, const struct hit *hit)
{
	static uint64_t unwanted[32];
	struct hit *question = (struct hit *)hit;
	struct found_object *found = (struct found_object *)hit->second;
	char *room = (char *)process.room;

	if (hit->first - (uintptr_t)room < ROOM_SIZE)
		*found = (struct found_object){ 0, room, room + ROOM_SIZE, NULL,
						(void *)process.room->unwind_table };
	else if (!trampolines_find(hit->first, found))
		return;
	const struct hook_site *site = &process.sites[(uint32_t)hit->site];
	const struct hook_object *object = &process.hooks->objects[site->object];

	question->first = process.bases[site->object] +
			  ((const struct hook_patch *)planned(object->patches))->at;
	question->second = (uintptr_t)unwanted;
}
