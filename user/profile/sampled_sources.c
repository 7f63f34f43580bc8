/* Fills in the text of sampled functions from their source files. */
#include <sys/param.h>

#include "binary/source.h"
#include "profile/sampling.h"

enum {
	LEAST_SHARE = 200, /* one in so many */
	MOST_READ = 100,   /* functions that are not annotated */
	LONGEST_TAIL = 200 /* lines after the last that has samples */
};

static size_t indent_of(const char *line)
{
	return strspn(line, " \t");
}

/* DWARF does not say where a function ends. In most languages a brace at its own indent does. */
static uint32_t find_end(const struct strings *text, uint32_t first, uint32_t last)
{
	size_t indent = indent_of(text->at[first - 1]);

	for (uint32_t line = last; first < last && line <= MIN(text->count, last + LONGEST_TAIL);
	     line++)
		if (indent_of(text->at[line - 1]) <= indent &&
		    text->at[line - 1][indent_of(text->at[line - 1])] == '}')
			return line;
	return last;
}

void sampled_read_source(struct sampled_function *function)
{
	SCOPED_STRINGS text = function->file ? source_read(function->file) : (struct strings){};
	uint32_t first = function->line, last = first;

	EACH (line, function->lines)
		if (line->line && text.count && !strcmp(line->file, function->file))
			last = MAX(last, line->line);
	if (!first || last > text.count)
		return;
	for (uint32_t line = first, end = find_end(&text, first, last); line <= end; line++)
		sampled_line(function, &(struct sampled_line){ function->file, line,
							       .source = text.at[line - 1] });
}

void sampling_read_sources(struct sampling *sampling)
{
	bool annotates = sampling_annotates(sampling);
	size_t read = 0;

	sampling_tidy(sampling);
	EACH (each, sampling->functions) {
		struct sampled_function *function = *each;
		bool matters = function->total > sampling->total / LEAST_SHARE ||
			       function->blocked > sampling->blocked / LEAST_SHARE;

		if (annotates ? function->annotated
			      : matters && sampled_is_own(function) && read++ < MOST_READ)
			sampled_read_source(function);
	}
}
