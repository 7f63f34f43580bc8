/* Counts the calls of the functions that have changed most, in both builds. */
#include "cli/count_changed.h"

#include <sys/param.h>

#include "view/data/data.h"

enum {
	MOST_COUNTED = 5
};

#define COUNTING_BUDGET 1e-4

static bool can_count(const struct shift *shift, enum side side)
{
	const struct sampled_function *function = shift->functions[side];

	return shift_has_verdict(shift) && function && !function->kernel &&
	       *function->object == '/' && !strcmp(shift->name, function->name) &&
	       sampled_has_name(function);
}

/* Namesakes have a row each, and are one function in samples. */
static void take_calls(struct shift *shift, enum side side, const struct profile *counted)
{
	size_t length = strlen(shift->name);
	bool found = false, exact = true;
	int64_t calls = 0;

	EACH (row, counted->rows) {
		const char *name = row->subject->name;

		if (strncmp(name, shift->name, length) != 0 ||
		    (name[length] && strncmp(name + length, " (", 2) != 0))
			continue;
		calls += row_calls(row);
		found = true;
		exact &= !row->subject->may_be_unrolled;
	}
	if (found && exact)
		shift->calls[side] = (double)calls;
}

static bool count_first(struct shifts *shifts, size_t count, enum side side,
			const struct request *sampled)
{
	SCOPED_STRINGS targets = {};
	struct saved counted = {};
	int status;

	for (const struct shift *shift = shifts->all.at; shift < shifts->all.at + count; shift++)
		if (can_count(shift, side))
			strings_add_once(&targets, concat(shift->functions[side]->object, ":",
							  shift->name, NULL));
	if (!targets.count)
		return true;
	struct repeats run = repeats_open(&(struct request){ .targets = targets,
							     .user = sampled->user,
							     .argv = sampled->argv,
							     .no_inherit = sampled->no_inherit,
							     .hook = true,
							     .budget = COUNTING_BUDGET },
					  print_json, true);
	bool done = repeats_run(&run, &status) == RUN_DONE && !repeats_read(&run, &counted);

	for (struct shift *shift = shifts->all.at; done && shift < shifts->all.at + count; shift++)
		if (can_count(shift, side))
			take_calls(shift, side, &counted.total);
	saved_free(&counted);
	repeats_close(&run);
	return done;
}

/* One name that cannot be hooked fails a run before its command starts. */
void count_changed(struct shifts *shifts, const struct repeats sides[SIDES])
{
	for (int side = 0; side < SIDES; side++)
		for (size_t count = MIN(shifts->all.count, MOST_COUNTED);
		     count && !count_first(shifts, count, side, &sides[side].request);)
			count /= 2;
}
