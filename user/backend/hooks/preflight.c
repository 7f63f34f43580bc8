/* Checks a running process before hooks go into it. */
#include <sys/file.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend/hooks/ptrace/seccomp.h"
#include "backend/hooks/running.h"
#include "runtime/seccomp_filter.h"
#include "support/system.h"

#define CALL(name)                                                                                 \
	{                                                                                          \
		SYS_##name, #name                                                                  \
	}

/* Those of the stub and the remote calls come first. */
static const struct named_call always[] = {
	CALL(clone), CALL(exit),  CALL(rt_sigreturn), CALL(socketpair), CALL(recvmsg),
	CALL(dup),   CALL(fstat), CALL(madvise),      CALL(close),	CALLS_OF_HOOKS(CALL),
};
static const struct named_call for_children[] = { CALLS_OF_CHILDREN(CALL) },
			       for_counters[] = { CALLS_OF_COUNTERS(CALL) };

int preflight_filters(const struct hooked *hooked, struct tracee *tracee)
{
	named_calls_t calls = {};

	for (size_t i = 0; i < ARRAY_SIZE(always); i++)
		APPEND(calls, always[i]);
	for (size_t i = 0; hooked->plan->inherit && i < ARRAY_SIZE(for_children); i++)
		APPEND(calls, for_children[i]);
	if (hooked->settings.budget)
		APPEND(calls, CALL(clock_gettime));
	if (hooked->settings.waits)
		APPEND(calls, CALL(futex));
	if (hooked->settings.may_read_memory)
		APPEND(calls, CALL(process_vm_readv));
	for (size_t i = 0; hooked->settings.values > 1 && i < ARRAY_SIZE(for_counters); i++)
		APPEND(calls, for_counters[i]);
	SCOPED char *danger = seccomp_danger(tracee, &calls);

	free(calls.at);
	if (!danger)
		return 0;
	return fail("cannot hook process %d: its seccomp filter %s. %s", tracee->pid, danger,
		    strstr(danger, for_counters->name) ? "With -e time, hooks do without that"
						       : WAY_TO_PROBES);
}

static pid_t tracer_of(pid_t pid)
{
	pids_t tids = process_threads(pid);
	pid_t tracer = 0;

	EACH (tid, tids) {
		SCOPED char *id = read_field("TracerPid", "/proc/%d/status", *tid);

		tracer = tracer ?: (pid_t)strtol(id ?: "0", NULL, 10);
	}
	free(tids.at);
	return tracer;
}

static bool is_hooked_by_another(const struct hooked *hooked, const struct tracee *tracee)
{
	mappings_t mappings = {};
	struct stat own = {};
	bool held = flock(tracee->memory, LOCK_EX | LOCK_NB);

	fstat(hooked->fds[MEMORY_PLAN], &own);
	mappings_read_named(&mappings, tracee->pid);
	EACH (mapping, mappings) {
		struct hooks_head head;

		held |= !strcmp(mapping->path, "/memfd:" HOOKS_FILE) &&
			mapping->inode != own.st_ino &&
			tracee_read(tracee, mapping->range.start, &head, sizeof(head)) &&
			head.holder & FUTEX_TID_MASK;
	}
	mappings_free(&mappings);
	return held;
}

static bool runs_go(pid_t pid)
{
	struct catalog catalog = {};
	struct program program;
	bool go = false;

	program_of_process(&program, &catalog, pid);
	EACH (object, program.objects)
		go |= (*object)->go;
	program_free(&program);
	catalog_free(&catalog);
	return go;
}

int preflight_process(const struct hooked *hooked, struct tracee *tracee)
{
	pid_t pid = tracee->pid, tracer = tracer_of(pid);

	if (is_hooked_by_another(hooked, tracee))
		return fail(
			"cannot hook process %d: another funcstat is hooking it. End that one, or "
			"leave --hook out, and probes measure the code that it has not hooked",
			pid);
	if (tracer)
		return fail("cannot hook process %d: process %d is tracing it, as a debugger "
			    "does. " WAY_TO_PROBES,
			    pid, tracer);
	if (!thread_is_running(pid))
		return fail("cannot hook process %d: its first thread has ended. " WAY_TO_PROBES,
			    pid);
	if (runs_go(pid))
		return fail("cannot hook process %d: it has Go code, whose stacks are small and "
			    "move. " WAY_TO_PROBES,
			    pid);
	return preflight_filters(hooked, tracee);
}

/* How far from where it was linked the object is. */
static uint64_t bias_of(const struct object *object, const struct mapping *mapping)
{
	EACH (code, object->code)
		if (mapping->offset < code->p_offset + code->p_filesz)
			return mapping->range.start -
			       (code->p_vaddr - code->p_offset + mapping->offset);
	return 0;
}

