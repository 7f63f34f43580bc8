/* Writes a program's own run in the saved JSON format, with nothing but libc. */
#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <sys/utsname.h>
#include <unistd.h>

#include "runtime/libfuncstat/internal.h"
#include "runtime/utf8.h"

/* One event of all the rows of a name. */
struct sums {
	uint64_t buckets[BUCKETS], count, sum, nested, floor, guessed, min, max;
};

static void put_text(FILE *file, const char *before, const char *text)
{
	fprintf(file, "%s\"", before);
	for (size_t length; *text; text += length ?: 1) {
		unsigned character;

		length = text_decode(text, &character);
		if (!length)
			fprintf(file, "\\\\x%02x", (unsigned char)*text);
		else if (text_is_control(character) || character == '"' || character == '\\')
			fprintf(file, "\\u%04x", character);
		else
			fwrite(text, 1, length, file);
	}
	fputc('"', file);
}

static bool is_namesake(size_t row, size_t other)
{
	return LOAD(arena->rows[other].ready) &&
	       !strcmp(arena->rows[row].name, arena->rows[other].name);
}

static void add_up(struct sums *sums, size_t row, size_t rows, uint32_t v)
{
	*sums = (struct sums){ .min = UINT64_MAX };
	for (size_t other = row; other < rows; other++) {
		const struct totals *totals = &arena->totals[v][other][0];

		if (!is_namesake(row, other))
			continue;
		for (int i = 0; i < BUCKETS; i++) {
			uint64_t count = LOAD(arena->chunks[totals->chunks[i / OCTAVE_BUCKETS]]
						      .counts[i % OCTAVE_BUCKETS]);

			sums->buckets[i] += count;
			sums->count += count;
		}
		sums->sum += totals->sum;
		sums->nested += totals->nested;
		sums->floor += totals->floor;
		sums->guessed += totals->probes;
		sums->min = MIN(sums->min, ~totals->inverted_min);
		sums->max = MAX(sums->max, totals->max);
	}
}

static uint64_t percentile(const struct sums *sums, int percent)
{
	uint32_t i = 0;

	for (uint64_t seen = sums->buckets[0]; seen * 100 < sums->count * percent;)
		seen += sums->buckets[++i];
	return bucket_middle(i, sums->min, sums->max);
}

static void put_event(FILE *file, const struct sums *sums, uint32_t v)
{
	static const char *const keys[] = { "sum", "self", "floor", "min",	  "p50",
					    "p90", "p99",  "max",   "noise_below" };
	const struct arena_event *event = &given_plan->events[v];
	bool clock = !v || (event->type == PERF_TYPE_SOFTWARE &&
			    event->config <= PERF_COUNT_SW_TASK_CLOCK);
	uint64_t noise = region_noise(arena->progress.noise[v], sums->guessed, sums->count);
	uint64_t figures[] = { sums->sum,
			       sums->sum - MIN(sums->nested, sums->sum),
			       sums->floor / MAX(sums->count, 1),
			       sums->min,
			       percentile(sums, 50),
			       percentile(sums, 90),
			       percentile(sums, 99),
			       sums->max,
			       noise };
	const char *comma = "";

	put_text(file, v ? "," : "", own_run.names[v]);
	fprintf(file, ":{\"unit\":\"%s\",\"count\":%" PRIu64, clock ? "ns" : "count", sums->count);
	for (size_t i = 0; i < sizeof(keys) / sizeof(*keys); i++)
		fprintf(file, sums->count ? ",\"%s\":%" PRIu64 : ",\"%s\":null", keys[i],
			figures[i]);
	fprintf(file, ",\"noise\":%s,\"buckets\":[",
		!sums->count		       ? "null"
		: percentile(sums, 50) < noise ? "true"
					       : "false");
	for (uint32_t i = 0; i < BUCKETS; i++) {
		if (!sums->buckets[i])
			continue;
		fprintf(file, "%s[%llu,%llu,%" PRIu64 "]", comma, bucket_lowest(i),
			bucket_highest(i), sums->buckets[i]);
		comma = ",";
	}
	fputs("]}", file);
}

