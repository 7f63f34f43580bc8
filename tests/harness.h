/*
 * Tests register themselves, and run under cmocka. The first argument is a glob of those to run.
 * A second, such as "guest,arm64", keeps to those that are there for such a place.
 */
#pragma once

#include <setjmp.h>
#include <stdarg.h>
#include <stddef.h>
#include <stdint.h>

#include <cmocka.h>
/* funcstat has its own. */
#undef fail
#include <stdbool.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

void harness_add(const char *name, CMUnitTestFunction test, const char *place);

/* Each suite has its own. */
int before_each(void **state);
int after_each(void **state);

#define TEST_FOR(place, name)                                                                      \
	static void name(void **state);                                                            \
	__attribute__((constructor)) static void add_##name(void)                                  \
	{                                                                                          \
		harness_add(#name, name, place);                                                   \
	}                                                                                          \
	static void name(__attribute__((unused)) void **state)

#define TEST(name) TEST_FOR(NULL, name)
/* It needs a guest's kernel, or depends on which kernel it is. */
#define GUEST_TEST(name) TEST_FOR("guest", name)
/* It needs that guest's exact PMU, or depends on the instruction set. */
#define ARM64_TEST(name) TEST_FOR("arm64", name)

/* Skips the test, and says for want of what. */
void need(bool present, const char *what);

#define assert_contains(text, part) check_contains(text, part, true, __FILE__, __LINE__)
#define assert_lacks(text, part) check_contains(text, part, false, __FILE__, __LINE__)
void check_contains(const char *text, const char *part, bool wanted, const char *file, int line);

/* The same numbers on every run. */
uint64_t next_random(uint64_t *seed);

/* cmocka's needs the fail() that is gone. */
#undef fail_msg
#define fail_msg(format, ...) (printf("# " format "\n", __VA_ARGS__), _fail(__FILE__, __LINE__))
