/*
 * libfuncstat: measures marked blocks of a program, with no trap.
 *
 * Regions are dormant until `funcstat stat region:NAME` switches them on from outside, or the
 * program does with funcstat_start().
 */
#ifndef FUNCSTAT_H
#define FUNCSTAT_H

#include <stdint.h>

#ifdef __cplusplus
extern "C" {
#endif

#define FUNCSTAT_API __attribute__((visibility("default")))

/* Make it static, with FUNCSTAT_REGION(). Regions of one name share a row. */
struct funcstat_region {
	const char *name;
	uint32_t id; /* the library's */
};

#define FUNCSTAT_REGION(name)                                                                      \
	{                                                                                          \
		name, 0                                                                            \
	}
#define FUNCSTAT_UNKNOWN UINT64_MAX

/* A region ends on the thread that began it. Those still open inside it count as unwound. */
FUNCSTAT_API void funcstat_begin(struct funcstat_region *region);
FUNCSTAT_API void funcstat_end(struct funcstat_region *region);

/* Saves a call while dormant. The call stays in line, so no jump back is in the region. */
FUNCSTAT_API extern const volatile uint32_t *funcstat_switch;
#define funcstat_begin(region)                                                                     \
	(__builtin_expect(!!(*funcstat_switch & 0x3fffffff), 1) ? funcstat_begin(region) : (void)0)

/* These return 0, or -1 with funcstat_error() saying why. */

/* Measures every region from now on, afresh. `events` is a list such as "cycles,page-faults". */
FUNCSTAT_API int funcstat_start(const char *events);
FUNCSTAT_API int funcstat_stop(void);
/* Writes what has been measured since funcstat_start(), for `funcstat report`. */
FUNCSTAT_API int funcstat_save(const char *path);
FUNCSTAT_API const char *funcstat_error(void);

/*
 * A count of the region that this thread ended last, or FUNCSTAT_UNKNOWN. Event 0 is its time in
 * nanoseconds, and those of the list follow.
 */
FUNCSTAT_API uint64_t funcstat_value(int event);
/* NULL past the last. It ends in ":u" if the kernel lets this user count only user code. */
FUNCSTAT_API const char *funcstat_event_name(int event);

static inline struct funcstat_region *funcstat_scope_begin(struct funcstat_region *region)
{
	funcstat_begin(region);
	return region;
}

static inline void funcstat_scope_end(struct funcstat_region *const *region)
{
	funcstat_end(*region);
}

/* A region from here to the end of the block, however that is left. In C++, by an exception too. */
#define FUNCSTAT_SCOPE(name) FUNCSTAT_SCOPE_NUMBERED(name, __COUNTER__)
#define FUNCSTAT_SCOPE_NUMBERED(name, number) FUNCSTAT_SCOPE_NAMED(name, number)
#define FUNCSTAT_SCOPE_NAMED(name, number)                                                         \
	static struct funcstat_region funcstat_region_##number = FUNCSTAT_REGION(name);            \
	struct funcstat_region *const funcstat_scope_##number                                      \
		__attribute__((cleanup(funcstat_scope_end), unused)) =                             \
			funcstat_scope_begin(&funcstat_region_##number)

#ifdef __cplusplus
}
#endif

#endif
