/* Prints a profile with the view that the options choose. */
#include "cli/print.h"

#include "view/data/data.h"
#include "view/html/html.h"
#include "view/text/explain.h"
#include "view/text/sampled.h"
#include "view/text/text.h"

static void print_sampled(FILE *file, enum format format, const struct profile *profile)
{
	struct style style = style_of(file);

	if (format == FORMAT_HTML)
		print_sampled_html(file, profile, NULL);
	else if (format == FORMAT_FOLDED)
		print_sampling_folded(file, profile->sampling);
	else if (format == FORMAT_CSV)
		print_sampling_csv(file, profile->sampling);
	else
		(sampling_annotates(profile->sampling) ? print_annotations
						       : print_sampling)(file, profile, &style);
}

void print_profile(FILE *file, const struct options *options, struct profile *profile,
		   bool in_series)
{
	struct style style = style_of(file);
	bool histograms = options->command->id == HIST || options->histograms;

	profile->arrangement = options->arrangement;
	profile_tidy(profile);
	if (options->format == FORMAT_JSON)
		print_json(file, profile);
	else if (profile->sampling)
		print_sampled(file, options->format, profile);
	else if (options->format == FORMAT_MARKDOWN)
		print_markdown(file, profile);
	else if (options->format == FORMAT_HTML)
		print_html(file, &(struct saved){ *profile, .runs = 1 }, NULL);
	else if (options->format == FORMAT_FOLDED)
		(profile->explains ? print_explanations_folded : print_folded)(file, profile);
	else if (profile->explains && !options->format && !histograms)
		print_explanations(file, profile, &style);
	else if (profile->branches && options->format == FORMAT_CSV)
		print_branches_csv(file, profile);
	else if (profile->branches && !histograms)
		print_branches(file, profile, &style);
	else if (options->format == FORMAT_CSV)
		print_csv(file, profile, profile->interval == in_series, histograms);
	else
		(histograms ? print_histograms : print_table)(file, profile, &style);
}
