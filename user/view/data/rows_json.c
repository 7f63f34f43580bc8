/* Prints the rows of a stream, as JSON lines or Chrome's events. */
#include "view/data/rows_json.h"

#include "view/data/json_values.h"
#include "view/data/nested_json.h"

static json_object *origin_json(const struct origin *origin)
{
	json_object *row = json_object_new_object();
	SCOPED char *comm = xstrndup(origin->comm, COMM_SIZE);

	put_number(row, "ts_ns", origin->time);
	put_number(row, "pid", origin->pid);
	put_number(row, "tid", origin->tid);
	put_number(row, "cpu", origin->cpu);
	put_text(row, "comm", comm);
	return row;
}

static void put_path(json_object *row, const struct traced_call *call)
{
	json_object *path = put(row, "path", json_object_new_array());

	EACH (step, call->path) {
		const struct branch *branch = step->branch;
		json_object *object = json_append(path);

		put_number(object, "ts_ns", step->time);
		put(object, "from", json_object_new_int64(branch->offset));
		put(object, "taken", json_object_new_boolean(step->taken));
		put(object, "to",
		    step->goal ? json_text(step->goal)
			       : json_object_new_int64(step->taken ? branch->to : branch->next));
	}
	put_number(row, "lost_branches", call->lost_steps);
}

static void put_call(json_object *row, const struct profile *run, const struct traced_call *call)
{
	const struct call_record *record = call->record;
	json_object *events = put(row, "events", json_object_new_object());

	for (size_t v = 0; v < run->measures.count; v++)
		put_count(events, run->measures.at[v].name, record->values[v],
			  record->valid >> v & 1);
	if (record->reason < REASONS)
		put_text(row, "unmeasured", reason_texts[record->reason].key);
	if (record->cut_short)
		put(row, "cut_short", json_object_new_boolean(true));
	if (call->stack.count)
		put(row, "stack", json_texts(call->stack.at, call->stack.count));
	EACH (shown, call->shown) {
		const char *key = shown->is_label ? "labels" : "values";

		put(json_object_object_get(row, key) ?: put(row, key, json_object_new_object()),
		    shown->name, json_label(&shown->value));
	}
	if (run->branches)
		put_path(row, call);
	if (call->inside)
		put_count(row, "lost_calls", call->inside->lost, call->inside->known);
	if (row_is_noise(call))
		put(row, "noise", json_object_new_boolean(true));
}

/* In digits, as a double would lose the nanoseconds of a long uptime. */
static void put_microseconds(json_object *slice, const char *key, unsigned long long ns)
{
	SCOPED char *digits = formatted("%llu.%03llu", ns / 1000, ns % 1000);

	put(slice, key, json_object_new_double_s((double)ns / 1000, digits));
}

/* A slice lasts as long as the call did by the clock, or those inside it would stick out. */
static void print_slice(struct row_printer *printer, const struct traced_call *call)
{
	const struct call_record *record = call->record;
	json_object *slice = json_object_new_object(), *arguments;
	SCOPED char *comm = xstrndup(record->comm, COMM_SIZE);
	bool lasts = record->reason == MEASURED || (call->inside && record->end > record->start);

	put_text(slice, "name", call->subject->name);
	put_text(slice, "ph", lasts ? "X" : "i");
	if (lasts)
		put_microseconds(slice, "dur", record->end - record->start);
	put_microseconds(slice, "ts", record->start);
	put_number(slice, "pid", record->pid);
	put_number(slice, "tid", record->tid);
	arguments = put(slice, "args", json_object_new_object());
	put_number(arguments, "cpu", record->cpu);
	put_text(arguments, "comm", comm);
	put_call(arguments, printer->run, call);
	fputs(printer->slices++ ? ",\n" : "", printer->file);
	json_print(printer->file, slice, "");
}

json_object *call_json(const struct profile *run, const struct traced_call *call)
{
	struct origin origin = origin_of_call(call->record);
	json_object *row = origin_json(&origin);

	put_text(row, "name", call->subject->name);
	put_call(row, run, call);
	return row;
}

static void print_with_tree(struct row_printer *printer, const struct traced_call *call)
{
	SCOPED char *row = json_spell(call_json(printer->run, call));

	fwrite(row, 1, strlen(row) - strlen("}"), printer->file);
	nested_json_print(printer, call->inside);
	fputs("}\n", printer->file);
}

void rows_json_call(struct row_printer *printer, const struct traced_call *call)
{
	if (printer->format == FORMAT_CHROME)
		print_slice(printer, call);
	else if (call->inside)
		print_with_tree(printer, call);
	else
		json_print(printer->file, call_json(printer->run, call), "\n");
}

void rows_json_occurrence(const struct row_printer *printer, const struct occurrence *occurrence)
{
	const struct event_record *record = occurrence->record;
	json_object *row = origin_json(&record->origin);
	/* As text, since many readers of JSON keep only 53 bits of a number. */
	SCOPED char *ip = formatted("0x%llx", record->ip),
		    *address = formatted("0x%llx", record->address);

	put_text(row, "event", occurrence->event);
	put_text(row, "ip", ip);
	put_text(row, "symbol", occurrence->symbol);
	put_text(row, "object", occurrence->object);
	put_text(row, "address", record->address ? address : NULL);
	put_text(row, "inside", occurrence->inside ? occurrence->inside->name : NULL);
	json_print(printer->file, row, "\n");
}

/* A trace has no end that is known beforehand, so its two ends are written by themselves. */
void rows_json_begin(const struct row_printer *printer)
{
	if (printer->format == FORMAT_CHROME)
		fputs("{\"displayTimeUnit\":\"ns\",\"traceEvents\":[\n", printer->file);
}

static void print_gap(FILE *file, const char *key, uint64_t count)
{
	if (!count)
		return;
	json_object *row = json_object_new_object();

	put_number(row, key, count);
	json_print(file, row, "\n");
}

void rows_json_end(const struct row_printer *printer, uint64_t lost, uint64_t throttled)
{
	if (printer->format == FORMAT_CHROME) {
		fprintf(printer->file, "\n],\"lost\":%llu}\n", (unsigned long long)lost);
		return;
	}
	print_gap(printer->file, "throttled", throttled);
	print_gap(printer->file, "lost", lost);
}
