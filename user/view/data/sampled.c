/* Sampled runs and their comparisons, as JSON, CSV and folded stacks. */
#include <inttypes.h>
#include <math.h>

#include "support/text.h"
#include "view/data/data.h"
#include "view/data/json_values.h"
#include "view/text/sampled.h"

static void put_flag(json_object *object, const char *key, bool flag)
{
	put(object, key, json_object_new_boolean(flag));
}

static json_object *add_line(json_object *lines, const struct sampled_line *line)
{
	json_object *object = json_append(lines);

	put(object, "file", line->line ? json_text(line->file) : NULL);
	put_count(object, "line", line->line, line->line);
	put(object, "source", line->source ? json_text(line->source) : NULL);
	if (!line->line) {
		put_text(object, "symbol", line->file);
		put_number(object, "offset", line->offset);
		put_number(object, "size", line->size);
	}
	return object;
}

static void put_function(json_object *object, const struct sampled_function *function, bool whole)
{
	put_text(object, "name", function->name);
	put_text(object, "object", function->object);
	put_flag(object, "inlined", function->inlined);
	put_flag(object, "kernel", function->kernel);
	put_number(object, "self_ns", function->self);
	put_number(object, "total_ns", function->total);
	put_number(object, "blocked_ns", function->blocked);
	put_number(object, "self_blocked_ns", function->self_blocked);
	put_count(object, "calls", function->calls, function->calls >= 0);
	if (!whole)
		return;
	if (function->annotated)
		put_flag(object, "annotated", true);
	put(object, "file", function->file ? json_text(function->file) : NULL);
	put_count(object, "line", function->line, function->file);
	json_object *lines = put(object, "lines", json_object_new_array());

	EACH (line, function->lines) {
		json_object *added = add_line(lines, line);

		put_number(added, "ns", line->amount);
		put_number(added, "self_ns", line->self);
	}
}

static void put_stack(json_object *object, const struct sampled_stack *stack)
{
	size_t kernel = 0;

	put_text(object, "state", state_names[stack->state]);
	put_number(object, "ns", stack->amount);
	json_object *frames = put(object, "frames", json_object_new_array()),
		    *indexes = put(object, "functions", json_object_new_array());

	for (size_t i = 0; i < stack->count; i++) {
		json_object_array_add(frames, json_text(stack->frames[i]->name));
		json_object_array_add(indexes, json_object_new_uint64(stack->frames[i]->index));
		kernel += stack->frames[i]->kernel;
	}
	put_number(object, "kernel_frames", kernel);
}

void put_sampling(json_object *run, const struct profile *profile, bool whole)
{
	const struct sampling *sampling = profile->sampling;
	json_object *object = put(run, "profile", json_object_new_object());
	SCOPED char *finding = whole ? sampling_finding(profile) : NULL,
		    *next = whole ? sampling_next_step(profile) : NULL;

	put_text(object, "finding", finding);
	put_text(object, "next", next);
	put_text(object, "scope", whole ? sampling->scope : NULL);
	put_text(object, "event", sampling->event);
	put_number(object, "samples", sampling->samples);
	put_number(object, "total_ns", sampling->total);
	put_number(object, "blocked_ns", sampling->blocked);
	put_number(object, "idle_threads", sampling->idle_threads);
	json_object *functions = put(object, "functions", json_object_new_array()),
		    *stacks = whole ? put(object, "stacks", json_object_new_array()) : NULL;

	EACH (function, sampling->functions)
		if (whole || (*function)->self || (*function)->self_blocked)
			put_function(json_append(functions), *function, whole);
	for (size_t i = 0; whole && i < sampling->stacks.count; i++)
		put_stack(json_append(stacks), sampling->stacks.at[i]);
}

void add_annotations(json_object *targets, const struct sampling *sampling)
{
	EACH (each, sampling->functions) {
		const struct sampled_function *function = *each;

		if (!function->annotated)
			continue;
		const struct sampled_line *hottest = hottest_line(function);
		double whole = (double)sampled_whole(sampling, function);
		SCOPED char *span = hottest ? line_span(function, hottest) : NULL,
			    *finding = annotation_finding(sampling, function);
		json_object *target = json_append(targets);

		put_text(target, "name", function->name);
		put_text(target, "object", function->object);
		put_text(target, "finding", finding);
		put(target, "span", span ? json_text(span) : NULL);
		json_object *lines = put(target, "lines", json_object_new_array());

		EACH (line, function->lines) {
			json_object *added = add_line(lines, line);

			put_real(added, "share", (double)line->amount / whole);
			put_real(added, "self_share", (double)line->self / whole);
		}
	}
}

