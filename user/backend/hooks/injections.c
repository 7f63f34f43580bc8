/* Injects the runtime into a running process, finds earlier injections, and makes remote calls. */
#include <errno.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/uio.h>
#include <unistd.h>

#include "backend/hooks/running.h"
#include "hook_fix.h"

extern const unsigned char injected_runtime[];

static struct range injection_ending_with(const struct mapping *mapping)
{
	return (struct range){ mapping->range.start - mapping->offset, mapping->range.end };
}

/* Reads all but the lists. */
static struct injection injection_start(pid_t pid, uint64_t address)
{
	struct injection injection = {};

	process_vm_readv(pid, &(struct iovec){ &injection, offsetof(struct injection, threads) }, 1,
			 &(struct iovec){ (void *)address, offsetof(struct injection, threads) }, 1,
			 0);
	return injection;
}

/* That of another release can have another size. */
static bool is_injection(pid_t pid, struct range range)
{
	return range.end - range.start == INJECTION_SIZE ||
	       injection_start(pid, range.start).magic == INJECTION_MAGIC;
}

injections_t injections_find(pid_t pid)
{
	mappings_t mappings = {};
	injections_t injections = {};

	mappings_read_named(&mappings, pid);
	EACH (mapping, mappings)
		if (!strcmp(mapping->path, "/dev/zero") && !strcmp(mapping->mode, "---s") &&
		    is_injection(pid, injection_ending_with(mapping)))
			APPEND(injections, injection_ending_with(mapping));
	mappings_free(&mappings);
	return injections;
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

static long map_private(struct remote_thread *remote, uint64_t at, uint64_t size, int protection)
{
	long mapped = remote_thread_call(
		remote, SYS_mmap,
		(const uint64_t[6]){ at, size, protection, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED,
				     -1 });

	return mapped < 0 ? mapped : 0;
}

/* Returns 0 or a negative errno. */
static long load_runtime(struct remote_thread *remote, uint64_t address,
			 struct injection *injection)
{
	const Elf64_Ehdr *header = (const void *)injected_runtime;
	const Elf64_Phdr *segments = (const void *)(injected_runtime + header->e_phoff);
	uint64_t base = address + INJECTION_RUNTIME;
	long error = map_private(remote, address, INJECTION_RUNTIME, PROT_READ | PROT_WRITE);

	injection->entry = base + header->e_entry;
	for (const Elf64_Phdr *segment = segments; !error && segment < segments + header->e_phnum;
	     segment++) {
		uint64_t at = base + segment->p_vaddr, start = at & -getpagesize();

		if (segment->p_type == PT_GNU_EH_FRAME)
			injection->unwind_table = at;
		if (segment->p_type != PT_LOAD)
			continue;
		error = map_private(remote, start, at + segment->p_memsz - start,
				    PROT_READ | (segment->p_flags & PF_W ? PROT_WRITE : PROT_EXEC));
		if (!error &&
		    !tracee_write(remote->tracee, at, injected_runtime + segment->p_offset,
				  segment->p_filesz))
			error = -errno;
	}
	return error
		       ?: tracee_write(remote->tracee, address, injection, sizeof(*injection))
			  ? 0
			  : -errno;
}

struct handover {
	const struct tracee *tracee;
	uint64_t injection;
	struct control_socket *control;
	int error;
};

/* A socket reaches into any namespace, and to any user. */
static void hand_over(void *context)
{
	struct handover *handover = context;
	pid_t pid = handover->tracee->pid;
	int theirs = -1, process = (int)syscall(SYS_pidfd_open, pid, 0);

	tracee_read(handover->tracee, handover->injection + offsetof(struct injection, sockets[1]),
		    &theirs, sizeof(theirs));
	int socket = (int)syscall(SYS_pidfd_getfd, process, theirs, 0);

	handover->error = socket < 0 ? errno : control_hand_out(handover->control, socket, pid);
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

/* Reads the injection after a remote call. One with no outcome was killed. */
static int see_outcome(struct tracee *tracee, uint64_t address, struct injection *injection,
		       int error, const bool *done)
{
	if (!error && (!tracee_read(tracee, address, injection, sizeof(*injection)) ||
		       !(*done || injection->failure || injection->error)))
		error = ESRCH;
	if (error == ESRCH)
		tracee_await_end(tracee);
	if (error || injection->error)
		return refuse(tracee->pid, error ?: injection->error);
	return *done ? 0
		     : fail("cannot hook process %d: %s", tracee->pid,
			    hook_failure_text(injection->failure));
}

static int make_places(const struct hooked *hooked, struct tracee *tracee, uint64_t *address,
		       struct injection *injection)
{
	struct remote_thread remote;

	if (remote_thread_start(&remote, tracee, false))
		return -1;
	long made = *address ? (long)*address
			     : remote_thread_call(&remote, SYS_mmap,
						  (const uint64_t[6]){ 0, INJECTION_SIZE, PROT_NONE,
								       MAP_SHARED | MAP_ANONYMOUS |
									       MAP_NORESERVE,
								       -1 });

	injection->magic = INJECTION_MAGIC;
	injection->memory_size = hooked->memory->head.size;
	long error = made < 0 ? made : load_runtime(&remote, *address = made, injection);
	struct handover handover = { tracee, *address, hooked->control, (int)-error };
	struct last_call join = { injection->entry, *address + INJECTION_STACK_END,
				  *address,	    REMOTE_JOIN,
				  hand_over,	    &handover };

	remote_thread_end(&remote, error ? NULL : &join);
	return see_outcome(tracee, *address, injection, handover.error, &injection->placed);
}

/* From outside, as a policy such as MemoryDenyWriteExecute lets a process write no code. */
static bool write_code(const struct hooked *hooked, const struct tracee *tracee,
		       const struct hook_object *object, const struct injected_object *own)
{
	size_t page = hooked->settings.page, copies = object->page_count * page;
	SCOPED char *code = xmalloc(object->code_size);

	hook_copy_code(code, hooked->memory, object, own->base, own->code, 0);
	return tracee_write(tracee, own->code + page, code + page, object->code_size - page) &&
	       tracee_write(tracee, own->parked + copies,
			    hooks_at(hooked->memory, object->page_bytes), copies);
}

/*
 * Pages are moved only while the program's threads are held. One of them could else unload a
 * library, and map something new there, between the look at a page and its move.
 */
int injection_join(const struct hooked *hooked, struct tracee *tracee, uint64_t *address,
		   struct injection *injection)
{
	struct remote_thread remote;
	int error = 0;

	if (make_places(hooked, tracee, address, injection) ||
	    remote_thread_start(&remote, tracee, true))
		return -1;
	if (preflight_again(hooked, tracee, injection)) {
		remote_thread_end(&remote, NULL);
		return -1;
	}
	for (size_t i = 0; !error && i < hooked->objects.count; i++)
		if (injection->objects[i].base &&
		    !write_code(hooked, tracee, &hooked->objects.at[i].shared,
				&injection->objects[i]))
			error = errno;
	remote_thread_end(&remote, error ? NULL
					 : &(struct last_call){ injection->entry,
								*address + INJECTION_STACK_END,
								*address, REMOTE_REPLACE });
	return see_outcome(tracee, *address, injection, error, &injection->joined);
}

int injection_call(struct tracee *tracee, uint64_t address, const struct injection *injection,
		   enum remote_call call)
{
	struct remote_thread remote;

	if (remote_thread_start(&remote, tracee, !injection->withdrawn))
		return -1;
	if (!remote_thread_end(&remote,
			       &(struct last_call){ injection->entry, address + INJECTION_STACK_END,
						    address, call }))
		return fail("process %d has unmapped code while it was being restored",
			    tracee->pid);
	return 0;
}

bool process_has_hooks(pid_t pid)
{
	injections_t injections = injections_find(pid);
	bool has = false;

	EACH (range, injections) {
		struct injection injection = injection_start(pid, range->start);

		has |= injection.magic && !injection.withdrawn;
	}
	free(injections.at);
	return has;
}