static bool is_mapped_from(const mappings_t *mappings, const struct mapping *first,
			   uint64_t address)
{
	EACH (mapping, *mappings)
		if (range_holds(mapping->range, address))
			return mapping->inode == first->inode && !strcmp(mapping->mode, "r-xp");
	return false;
}

static int preflight_pages(const struct tracee *tracee, const struct hooked_object *object,
			   uint64_t base, const mappings_t *mappings, const struct mapping *first)
{
	size_t size = getpagesize();
	SCOPED char *file = xmalloc(size), *memory = xmalloc(size);

	EACH (page, object->pages) {
		layout_page(object, *page, file);
		if (!is_mapped_from(mappings, first, base + *page) ||
		    !tracee_read(tracee, base + *page, memory, size) ||
		    memcmp(file, memory, size) != 0)
			return fail("cannot hook process %d: its code is not that of %s. Probes, a "
				    "debugger "
				    "or another patcher may have changed it. " WAY_TO_PROBES,
				    tracee->pid, object->object->path);
	}
	return 0;
}

static void list_file(struct hooked *hooked, struct injection *injection,
		      const struct object *object, uint64_t bias)
{
	struct hook_loaded *loaded = injection->files;

	while (loaded->file && loaded < &injection->files[HOOK_FILES - 2])
		loaded++;
	APPEND(hooked->files, concat(object->root, object->path, NULL));
	*loaded = (struct hook_loaded){ bias, hooked->files.count };
}

/* Returns the address of the loader's struct r_debug, if that is the object; or 0. */
static uint64_t find_loader_list(const struct tracee *tracee, struct object *object, uint64_t bias)
{
	const struct symbols *symbols = object_symbols(object);
	const struct symbol *of_glibc = symbols_named(symbols, "_r_debug"),
			    *of_musl = symbols_named(symbols, "_dl_debug_addr");
	uint64_t address = of_glibc ? bias + of_glibc->address : 0;

	if (of_musl)
		tracee_read(tracee, bias + of_musl->address, &address, sizeof(address));
	return symbols_named(symbols, "_dl_debug_state") && !object_is_static(object) ? address : 0;
}

static bool may_hook_libraries(struct tracee *tracee)
{
	struct named_call calls[] = { CALL(openat), CALL(mprotect) };
	SCOPED char *danger = seccomp_danger(tracee, &(named_calls_t){ calls, ARRAY_SIZE(calls) });

	return !danger;
}

int preflight_code(struct hooked *hooked, struct tracee *tracee, struct injection *injection)
{
	struct catalog catalog = {};
	mappings_t mappings = {};
	int error = 0;

	mappings_read(&mappings, tracee->pid);
	EACH (mapping, mappings) {
		size_t known = catalog.objects.count;
		const struct object *found = mapping_open(&catalog, tracee->pid, mapping);

		if (catalog.objects.count == known)
			continue;
		if (hooked->settings.by_caller)
			list_file(hooked, injection, found, bias_of(found, mapping));
		EACH (own, hooked->objects) {
			__u64 *base = &injection->objects[own - hooked->objects.at].base;

			if (own->object->device != found->device ||
			    own->object->inode != found->inode)
				continue;
			*base = bias_of(found, mapping) + own->shared.low;
			injection->loader_list =
				injection->loader_list
					?: find_loader_list(tracee, own->object,
							    bias_of(found, mapping));
			error = error ?: preflight_pages(tracee, own, *base, &mappings, mapping);
		}
	}
	if (!services_follow_loader(hooked) || !may_hook_libraries(tracee))
		injection->loader_list = 0;
	hooked->misses_libraries |= !injection->loader_list;
	mappings_free(&mappings);
	catalog_free(&catalog);
	return error;
}

static bool is_executable(const mappings_t *mappings, uint64_t address)
{
	EACH (mapping, *mappings)
		if (range_holds(mapping->range, address))
			return true;
	return false;
}

/* A library that is being loaded again has its bytes in place before they may be run. */
int preflight_again(const struct hooked *hooked, const struct tracee *tracee,
		    const struct injection *injection)
{
	mappings_t mappings = {};
	bool same = mappings_read(&mappings, tracee->pid);

	EACH (own, hooked->objects) {
		uint64_t base = injection->objects[own - hooked->objects.at].base;

		EACH (page, own->pages)
			same = same && (!base || is_executable(&mappings, base + *page));
	}
	mappings_free(&mappings);
	return same ? 0
		    : fail("cannot hook process %d: its code has just changed. " WAY_TO_PROBES,
			   tracee->pid);
}
