/* A comparison as JSON and as CSV. */
#include <math.h>

#include "view/data/data.h"
#include "view/data/json_values.h"
#include "view/text/diff.h"
#include "view/text/text.h"

static void print_number(FILE *file, double number)
{
	fprintf(file, isfinite(number) ? ",%.15g" : ",", number);
}

static void put_change(json_object *comparison, const char *key, const struct change *change)
{
	json_object *object = put(comparison, key, json_object_new_object());

	put_real(object, "old", change->old);
	put_real(object, "new", change->new);
	put_real(object, "change", change_share(change));
	if (change->is_noise[OLD] || change->is_noise[NEW])
		put(object, "noise", json_object_new_boolean(true));
	put(object, "beyond_noise", json_object_new_boolean(change->beyond_noise));
	put_real(object, "low", change->low);
	put_real(object, "high", change->high);
	put_text(object, "verdict", direction_names[change->verdict]);
}

static void put_verdict(json_object *object, const struct comparison *comparison)
{
	SCOPED char *sentence = comparison_sentence(comparison);
	json_object *runs =
		put(object, "runs", comparison->runs[OLD] ? json_object_new_object() : NULL);

	if (runs) {
		put_number(runs, "old", comparison->runs[OLD]);
		put_number(runs, "new", comparison->runs[NEW]);
	}
	put_text(object, "verdict", direction_names[comparison->verdict]);
	put_text(object, "verdict_on", compared_names[comparison->lead]);
	put_text(object, "finding", sentence);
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
		put_verdict(object, one);
		for (int i = 0; i < COMPARED; i++)
			put_change(object, compared_names[i], &one->at[i]);
		if (*one->ratio.name)
			put_change(put(object, "metrics", json_object_new_object()), one->ratio.key,
				   &one->of_ratio);
	}
	json_print(file, diff, "\n");
}

void print_diff_csv(FILE *file, const comparisons_t *comparisons)
{
	fputs("name,object,event,old_calls,new_calls", file);
	for (int i = 0; i < PERCENTILES; i++)
		fprintf(file, ",old_p%1$d,new_p%1$d,p%1$d_beyond_noise", compared_percents[i]);
	fputs(",key,verdict,low,high,old_total,new_total,old_mean,new_mean,verdict_on,metric,old_"
	      "metric,new_metric",
	      file);
	EACH (one, *comparisons) {
		SCOPED char *key = labels_join(one->labels);
		const char *texts[] = { one->subject->name, one->subject->object,
					one->measure->name };

		for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
			fputc(i ? ',' : '\n', file);
			print_csv_field(file, texts[i]);
		}
		print_number(file, one->at[OF_CALLS].old);
		print_number(file, one->at[OF_CALLS].new);
		for (int i = 0; i < PERCENTILES; i++) {
			print_number(file, one->at[i].old);
			print_number(file, one->at[i].new);
			fprintf(file, ",%d", one->at[i].beyond_noise);
		}
		fputc(',', file);
		print_csv_field(file, key);
		fprintf(file, ",%s", direction_names[one->verdict]);
		const double numbers[] = { one->at[0].low,	  one->at[0].high,
					   one->at[OF_TOTAL].old, one->at[OF_TOTAL].new,
					   one->at[OF_MEAN].old,  one->at[OF_MEAN].new };

		for (size_t i = 0; i < ARRAY_SIZE(numbers); i++)
			print_number(file, numbers[i]);
		fprintf(file, ",%s", compared_names[one->lead]);
		fprintf(file, ",%s", one->ratio.key);
		print_number(file, *one->ratio.key ? one->of_ratio.old : NAN);
		print_number(file, *one->ratio.key ? one->of_ratio.new : NAN);
	}
	fputc('\n', file);
}
