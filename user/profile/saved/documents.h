/* Reads the JSON values of a file, however an editor has saved it. */
#pragma once

#include <json-c/json.h>

/* Returns an array of them, or reports why not. "-" is standard input. */
json_object *documents_read(const char *path);
