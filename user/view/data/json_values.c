/* Wraps json-c, so that any text comes out as valid JSON. */
#include "view/data/json_values.h"

#include <math.h>

#include "support/text.h"

json_object *json_text(const char *text)
{
	SCOPED char *valid = text_as_utf8(text);

	return json_object_new_string(valid);
}

json_object *json_texts(char *const *items, size_t count)
{
	json_object *array = json_object_new_array();

	for (size_t i = 0; i < count; i++)
		json_object_array_add(array, json_text(items[i]));
	return array;
}

json_object *json_label(const struct label *label)
{
	if (label->kind == SPLIT_CPU || label->form == FORM_NATURAL)
		return json_object_new_uint64(label->id);
	if (label->form == FORM_NEGATIVE)
		return json_object_new_int64((int64_t)label->id);
	return label->form == FORM_NULL ? NULL : json_text(label->text);
}

static bool is_ascii(const char *text)
{
	while (*text && !(*text & 0x80))
		text++;
	return !*text;
}

json_object *put(json_object *object, const char *key, json_object *value)
{
	SCOPED char *valid = is_ascii(key) ? NULL : text_as_utf8(key);

	json_object_object_add(object, valid ?: key, value);
	return value;
}

void put_text(json_object *object, const char *key, const char *text)
{
	if (text)
		put(object, key, json_text(text));
}

void put_number(json_object *object, const char *key, uint64_t number)
{
	put(object, key, json_object_new_uint64(number));
}

void put_count(json_object *object, const char *key, uint64_t count, bool known)
{
	put(object, key, known ? json_object_new_uint64(count) : NULL);
}

void put_real(json_object *object, const char *key, double number)
{
	char digits[32];

	snprintf(digits, sizeof(digits), "%.15g", number);
	put(object, key, isfinite(number) ? json_object_new_double_s(number, digits) : NULL);
}

json_object *json_append(json_object *array)
{
	json_object *object = json_object_new_object();

	json_object_array_add(array, object);
	return object;
}

/* json-c escapes only the controls that JSON forbids, and not all that a terminal obeys. */
void json_print(FILE *file, json_object *value, const char *after)
{
	const char *text = json_object_to_json_string_ext(value, JSON_C_TO_STRING_NOSLASHESCAPE),
		   *done = text;

	for (size_t length = 1; *text; text += length) {
		unsigned character = (unsigned char)*text;

		length = character < 0x7f ? 1 : text_decode(text, &character);
		if (character >= 0x7f && text_is_control(character)) {
			fprintf(file, "%.*s\\u%04x", (int)(text - done), done, character);
			done = text + length;
		}
	}
	fputs(done, file);
	fputs(after, file);
	json_object_put(value);
}

char *json_spell(json_object *value)
{
	char *text;
	size_t size;
	FILE *file = open_memstream(&text, &size);

	if (!file)
		out_of_memory();
	json_print(file, value, "");
	fclose(file);
	return text;
}
