/* Formats figures, marks and names. */
#include "view/format.h"

#include <inttypes.h>
#include <langinfo.h>
#include <math.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/param.h>
#include <unistd.h>

#include "profile/tree.h"
#include "support/system.h"
#include "support/text.h"
#include "view/short_names.h"

enum {
	USUAL_WIDTH = 80,
	DEEPEST_INDENT = 12,
	WIDEST_NAME = 76
};

struct style style_of(FILE *file)
{
	struct winsize window = {};
	bool terminal = !ioctl(fileno(file), TIOCGWINSZ, &window);

	return (struct style){
		.width = MAX(window.ws_col, USUAL_WIDTH),
		.colour = terminal && !*(getenv("NO_COLOR") ?: "") &&
			  strcmp(getenv("TERM") ?: "dumb", "dumb") != 0,
		.unicode = !strcmp(nl_langinfo(CODESET), "UTF-8"),
	};
}

const char *paint(const struct style *style, const char *sequence)
{
	return style->colour ? sequence : "";
}

struct figure format_calls(const struct row *row)
{
	struct figure figure;

	snprintf(figure.text, sizeof(figure.text), "%s%.30s",
		 (row->subject->may_be_unrolled || row->joined_late) && row_calls(row) ? ">" : "",
		 format_count(row_calls(row)).text);
	return figure;
}

struct figure format_value(double value, const char *unit)
{
	static const char *const times[] = { "ns", "us", "ms", "s", NULL };
	static const char *const counts[] = { "", "k", "M", "G", "T", "P", "E", NULL };
	const char *const *suffix = strcmp(unit, "ns") ? counts : times;
	struct figure figure = { "-" };

	if (isnan(value))
		return figure;
	if (suffix == counts && value < 99999.5 && (value >= 100 || value == floor(value)))
		return format_count(llround(value));
	bool whole = suffix == times && value < 999.5;

	for (; value >= 999.5 && suffix[1]; suffix++)
		value /= 1000;
	int decimals = whole || value >= 99.95 ? 0 : value >= 9.995 ? 1 : 2;

	snprintf(figure.text, sizeof(figure.text), "%.*f%s", decimals, value, *suffix);
	return figure;
}

static const char *mark_of(const struct row *row, size_t v, enum statistic statistic)
{
	if (!row->values[v].count)
		return "";
	if (row->values[v].count < row->values[0].count)
		return "?";
	return row_is_lower_bound(row, v, statistic)		 ? ">"
	       : histogram_is_unsure(&row->values[v], statistic) ? "~"
								 : "";
}

struct figure format_statistic(const struct row *row, size_t v, enum statistic statistic,
			       const char *unit)
{
	struct figure figure;

	snprintf(figure.text, sizeof(figure.text), "%s%.30s", mark_of(row, v, statistic),
		 format_value(histogram_statistic(&row->values[v], statistic), unit).text);
	return figure;
}

struct figure format_per_unit(const struct row *row, size_t v, const char *unit)
{
	double value = row_per_unit(row, v);
	struct figure figure;

	if (isnan(value))
		return format_value(value, unit);
	if (value < 99.95)
		snprintf(figure.text, sizeof(figure.text), "%s%.3g%s", mark_of(row, v, MEAN), value,
			 strcmp(unit, "ns") ? "" : unit);
	else
		snprintf(figure.text, sizeof(figure.text), "%s%.30s", mark_of(row, v, MEAN),
			 format_value(value, unit).text);
	return figure;
}

struct figure format_size(const struct label *size)
{
	static const char *const suffixes[] = { "", "K", "M", "G", "T", "P", "E" };
	int bits = size->id ? 63 - __builtin_clzll(size->id) : 0;
	struct figure figure;

