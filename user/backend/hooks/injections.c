/* Finds and makes the room of a running process, and sends its runtime on errands. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "backend/hooks/running.h"
#include "hook_fix.h"

extern const unsigned char injected_runtime[];

static struct range room_ending_with(const struct mapping *mapping)
{
	return (struct range){ mapping->range.start - mapping->offset, mapping->range.end };
}

/* Reads all but the lists. */
static struct room room_start(pid_t pid, uint64_t address)
{
	struct room room = {};

	process_vm_readv(pid, &(struct iovec){ &room, offsetof(struct room, threads) }, 1,
			 &(struct iovec){ (void *)address, offsetof(struct room, threads) }, 1, 0);
	return room;
}

/* That of another release can have another size. */
static bool is_room(pid_t pid, struct range range)
{
	return range.end - range.start == ROOM_SIZE ||
	       room_start(pid, range.start).magic == ROOM_MAGIC;
}

rooms_t rooms_find(pid_t pid)
{
	mappings_t mappings = {};
	rooms_t rooms = {};

	mappings_read_named(&mappings, pid);
	EACH (mapping, mappings)
		if (!strcmp(mapping->path, "/dev/zero") && !strcmp(mapping->mode, "---s") &&
		    is_room(pid, room_ending_with(mapping)))
			APPEND(rooms, room_ending_with(mapping));
	mappings_free(&mappings);
	return rooms;
}

bool shares_memory(const struct hooked *hooked, pid_t pid)
{
	mappings_t mappings = {};
	struct stat own = {};
	bool shares = false;

	fstat(hooked->fds[MEMORY_PLAN], &own);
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
	struct door *door;
	int error;
};

/* A socket reaches into any namespace, and to any user. */
static void hand_over(void *context)
{
	struct handover *handover = context;
	pid_t pid = handover->tracee->pid;
	int theirs = -1, process = (int)syscall(SYS_pidfd_open, pid, 0);

	tracee_read(handover->tracee, handover->room + offsetof(struct room, sockets[1]), &theirs,
		    sizeof(theirs));
	int socket = (int)syscall(SYS_pidfd_getfd, process, theirs, 0);

	handover->error = socket < 0 ? errno : door_hand_out(handover->door, socket, pid);
	close(socket);
	close(process);
}

static int refuse(pid_t pid, int error)
{
	return fail("cannot load the hooks into process %d: %s. " WAY_TO_PROBES, pid,
		    error == EACCES
			    ? "a security policy, such as SELinux's or AppArmor's, forbids it"
			    : error_text(error));
}

/* Reads the room after an errand. One with no outcome was killed. */
static int see_outcome(struct tracee *tracee, uint64_t address, struct room *room, int error,
		       const bool *done)
{
	if (!error && (!tracee_read(tracee, address, room, sizeof(*room)) ||
		       !(*done || room->failure || room->error)))
		error = ESRCH;
	if (error == ESRCH)
		tracee_await_end(tracee);
	if (error || room->error)
		return refuse(tracee->pid, error ?: room->error);
	return *done ? 0
		     : fail("cannot hook process %d: %s", tracee->pid,
			    hook_failure_text(room->failure));
}

static int make_places(const struct hooked *hooked, struct tracee *tracee, uint64_t *address,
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
	room->memory_size = hooked->memory->head.size;
	long error = made < 0 ? made : load_runtime(&helper, *address = made, room);
	struct handover handover = { tracee, *address, hooked->door, (int)-error };
	struct last_call join = { room->entry, *address + ROOM_STACK_END,
				  *address,    ERRAND_JOIN,
				  hand_over,   &handover };

	helper_end(&helper, error ? NULL : &join);
	return see_outcome(tracee, *address, room, handover.error, &room->placed);
}

/* From outside, as a policy such as MemoryDenyWriteExecute lets a process write no code. */
static bool write_code(const struct hooked *hooked, const struct tracee *tracee,
		       const struct hook_object *object, const struct room_object *own)
{
	size_t page = hooked->settings.page, copies = object->page_count * page;
	SCOPED char *code = xmalloc(object->code_size);

	hook_copy_code(code, hooked->memory, object, own->base, own->code);
	return tracee_write(tracee, own->code + page, code + page, object->code_size - page) &&
	       tracee_write(tracee, own->parked + copies,
			    hooks_at(hooked->memory, object->page_bytes), copies);
}

int room_join(const struct hooked *hooked, struct tracee *tracee, uint64_t *address,
	      struct room *room)
{
	struct helper helper;
	int error = 0;

	if (make_places(hooked, tracee, address, room) || helper_start(&helper, tracee))
		return -1;
	for (size_t i = 0; !error && i < hooked->objects.count; i++)
		if (room->objects[i].base &&
		    !write_code(hooked, tracee, &hooked->objects.at[i].shared, &room->objects[i]))
			error = errno;
	helper_end(&helper, error ? NULL
				  : &(struct last_call){ room->entry, *address + ROOM_STACK_END,
							 *address, ERRAND_REPLACE });
	return see_outcome(tracee, *address, room, error, &room->joined);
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
	rooms_t rooms = rooms_find(pid);
	bool has = false;

	EACH (range, rooms) {
		struct room room = room_start(pid, range->start);

		has |= room.magic && !room.withdrawn;
	}
	free(rooms.at);
	return has;
}
