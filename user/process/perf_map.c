/* Reads a JIT compiler's perf map. */
#include "process/perf_map.h"

#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "process/family.h"
#include "support/system.h"

enum {
	MOST_LINES = 1 << 20,
	LONGEST_LINE = 1024,
	PAUSE = 20 * MILLISECOND
};

/*
 * A process in a container has its own /tmp and its own id. One that has ended has no root any
 * more, even while it is still in /proc. Anyone can put anything in /tmp.
 */
static FILE *open_map(pid_t pid)
{
	SCOPED char *root = formatted("/proc/%d/root", process_live_thread(pid));
	SCOPED char *inside = formatted("tmp/perf-%d.map", own_id(pid)),
		    *outside = formatted("/tmp/perf-%d.map", pid);
	int root_fd = open(root, O_PATH | O_CLOEXEC);
	int fd = openat(root_fd, root_fd < 0 ? outside : inside,
			O_RDONLY | O_NOFOLLOW | O_NONBLOCK | O_CLOEXEC);
	struct stat status;

	close(root_fd);
	if (fd >= 0 && !fstat(fd, &status) && S_ISREG(status.st_mode))
		return fdopen(fd, "r");
	close(fd);
	return NULL;
}

static int compare_addresses(const void *left, const void *right)
{
	return COMPARE(((const struct symbol *)left)->address,
		       ((const struct symbol *)right)->address);
}

/* Lines are "START SIZE NAME". A last one without its newline is still being written. */
static void read_more(struct perf_map *map, pid_t pid)
{
	SCOPED_FILE *file = open_map(pid);
	size_t before = map->symbols.count;
	char line[LONGEST_LINE], *name;

	if (!file || fseeko(file, map->read, SEEK_SET))
		return;
	for (int lines = 0; lines < MOST_LINES && map->symbols.count < MOST_LINES &&
			    fgets(line, sizeof(line), file) && !feof(file);
	     lines++) {
		struct symbol symbol = { strtoull(line, &name, 16), .unit = map->symbols.count };

		map->read = ftello(file);
		symbol.size = strtoull(name, &name, 16);
		if (!symbol.size || *name != ' ')
			continue;
		symbol.name = xstrndup(name + 1, strcspn(name + 1, "\r\n"));
		map->longest = MAX(map->longest, symbol.size);
		APPEND(map->symbols, symbol);
	}
	if (map->symbols.count > before)
		SORT(map->symbols, compare_addresses);
}

const char *perf_map_name(struct perf_map *map, pid_t pid, uint64_t address)
{
	const struct symbol *best = NULL;
	size_t after = 0;

	if (now_ns() - map->read_at > PAUSE) {
		read_more(map, pid);
		map->read_at = now_ns();
	}
	for (size_t end = map->symbols.count; after < end;) {
		size_t middle = (after + end) / 2;

		if (map->symbols.at[middle].address <= address)
			after = middle + 1;
		else
			end = middle;
	}
	while (after-- && address - map->symbols.at[after].address < map->longest) {
		const struct symbol *symbol = &map->symbols.at[after];

		if (address - symbol->address < symbol->size &&
		    (!best || symbol->unit > best->unit))
			best = symbol;
	}
	return best ? best->name : NULL;
}

void perf_map_free(struct perf_map *map)
{
	EACH (symbol, map->symbols)
		free((char *)symbol->name);
	free(map->symbols.at);
}
