/*
 * What the runtime does in a running process while the program's threads go on. Each step leaves
 * the code as it was, and is recorded in the injection, so nothing depends on funcstat staying
 * alive.
 */
#include <sys/socket.h>

#include "runtime/hooks/internal.h"

/* funcstat holds this thread after socketpair(), and sends its descriptors meanwhile. */
static long receive_memories(struct injection *injection)
{
	long error =
		SYS(socketpair, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, (long)injection->sockets);
	int fds[HOOK_MEMORIES];

	if (error)
		return error;
	error = control_receive(injection->sockets[0], MSG_DONTWAIT, fds)
			?: process_join(fds, (struct unforked *)((char *)injection +
								 INJECTION_UNFORKED));
	injection->memory = (uintptr_t)process.hooks;
	for (int i = 0; i < HOOK_MEMORIES; i++)
		SYS(close, fds[i]);
	SYS(close, injection->sockets[0]);
	SYS(close, injection->sockets[1]);
	return error;
}

static bool move_page(uint64_t from, uint64_t to, int flags)
{
	return SYS(mremap, (long)from, process.plan.page, process.plan.page,
		   MREMAP_MAYMOVE | MREMAP_FIXED | flags, (long)to) > 0;
}

static uint64_t place_of_page(const struct hook_object *object, const struct injected_object *own,
			      uint64_t index)
{
	return own->base + ((const uint32_t *)planned(object->pages))[index];
}

static bool is_as_in_file(const struct hook_object *object, const struct injected_object *own,
			  uint64_t index)
{
	const uint64_t *page = (const uint64_t *)place_of_page(object, own, index),
		       *file = (const uint64_t *)((const char *)planned(object->page_bytes) +
						  index * process.plan.page);

	for (size_t i = 0; i < process.plan.page / sizeof(*page); i++)
		if (page[i] != file[i])
			return false;
	return true;
}

static bool map_fixed(uint64_t at, size_t size, int protection)
{
	return map_memory(at, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1);
}

/*
 * Maps an object's trampolines, and a place to park its original pages, followed by their copies.
 */
static enum hook_failure make_places(const struct hook_object *object, struct injected_object *own)
{
	size_t page = process.plan.page;

	own->code_size = object->code_size;
	own->code = (uintptr_t)trampolines_map(object, own->base);
	if (!own->code || !map_fixed(own->code, page, PROT_READ | PROT_WRITE))
		return FAILED_NO_PLACE;
	__builtin_memcpy((char *)own->code, planned(object->code), page);
	trampolines_open((char *)own->code);
	own->parked_size = 2 * page * object->page_count;
	own->parked = (uintptr_t)map_memory(0, own->parked_size, PROT_READ | PROT_EXEC,
					    MAP_PRIVATE | MAP_ANONYMOUS, -1);
	return own->parked ? FAILED_NOT : FAILED_NO_PLACE;
}

static void join(struct injection *injection)
{
	process.injection = injection;
	process.files = injection->files;
	if ((injection->error = (int)-receive_memories(injection)))
		return;
	process.plan.only_pid = process.plan.only_pid ? SYS(getpid) : 0;
	for (uint32_t i = 0; !injection->failure && i < process.plan.objects; i++) {
		if ((process.bases[i] = injection->objects[i].base))
			injection->failure =
				make_places(&process.hooks->objects[i], &injection->objects[i]);
		process.trampolines[i] = (char *)injection->objects[i].code;
	}
	injection->placed = !injection->failure;
}

/* Copies take the place of the pages that will be patched, so that no uprobe can land in a hook. */
static enum hook_failure replace_pages(const struct hook_object *object,
				       struct injected_object *own)
{
	size_t page = process.plan.page, size = object->page_count * page;

	/* No move leaves a hole, which the program could have filled by the time of munmap(). */
	for (uint64_t i = 0; i < object->page_count; i++) {
		uint64_t place = place_of_page(object, own, i);

		if (!is_as_in_file(object, own, i))
			return FAILED_CHANGED;
		if (!move_page(place, own->parked + i * page, MREMAP_DONTUNMAP))
			return FAILED_FORBIDDEN;
		own->parked_count++;
		if (!move_page(own->parked + size + i * page, place, MREMAP_DONTUNMAP))
			return FAILED_FORBIDDEN;
	}
	own->parked_size = size;
	SYS(munmap, (long)(own->parked + size), (long)size);
	return FAILED_NOT;
}

static void replace(struct injection *injection)
{
	for (uint32_t i = 0; !injection->failure && i < process.plan.objects; i++)
		if (injection->objects[i].base)
			injection->failure =
				replace_pages(&process.hooks->objects[i], &injection->objects[i]);
	injection->joined = !injection->failure;
}

/* A child has the descriptors of its parent's threads too. */
static void close_counters(struct injection *injection)
{
	if (!injection->quiescent || injection->counters_closed)
		return;
	for (struct thread *thread = process.last_thread; thread; thread = thread->previous)
		counters_close(&thread->counters, thread->process == process.unforked->number,
			       true);
	injection->counters_closed = true;
}

/* Another thread can fork after any step, and the child goes on from what the record says. */
static void restore_pages(const struct hook_object *object, struct injected_object *own)
{
	uint64_t parked = own->parked;

	for (; own->base && own->parked_count; own->parked_count--) {
		uint64_t last = own->parked_count - 1;

		if (is_as_in_file(object, own, last))
			move_page(parked + last * process.plan.page,
				  place_of_page(object, own, last), MREMAP_DONTUNMAP);
	}
	if (!parked)
		return;
	/* What a child is left with must not look like a second copy of the file. */
	map_fixed(parked, own->parked_size, PROT_NONE);
	own->parked = own->parked_count = 0;
	SYS(munmap, (long)parked, (long)own->parked_size);
}

static void withdraw(struct injection *injection)
{
	for (uint32_t i = 0; i < process.plan.objects; i++)
		restore_pages(&process.hooks->objects[i], &injection->objects[i]);
	close_counters(injection);
	injection->withdrawn = true;
}

/* The record goes first, as a child that is forked in between must not unmap anything twice. */
static void vacate(struct injection *injection)
{
	withdraw(injection);
	injection->magic = 0;
	for (uint32_t i = 0; i < process.plan.objects; i++)
		if (injection->objects[i].code)
			SYS(munmap, (long)injection->objects[i].code,
			    (long)injection->objects[i].code_size);
	pools_unmap();
	if (process.run_counters)
		SYS(munmap, (long)process.run_counters, (long)run_counters_size(&process.plan));
	if (injection->memory)
		SYS(munmap, (long)injection->memory, (long)injection->memory_size);
}

/* A running process loses its hooks. */
void exec_pass_on(__attribute__((unused)) const struct exec_call *call,
		  __attribute__((unused)) struct hook_exec *record)
{
}

uint32_t name_of_file(uint32_t file)
{
	return file;
}

/* The entry of the file. */
void run_remote_call(struct injection *injection, enum remote_call call);

void run_remote_call(struct injection *injection, enum remote_call call)
{
	if (call == REMOTE_JOIN)
		join(injection);
	else if (call == REMOTE_REPLACE)
		replace(injection);
	else if (call == REMOTE_WITHDRAW)
		withdraw(injection);
	else if (call == REMOTE_VACATE)
		vacate(injection);
	SYS(exit, 0);
}
