/* The CSV report: a line for each row and event. */
#include "view/data/data.h"
#include "view/text/text.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "profile/ratios.h"
#include "support/text.h"

void print_csv_field(FILE *file, const char *text)
{
	SCOPED char *safe = text_for_terminal(text);
	const char *first = safe + strspn(safe, " ");
	bool quoted = strpbrk(safe, ",;\"");

	fputs(quoted ? "\"" : "", file);
	/* A spreadsheet would run it as a formula. */
	fputs(*first && strchr("=+-@", *first) ? "'" : "", file);
	for (const char *c = safe; *c; c++) {
		if (*c == '"')
			fputc('"', file);
		fputc(*c, file);
	}
	fputs(quoted ? "\"" : "", file);
}

void print_csv_value(FILE *file, const struct label *value)
{
	SCOPED char *text = label_spell(value);

	if (value->form == FORM_TEXT)
		print_csv_field(file, text);
	else
		fputs(text, file);
}

static void print_statistics(FILE *file, const struct histogram *values)
{
	fprintf(file, ",%" PRIu64, histogram_timed(values));
	if (!values->count) {
		fputs(",,,,,,,,,,", file);
		return;
	}
	fprintf(file, ",%" PRIu64 ",", values->sum - values->untimed.sum);
	if (values->untimed.self != SELF_UNKNOWN)
		fprintf(file, "%" PRIu64, histogram_timed_self(values));
	fprintf(file,
		",%" PRId64 ",%.2f,%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%" PRIu64 ",%d",
		histogram_floor(values), histogram_mean(values), values->min,
		histogram_percentile(values, 50), histogram_percentile(values, 90),
		histogram_percentile(values, 99), values->max, histogram_is_noise(values));
}

static void print_estimates_of(FILE *file, const struct row *row, size_t v)
{
	const struct histogram *values = &row->values[v];

	fprintf(file, ",%" PRId64 ",", row_not_timed(row));
	fprintf(file, values->count ? "%.0f,%.0f" : ",", histogram_statistic(values, SUM),
		values->count ? histogram_error(values) : 0);
}

static void print_line(FILE *file, const struct profile *profile, const struct row *row, size_t v,
		       const struct bucket *bucket, bool with_buckets, const ratios_t *ratios)
{
	SCOPED char *key = profile->tree ? row_stack(row) : labels_join(&row->labels);
	const char *texts[] = { row->subject->name,	      row->subject->object,
				row->subject->probe,	      key,
				profile->measures.at[v].name, profile->measures.at[v].unit };

	for (size_t i = 0; i < ARRAY_SIZE(texts); i++) {
		print_csv_field(file, texts[i]);
		fputc(',', file);
	}
	fprintf(file, "%" PRId64 ",%" PRIu64, row_calls(row), row_timed(row));
	print_statistics(file, &row->values[v]);
	for (int reason = 0; reason < REASON_CUT_OFF; reason++)
		fprintf(file, ",%" PRId64, row->unmeasured[reason]);
	fprintf(file, profile->interval ? ",%u" : ",total", profile->interval);
	fprintf(file, ",%s,%" PRIu64, format_date(profile->started, profile->start_ns).text,
		profile->duration_ns);
	if (bucket)
		fprintf(file, ",%llu,%llu,%" PRIu64, bucket_lowest(bucket->index),
			bucket_highest(bucket->index), bucket->count);
	fprintf(file, "%s,%" PRId64 ",%.6g", with_buckets && !bucket ? ",,," : "",
		row->unmeasured[REASON_CUT_OFF], row_observed(profile, row));
	fprintf(file, isnan(row_estimate(profile, row)) ? "," : ",%.0f",
		row_estimate(profile, row));
	fprintf(file, ",%" PRIu64 ",%" PRIu64, row->cut_short, row->started_late);
	fprintf(file, isnan(row_overhead(row)) ? "," : ",%.0f", row_overhead(row));
	if (profile->budget > 0)
		print_estimates_of(file, row, v);
	if (profile->per)
		fprintf(file, isnan(row_per_unit(row, v)) ? "," : ",%.6g", row_per_unit(row, v));
	for (size_t i = 0; i < profile->splits.count; i++) {
		if (profile->splits.at[i] != SPLIT_VALUE)
			continue;
		fputc(',', file);
		if (i < row->labels.count)
			print_csv_value(file, &row->labels.at[i]);
	}
	EACH (ratio, *ratios)
		fprintf(file, isnan(ratio_value(ratio, row)) ? "," : ",%.6g",
			ratio_value(ratio, row));
	fputc('\n', file);
}

void print_csv(FILE *file, const struct profile *profile, bool with_header, bool with_buckets)
{
	ratios_t ratios = ratios_of(profile);

	if (with_header) {
		fputs("name,object,probe,key,event,unit,calls,measured,count,sum,self,floor,mean,"
		      "min,"
		      "p50,p90,p99,max,noise",
		      file);
		for (int reason = 0; reason < REASON_CUT_OFF; reason++)
			fprintf(file, ",%s", reason_texts[reason].key);
		fprintf(file,
			",interval,start_time,duration_ns%s,cut_off,observed,estimated_calls,cut_"
			"short,started_late,overhead_ns%s%s",
			with_buckets ? ",lowest,highest,bucket_calls" : "",
			profile->budget > 0 ? "," NOT_TIMED ",estimated_sum,estimated_sum_error"
					    : "",
			profile->per ? ",per_unit" : "");
		for (size_t i = 0; i < profile->splits.count; i++) {
			if (profile->splits.at[i] != SPLIT_VALUE)
				continue;
			fputc(',', file);
			print_csv_field(file, profile->splits.names[i]);
		}
		EACH (ratio, ratios)
			fprintf(file, ",%s", ratio->key);
		fputc('\n', file);
	}
	EACH (row, profile->rows) {
		for (size_t v = 0; v < profile->measures.count; v++) {
			if (!with_buckets || !row->values[v].count) {
				print_line(file, profile, row, v, NULL, with_buckets, &ratios);
				continue;
			}
			EACH (bucket, row->values[v].buckets)
				print_line(file, profile, row, v, bucket, true, &ratios);
		}
	}
	free(ratios.at);
}

void print_branches_csv(FILE *file, const struct profile *profile)
{
	fputs("name,object,offset,kind,file,line,taken,not_taken,changes\n", file);
	EACH (row, profile->rows) {
		EACH (branch, row->branches) {
			bool conditional = !branch->unseen && branch->kind == BRANCH_CONDITIONAL;

			print_csv_field(file, row->subject->name);
			fputc(',', file);
			print_csv_field(file, row->subject->object);
			fprintf(file, ",%" PRId64 ",%s,", branch->offset,
				branch_kinds[branch->kind]);
			print_csv_field(file, branch->file ?: "");
			fprintf(file, ",%.0d,", branch->line);
			fprintf(file, branch->unseen ? "," : "%" PRIu64 ",", branch->taken);
			fprintf(file, conditional ? "%" PRIu64 "," : ",", branch->not_taken);
			fprintf(file,
				conditional && branches_are_exact(profile) ? "%" PRIu64 "\n" : "\n",
				branch->changes);
		}
	}
}
