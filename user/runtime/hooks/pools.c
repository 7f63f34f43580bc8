/*
 * The runtime's memory. It takes the program's address space only as it needs some, and holds no
 * descriptor: a mapping of a file can be made longer without one.
 */
#include <errno.h>
#include <sys/resource.h>
#include <sys/stat.h>

#include "runtime/hooks/internal.h"

enum {
	SHARE_OF_LIMIT = 32, /* a pool takes at most 1 in this many bytes of `ulimit -v` */
	RESERVED = (16 << 20) / HOOK_UNIT,
	OWN_UNITS = 1 << 24
};

static char *start_of(const struct pool *pool, uint32_t stretch)
{
	return pool->origins[stretch] + stretch_start(stretch) * HOOK_UNIT;
}

static bool is_modest(uint32_t stretch)
{
	struct rlimit space = { RLIM_INFINITY };

	SYS(prlimit64, 0, RLIMIT_AS, 0, (long)&space);
	return stretch_start(stretch + 1) * HOOK_UNIT <= space.rlim_cur / SHARE_OF_LIMIT;
}

/* A second mapping of the last page that there is, which goes on into the new stretch. */
static char *map_more_results(uint32_t stretch)
{
	long page = process.plan.page,
	     last = (long)start_of(&process.shared, stretch - 1) + (long)stretch_size(stretch - 1) -
		    page,
	     mapped = SYS(mremap, last, 0, page + (long)stretch_size(stretch), MREMAP_MAYMOVE);

	if (mapped <= 0)
		return NULL;
	SYS(munmap, mapped, page);
	return (char *)mapped + page;
}

/* The first of the results comes from their descriptor. */
static char *map_stretch(const struct pool *pool, uint32_t stretch)
{
	if (pool == &process.shared)
		return stretch ? map_more_results(stretch) : NULL;
	return map_memory(0, stretch_size(stretch), PROT_READ | PROT_WRITE,
			  MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE, -1);
}

static void add_stretch(struct pool *pool, uint32_t stretch, char *start)
{
	long size = (long)stretch_size(stretch);

	/* After mlockall() it would count against the program's limit. */
	SYS(munlock, (long)start, size);
	if (!SWAP_IF(pool->origins[stretch], NULL, start - stretch_start(stretch) * HOOK_UNIT))
		SYS(munmap, (long)start, size);
}

static bool have_stretch(struct pool *pool, uint32_t stretch)
{
	if (LOAD(pool->origins[stretch]))
		return true;
	if (pool->exhausted || process.sealed)
		return false;
	/* A large item can skip some, and each of the results is mapped from the one before. */
	for (uint32_t next = 0; next <= stretch && !pool->exhausted; next++) {
		if (LOAD(pool->origins[next]))
			continue;
		char *start = !next || is_modest(next) ? map_stretch(pool, next) : NULL;

		if (start)
			add_stretch(pool, next, start);
		pool->exhausted = !start;
	}
	return LOAD(pool->origins[stretch]);
}

static hook_ref take(struct pool *pool, size_t size)
{
	uint64_t units = hook_units(size), used, first;

	do {
		first = used = LOAD(pool->used);
		while (first + units > stretch_start(stretch_of(first) + 1))
			first = stretch_start(stretch_of(first) + 1);
		if (first + units > pool->units || !have_stretch(pool, stretch_of(first)))
			return 0;
	} while (!SWAP_IF(pool->used, used, first + units));
	return first;
}

hook_ref take_shared(size_t size)
{
	return take(&process.shared, size);
}

void *take_own(size_t size)
{
	hook_ref ref = take(&process.own, size);

	return ref ? pool_at(&process.own, ref) : NULL;
}

long results_adopt(long fd)
{
	struct stat status = {};
	long size = (long)stretch_size(0);

	SYS(fstat, fd, (long)&status);
	if (status.st_size < (off_t)sizeof(struct hook_results))
		return -EFBIG;
	long start = SYS(mmap, 0, size, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_NORESERVE, fd);

	if (start <= 0)
		return start ?: -ENOMEM;
	/* A child may become another user. */
	SYS(madvise, start, size, MADV_DONTFORK);
	SYS(madvise, start, size, MADV_DONTDUMP);
	process.shared = (struct pool){ .used = hook_units(sizeof(struct hook_results)),
					.units = status.st_size / HOOK_UNIT };
	add_stretch(&process.shared, 0, (char *)start);
	process.results = shared(0);
	STORE(process.results->magic, RESULTS_MAGIC);
	if (!process.own.units)
		process.own = (struct pool){ .used = 1, .units = OWN_UNITS };
	return 0;
}

static void reserve(struct pool *pool)
{
	for (uint32_t stretch = stretch_of(pool->used);
	     stretch_start(stretch) < pool->used + RESERVED / 2 && have_stretch(pool, stretch);)
		stretch++;
}

void pools_reserve(void)
{
	reserve(&process.shared);
	reserve(&process.own);
}

void results_blank(void)
{
	process.shared.exhausted = true;
	for (uint32_t stretch = 0; process.shared.origins[stretch]; stretch++)
		map_memory((uintptr_t)start_of(&process.shared, stretch), stretch_size(stretch),
			   PROT_READ | PROT_WRITE,
			   MAP_PRIVATE | MAP_ANONYMOUS | MAP_NORESERVE | MAP_FIXED_NOREPLACE, -1);
}

static void unmap(const struct pool *pool)
{
	for (uint32_t stretch = 0; stretch < STRETCHES; stretch++)
		if (pool->origins[stretch])
			SYS(munmap, (long)start_of(pool, stretch), (long)stretch_size(stretch));
}

void pools_unmap(void)
{
	/* In a child, anything can be where its parent's results are. */
	if (process.results && process.unforked->number == process.number)
		unmap(&process.shared);
	unmap(&process.own);
	if (process.slots)
		SYS(munmap, (long)process.slots, HOOK_SLOT_COUNT * sizeof(struct hook_tally *));
}
