/* A tree can have millions of calls, so json-c spells only their names and values, and only once.
 */
#include "view/data/nested_json.h"

#include <inttypes.h>
#include <libiberty/splay-tree.h>

#include "view/data/json_values.h"

static void free_text(splay_tree_value text)
{
	free((void *)text);
}

/* The text has to last as long as the printer. */
static const char *quoted(struct row_printer *printer, const char *text)
{
	printer->quoted =
		printer->quoted ?: splay_tree_new(splay_tree_compare_pointers, NULL, free_text);
	splay_tree_node known = splay_tree_lookup(printer->quoted, (splay_tree_key)text);

	return (const char *)(known
				      ?: splay_tree_insert(
						 printer->quoted, (splay_tree_key)text,
						 (splay_tree_value)json_spell(json_text(text))))
		->value;
}

void nested_json_free(struct row_printer *printer)
{
	if (printer->quoted)
		splay_tree_delete(printer->quoted);
}

static void print_values(struct row_printer *printer, const struct call_record *record,
			 const shown_list_t *shown)
{
	FILE *file = printer->file;

	for (size_t v = 0; v < printer->run->measures.count; v++)
		fprintf(file, record->valid >> v & 1 ? "%s%s:%llu" : "%s%s:null",
			v ? "," : "\"events\":{",
			quoted(printer, printer->run->measures.at[v].name), record->values[v]);
	fputc('}', file);
	if (record->reason < REASONS)
		fprintf(file, ",\"unmeasured\":\"%s\"", reason_texts[record->reason].key);
	if (record->cut_short)
		fputs(",\"cut_short\":true", file);
	if (record->reason == MEASURED &&
	    time_is_noise(record->values[0], record->end - record->start))
		fputs(",\"noise\":true", file);
	if (!shown || !shown->count)
		return;
	json_object *values = json_object_new_object();

	EACH (value, *shown)
		put(values, value->name, json_label(&value->value));
	fputs(",\"values\":", file);
	json_print(file, values, "");
}

static void print_waits(struct row_printer *printer, const struct nested_call *first,
			const struct nested_call *end)
{
	bool any = false;

	EACH_CHILD (wait, first, end) {
		if (wait->role == ROLE_INNER)
			continue;
		fprintf(printer->file,
			"%s{\"state\":\"%s\",\"ts_ns\":%" PRIu64 ",\"ns\":%" PRIu64 ",\"in\":%s}",
			any ? "," : ",\"waits\":[",
			state_names[wait->role == ROLE_BLOCKED ? BLOCKED : WAITING], wait->start,
			wait->time, wait->name ? quoted(printer, wait->name) : "null");
		any = true;
	}
	fputs(any ? "]" : "", printer->file);
}

// NOLINTNEXTLINE(misc-no-recursion): as deep as the calls were
static void print_inside(struct row_printer *printer, const struct nested_call *first,
			 const struct nested_call *end)
{
	const char *separator = "";

	print_waits(printer, first, end);
	fputs(",\"calls\":[", printer->file);
	EACH_CHILD (call, first, end) {
		if (call->role != ROLE_INNER)
			continue;
		struct call_record record = { .start = call->start,
					      .end = call->end,
					      .values = { call->time },
					      .valid = call->more ? call->more->valid
								  : call->reason == MEASURED,
					      .reason = call->reason,
					      .cut_short = call->cut_short };

		if (call->more)
			memcpy(record.values, call->more->values, sizeof(record.values));
		fprintf(printer->file, "%s{\"name\":%s,\"ts_ns\":%" PRIu64 ",", separator,
			quoted(printer, call->name), call->start);
		print_values(printer, &record, call->more ? &call->more->shown : NULL);
		print_inside(printer, call + 1, call + call->size);
		fputc('}', printer->file);
		separator = ",";
	}
	fputc(']', printer->file);
}

void nested_json_print(struct row_printer *printer, const struct call_tree *tree)
{
	print_inside(printer, tree->nested.at, tree->nested.at + tree->nested.count);
}

void nested_json_slice(struct row_printer *printer, const struct traced_call *inner)
{
	const struct call_record *record = inner->record;
	const char *name = record->role == ROLE_INNER	  ? inner->subject->name
			   : record->role == ROLE_BLOCKED ? "[blocked]"
							  : "[waiting for a CPU]";
	uint64_t length = record->end - record->start;

	fprintf(printer->file,
		"%s{\"name\":%s,\"ph\":\"X\",\"dur\":%" PRIu64 ".%03" PRIu64
		",\"ts\":%llu.%03llu,\"pid\":%u,\"tid\":%u,\"args\":{",
		printer->slices++ ? ",\n" : "", quoted(printer, name), length / 1000, length % 1000,
		record->start / 1000, record->start % 1000, record->pid, record->tid);
	if (record->role == ROLE_INNER)
		print_values(printer, record, &inner->shown);
	else if (inner->wait)
		fprintf(printer->file, "\"in\":%s", quoted(printer, inner->wait));
	fputs("}}", printer->file);
}
