/* The memory that all the processes of a run get: the plan, which none can write, and the tally. */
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

static bool make_tally(struct hooked *hooked)
{
	int fd = hooked->fds[MEMORY_TALLY] =
		memfd_create("funcstat-tally", MFD_CLOEXEC | MFD_ALLOW_SEALING);
	size_t size = tally_size(&hooked->settings);

	if (fd < 0 || ftruncate(fd, (off_t)size) || fcntl(fd, F_ADD_SEALS, FIXED_SIZE))
		return false;
	struct hook_tally *tally = mmap(NULL, size, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);

	if (tally == MAP_FAILED)
		return false;
	tally->magic = TALLY_MAGIC;
	hooked->tally = tally;
	return true;
}

int sealed_make(struct hooked *hooked)
{
	int error = make_plan(hooked) && make_tally(hooked)
			    ? 0
			    : fail("cannot make memory to share with the program: %s",
				   error_text(errno));

	free(hooked->draft.at);
	hooked->draft = (typeof(hooked->draft)){};
	return error;
}

void sealed_free(struct hooked *hooked)
{
	if (hooked->memory) {
		STORE(hooked->memory->head.holder, FUTEX_OWNER_DIED);
		munmap(hooked->memory, hooked->memory->head.size);
	}
	if (hooked->tally)
		munmap(hooked->tally, tally_size(&hooked->settings));
	close(hooked->fds[MEMORY_PLAN]);
	close(hooked->fds[MEMORY_TALLY]);
	free(hooked->draft.at);
}
