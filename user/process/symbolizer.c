/* Tracks processes' mappings, and names addresses in them. */
#include "process/symbolizer.h"

#include <inttypes.h>
#include <libiberty/hashtab.h>
#include <string.h>
#include <unistd.h>

#include "binary/kallsyms.h"
#include "process/mapping_events.h"
#include "process/perf_map.h"
#include "support/system.h"

enum {
	ENDED_KEPT = 4096,
	MOST_ANCESTORS = 16
};

struct region {
	struct mapping mapping;
	struct object *object;
	bool opened;
};

/* Regions outlast an exec or an munmap, as older records may still refer to them. */
struct space {
	pid_t pid, parent;
	ARRAY(struct region) regions;
	struct perf_map jit;
	uint64_t read_at;
	bool ended;
};

struct trampolines {
	const struct object *object;
	size_t size;
	detours_t detours;
};

struct symbolizer {
	ARRAY(struct trampolines) trampolines;
	struct catalog catalog;
	htab_t spaces;
	struct mapping_events events;
	pid_t ended[ENDED_KEPT];
	size_t ends;
};

static hashval_t hash_space(const void *space)
{
	return ((const struct space *)space)->pid;
}

static int same_space(const void *a, const void *b)
{
	return hash_space(a) == hash_space(b);
}

static void free_space(void *pointer)
{
	struct space *space = pointer;

	EACH (region, space->regions)
		free(region->mapping.path);
	free(space->regions.at);
	perf_map_free(&space->jit);
	free(space);
}

struct symbolizer *symbolizer_new(void)
{
	struct symbolizer *symbolizer = xcalloc(1, sizeof(*symbolizer));

	symbolizer->spaces = htab_create(64, hash_space, same_space, free_space);
	return symbolizer;
}

void symbolizer_free(struct symbolizer *symbolizer)
{
	if (!symbolizer)
		return;
	mapping_events_close(&symbolizer->events);
	htab_delete(symbolizer->spaces);
	catalog_free(&symbolizer->catalog);
	EACH (known, symbolizer->trampolines)
		free(known->detours.at);
	free(symbolizer->trampolines.at);
	free(symbolizer);
}

static struct space *space_of(struct symbolizer *symbolizer, pid_t pid)
{
	struct space key = { .pid = pid };
	void **slot = htab_find_slot(symbolizer->spaces, &key, INSERT);

	if (!*slot)
		*slot = xmemdup(&key, sizeof(key), sizeof(key));
	return *slot;
}

static void add_region(struct space *space, struct mapping mapping)
{
	EACH (known, space->regions)
		if (!memcmp(&known->mapping.range, &mapping.range, sizeof(mapping.range)) &&
		    !strcmp(known->mapping.path, mapping.path))
			return;
	mapping.path = xstrdup(mapping.path);
	APPEND(space->regions, { .mapping = mapping });
}

void symbolizer_know(struct symbolizer *symbolizer, pid_t pid)
{
	struct space *space = space_of(symbolizer, pid);
	mappings_t mappings = {};

	mappings_read(&mappings, pid);
	EACH (mapping, mappings)
		add_region(space, *mapping);
	mappings_free(&mappings);
	space->read_at = now_ns();
}

void symbolizer_label(struct symbolizer *symbolizer, pid_t pid, struct range range,
		      const char *name)
{
	symbolizer_poll(symbolizer);
	add_region(space_of(symbolizer, pid), (struct mapping){ range, .path = (char *)name });
}

void symbolizer_follow(struct symbolizer *symbolizer, pid_t pid)
{
	mapping_events_open(&symbolizer->events, pid);
}

static void note_end(void *context, pid_t pid)
{
	struct symbolizer *symbolizer = context;
	pid_t *slot = &symbolizer->ended[symbolizer->ends++ % ENDED_KEPT];
	struct space *oldest = htab_find(symbolizer->spaces, &(struct space){ .pid = *slot });

	if (oldest && oldest->ended)
		htab_remove_elt(symbolizer->spaces, oldest);
	*slot = pid;
	space_of(symbolizer, pid)->ended = true;
}

static void note_mapping(void *symbolizer, pid_t pid, const struct mapping *mapping)
{
	add_region(space_of(symbolizer, pid), *mapping);
}

static void note_fork(void *symbolizer, pid_t pid, pid_t parent)
{
	space_of(symbolizer, pid)->parent = parent;
	space_of(symbolizer, pid)->ended = false;
}

void symbolizer_poll(struct symbolizer *symbolizer)
{
	mapping_events_read(&symbolizer->events, &(struct mapping_reader){ note_mapping, note_fork,
									   note_end, symbolizer });
}

/* The newest mapping wins, and a child has those of its parents. */
static struct region *find_region(struct symbolizer *symbolizer, pid_t pid, uint64_t address)
{
	for (int i = 0; pid && i < MOST_ANCESTORS; i++) {
		struct space *space = space_of(symbolizer, pid);

		for (size_t j = space->regions.count; j--;)
			if (range_holds(space->regions.at[j].mapping.range, address))
				return &space->regions.at[j];
		pid = space->parent;
	}
	return NULL;
}

static struct object *object_of(struct symbolizer *symbolizer, pid_t pid, struct region *region)
{
	if (!region->opened)
		region->object = mapping_open(&symbolizer->catalog, pid, &region->mapping);
	region->opened = true;
	return region->object;
}

void symbolizer_know_trampolines(struct symbolizer *symbolizer, const struct object *object,
				 size_t size, detours_t detours)
{
	APPEND(symbolizer->trampolines, { object, size, detours });
}

/*
 * Returns 0 if the process has not mapped it. What is newer than the trampolines is passed over, as
 * the runtime maps parts of the file for a moment.
 */
