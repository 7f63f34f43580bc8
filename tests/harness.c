#include "harness.h"

#include <fnmatch.h>

enum {
	MOST_TESTS = 1024
};

static struct CMUnitTest tests[MOST_TESTS];
static const char *places[MOST_TESTS];
static size_t count;

void harness_add(const char *name, CMUnitTestFunction test, const char *place)
{
	if (count == MOST_TESTS) {
		fputs("there are more tests than MOST_TESTS in tests/harness.c\n", stderr);
		exit(EXIT_FAILURE);
	}
	places[count] = place;
	tests[count++] = (struct CMUnitTest){ name, test, before_each, after_each, NULL };
}

void need(bool present, const char *what)
{
	if (present)
		return;
	printf("# needs %s\n", what);
	skip();
}

void check_contains(const char *text, const char *part, bool wanted, const char *file, int line)
{
	if (!strstr(text, part) != wanted)
		return;
	printf("# expected %s'%s' in:\n%s\n", wanted ? "" : "no ", part, text);
	_fail(file, line);
}

/* splitmix64 */
uint64_t next_random(uint64_t *seed)
{
	uint64_t z = *seed += 0x9e3779b97f4a7c15;

	z = (z ^ z >> 30) * 0xbf58476d1ce4e5b9;
	z = (z ^ z >> 27) * 0x94d049bb133111eb;
	return z ^ z >> 31;
}

int main(int argc, char **argv)
{
	size_t chosen = 0;

	setvbuf(stdout, NULL, _IOLBF, 0);
	cmocka_set_message_output(CM_OUTPUT_TAP);
	for (size_t i = 0; i < count; i++)
		if ((argc < 2 || !fnmatch(argv[1], tests[i].name, FNM_EXTMATCH)) &&
		    (argc < 3 || (places[i] && strstr(argv[2], places[i]))))
			tests[chosen++] = tests[i];
	return _cmocka_run_group_tests("funcstat", tests, chosen, NULL, NULL);
}
