/* Finds and makes the room of a running process, and sends its runtime on errands. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "hook/running.h"

extern const unsigned char injected_runtime[];

words_t rooms_find(pid_t pid)
{
	mappings_t mappings = {};
	words_t rooms = {};

	mappings_read_named(&mappings, pid);
	EACH (mapping, mappings)
		if (!strcmp(mapping->path, "/dev/zero") && !strcmp(mapping->mode, "---s") &&
		    mapping->offset + (mapping->range.end - mapping->range.start) == ROOM_SIZE)
			APPEND(rooms, mapping->range.end - ROOM_SIZE);
	mappings_free(&mappings);
	return rooms;
}

bool shares_memory(const struct hooked *hooked, pid_t pid)
{
	mappings_t mappings = {};
	struct stat own = {};
	bool shares = false;

	fstat(hooked->fd, &own);
	mappings_read_named(&mappings, pid);
	EACH (mapping, mappings)
		shares |= mapping->inode == own.st_ino &&
			  !strcmp(mapping->path, "/memfd:" HOOKS_FILE);
	mappings_free(&mappings);
	return shares;
}

static long map_private(struct helper *helper, uint64_t at, uint64_t size, int protection)
{
	long mapped =
		helper_call(helper, SYS_mmap,
			    (const uint64_t[6]){ at, size, protection,
						 MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1 });

	return mapped < 0 ? mapped : 0;
}

/* Gives 0 or a negative errno. */
static long load_runtime(struct helper *helper, uint64_t address, struct room *room)
{
	const Elf64_Ehdr *header = (const void *)injected_runtime;
	const Elf64_Phdr *segments = (const void *)(injected_runtime + header->e_phoff);
	uint64_t base = address + ROOM_RUNTIME;
	long error = map_private(helper, address, ROOM_RUNTIME, PROT_READ | PROT_WRITE);

	room->entry = base + header->e_entry;
	for (const Elf64_Phdr *segment = segments; !error && segment < segments + header->e_phnum;
	     segment++) {
		uint64_t at = base + segment->p_vaddr, start = at & -getpagesize();

		if (segment->p_type == PT_GNU_EH_FRAME)
			room->unwind_table = at;
		if (segment->p_type != PT_LOAD)
			continue;
		error = map_private(helper, start, at + segment->p_memsz - start,
				    PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : PROT_EXEC));
		if (!error &&
		    !tracee_write(helper->tracee, at, injected_runtime + segment->p_offset,
				  segment->p_filesz))
			error = -errno;
	}
	return error ?: tracee_write(helper->tracee, address, room, sizeof(*room)) ? 0 : -errno;
}

struct handover {
	const struct tracee *tracee;
	uint64_t room;
	int memory, error;
};

/* A socket reaches into any namespace, and to any user. */
static void hand_over(void *context)
{
	struct handover *handover = context;
	char rights[CMSG_SPACE(sizeof(int))] __attribute__((aligned(sizeof(long)))) = {};
	struct msghdr message = { .msg_iov = &(struct iovec){ "", 1 },
				  .msg_iovlen = 1,
				  .msg_control = rights,
				  .msg_controllen = sizeof(rights) };
	int theirs = -1, process = (int)syscall(SYS_pidfd_open, handover->tracee->pid, 0);

	*(struct cmsghdr *)rights =
		(struct cmsghdr){ CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS };
	memcpy(CMSG_DATA((struct cmsghdr *)rights), &handover->memory, sizeof(int));
	tracee_read(handover->tracee, handover->room + offsetof(struct room, sockets[1]), &theirs,
		    sizeof(theirs));
	int socket = (int)syscall(SYS_pidfd_getfd, process, theirs, 0);

	if (socket < 0 || sendmsg(socket, &message, MSG_DONTWAIT | MSG_NOSIGNAL) < 0)
		handover->error = errno;
	close(socket);
	close(process);
}

static int report_joining(pid_t pid, const struct room *room, int error)
{
	if (error || room->error)
		return fail("cannot load the hooks into process %d: %s. " WAY_TO_PROBES, pid,
			    strerror(error ?: room->error));
	return room->joined
		       ? 0
		       : fail("cannot hook process %d: %s", pid, hook_failure_text(room->failure));
}

int room_join(const struct hooked *hooked, struct tracee *tracee, uint64_t *address,
	      struct room *room)
{
	struct helper helper;

	if (helper_start(&helper, tracee))
		return -1;
	long made = *address
			    ? (long)*address
			    : helper_call(&helper, SYS_mmap,
					  (const uint64_t[6]){
						  0, ROOM_SIZE, PROT_NONE,
						  MAP_SHARED | MAP_ANONYMOUS | MAP_NORESERVE, -1 });

	room->magic = ROOM_MAGIC;
	room->memory_size = hooked->units * HOOK_UNIT;
	long error = made < 0 ? made : load_runtime(&helper, *address = made, room);
	struct handover handover = { tracee, *address, hooked->fd, (int)-error };
	struct last_call join = { room->entry, *address + ROOM_STACK_END,
				  *address,    ERRAND_JOIN,
				  hand_over,   &handover };

	helper_end(&helper, error ? NULL : &join);
	/* An errand with no outcome was killed. */
	if (!error && (!tracee_read(tracee, *address, room, sizeof(*room)) ||
		       !(room->joined || room->failure || room->error)))
		handover.error = ESRCH;
	if (handover.error == ESRCH)
		tracee_await_end(tracee);
	return report_joining(tracee->pid, room, handover.error);
}

int room_errand(struct tracee *tracee, uint64_t address, const struct room *room,
		enum errand errand)
{
	struct helper helper;

	if (helper_start(&helper, tracee))
		return -1;
	if (!helper_end(&helper, &(struct last_call){ room->entry, address + ROOM_STACK_END,
						      address, errand }))
		return fail("process %d has unmapped code while it was being restored",
			    tracee->pid);
	return 0;
}

bool process_has_hooks(pid_t pid)
{
	words_t rooms = rooms_find(pid);
	bool has = false;

	EACH (address, rooms) {
		struct room room = {};

		process_vm_readv(
			pid, &(struct iovec){ &room, offsetof(struct room, threads) }, 1,
			&(struct iovec){ (void *)*address, offsetof(struct room, threads) }, 1, 0);
		has |= room.magic && !room.withdrawn;
	}
	free(rooms.at);
	return has;
}
