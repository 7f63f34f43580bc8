/* Maps a process's results, and checks each reference into them. */
#include "backend/hooks/results.h"

#include <sys/file.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

static char *map_stretch(int fd, uint32_t stretch)
{
	char *start = mmap(NULL, stretch_size(stretch), PROT_READ | PROT_WRITE,
			   MAP_NORESERVE | (fd < 0 ? MAP_PRIVATE | MAP_ANONYMOUS : MAP_SHARED), fd,
			   fd < 0 ? 0 : (off_t)(stretch_start(stretch) * HOOK_UNIT));

	return start == MAP_FAILED ? NULL : start;
}

static void *find(struct results *results, hook_ref ref, size_t size)
{
	uint32_t index = stretch_of(ref);
	typeof(*results->stretches) *stretch = &results->stretches[index];

	if (ref + hook_units(size) > MIN(results->units, stretch_start(index + 1)))
		return NULL;
	if (!stretch->shared && !(stretch->shared = map_stretch(results->fd, index)))
		return NULL;
	if (!stretch->mirror && !(stretch->mirror = map_stretch(-1, index)))
		out_of_memory();
	return stretch->shared + (ref - stretch_start(index)) * HOOK_UNIT;
}

struct results *results_open(struct arrival arrival)
{
	struct results *results = xmalloc(sizeof(*results));
	struct stat status = {};

	fstat(arrival.fd, &status);
	*results = (struct results){ arrival.fd, arrival.pid,
				     MIN(status.st_size, RESULTS_SIZE) / HOOK_UNIT };
	if ((results->head = find(results, 0, sizeof(*results->head))))
		return results;
	results_close(results);
	return NULL;
}

void results_close(struct results *results)
{
	EACH (row, results->rows) {
		free(row->parent);
		free(row->path);
		labels_free(&row->labels);
	}
	for (uint32_t i = 0; i < STRETCHES; i++) {
		if (!results->stretches[i].shared)
			continue;
		munmap(results->stretches[i].shared, stretch_size(i));
		munmap(results->stretches[i].mirror, stretch_size(i));
	}
	close(results->fd);
	free(results->rows.at);
	free(results);
}

void *results_at(struct results *results, hook_ref ref, size_t size)
{
	return ref ? find(results, ref, size) : NULL;
}

void *results_mirror(const struct results *results, const void *place)
{
	for (uint32_t i = 0;; i++) {
		uintptr_t at = (uintptr_t)place - (uintptr_t)results->stretches[i].shared;

		if (results->stretches[i].shared && at < stretch_size(i))
			return results->stretches[i].mirror + at;
	}
}

void results_see_if_gone(struct results *results)
{
	results->gone = results->gone || !flock(results->fd, LOCK_EX | LOCK_NB);
}
