/* The branches of each function beside its source, and the path of a call. */
#include <inttypes.h>
#include <math.h>
#include <sys/param.h>

#include "support/text.h"
#include "view/text/text.h"

enum {
	OFFSET = 9,
	CELL = 13,
	MOST_GOALS = 12
};

struct figure format_offset(int64_t offset)
{
	struct figure figure;

	snprintf(figure.text, sizeof(figure.text), "%c0x%" PRIx64, offset < 0 ? '-' : '+',
		 offset < 0 ? -(uint64_t)offset : (uint64_t)offset);
	return figure;
}

static void print_place(FILE *file, const struct branch *branch, const struct style *style)
{
	SCOPED char *text =
		formatted("%s:%d  %s", lbasename(branch->file), branch->line,
			  branch->source ? branch->source + strspn(branch->source, " \t") : "");

	for (char *tab; (tab = strchr(text, '\t'));)
		*tab = ' ';
	SCOPED char *safe = text_for_terminal(text);

	fprintf(file, "%s%.*s%s\n", paint(style, DIM), (int)text_prefix(safe, style->width), safe,
		paint(style, PLAIN));
}

static void print_count(FILE *file, uint64_t count, bool known)
{
	fprintf(file, "%*s", CELL, known ? format_count((int64_t)count).text : "-");
}

static void print_branch(FILE *file, const struct profile *profile, const struct branch *branch,
			 const struct style *style)
{
	bool conditional = branch->kind == BRANCH_CONDITIONAL, seen = !branch->unseen;
	uint64_t passes = branch->taken + branch->not_taken;

	fprintf(file, "%*s %-*s", OFFSET + 1, format_offset(branch->offset).text, OFFSET + 1,
		conditional ? format_offset(branch->to).text : branch_kinds[branch->kind]);
	print_count(file, branch->taken, seen);
	print_count(file, branch->not_taken, seen && conditional);
	fprintf(file, "%*s", OFFSET,
		format_ratio(seen && conditional && passes
				     ? 100.0 * (double)branch->taken / (double)passes
				     : NAN,
			     true)
			.text);
	print_count(file, branches_are_exact(profile) ? branch->changes : branch->mispredicted,
		    seen && (branches_are_exact(profile) ? conditional
							 : !strcmp(profile->branches, "lbr") &&
								   !branch->lacks_predictions));
	fputc('\n', file);
	for (size_t i = 0; i < MIN(branch->goals.count, MOST_GOALS); i++) {
		SCOPED char *name =
			text_fit(branch->goals.at[i].name, style->width - 2 * OFFSET - CELL - 8);

		fprintf(file, "%*s", 2 * OFFSET + 3, "");
		print_count(file, branch->goals.at[i].count, true);
		fprintf(file, " to %s\n", name);
	}
	if (branch->goals.count > MOST_GOALS)
		fprintf(file, "%*s and %zu more, which the JSON has\n", 2 * OFFSET + CELL + 3, "",
			branch->goals.count - MOST_GOALS);
}

bool branches_are_exact(const struct profile *profile)
{
	return !strcmp(profile->branches, "probes");
}

void print_branches(FILE *file, const struct profile *profile, const struct style *style)
{
	bool unseen = false;

	print_heading(file, profile, style);
	EACH (row, profile->rows) {
		SCOPED char *title = row_title(profile, row, has_several_objects(profile));
		const struct branch *last = NULL;

		fprintf(file, "\n%s", paint(style, BOLD));
		print_wrapped(file, style->width, 2, "%s: %s call%s, %zu branch%s", title,
			      format_count(row_calls(row)).text, plural(row_calls(row)),
			      row->branches.count, row->branches.count == 1 ? "" : "es");
		if (row->branches.count)
			fprintf(file, "%s%*s %-*s%*s%*s%*s%*s\n", paint(style, CYAN), OFFSET + 1,
				"at", OFFSET + 1, "to", CELL, "taken", CELL, "not taken", OFFSET,
				"share", CELL,
				branches_are_exact(profile) ? "changes" : "mispredicted");
		fputs(paint(style, PLAIN), file);
		EACH (branch, row->branches) {
			if (branch->file && (!last || last->line != branch->line ||
					     strcmp(last->file, branch->file) != 0))
				print_place(file, last = branch, style);
			print_branch(file, profile, branch, style);
			unseen |= branch->unseen;
		}
	}
	if (unseen)
		fputs("\nA branch with no counts is one that these probes or records cannot see.",
		      file);
	if (!strcmp(profile->branches, "lbr"))
		fputs("\nThese are samples of the CPU's last branches: only their shares mean "
		      "anything.",
		      file);
	print_footnotes(file, profile, style);
}

void print_path(FILE *file, const struct traced_call *call)
{
	EACH (step, call->path) {
		const struct branch *branch = step->branch;
		SCOPED char *text = formatted(
			"%9s %*s -> %-*s %-9s %s%s%.0d",
			format_value((double)(step->time - call->record->start), "ns").text, OFFSET,
			format_offset(branch->offset).text, OFFSET,
			step->goal ?: format_offset(step->taken ? branch->to : branch->next).text,
			step->goal    ? branch_kinds[branch->kind]
			: step->taken ? "taken"
				      : "not taken",
			lbasename(branch->file ?: ""), branch->file ? ":" : "", branch->line);
		SCOPED char *safe = text_for_terminal(text);

		fprintf(file, "\t%s\n", safe);
	}
	if (call->lost_steps)
		fprintf(file, "\t%" PRIu64 " of its branches were lost\n", call->lost_steps);
}
