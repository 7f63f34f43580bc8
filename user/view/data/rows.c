/* Prints the rows of a stream, as text or CSV. */
#include "view/data/rows.h"

#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "support/text.h"
#include "view/data/data.h"
#include "view/data/nested_json.h"
#include "view/data/rows_json.h"
#include "view/text/text.h"

enum {
	COMM_WIDTH = 15,
	VALUE_WIDTH = 8
};

static int width_of(const struct measure *measure)
{
	return MAX(text_width(measure->name), VALUE_WIDTH);
}

static void print_text_header(const struct row_printer *printer)
{
	fprintf(printer->file, "%11s %7s %7s %3s %-*s", "seconds", "pid", "tid", "cpu", COMM_WIDTH,
		"comm");
	if (!printer->calls) {
		fprintf(printer->file, " %16s symbol\n", "ip");
		return;
	}
	EACH (measure, printer->run->measures)
		fprintf(printer->file, " %*s", width_of(measure), measure->name);
	fputs(" name\n", printer->file);
	if (!printer->run->tree)
		return;
	fprintf(printer->file, "%11s %6s", "time", "share");
	for (size_t v = 1; v < printer->run->measures.count; v++)
		fprintf(printer->file, " %*s", width_of(&printer->run->measures.at[v]),
			printer->run->measures.at[v].name);
	fputs("  what it called\n", printer->file);
}

static void print_csv_header(const struct row_printer *printer)
{
	fputs("ts_ns,pid,tid,cpu,comm,", printer->file);
	if (!printer->calls) {
		fputs("event,ip,symbol,object,address,inside\n", printer->file);
		return;
	}
	fputs("name,", printer->file);
	EACH (measure, printer->run->measures) {
		print_csv_field(printer->file, measure->name);
		fputc(',', printer->file);
	}
	fputs(printer->stacks ? "unmeasured,stack,cut_short" : "unmeasured,cut_short",
	      printer->file);
	EACH (name, printer->columns) {
		fputc(',', printer->file);
		print_csv_field(printer->file, *name);
	}
	fputs(printer->arguments ? ",values\n" : "\n", printer->file);
}

void rows_begin(struct row_printer *printer)
{
	if (printer->format == FORMAT_TEXT)
		print_text_header(printer);
	else if (printer->format == FORMAT_CSV)
		print_csv_header(printer);
	else
		rows_json_begin(printer);
}

static bool is_json(const struct row_printer *printer)
{
	return printer->format == FORMAT_JSON || printer->format == FORMAT_CHROME;
}

static void print_next_field(const struct row_printer *printer, const char *text)
{
	fputc(',', printer->file);
	print_csv_field(printer->file, text);
}

static void print_origin(const struct row_printer *printer, struct origin origin)
{
	SCOPED char *comm = xstrndup(origin.comm, COMM_SIZE);
	FILE *file = printer->file;

	if (printer->format == FORMAT_TEXT) {
		fprintf(file, "%11.6f %7u %7u %3u ",
			(double)(int64_t)(origin.time - printer->run->started_ns) / 1e9, origin.pid,
			origin.tid, origin.cpu);
		print_cell(file, comm, COMM_WIDTH);
	} else {
		fprintf(file, "%llu,%u,%u,%u", origin.time, origin.pid, origin.tid, origin.cpu);
		print_next_field(printer, comm);
	}
}

static void print_values(const struct row_printer *printer, const struct traced_call *call)
{
	const struct call_record *record = call->record;
	FILE *file = printer->file;

	for (size_t v = 0; v < printer->run->measures.count; v++) {
		const struct measure *measure = &printer->run->measures.at[v];
		bool valid = record->valid >> v & 1;

		if (printer->format != FORMAT_TEXT) {
			fprintf(file, valid ? ",%llu" : ",", record->values[v]);
			continue;
		}
		SCOPED char *figure = concat(
			!v && row_is_noise(call) ? "~" : "",
			format_value(valid ? (double)record->values[v] : NAN, measure->unit).text,
			NULL);

		fprintf(file, " %*s", width_of(measure), figure);
	}
}

