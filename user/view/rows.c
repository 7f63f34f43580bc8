#include "view/rows.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <sys/param.h>

#include "support/text.h"
#include "view/report.h"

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
	fputs(printer->stacks ? "unmeasured,stack,cut_short\n" : "unmeasured,cut_short\n",
	      printer->file);
}

void rows_begin(struct row_printer *printer)
{
	if (printer->format == FORMAT_TEXT)
		print_text_header(printer);
	else if (printer->format == FORMAT_CSV)
		print_csv_header(printer);
	else if (printer->format == FORMAT_CHROME)
		fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n", printer->file);
}

/* One field after another, in JSON or CSV. */
static void print_text_field(const struct row_printer *printer, const char *key, const char *text)
{
	fputc(',', printer->file);
	if (printer->format == FORMAT_CSV) {
		print_csv_field(printer->file, text);
		return;
	}
	fprintf(printer->file, "\"%s\":", key);
	print_json_string(printer->file, text);
}

static void print_origin(struct row_printer *printer, const struct origin *origin)
{
	FILE *file = printer->file;
	char comm[COMM_SIZE + 1] = "";

	memcpy(comm, origin->comm, COMM_SIZE);
	if (printer->format == FORMAT_TEXT) {
		fprintf(file, "%11.6f %7u %7u %3u ",
			(double)(int64_t)(origin->time - printer->run->started_ns) / 1e9,
			origin->pid, origin->tid, origin->cpu);
		print_cell(file, comm, COMM_WIDTH);
	} else if (printer->format == FORMAT_CHROME) {
		fprintf(file, "\"ts\":%llu.%03llu,\"pid\":%u,\"tid\":%u,\"args\":{\"cpu\":%u",
			origin->time / 1000, origin->time % 1000, origin->pid, origin->tid,
			origin->cpu);
	} else {
		fprintf(file,
			printer->format == FORMAT_CSV
				? "%llu,%u,%u,%u"
				: "{\"ts_ns\":%llu,\"pid\":%u,\"tid\":%u,\"cpu\":%u",
			origin->time, origin->pid, origin->tid, origin->cpu);
	}
	if (printer->format != FORMAT_TEXT)
		print_text_field(printer, "comm", comm);
	printer->rows++;
}

static void print_values(const struct row_printer *printer, const struct call_record *record)
{
	FILE *file = printer->file;

	for (size_t v = 0; v < printer->run->measures.count; v++) {
		const struct measure *measure = &printer->run->measures.at[v];
		bool valid = record->valid >> v & 1;

		if (printer->format == FORMAT_TEXT) {
			fprintf(file, " %*s", width_of(measure),
				format_value(valid ? (double)record->values[v] : NAN, measure->unit)
					.text);
		} else if (printer->format == FORMAT_CSV) {
			fprintf(file, valid ? ",%llu" : ",", record->values[v]);
		} else {
			fputs(v ? "," : ",\"events\":{", file);
			print_json_string(file, measure->name);
			fprintf(file, valid ? ":%llu" : ":null", record->values[v]);
		}
	}
}

static void print_call_text(const struct row_printer *printer, const struct traced_call *call,
			    const char *reason)
{
	SCOPED char *name = text_for_terminal(call->subject->name);

	reason = call->record->cut_short ? "cut short at a tail call" : reason;
	print_values(printer, call->record);
	fprintf(printer->file, *reason ? " %s (%s)\n" : " %s\n", name, reason);
	EACH (frame, call->stack) {
		SCOPED char *safe = text_for_terminal(*frame);

		fprintf(printer->file, "\t%s\n", safe);
	}
	print_path(printer->file, call);
}

static void print_call_csv(const struct row_printer *printer, const struct traced_call *call,
			   const char *reason)
{
	SCOPED char *stack = xstrdup("");

	print_text_field(printer, "name", call->subject->name);
	print_values(printer, call->record);
	print_text_field(printer, "unmeasured", reason);
	EACH (frame, call->stack)
		stack = reconcat(stack, stack, *stack ? ";" : "", *frame, NULL);
	if (printer->stacks)
		print_text_field(printer, "stack", stack);
	fprintf(printer->file, ",%d\n", call->record->cut_short);
}

