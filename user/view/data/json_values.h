/* Builds and prints JSON. All of funcstat's goes through here. */
#pragma once

#include <json-c/json.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>

#include "profile/labels.h"

/* Text from a target may be invalid UTF-8, in values and in keys. */
json_object *json_text(const char *text);
json_object *json_texts(char *const *items, size_t count);

json_object *json_label(const struct label *label);

/* Returns the value. */
json_object *put(json_object *object, const char *key, json_object *value);
/* Leaves the key out if the text is NULL. */
void put_text(json_object *object, const char *key, const char *text);
void put_number(json_object *object, const char *key, uint64_t number);
/* These put a null for what is not known, or not finite. */
void put_count(json_object *object, const char *key, uint64_t count, bool known);
void put_real(json_object *object, const char *key, double number);
/* Adds a new object to an array, and gives it. */
json_object *json_append(json_object *array);

/* Frees the value. The caller frees the text. */
char *json_spell(json_object *value);
/* Prints and frees. */
void json_print(FILE *file, json_object *value, const char *after);