void print_sampling_folded(FILE *file, const struct sampling *sampling)
{
	EACH (stack, sampling->stacks) {
		for (size_t i = (*stack)->count; i--;)
			print_folded_frame(file, (*stack)->frames[i]->name,
					   i + 1 == (*stack)->count);
		fprintf(file, "%s %" PRIu64 "\n", (*stack)->state == BLOCKED ? ";[blocked]" : "",
			(*stack)->amount);
	}
}

static void print_fields(FILE *file, const char *first, const char *second)
{
	print_csv_field(file, first);
	fputc(',', file);
	print_csv_field(file, second);
}

static void print_lines_csv(FILE *file, const struct sampling *sampling,
			    const struct sampled_function *function)
{
	double whole = (double)sampled_whole(sampling, function);

	EACH (line, function->lines) {
		print_fields(file, function->name, line->file);
		if (line->line)
			fprintf(file, ",%u,,", line->line);
		else
			fprintf(file, ",,%" PRIu64 ",", line->offset);
		print_csv_field(file, line->source ?: "");
		fprintf(file, ",%.6g,%.6g\n", (double)line->amount / whole,
			(double)line->self / whole);
	}
}

void print_sampling_csv(FILE *file, const struct sampling *sampling)
{
	bool annotates = sampling_annotates(sampling);

	fputs(annotates ? "name,file,line,offset,source,share,self_share\n"
			: "name,object,inlined,self_ns,total_ns,blocked_ns,calls\n",
	      file);
	EACH (each, sampling->functions) {
		const struct sampled_function *function = *each;

		if (function->annotated && sampled_whole(sampling, function))
			print_lines_csv(file, sampling, function);
		if (annotates)
			continue;
		print_fields(file, function->name, function->object);
		fprintf(file, ",%d,%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",", function->inlined,
			function->self, function->total, function->blocked);
		fprintf(file, function->calls < 0 ? "\n" : "%" PRId64 "\n", function->calls);
	}
}

static const char *event_of(const struct shifts *shifts, const struct shift *shift)
{
	return shift->state == BLOCKED ? "off-cpu" : shifts->samplings[NEW]->event ?: "time";
}

static const struct sampled_function *function_of(const struct shift *shift)
{
	return shift->functions[NEW] ?: shift->functions[OLD];
}

static json_object *put_sides(json_object *parent, const char *key, const double *sides)
{
	json_object *object = put(parent, key, json_object_new_object());

	put_real(object, "old", sides[OLD]);
	put_real(object, "new", sides[NEW]);
	put_real(object, "change", sides[NEW] / sides[OLD] - 1);
	return object;
}

static void put_shift(json_object *parent, const char *key, const struct shift *shift)
{
	json_object *object = put_sides(parent, key, shift->self);

	put_real(object, "low", shift_share(shift, -2));
	put_real(object, "high", shift_share(shift, 2));
	put_text(object, "verdict", direction_names[shift->verdict]);
}

/* A kernel function's mark is only for people. */
static const char *name_of(const struct shift *shift)
{
	return function_of(shift)->kernel ? function_of(shift)->name : shift->name;
}

void print_shifts_json(FILE *file, const struct shifts *shifts)
{
	json_object *diff = json_object_new_object(),
		    *changes = put(diff, "changes", json_object_new_array());

	EACH (shift, shifts->all) {
		json_object *object = json_append(changes);
		SCOPED char *sentence = shift_sentence(shifts, shift);
		const char *cause = cause_names[shift_cause(shift)];

		put_text(object, "name", name_of(shift));
		put_text(object, "object", function_of(shift)->object);
		put_text(object, "event", event_of(shifts, shift));
		json_object *runs = put(object, "runs", json_object_new_object());

		put_number(runs, "old", shifts->runs[OLD]);
		put_number(runs, "new", shifts->runs[NEW]);
		put_text(object, "verdict", direction_names[shift->verdict]);
		put_text(object, "verdict_on", "self");
		put_text(object, "finding", sentence);
		put_shift(object, "self", shift);
		put_sides(object, "calls", shift->calls);
		put(object, "cause", cause ? json_text(cause) : NULL);
	}
	put_shift(diff, "total", &shifts->whole);
	json_print(file, diff, "\n");
}

void print_shifts_csv(FILE *file, const struct shifts *shifts)
{
	fputs("name,object,event,verdict,old_self,new_self,old_calls,new_calls,cause\n", file);
	EACH (shift, shifts->all) {
		print_fields(file, name_of(shift), function_of(shift)->object);
		fputc(',', file);
		print_fields(file, event_of(shifts, shift), direction_names[shift->verdict]);
		fprintf(file, ",%.0f,%.0f", shift->self[OLD], shift->self[NEW]);
		for (int side = 0; side < SIDES; side++)
			fprintf(file, isnan(shift->calls[side]) ? "," : ",%.0f",
				shift->calls[side]);
		fprintf(file, ",%s\n", cause_names[shift_cause(shift)] ?: "");
	}
}