char *spell_shown(const shown_list_t *list)
{
	char *text = xstrdup("");

	EACH (shown, *list) {
		const char *quote = shown->value.is_string ? "\"" : "";

		text = reconcat(text, text, *text ? " " : "", shown->name, "=", quote,
				shown->value.text, quote, NULL);
	}
	return text;
}

static void print_shown(FILE *file, const struct traced_call *call)
{
	SCOPED char *text = spell_shown(&call->shown), *safe = text_for_terminal(text);

	fprintf(file, "%s%s", *safe ? " " : "", safe);
}

static void print_call_text(const struct row_printer *printer, const struct traced_call *call,
			    const char *reason)
{
	SCOPED char *name = text_for_terminal(call->subject->name);

	reason = call->record->cut_short ? "cut short at a tail call" : reason;
	print_values(printer, call);
	fprintf(printer->file, *reason ? " %s (%s)" : " %s", name, reason);
	print_shown(printer->file, call);
	fputc('\n', printer->file);
	EACH (frame, call->stack) {
		SCOPED char *safe = text_for_terminal(*frame);

		fprintf(printer->file, "\t%s\n", safe);
	}
	print_path(printer->file, call);
	if (call->inside)
		print_call_tree(printer->file, printer->run, call);
}

static void print_call_csv(const struct row_printer *printer, const struct traced_call *call,
			   const char *reason)
{
	SCOPED char *stack = xstrdup("");

	print_next_field(printer, call->subject->name);
	print_values(printer, call);
	print_next_field(printer, reason);
	EACH (frame, call->stack)
		stack = reconcat(stack, stack, *stack ? ";" : "", *frame, NULL);
	if (printer->stacks)
		print_next_field(printer, stack);
	fprintf(printer->file, ",%d", call->record->cut_short);
	SCOPED char *all = spell_shown(&call->shown);

	for (size_t i = 0; i < printer->columns.count && i < call->shown.count; i++) {
		fputc(',', printer->file);
		print_csv_value(printer->file, &call->shown.at[i].value);
	}
	if (printer->arguments)
		print_next_field(printer, all);
	fputc('\n', printer->file);
}

void rows_print_call(struct row_printer *printer, const struct traced_call *call)
{
	uint32_t code = call->record->reason;
	const char *reason = code < REASONS ? reason_texts[code].key : "";

	if (call->record->role != ROLE_ROW) {
		nested_json_slice(printer, call);
		return;
	}
	if (is_json(printer)) {
		rows_json_call(printer, call);
	} else {
		print_origin(printer, origin_of_call(call->record));
		(printer->format == FORMAT_TEXT ? print_call_text : print_call_csv)(printer, call,
										    reason);
	}
	printer->rows++;
}

static void print_occurrence(const struct row_printer *printer, const struct occurrence *occurrence)
{
	const struct event_record *record = occurrence->record;
	const char *inside = occurrence->inside ? occurrence->inside->name : "";
	FILE *file = printer->file;

	print_origin(printer, record->origin);
	if (printer->format == FORMAT_TEXT) {
		bool elsewhere = *inside && strcmp(inside, occurrence->symbol) != 0;
		SCOPED char *raw =
			concat(occurrence->symbol, elsewhere ? " in " : NULL, inside, NULL);
		SCOPED char *where = text_for_terminal(raw);

		fprintf(file, " %16llx %s\n", record->ip, where);
		return;
	}
	print_next_field(printer, occurrence->event);
	fprintf(file, ",0x%llx", record->ip);
	print_next_field(printer, occurrence->symbol);
	print_next_field(printer, occurrence->object);
	fprintf(file, record->address ? ",0x%llx" : ",", record->address);
	print_next_field(printer, inside);
	fputc('\n', file);
}

void rows_print_occurrence(struct row_printer *printer, const struct occurrence *occurrence)
{
	(is_json(printer) ? rows_json_occurrence : print_occurrence)(printer, occurrence);
	printer->rows++;
}

void rows_end(struct row_printer *printer, uint64_t lost, uint64_t throttled)
{
	if (is_json(printer))
		rows_json_end(printer, lost, throttled);
}

void rows_free(struct row_printer *printer)
{
	nested_json_free(printer);
}
