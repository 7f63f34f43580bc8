/* The memory that all the processes of a run map: the read-only plan, and the run's counters. */
#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "backend/hooks/internal.h"
#include "backend/regions/claim.h"

#define FIXED_SIZE (F_SEAL_SHRINK | F_SEAL_GROW | F_SEAL_SEAL)

hook_ref draft_add(struct hooked *hooked, const void *data, size_t size)
{
	size_t start = hooked->draft.count ?: hook_units(sizeof(struct hooks)) * HOOK_UNIT,
	       end = start + hook_units(size) * HOOK_UNIT;

	hooked->draft.at = xrealloc(hooked->draft.at, end);
	memset(hooked->draft.at + hooked->draft.count, 0, end - hooked->draft.count);
	hooked->draft.count = end;
	if (size)
		memcpy(hooked->draft.at + start, data, size);
	return start / HOOK_UNIT;
}

hook_ref draft_add_text(struct hooked *hooked, const char *text)
{
	return draft_add(hooked, text, strlen(text) + 1);
}

static bool make_plan(struct hooked *hooked)
{
	int fd = hooked->fds[MEMORY_PLAN] =
		memfd_create(HOOKS_FILE, MFD_CLOEXEC | MFD_ALLOW_SEALING);
	size_t size = hooked->draft.count;

	/* That seal leaves alone the mappings that there are, and funcstat needs its own for
	 * `head`. */
	if (fd < 0 || ftruncate(fd, (off_t)size) || !(hooked->memory = shared_map(fd, size)))
		return false;
	memcpy(hooked->memory, hooked->draft.at, size);
	hooked->memory->head = (struct hooks_head){ HOOKS_MAGIC, .size = size, .holder = gettid() };
	hooked->memory->plan = hooked->settings;
	EACH (object, hooked->objects)
		hooked->memory->objects[object - hooked->objects.at] = object->shared;
	shared_watch(hooked->memory);
	shared_watch((char *)hooked->memory + offsetof(struct hooks_head, holder) -
		     offsetof(struct hooks_head, owner));
	return !fcntl(fd, F_ADD_SEALS, F_SEAL_FUTURE_WRITE | FIXED_SIZE);
}

static bool make_run_counters(struct hooked *hooked)
{
	int fd = hooked->fds[MEMORY_RUN_COUNTERS] =
		memfd_create("funcstat-tally", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	size_t size = run_counters_size(&hooked->settings);

	if (fd < 0 || ftruncate(fd, (off_t)size) || fcntl(fd, F_ADD_SEALS, FIXED_SIZE))
		return false;
	struct run_counters *run_counters =
		mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (run_counters == MAP_FAILED)
		return false;
	run_counters->magic = RUN_COUNTERS_MAGIC;
	hooked->run_counters = run_counters;
	return true;
}

int plan_memory_make(struct hooked *hooked)
{
	int error = make_plan(hooked) && make_run_counters(hooked)
			    ? 0
			    : fail("cannot make memory to share with the program: %s",
				   error_text(errno));

	free(hooked->draft.at);
	hooked->draft = (typeof(hooked->draft)){};
	return error;
}

void plan_memory_free(struct hooked *hooked)
{
	if (hooked->memory) {
		STORE(hooked->memory->head.holder, FUTEX_OWNER_DIED);
		munmap(hooked->memory, hooked->memory->head.size);
	}
	if (hooked->run_counters)
		munmap(hooked->run_counters, run_counters_size(&hooked->settings));
	close(hooked->fds[MEMORY_PLAN]);
	close(hooked->fds[MEMORY_RUN_COUNTERS]);
	free(hooked->draft.at);
}
