/* Two runs side by side. */
#include "view/diff.h"

#include <math.h>

#include "support/text.h"
#include "view/json_values.h"
#include "view/report.h"

enum {
	NAME = 22,
	CELL = 8,
	CHANGE = 9
};

struct figure format_change(const struct change *change)
{
	struct figure figure = { "-" };
	double percent = 100 * change_share(change);

	if (isinf(percent))
		snprintf(figure.text, sizeof(figure.text), "from 0");
	else if (!isnan(percent))
		snprintf(figure.text, sizeof(figure.text), percent ? "%+.*f%%" : "%.*f%%",
			 fabs(percent) < 99.95 && percent, percent);
	return figure;
}

char *comparison_title(const struct comparison *comparison)
{
	SCOPED char *labels = labels_join(comparison->labels);

	return concat(comparison->subject->name, *labels ? " / " : "", labels, NULL);
}

static void print_change(FILE *file, const struct change *change, const struct style *style)
{
	const char *colour = !change->beyond_noise	 ? DIM
			     : change->new > change->old ? YELLOW
							 : CYAN;

	fprintf(file, "%s%*s%c%s", paint(style, colour), CHANGE - 1, format_change(change).text,
		change->beyond_noise ? '!' : ' ', paint(style, PLAIN));
}

void print_diff(FILE *file, const comparisons_t *comparisons, const struct style *style)
{
	int width = NAME + (style->width - 80) / 2;

	EACH (one, *comparisons) {
		const char *unit = one->measure->unit;
		SCOPED char *title = comparison_title(one);

		if (one == comparisons->at || one[-1].measure != one->measure) {
			fprintf(file, "\n%s", paint(style, CYAN));
			print_cell(file, one->measure->name, width);
			fprintf(file, "%*s%*s%*s%*s%*s%*s%s\n", CELL + 6, "calls", CELL + 1,
				"old p50", CELL, "new p50", CELL, "p50", CHANGE, "p90", CHANGE,
				"p99", paint(style, PLAIN));
		}
		fputs("  ", file);
		print_cell(file, title, width - 2);
		fprintf(file, "%*s%*s", CELL - 1, format_value(one->calls.new, "").text, CELL - 1,
			isnan(one->calls.old)	? "new"
			: isnan(one->calls.new) ? "gone"
						: format_change(&one->calls).text);
		fprintf(file, "%*s%*s", CELL + 1, format_value(one->at[0].old, unit).text, CELL,
			format_value(one->at[0].new, unit).text);
		for (int i = 0; i < PERCENTILES; i++)
			print_change(file, &one->at[i], style);
		fputc('\n', file);
	}
	fputs("\n! marks a change that is beyond noise.\n", file);
}

static void print_number(FILE *file, double number)
{
	fprintf(file, isfinite(number) ? ",%.15g" : ",", number);
}

static json_object *put_change(json_object *comparison, const char *key,
			       const struct change *change)
{
	json_object *object = put(comparison, key, json_object_new_object());

	put_real(object, "old", change->old);
	put_real(object, "new", change->new);
	put_real(object, "change", change_share(change));
	return object;
}

void print_diff_json(FILE *file, const comparisons_t *comparisons)
{
	json_object *diff = json_object_new_object(),
		    *changes = put(diff, "changes", json_object_new_array());

	EACH (one, *comparisons) {
		json_object *object = json_append(changes);

		put_text(object, "name", one->subject->name);
		put_text(object, "object", one->subject->object);
		put_text(object, "event", one->measure->name);
		json_object *labels =
			one->labels->count ? put(object, "labels", json_object_new_object()) : NULL;

		EACH (label, *one->labels)
			put(labels, one->splits->names[label - one->labels->at], json_label(label));
		put_change(object, "calls", &one->calls);
		for (int i = 0; i < PERCENTILES; i++) {
			SCOPED char *key = formatted("p%d", compared_percents[i]);

			put(put_change(object, key, &one->at[i]), "beyond_noise",
			    json_object_new_boolean(one->at[i].beyond_noise));
		}
	}
	json_print(file, diff, "\n");
}

void print_diff_csv(FILE *file, const comparisons_t *comparisons)
{
	fputs("name,object,event,old_calls,new_calls", file);
	for (int i = 0; i < PERCENTILES; i++)
		fprintf(file, ",old_p%1$d,new_p%1$d,p%1$d_beyond_noise", compared_percents[i]);
	fputs(",key", file);
	EACH (one, *comparisons) {
		SCOPED char *key = labels_join(one->labels);
		const char *texts[] = { one->subject->name, one->subject->object,
					one->measure->name };

		for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
			fputc(i ? ',' : '\n', file);
			print_csv_field(file, texts[i]);
		}
		print_number(file, one->calls.old);
		print_number(file, one->calls.new);
		for (int i = 0; i < PERCENTILES; i++) {
			print_number(file, one->at[i].old);
			print_number(file, one->at[i].new);
			fprintf(file, ",%d", one->at[i].beyond_noise);
		}
		fputc(',', file);
		print_csv_field(file, key);
	}
	fputc('\n', file);
}
