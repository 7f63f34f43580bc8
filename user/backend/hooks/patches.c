/*
 * Writes and removes the patches of a running process, while its threads are stopped. They go on at
 * once if funcstat dies, so the code has to be sound after each write.
 */
#include <unistd.h>

#include "backend/hooks/ptrace/places.h"
#include "backend/hooks/running.h"
#include "hook_fix.h"

enum {
	MOST_PATCHES = 1 << 24,
	SHORT_JUMP = 2
};

/* One page with patches. A short jump leads to a long one, so it comes last and goes first. */
struct page {
	uint64_t address;
	char *plain, *with_long, *with_all;
	const char *now; /* which of those the process has */
};

struct patched {
	struct injected_object *place;
	const moves_t *moves; /* or NULL */
	ARRAY(struct hook_patch) patches;
	ARRAY(struct page) pages;
};

struct patching {
	struct tracee *tracee;
	uint64_t address;
	struct injection *injection;
	uint64_t size; /* of the injection */
	ARRAY(struct patched) objects;
};

static bool read_shared(const struct patching *patching, hook_ref ref, size_t skipped, void *into,
			size_t size)
{
	return tracee_read(patching->tracee,
			   patching->injection->memory + (uint64_t)ref * HOOK_UNIT + skipped, into,
			   size);
}

static bool add_patch(const struct patching *patching, struct patched *patched,
		      const struct hook_object *object, const struct hook_patch *patch)
{
	size_t size = getpagesize(), at = (patched->place->base + patch->at) % size;
	uint64_t address = patched->place->base + patch->at - at;
	struct page *page =
		patched->pages.count ? &patched->pages.at[patched->pages.count - 1] : NULL;

	if (patch->length > HOOK_PATCH || at + patch->length > size ||
	    (patch->kind && (patch->kind == FIX_ADDRESS || patch->length < sizeof(uint32_t))))
		return false;
	if (!page || page->address != address) {
		char *bytes = xmalloc(3 * size);

		page = APPEND(patched->pages, { address, bytes, bytes + size, bytes + 2 * size });
		if (!read_shared(patching, object->page_bytes, (patched->pages.count - 1) * size,
				 bytes, size))
			return false;
		memcpy(page->with_long, bytes, size);
		memcpy(page->with_all, bytes, size);
	}
	hook_apply(page->with_all + at, patch, patched->place->base, patched->place->code);
	if (patch->length != SHORT_JUMP)
		memcpy(page->with_long + at, page->with_all + at, patch->length);
	return true;
}

/* From the process itself, as they may be those of a funcstat that is gone. */
static bool read_object(struct patching *patching, size_t index)
{
	struct patched *patched =
		APPEND(patching->objects, { &patching->injection->objects[index] });
	struct hook_object object;

	if (!read_shared(patching, 0, offsetof(struct hooks, objects) + index * sizeof(object),
			 &object, sizeof(object)) ||
	    object.patch_count > MOST_PATCHES)
		return false;
	patched->patches.at =
		xcalloc(patched->patches.count = object.patch_count, sizeof(struct hook_patch));
	bool whole = read_shared(patching, object.patches, 0, patched->patches.at,
				 object.patch_count * sizeof(struct hook_patch));

	EACH (patch, patched->patches)
		whole = whole && add_patch(patching, patched, &object, patch);
	return whole;
}

static int read_objects(struct patching *patching)
{
	const struct injection *injection = patching->injection;

	for (size_t i = 0; injection->joined && !injection->withdrawn && i < HOOK_OBJECTS; i++)
		if (injection->objects[i].base && !read_object(patching, i))
			return fail(
				"process %d has ended, or has overwritten the memory of its hooks",
				patching->tracee->pid);
	return 0;
}

static void patching_free(struct patching *patching)
{
	EACH (patched, patching->objects) {
		EACH (page, patched->pages)
			free(page->plain);
		free(patched->pages.at);
		free(patched->patches.at);
	}
	free(patching->objects.at);
}

#define SCOPED_PATCHING __attribute__((cleanup(patching_free))) struct patching

static bool write_page(const struct patching *patching, const struct page *page, const char *bytes)
{
	return tracee_write(patching->tracee, page->address, bytes, getpagesize());
}

static bool has_short_jumps(const struct page *page)
{
	return memcmp(page->with_long, page->with_all, getpagesize()) != 0;
}

/* A library can have been unloaded since, and anything can be in its place. */
static bool is_still_there(const struct patching *patching, const struct patched *patched)
{
	size_t size = getpagesize();
	SCOPED char *now = xmalloc(size);

	EACH (page, patched->pages) {
		if (!tracee_read(patching->tracee, page->address, now, size))
			return false;
		page->now = !memcmp(now, page->plain, size)	  ? page->plain
			    : !memcmp(now, page->with_long, size) ? page->with_long
			    : !memcmp(now, page->with_all, size)  ? page->with_all
								  : NULL;
		if (!page->now)
			return false;
	}
	return true;
}

static uint64_t move_to_copy(void *context, uint64_t address)
{
	const struct patching *patching = context;

	EACH (patched, patching->objects) {
		uint64_t at = address - patched->place->base;
		const struct move *move =
			at > UINT32_MAX
				? NULL
				: SEARCH(*patched->moves, &(struct move){ at }, compare_moves);

		if (move)
			return patched->place->code + move->to;
	}
	return address;
}