static void put_target(FILE *file, size_t row, size_t rows)
{
	static const char *const reasons[] = { "unwound", "too_deep", "no_room", "in_flight" };
	uint64_t losses[ARENA_LOSSES + 1] = {}, calls = 0, ended, measured = 0;
	const char *comma = "";
	struct sums sums;

	put_text(file, "{\"name\":", arena->rows[row].name);
	put_text(file, ",\"object\":", program_invocation_name);
	fputs(",\"probe\":\"libfuncstat\",\"events\":{", file);
	for (uint32_t v = 0; v < given_plan->values; v++) {
		add_up(&sums, row, rows, v);
		put_event(file, &sums, v);
		measured = v ? measured : sums.count;
	}
	ended = measured;
	for (size_t other = row; other < rows; other++) {
		for (int i = 0; i < ARENA_LOSSES && is_namesake(row, other); i++) {
			uint64_t count = LOAD(arena->rows[other].losses[0][i]);

			losses[i] += count;
			ended += count;
		}
		calls += is_namesake(row, other) ? LOAD(arena->rows[other].entered) : 0;
	}
	losses[ARENA_LOSSES] = calls - ended;
	fprintf(file,
		"},\"calls\":%" PRIu64 ",\"measured\":%" PRIu64
		",\"cut_short\":0,\"overhead_ns\":null,\"unmeasured\":{",
		calls, measured);
	for (int i = 0; i <= ARENA_LOSSES; i++) {
		if (losses[i])
			fprintf(file, "%s\"%s\":%" PRIu64, comma, reasons[i], losses[i]);
		comma = losses[i] ? "," : comma;
	}
	fputs("}}", file);
}

static void put_run(FILE *file)
{
	size_t rows = MIN(LOAD(arena->progress.rows), ARENA_ROWS);
	const char *comma = "";
	struct utsname machine;
	struct tm parts;
	char date[32];

	uname(&machine);
	strftime(date, sizeof(date), "%FT%T.000Z", gmtime_r(&own_run.started_seconds, &parts));
	fprintf(file, "{\"schema\":1,\"duration_ns\":%" PRIu64 ",\"ts_ns\":%" PRIu64,
		(own_run.stopped_ns ?: clock_ns()) - own_run.started_ns, own_run.started_ns);
	put_text(file, ",\"start_time\":", date);
	put_text(file, ",\"funcstat\":", FUNCSTAT_VERSION);
	put_text(file, ",\"host\":", machine.nodename);
	put_text(file, ",\"kernel\":", machine.release);
	put_text(file, ",\"arch\":", machine.machine);
	fprintf(file,
		arena->progress.nameless ? ",\"notes\":[\"%llu " NAMELESS_NOTE "\"]"
					 : ",\"notes\":[]",
		arena->progress.nameless);
	for (uint32_t v = 0; v < given_plan->values; v++)
		put_text(file, v ? "," : ",\"events\":[", own_run.names[v]);
	fputs("],\"raw\":false,\"slowdown\":null,\"targets\":[", file);
	for (size_t row = 0; row < rows; row++) {
		size_t first = 0;

		if (!LOAD(arena->rows[row].ready))
			continue;
		while (!is_namesake(row, first))
			first++;
		if (first < row)
			continue;
		fputs(comma, file);
		put_target(file, row, rows);
		comma = ",";
	}
	fputs("]}\n", file);
}

int funcstat_save(const char *path)
{
	char temporary[PATH_MAX + 32];
	struct stat status;
	bool in_place = !lstat(path, &status) && !S_ISREG(status.st_mode);

	if (!own_run.started_ns || own_run.generation != LOAD(arena->generation))
		return refuse("there is no run to save. Call funcstat_start() first");
	snprintf(temporary, sizeof(temporary), "%s.%d.tmp", path, gettid());
	FILE *file = in_place ? fopen(path, "we") : fopen(temporary, "wxe");

	if (!file)
		return refuse("cannot write %s: %s", path, strerror(errno));
	put_run(file);
	bool failed = ferror(file);

	if (!fclose(file) && !failed && (in_place || !rename(temporary, path)))
		return 0;
	refuse("cannot write %s: %s", path, strerror(errno));
	unlink(temporary);
	return -1;
}
