/* Finds a thread's own state by its thread pointer. */
#include "runtime/hooks/internal.h"

enum {
	SLOT_BITS = 15,
	LOOKS = 64
};

/* A thread that has the stack of an earlier one has its pointer too, but not its id. */
struct slot {
	uint64_t pointer;
	uint32_t id;
	struct locals own;
};

static struct slot *slots[1 << SLOT_BITS];
static struct slot overflow;

static struct slot *slot_new(uint64_t pointer, uint32_t id)
{
	struct slot *slot = take_own(sizeof(*slot));

	if (slot)
		*slot = (struct slot){ pointer, id, { .process = UINT32_MAX } };
	return slot;
}

static __attribute__((noinline)) struct locals *settle(uint64_t pointer, uint32_t id)
{
	for (uint32_t look = 0; look < LOOKS; look++) {
		struct slot **place =
			&slots[(spread_bits(pointer, SLOT_BITS) + look) % (1 << SLOT_BITS)];

		if (!LOAD(*place))
			SWAP_IF(*place, NULL, slot_new(pointer, id));
		struct slot *slot = LOAD(*place);

		if (!slot)
			break;
		if (slot->pointer != pointer)
			continue;
		if (slot->id != id) {
			slot->own = (struct locals){ .process = UINT32_MAX };
			STORE(slot->id, id);
		}
		return &slot->own;
	}
	return &overflow.own;
}

struct locals *injected_local(void)
{
	uint64_t pointer = thread_pointer();
	uint32_t id = *(const uint32_t *)(pointer + process.injection->id_offset);
	struct slot *slot = slots[spread_bits(pointer, SLOT_BITS)];

	return RARELY(!slot || slot->pointer != pointer || slot->id != id) ? settle(pointer, id)
									   : &slot->own;
}

bool thread_is_welcome(uint32_t tid)
{
	const struct injection *injection = process.injection;
	struct locals *own = injected_local();
	bool named = !injection->thread_count || own->process != FIRST_PROCESS;

	for (uint32_t i = 0; i < injection->thread_count; i++)
		named |= injection->threads[i % INJECTION_THREADS] == tid;
	own->refusal = named ? REASON_NO_ROOM : MEASURED;
	/* The thread may have set a signal stack long before the hooks came. */
	if (own != &overflow.own && !process.sealed)
		see_signal_stack();
	return named && own != &overflow.own;
}