/* Threads may be running in a library that has come since the process was looked at. */
static bool mark_latecomers(const struct hooked *hooked, const struct patching *patching)
{
	struct injection *injection = patching->injection;
	mappings_t mappings = {};

	if (!injection->loader_list || patching->objects.count == hooked->objects.count)
		return true;
	bool read = mappings_read_named(&mappings, patching->tracee->pid);

	EACH (mapping, mappings) {
		for (size_t i = 0; i < hooked->objects.count; i++) {
			const struct object *object = hooked->objects.at[i].object;

			if (injection->objects[i].base ||
			    (mapping->inode != object->inode &&
			     strcmp(mapping->path, object->path) != 0))
				continue;
			injection->tried[i] = true;
			hooked->run_counters->objects[i].failure = FAILED_LATE;
		}
	}
	mappings_free(&mappings);
	return read && INJECTION_WRITE(patching->tracee, patching->address, injection, tried);
}

static const char *put_in(const struct hooked *hooked, struct patching *patching, pid_t own_pid)
{
	struct injection *injection = patching->injection;
	bool written = true;

	if (!places_find_id(patching->tracee, own_pid, &injection->id_offset))
		return "one of its threads has no thread pointer, by which hooks would tell it "
		       "from the others";
	EACH (patched, patching->objects)
		if (!is_still_there(patching, patched) ||
		    !tracee_write(patching->tracee,
				  patched->place->code + HOOK_LOCAL * sizeof(int64_t),
				  &(int64_t){ injection->id_offset }, sizeof(int64_t)))
			return "its code has just changed";
	if (!mark_latecomers(hooked, patching))
		return "its mappings cannot be read";
	if (!INJECTION_WRITE(patching->tracee, patching->address, injection, id_offset) ||
	    !places_move(patching->tracee, move_to_copy, patching))
		return "a thread could not be moved out of the way";
	EACH (patched, patching->objects)
		EACH (page, patched->pages)
			written = written && write_page(patching, page, page->with_long);
	EACH (patched, patching->objects)
		EACH (page, patched->pages)
			if (has_short_jumps(page))
				written = written && write_page(patching, page, page->with_all);
	injection->patched = written;
	INJECTION_WRITE(patching->tracee, patching->address, injection, patched);
	return written ? NULL : "the kernel does not let its code be written";
}

int patches_put_in(const struct hooked *hooked, struct tracee *tracee, uint64_t address,
		   struct injection *injection)
{
	SCOPED_PATCHING patching = { tracee, address, injection };
	static const moves_t none;
	pid_t own_pid = own_id(tracee->pid);

	if (read_objects(&patching))
		return -1;
	EACH (patched, patching.objects) {
		size_t index = patched->place - injection->objects;

		patched->moves =
			index < hooked->objects.count ? &hooked->objects.at[index].moves : &none;
	}
	if (tracee_stop(tracee, 0))
		return -1;
	const char *problem = put_in(hooked, &patching, own_pid);

	tracee_resume(tracee);
	return problem ? fail("cannot hook process %d: %s. " WAY_TO_PROBES, tracee->pid, problem)
		       : 0;
}

/* A thread between a short jump and its relay goes back, as the relay is about to vanish. */
static uint64_t move_from_relay(void *context, uint64_t address)
{
	const struct patching *patching = context;
	struct injection *injection = patching->injection;

	injection->quiescent &= address - patching->address >= patching->size;
	for (size_t i = 0; i < HOOK_OBJECTS; i++)
		injection->quiescent &=
			!injection->objects[i].code ||
			address - injection->objects[i].code >= injection->objects[i].code_size;
	EACH (patched, patching->objects) {
		uint64_t base = patched->place->base, at = address - base;
		const struct hook_patch *patch =
			!base || at > UINT32_MAX
				? NULL
				: SEARCH(patched->patches, &(struct hook_patch){ at },
					 compare_patches);
		uint8_t now[HOOK_PATCH];

		if (patch && tracee_read(patching->tracee, address, now, patch->length) &&
		    memcmp(now, patch->before, patch->length) != 0)
			return base + patch->origin;
	}
	return address;
}

static bool take_out(struct patching *patching)
{
	struct injection *injection = patching->injection;

	EACH (patched, patching->objects) {
		if (is_still_there(patching, patched))
			continue;
		patched->place->base = 0;
		tracee_write(patching->tracee,
			     patching->address +
				     ((char *)&patched->place->base - (char *)injection),
			     &patched->place->base, sizeof(patched->place->base));
	}
	injection->quiescent = true;
	bool written = places_move(patching->tracee, move_from_relay, patching);

	EACH (patched, patching->objects)
		EACH (page, patched->pages)
			if (patched->place->base && page->now == page->with_all)
				written = written && write_page(patching, page, page->with_long);
	EACH (patched, patching->objects)
		EACH (page, patched->pages)
			if (patched->place->base && page->now != page->plain)
				written = written && write_page(patching, page, page->plain);
	return written &&
	       INJECTION_WRITE(patching->tracee, patching->address, injection, quiescent);
}

int patches_take_out(struct tracee *tracee, struct range place, struct injection *injection)
{
	SCOPED_PATCHING patching = { tracee, place.start, injection, place.end - place.start };

	if (read_objects(&patching) || tracee_stop(tracee, 0))
		return -1;
	bool done = take_out(&patching);

	tracee_resume(tracee);
	return done ? 0 : fail("the code of process %d cannot be written", tracee->pid);
}
