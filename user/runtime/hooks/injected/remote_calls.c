/*
 * What the runtime does in a running process, on a thread of its own. Each step leaves the code as
 * it was, and is recorded in the injection, so nothing depends on funcstat staying alive.
 */
#include <sys/socket.h>

#include "runtime/hooks/injected/injected.h"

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

static void join(struct injection *injection)
{
	process.injection = injection;
	process.files = injection->files;
	if ((injection->error = (int)-receive_memories(injection)))
		return;
	process.plan.only_pid = process.plan.only_pid ? SYS(getpid) : 0;
	for (uint32_t i = 0; !injection->failure && i < process.plan.objects; i++) {
		if ((process.bases[i] = injection->objects[i].base))
			injection->failure = pages_make_places(&process.hooks->objects[i],
							       &injection->objects[i]);
		process.trampolines[i] = (char *)injection->objects[i].code;
	}
	injection->placed = !injection->failure;
}

static void replace(struct injection *injection)
{
	for (uint32_t i = 0; !injection->failure && i < process.plan.objects; i++)
		if (injection->objects[i].base)
			injection->failure =
				pages_replace(&process.hooks->objects[i], &injection->objects[i]);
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

static void withdraw(struct injection *injection)
{
	for (uint32_t i = 0; i < process.plan.objects; i++)
		pages_restore(&process.hooks->objects[i], &injection->objects[i]);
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

void serve_own(enum hook_service service, const struct hit *hit)
{
	if (service == SERVICE_LOADER)
		libraries_update();
	else
		unwinder_answer(hit);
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