static void print_call_json(const struct row_printer *printer, const struct traced_call *call,
			    const char *reason)
{
	FILE *file = printer->file;

	if (printer->format == FORMAT_JSON)
		print_text_field(printer, "name", call->subject->name);
	print_values(printer, call->record);
	fputc('}', file);
	if (*reason)
		print_text_field(printer, "unmeasured", reason);
	if (call->record->cut_short)
		fputs(",\"cut_short\":true", file);
	EACH (frame, call->stack) {
		fputs(frame == call->stack.at ? ",\"stack\":[" : ",", file);
		print_json_string(file, *frame);
	}
	fputs(call->stack.count ? "]" : "", file);
	if (printer->run->branches)
		print_path_json(file, call);
	fputs(printer->format == FORMAT_CHROME ? "}}" : "}\n", file);
}

/* A slice lasts as long as the call did by the clock, or those inside it would stick out. */
static void begin_slice(const struct row_printer *printer, const struct traced_call *call)
{
	const struct call_record *record = call->record;
	uint64_t length = record->end - record->origin.time;

	fputs(printer->rows ? ",\n{\"name\":" : "{\"name\":", printer->file);
	print_json_string(printer->file, call->subject->name);
	if (record->reason == MEASURED)
		fprintf(printer->file, ",\"ph\":\"X\",\"dur\":%" PRIu64 ".%03" PRIu64 ",",
			length / 1000, length % 1000);
	else
		fputs(",\"ph\":\"i\",", printer->file);
}

void rows_print_call(struct row_printer *printer, const struct traced_call *call)
{
	uint32_t code = call->record->reason;
	const char *reason = code < REASONS ? reason_texts[code].key : "";

	if (printer->format == FORMAT_CHROME)
		begin_slice(printer, call);
	print_origin(printer, &call->record->origin);
	if (printer->format == FORMAT_TEXT)
		print_call_text(printer, call, reason);
	else if (printer->format == FORMAT_CSV)
		print_call_csv(printer, call, reason);
	else
		print_call_json(printer, call, reason);
}

void rows_print_occurrence(struct row_printer *printer, const struct occurrence *occurrence)
{
	const struct event_record *record = occurrence->record;
	const char *inside = occurrence->inside ? occurrence->inside->name : "";
	bool csv = printer->format == FORMAT_CSV;
	FILE *file = printer->file;

	print_origin(printer, &record->origin);
	if (printer->format == FORMAT_TEXT) {
		bool elsewhere = *inside && strcmp(inside, occurrence->symbol) != 0;
		SCOPED char *raw =
			concat(occurrence->symbol, elsewhere ? " in " : NULL, inside, NULL);
		SCOPED char *where = text_for_terminal(raw);

		fprintf(file, " %16llx %s\n", record->ip, where);
		return;
	}
	/* As text, since many readers of JSON and CSV keep only 53 bits of a number. */
	print_text_field(printer, "event", occurrence->event);
	fprintf(file, csv ? ",0x%llx" : ",\"ip\":\"0x%llx\"", record->ip);
	print_text_field(printer, "symbol", occurrence->symbol);
	print_text_field(printer, "object", occurrence->object);
	if (record->address)
		fprintf(file, csv ? ",0x%llx" : ",\"address\":\"0x%llx\"", record->address);
	else if (csv)
		fputc(',', file);
	if (csv || *inside)
		print_text_field(printer, "inside", inside);
	fputs(csv ? "\n" : "}\n", file);
}

void rows_end(struct row_printer *printer, uint64_t lost, uint64_t throttled)
{
	if (printer->format == FORMAT_CHROME)
		fprintf(printer->file, "\n],\"lost\":%" PRIu64 "}\n", lost);
	if (printer->format == FORMAT_JSON && throttled)
		fprintf(printer->file, "{\"throttled\":%" PRIu64 "}\n", throttled);
	if (printer->format == FORMAT_JSON && lost)
		fprintf(printer->file, "{\"lost\":%" PRIu64 "}\n", lost);
}
