/*
 * What the runtime does in a running process while the program's threads go on. Each step leaves
 * the code as it was, and is recorded in the room, so nothing depends on funcstat staying alive.
 */
#include <errno.h>
#include <sys/socket.h>

#include "runtime/hooks/internal.h"

/* funcstat holds this thread after socketpair(), and sends its descriptor meanwhile. */
static long receive_memory(struct room *room)
{
	struct {
		uint64_t header[CMSG_LEN(0) / sizeof(uint64_t)];
		int fd;
	} rights = { .fd = -EPIPE };
	char byte;
	struct msghdr message = { .msg_iov = &(struct iovec){ &byte, 1 },
				  .msg_iovlen = 1,
				  .msg_control = &rights,
				  .msg_controllen = sizeof(rights) };
	long error = SYS(socketpair, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0, (long)room->sockets);

	if (error)
		return error;
	error = SYS(recvmsg, room->sockets[0], (long)&message, MSG_DONTWAIT | MSG_CMSG_CLOEXEC);
	SYS(close, room->sockets[0]);
	SYS(close, room->sockets[1]);
	return error < 0 ? error : message.msg_flags & MSG_CTRUNC ? -EMFILE : rights.fd;
}

static long map_hooks(struct room *room)
{
	long fd = receive_memory(room), size = (long)room->memory_size;

	if (fd < 0)
		return fd;
	long memory = SYS(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd);

	room->memory = memory < 0 ? 0 : memory;
	SYS(close, fd);
	if (memory < 0)
		return memory;
	SYS(madvise, memory, size, MADV_DONTDUMP);
	return 0;
}

static bool move_page(uint64_t from, uint64_t to, int flags)
{
	return SYS(mremap, (long)from, process.plan.page, process.plan.page,
		   MREMAP_MAYMOVE | MREMAP_FIXED | flags, (long)to) > 0;
}

static uint64_t place_of_page(const struct hook_object *object, const struct room_object *own,
			      uint64_t index)
{
	return own->base + ((const uint32_t *)shared(object->pages))[index];
}

static bool is_as_in_file(const struct hook_object *object, const struct room_object *own,
			  uint64_t index)
{
	const uint64_t *page = (const uint64_t *)place_of_page(object, own, index),
		       *file = (const uint64_t *)((const char *)shared(object->page_bytes) +
						  index * process.plan.page);

	for (size_t i = 0; i < process.plan.page / sizeof(*page); i++)
		if (page[i] != file[i])
			return false;
	return true;
}

/* Copies take the place of the pages that will be patched, so that no uprobe can land in a hook. */
static enum hook_failure replace_pages(const struct hook_object *object, struct room_object *own)
{
	size_t page = process.plan.page, size = object->page_count * page;
	char *parked = map_memory(0, 2 * size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
				  -1),
	     *copies = parked + size;
	enum hook_failure failure = FAILED_NOT;

	if (!parked)
		return FAILED_NO_PLACE;
	own->parked_size = size;
	own->parked = (uintptr_t)parked;
	__builtin_memcpy(copies, shared(object->page_bytes), size);
	__builtin___clear_cache(copies, copies + size);
	if (SYS(mprotect, (long)copies, (long)size, PROT_READ | PROT_EXEC))
		failure = FAILED_FORBIDDEN;
	/* No move leaves a hole, which the program could have filled by the time of munmap(). */
	for (uint64_t i = 0; !failure && i < object->page_count; i++) {
		uint64_t place = place_of_page(object, own, i);

		if (!is_as_in_file(object, own, i))
			failure = FAILED_CHANGED;
		else if (!move_page(place, own->parked + i * page, MREMAP_DONTUNMAP) ||
			 (own->parked_count++,
			  !move_page((uintptr_t)copies + i * page, place, MREMAP_DONTUNMAP)))
			failure = FAILED_FORBIDDEN;
	}
	SYS(munmap, (long)copies, (long)size);
	return failure;
}

static void join(struct room *room)
{
	enum hook_failure failure = FAILED_NOT;

	process.room = room;
	process.files = room->files;
	if ((room->error = (int)-map_hooks(room)))
		return;
	if (!process_join((struct hooks *)room->memory, (uint32_t *)((char *)room + ROOM_NUMBER))) {
		room->error = EPERM;
		return;
	}
	process.plan.only_pid = process.plan.only_pid ? SYS(getpid) : 0;
	for (uint32_t i = 0; !failure && i < process.plan.objects; i++) {
		const struct hook_object *object = &process.hooks->objects[i];
		struct room_object *own = &room->objects[i];

		if (!(process.bases[i] = own->base))
			continue;
		own->code_size = object->code_size;
		process.trampolines[i] = trampolines_map(object, own->base, &failure);
		own->code = (uintptr_t)process.trampolines[i];
		failure = failure ?: replace_pages(object, own);
	}
	room->failure = failure;
	room->joined = !failure;
}

/* A child has the descriptors of its parent's threads too. */
static void close_counters(struct room *room)
{
	if (!process.hooks || !room->deserted || room->counters_closed)
		return;
	for (uint32_t i = 0; i < HOOK_THREADS && process.hooks->threads[i]; i++) {
		const struct thread *thread = shared(process.hooks->threads[i]);
		struct counters counters = thread->counters;

		counters_close(&counters, thread->process == *process.number, true);
	}
	room->counters_closed = true;
}

/* Another thread can fork after any step, and the child goes on from what the record says. */
static void restore_pages(const struct hook_object *object, struct room_object *own)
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
	map_memory(parked, own->parked_size, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
		   -1);
	own->parked = own->parked_count = 0;
	SYS(munmap, (long)parked, (long)own->parked_size);
}

static void withdraw(struct room *room)
{
	for (uint32_t i = 0; i < process.plan.objects; i++)
		restore_pages(&process.hooks->objects[i], &room->objects[i]);
	close_counters(room);
	room->withdrawn = true;
}

/* The record goes first, as a child that is forked in between must not unmap anything twice. */
static void vacate(struct room *room)
{
	withdraw(room);
	room->magic = 0;
	for (uint32_t i = 0; i < process.plan.objects; i++)
		if (room->objects[i].code)
			SYS(munmap, (long)room->objects[i].code, (long)room->objects[i].code_size);
	if (room->memory)
		SYS(munmap, (long)room->memory, (long)room->memory_size);
}

/* The entry of the file. */
void run_errand(struct room *room, enum errand errand);

void run_errand(struct room *room, enum errand errand)
{
	if (errand == ERRAND_JOIN)
		join(room);
	else if (errand == ERRAND_WITHDRAW)
		withdraw(room);
	else if (errand == ERRAND_VACATE)
		vacate(room);
	SYS(exit, 0);
}