	if (size->form != FORM_NATURAL || size->id < 2)
		snprintf(figure.text, sizeof(figure.text), "%s",
			 size->form == FORM_NATURAL ? size->text : "null");
	else if (bits < 10)
		snprintf(figure.text, sizeof(figure.text), "%d .. %d", 1 << bits, (2 << bits) - 1);
	else
		snprintf(figure.text, sizeof(figure.text), "%d%s .. <%d%s", 1 << bits % 10,
			 suffixes[bits / 10], 1 << (bits + 1) % 10, suffixes[(bits + 1) / 10]);
	return figure;
}

struct figure format_ratio(double value, bool percent)
{
	struct figure figure = { "-" };

	if (!isnan(value))
		snprintf(figure.text, sizeof(figure.text), percent ? "%.*f%%" : "%.*f",
			 value >= 99.95 ? 0 : 2 - percent, value);
	return figure;
}

struct figure format_metric(const struct ratio *ratio, double value)
{
	return format_ratio(ratio->percent ? 100 * value : value, ratio->percent);
}

struct figure format_date(struct timespec start, uint64_t later_ns)
{
	uint64_t ns = start.tv_nsec + later_ns;
	time_t seconds = start.tv_sec + (time_t)(ns / SECOND);
	struct figure figure = {};
	struct tm parts;

	if (!start.tv_sec)
		return figure;
	size_t length =
		strftime(figure.text, sizeof(figure.text), "%FT%T", gmtime_r(&seconds, &parts));

	snprintf(figure.text + length, sizeof(figure.text) - length, ".%03dZ",
		 (int)(ns % SECOND / MILLISECOND));
	return figure;
}

void print_cell(FILE *file, const char *text, int width)
{
	SCOPED char *fitted = text_fit(text, width);

	fprintf(file, "%s%*s", fitted, width - text_width(fitted), "");
}

void print_wrapped(FILE *file, int width, int indent, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	SCOPED char *raw = vformatted(format, arguments);
	va_end(arguments);
	SCOPED char *text = text_for_terminal(raw);
	int column = 0;

	for (char *rest = text, *word; (word = strsep(&rest, " "));) {
		if (column > indent && column + 1 + text_width(word) > width)
			column = fprintf(file, "\n%*s", indent, "") - 1;
		else if (word != text)
			column += fprintf(file, " ");
		fputs(word, file);
		column += text_width(word);
	}
	fputc('\n', file);
}

char *row_title(const struct profile *profile, const struct row *row, bool with_object)
{
	bool unplaced =
		profile->splits.count || (profile->tree && !row->parent && !row->subject->flat);
	size_t depth = tree_depth(row);
	SCOPED char *indent =
		formatted("%*s%.0zu%s", (int)MIN(depth, DEEPEST_INDENT) * 2, "",
			  depth > DEEPEST_INDENT ? depth : 0, depth > DEEPEST_INDENT ? ": " : "");
	SCOPED char *name = name_shorten(row->subject->name, row->rival, WIDEST_NAME);
	char *title = concat(indent, with_object ? lbasename(row->subject->object) : "",
			     with_object ? ":" : "", name, NULL);

	/* A tree's labels are those of its root. */
	for (size_t i = 0; !depth && i < row->labels.count; i++) {
		SCOPED char *text = label_spell(&row->labels.at[i]);

		title = reconcat(title, title,
				 row->labels.at[i].kind == SPLIT_CALLER ? " < " : " / ", text,
				 NULL);
	}
	if (!depth && !row->labels.count && unplaced && row_calls(row))
		return reconcat(title, title, " / others", NULL);
	return title;
}

char *row_stack(const struct row *row)
{
	SCOPED char *labels = labels_join(&row->labels);
	SCOPED char *root = *labels ? tree_path("", labels) : xstrdup(""),
		    *above = concat(root, row->parent ?: "", NULL);
	char *stack = tree_path(above, row->subject->name);

	stack[strlen(stack) - 1] = '\0';
	for (char *c = stack; *c; c++)
		*c = *c == ';' ? ':' : *c == *PATH_MARK ? ';' : *c;
	return stack;
}