static uint64_t address_in(struct symbolizer *symbolizer, pid_t pid,
			   const struct region *trampolines, const struct object *object,
			   uint64_t linked)
{
	bool older = false;

	for (int i = 0; pid && i < MOST_ANCESTORS; i++) {
		struct space *space = space_of(symbolizer, pid);

		for (size_t j = space->regions.count; j--;) {
			struct region *region = &space->regions.at[j];
			uint64_t address = region->mapping.range.start - region->mapping.offset +
					   object_offset(object, linked);

			if (older && range_holds(region->mapping.range, address) &&
			    object_of(symbolizer, pid, region) &&
			    region->object->inode == object->inode)
				return address;
			older |= region == trampolines;
		}
		pid = space->parent;
	}
	return 0;
}

static int compare_with_detour(const void *offset, const void *item)
{
	const struct detour *detour = item;

	return *(const uint64_t *)offset < detour->at ? -1
						      : *(const uint64_t *)offset >= detour[1].at;
}

struct code_position symbolizer_leave_trampoline(struct symbolizer *symbolizer, pid_t pid,
						 struct code_position position)
{
	if (!symbolizer->trampolines.count)
		return position;
	symbolizer_poll(symbolizer);
	const struct region *region = find_region(symbolizer, pid, position.ip);

	if (!region || strcmp(region->mapping.path, "//anon") != 0)
		return position;
	EACH (known, symbolizer->trampolines) {
		struct range range = region->mapping.range;
		uint64_t offset = position.ip - (range.end - known->size);

		/* Their first page holds data, and may be a mapping of its own. */
		if (known->size - (range.end - range.start) > (size_t)getpagesize())
			continue;
		const struct detour *detour =
			bsearch(&offset, known->detours.at, known->detours.count - 1,
				sizeof(*detour), compare_with_detour);
		uint64_t ip =
			detour ? address_in(symbolizer, pid, region, known->object, detour->origin)
			       : 0;

		if (ip)
			return (struct code_position){ ip, position.sp + detour->depth };
	}
	return position;
}

static struct location find_in_kernel(uint64_t address)
{
	const struct symbol *symbol = symbols_at(kernel_symbols(), address);

	return (struct location){ NULL, symbol, symbol && symbol->file ? symbol->file : "kernel",
				  address };
}

struct location symbolizer_find(struct symbolizer *symbolizer, pid_t pid, uint64_t address)
{
	struct location place = { .object_name = "unknown", .address = address };

	if (is_kernel_address(address))
		return find_in_kernel(address);
	symbolizer_poll(symbolizer);
	struct region *region = find_region(symbolizer, pid, address);

	if (!region && now_ns() - space_of(symbolizer, pid)->read_at > SECOND / 10) {
		symbolizer_know(symbolizer, pid);
		region = find_region(symbolizer, pid, address);
	}
	if ((!region || !object_of(symbolizer, pid, region)) &&
	    (place.jit_name = perf_map_name(&space_of(symbolizer, pid)->jit, pid, address)))
		place.object_name = "JIT";
	if (!region || place.jit_name)
		return place;
	place.object_name = region->mapping.path;
	place.object = region->object;
	if (place.object) {
		place.address = object_address(place.object, address - region->mapping.range.start +
								     region->mapping.offset);
		place.symbol = symbols_at(object_symbols(place.object), place.address);
	}
	return place;
}

static uint64_t file_start(const struct region *region)
{
	return region->mapping.range.start - region->mapping.offset;
}

/* Only code is tracked, so a variable is taken to be of the file that begins nearest below it. */
static struct region *find_file_below(struct symbolizer *symbolizer, pid_t pid, uint64_t address)
{
	struct region *best = NULL;

	for (int i = 0; pid && !best && i < MOST_ANCESTORS; i++) {
		struct space *space = space_of(symbolizer, pid);

		EACH (region, space->regions)
			if (region->mapping.path[0] == '/' && region->mapping.path[1] != '/' &&
			    file_start(region) <= address &&
			    (!best || file_start(region) >= file_start(best)))
				best = region;
		pid = space->parent;
	}
	return best;
}

static char *name_with_offset(const struct symbols *symbols, uint64_t address)
{
	const struct symbol *symbol = symbols_holding(symbols, address);
	char *name = symbol ? function_name(symbols, symbol) : NULL;

	if (!name || address == symbol->address)
		return name;
	SCOPED char *bare = name;

	return formatted("%s+%#" PRIx64, bare, address - symbol->address);
}

char *symbolizer_name(struct symbolizer *symbolizer, pid_t pid, uint64_t address)
{
	if (is_kernel_address(address))
		return name_with_offset(kernel_symbols(), address)
			       ?: name_with_offset(kernel_variables(), address);
	if (!pid)
		return NULL;
	/* This brings the mappings up to date. */
	const char *jit_name = symbolizer_find(symbolizer, pid, address).jit_name;
	struct region *region = find_file_below(symbolizer, pid, address);
	struct object *object = region ? object_of(symbolizer, pid, region) : NULL;

	if (jit_name || !object || !object->code.count)
		return jit_name ? xstrdup(jit_name) : NULL;
	return name_with_offset(object_symbols(object), address - file_start(region) +
								object->code.at->p_vaddr -
								object->code.at->p_offset);
}

char *location_name(const struct location *place)
{
	const char *object = lbasename(place->object_name);

	if (place->jit_name)
		return xstrdup(place->jit_name);
	if (place->symbol)
		return function_name(place->object ? &place->object->symbols : kernel_symbols(),
				     place->symbol);
	return *object == '[' ? xstrdup(object) : formatted("[%s]", object);
}
