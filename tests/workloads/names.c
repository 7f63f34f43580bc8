/* The many ways that a name in the source can differ from its symbol. */
#include <dlfcn.h>

#include "workload.h"

volatile int sink;
int a_variable = 1;

void call_other_helper(void);

MEASURED static void helper(void)
{
	sink += 1;
}

MEASURED void real_name(void)
{
	sink += 2;
}
void other_name(void) __attribute__((alias("real_name")));

static inline __attribute__((always_inline)) void everywhere(void)
{
	sink += 3;
}

static inline __attribute__((always_inline)) void partly(void)
{
	sink += 4;
}

/* gcc makes partial.part.0 of its slow half, and inlines the test into callers here. */
int partial(int n)
{
	if (__builtin_expect(n < 6, 1))
		return 0;
	for (int i = 0; i < n; i++)
		sink += snprintf(NULL, 0, "%d %d %d", n, i, sink);
	sink += snprintf(NULL, 0, "%d", sink);
	return snprintf(NULL, 0, "%d %d", n, sink) + 1;
}

/* Only a clone of it is left, for a constant argument. */
__attribute__((noinline)) static int specialised(int n, int factor)
{
	return sink += n * factor;
}

__attribute__((cold)) MEASURED void rarely(void)
{
	sink++;
}

/* Its rare path, with a return of its own, is in with_cold.cold. */
MEASURED int with_cold(int n)
{
	if (n % 5 == 0) {
		rarely();
		return sink * 7;
	}
	return sink;
}

MEASURED static void chosen_one(void)
{
	sink += 5;
}

__attribute__((used)) static void (*pick(void))(void)
{
	return chosen_one;
}
void picked(void) __attribute__((ifunc("pick")));

MEASURED void hostile(void) __asm__("\"=evil\033[2J\302\233,\377\"");
MEASURED void hostile(void)
{
	sink += 6;
}

/* These go through pointers, so that the compiler leaves the calls alone. */
static void (*volatile out_of_line)(void) = partly;
static int (*volatile whole)(int) = partial;
static size_t (*volatile length)(const char *) = strlen;
static void *(*volatile copy)(void *, const void *, size_t) = memcpy;
static void *(*volatile copy_and_advance)(void *, const void *, size_t) = mempcpy;

static void use_libc(long calls, long others)
{
	char text[2][300] = { "text" };

	for (long i = 0; i < calls; i++)
		copy(text[1], text[0], i % 290 + length(text[0]));
	for (long i = 0; i < others; i++)
		copy_and_advance(text[1], text[0], 10);
}

#ifndef STATIC
static void use_plugin(const char *path)
{
	void *plugin = dlopen(path, RTLD_NOW);

	for (int i = 0; i < 7; i++)
		((void (*)(void))dlsym(plugin, "versioned"))();
	for (int i = 0; i < 2; i++)
		((void (*)(void))dlvsym(plugin, "versioned", "V1"))();
}
#endif

int main(int argc, char **argv)
{
	pthread_setname_np(pthread_self(), "@x\033]0;t\a");
	await_probes();
	for (int i = 0; i < 10; i++) {
		helper();
		call_other_helper();
		call_other_helper();
		i % 2 ? real_name() : other_name();
		everywhere();
		partly();
		out_of_line();
		sink += whole(i) + partial(a_variable + 6) + specialised(i, 3) + with_cold(i);
		picked();
		hostile();
	}
	use_libc(number(argc, argv, 1, 0), number(argc, argv, 2, 0));
#ifndef STATIC
	if (getenv("PLUGIN"))
		use_plugin(getenv("PLUGIN"));
#endif
	return partial(a_variable);
}
