/* Owns the texts and the JSON that tests are given, so that no test has to free them. */
#include "e2e/e2e.h"

struct kept {
	struct kept *older;
	char *text;
	json_object *json;
};

static struct kept *newest;

static void keep(char *text, json_object *json)
{
	struct kept *kept = malloc(sizeof(*kept));

	*kept = (struct kept){ newest, text, json };
	newest = kept;
}

char *keep_text(char *text)
{
	keep(text, NULL);
	return text;
}

json_object *keep_json(json_object *json)
{
	keep(NULL, json);
	return json;
}

struct kept *kept_so_far(void)
{
	return newest;
}

void forget_since(struct kept *mark)
{
	while (newest != mark) {
		struct kept *kept = newest;

		newest = kept->older;
		free(kept->text);
		json_object_put(kept->json);
		free(kept);
	}
	out = err = "";
}
