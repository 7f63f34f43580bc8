/* The rows of a stream as JSON: a line each, or the events of Chrome's trace format. */
#pragma once

#include <json-c/json.h>

#include "view/data/rows.h"

json_object *call_json(const struct profile *run, const struct traced_call *call);
void rows_json_call(struct row_printer *printer, const struct traced_call *call);
void rows_json_occurrence(const struct row_printer *printer, const struct occurrence *occurrence);
void rows_json_begin(const struct row_printer *printer);
void rows_json_end(const struct row_printer *printer, uint64_t lost, uint64_t throttled);
