/* Reads back what profile and annotate have saved. */
#include "profile/sampling.h"

#include "profile/saved/fields.h"

enum {
	MOST_SAVED_FRAMES = 1 << 12 /* as trees are walked by recursion */
};

typedef ARRAY(struct sampled_function *) functions_t;

static bool flag_of(struct reading *reading, json_object *object, const char *key)
{
	return json_object_get_boolean(field(reading, object, key, json_type_boolean));
}

static char *text_of(struct reading *reading, json_object *object, const char *key)
{
	return (char *)field_text(reading, object, key);
}

static struct sampled_function *read_function(struct reading *reading, json_object *object,
					      struct sampling *sampling)
{
	json_object *lines = field(reading, object, "lines", json_type_array);
	struct sampled_function function = {
		text_of(reading, object, "name") ?: "",
		text_of(reading, object, "object") ?: "",
		text_of(reading, object, "file"),
		field_count(reading, object, "line"),
		flag_of(reading, object, "inlined"),
		flag_of(reading, object, "kernel"),
		flag_of(reading, object, "annotated"),
		field_count(reading, object, "self_ns"),
		field_count(reading, object, "total_ns"),
		field_count(reading, object, "blocked_ns"),
		field_count(reading, object, "self_blocked_ns"),
		json_object_object_get(object, "calls")
			? (int64_t)field_count(reading, object, "calls")
			: -1,
	};

	for (size_t i = 0; i < length_of(lines); i++) {
		json_object *line = json_object_array_get_idx(lines, i);

		APPEND(function.lines,
		       { text_of(reading, line, "file") ?: text_of(reading, line, "symbol") ?: "",
			 field_count(reading, line, "line"), field_count(reading, line, "offset"),
			 field_count(reading, line, "size"), text_of(reading, line, "source"),
			 field_count(reading, line, "ns"), field_count(reading, line, "self_ns") });
	}
	struct sampled_function *added = sampling_add_function(sampling, &function);

	free(function.lines.at);
	return added;
}

static void read_stack(struct reading *reading, json_object *object, const functions_t *functions,
		       struct sampling *sampling)
{
	json_object *indexes = field(reading, object, "functions", json_type_array);
	const char *state = field_text(reading, object, "state") ?: "";
	bool runs = !strcmp(state, state_names[RUNNING]);
	functions_t frames = {};

	for (size_t i = 0; i < length_of(indexes); i++) {
		uint64_t index = json_object_get_int64(json_object_array_get_idx(indexes, i));

		if (index < functions->count)
			APPEND(frames, functions->at[index]);
	}
	if (!runs && strcmp(state, state_names[BLOCKED]) != 0)
		reading_fail(reading, "a stack's state is '%s'", state);
	else if (!frames.count || frames.count < length_of(indexes) ||
		 frames.count > MOST_SAVED_FRAMES)
		reading_fail(reading, "a stack's \"functions\" are not among those of its profile");
	else
		sampling_add_stack(sampling, runs ? RUNNING : BLOCKED,
				   field_count(reading, object, "ns"), frames.at, frames.count);
	free(frames.at);
}

struct sampling *read_sampling(struct reading *reading, json_object *run)
{
	json_object *object = field(reading, run, "profile", json_type_object),
		    *functions = field(reading, object, "functions", json_type_array),
		    *stacks = field(reading, object, "stacks", json_type_array);
	functions_t read = {};

	if (!object)
		return NULL;
	struct sampling *sampling = sampling_new(field_text(reading, object, "event"),
						 field_text(reading, object, "scope"));

	sampling->samples = field_count(reading, object, "samples");
	sampling->total = field_count(reading, object, "total_ns");
	sampling->blocked = field_count(reading, object, "blocked_ns");
	sampling->idle_threads = field_count(reading, object, "idle_threads");
	for (size_t i = 0; i < length_of(functions); i++)
		APPEND(read,
		       read_function(reading, json_object_array_get_idx(functions, i), sampling));
	for (size_t i = 0; i < length_of(stacks); i++)
		read_stack(reading, json_object_array_get_idx(stacks, i), &read, sampling);
	free(read.at);
	return sampling;
}
