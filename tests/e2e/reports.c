/* Reads funcstat's JSON. */
#include "e2e/e2e.h"

json_object *at(json_object *object, const char *path)
{
	json_object *found = NULL;

	if (json_pointer_getf(object, &found, "/%s", path))
		fail_msg("no %s in %s", path, json_object_to_json_string(object));
	return found;
}

int64_t number(json_object *object, const char *path)
{
	if (!json_object_is_type(at(object, path), json_type_int))
		fail_msg("%s is no number in %s", path, json_object_to_json_string(object));
	return json_object_get_int64(at(object, path));
}

const char *string(json_object *object, const char *path)
{
	return json_object_get_string(at(object, path)) ?: "null";
}

static json_object *parse(const char *json, size_t length)
{
	json_tokener *parser = json_tokener_new();
	bool ascii = true;

	/* json-c 0.18, when strict, takes any other byte for a control character. */
	for (size_t i = 0; i < length; i++)
		ascii &= (unsigned char)json[i] < 0x80;
	json_tokener_set_flags(parser, ascii ? JSON_TOKENER_STRICT : JSON_TOKENER_VALIDATE_UTF8);
	json_object *value = json_tokener_parse_ex(parser, json, (int)length);

	json_tokener_free(parser);
	if (!value)
		fail_msg("not JSON: %.*s", (int)length, json);
	return value;
}

json_object *parse_lines(const char *lines)
{
	json_object *values = keep_json(json_object_new_array());

	for (const char *end; (end = strchr(lines, '\n')); lines = end + 1)
		json_object_array_add(values, parse(lines, end - lines));
	assert_string_equal(lines, "");
	return values;
}

static void check_event(json_object *event, int64_t measured)
{
	int64_t count = number(event, "count"), in_buckets = 0;

	for (size_t i = 0; i < json_object_array_length(at(event, "buckets")); i++)
		in_buckets += number(event, text("buckets/%zu/2", i));
	assert_int_equal(in_buckets, count);
	assert_in_range(count, 0, measured);
	if (!count) {
		assert_null(at(event, "sum"));
		assert_null(at(event, "p50"));
		return;
	}
	assert_in_range(number(event, "p50"), number(event, "min"), number(event, "p99"));
	assert_in_range(number(event, "sum"), count * number(event, "min"),
			count * number(event, "max"));
	if (json_object_object_get(event, "untimed") &&
	    !strcmp(string(event, "untimed/self_is"), "unknown"))
		assert_null(at(event, "self"));
	else
		assert_in_range(number(event, "self"), 0, number(event, "sum"));
}

json_object *parse_report(const char *json)
{
	json_object *report = keep_json(parse(json, strlen(json)));

	assert_int_equal(number(report, "schema"), 1);
	for (size_t i = 0; i < row_count(report); i++) {
		json_object *target = at(report, text("targets/%zu", i));
		int64_t calls = number(target, "measured");
		struct json_object_iter member;

		json_object_object_foreachC(at(target, "unmeasured"), member) calls +=
			json_object_get_int64(member.val);
		assert_int_equal(number(target, "calls"), calls);
		json_object_object_foreachC(at(target, "events"), member)
			check_event(member.val, number(target, "measured"));
	}
	return report;
}

size_t row_count(json_object *report)
{
	return json_object_array_length(at(report, "targets"));
}

json_object *row_with(json_object *report, const char *key, const char *value)
{
	json_object *found = NULL;

	for (size_t i = 0; i < row_count(report); i++) {
		json_object *target = at(report, text("targets/%zu", i));

		if (strcmp(string(target, key), value) != 0)
			continue;
		assert_null(found);
		found = target;
	}
	if (!found)
		fail_msg("no row with %s %s in %s", key, value, json_object_to_json_string(report));
	return found;
}

json_object *row(json_object *report, const char *name)
{
	return row_with(report, "name", name);
}
