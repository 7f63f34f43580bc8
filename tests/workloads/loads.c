/*
 * loads ROUNDS: loads libplugin.so, calls it ten times from each of two threads, and unloads it.
 * With 0 it goes on until there is a file "stop". It stays until then in any case, with the library
 * loaded. With a second argument it lingers with the library, without it, and in the loader's first
 * step.
 */
#include <assert.h>
#include <dlfcn.h>
#include <fcntl.h>

#include "workload.h"

static void (*function)(void);

static void *call(void *unused)
{
	for (int i = 0; i < 10; i++)
		function();
	return unused;
}

static void *load_and_call(void)
{
	void *library = dlopen("./libplugin.so", RTLD_NOW);

	assert(library && (function = (void (*)(void))dlsym(library, "versioned")));
	run_threads(2, call);
	return library;
}

/* The loader first maps all of the file only to be read. */
static void unload_slowly(void *library)
{
	int file = open("libplugin.so", O_RDONLY);
	Dl_info info;

	assert(dladdr((void *)function, &info));
	usleep(500);
	assert(!dlclose(library));
	void *whole = mmap(info.dli_fbase, 4 * PAGE, PROT_READ, MAP_PRIVATE, file, 0);

	usleep(500);
	munmap(whole, 4 * PAGE);
	close(file);
	usleep(500);
}

int main(int argc, char **argv)
{
	long rounds = number(argc, argv, 1, 0);

	await_probes();
	for (long i = 1; rounds ? i < rounds : access("stop", F_OK); i++) {
		if (argc > 2)
			unload_slowly(load_and_call());
		else
			assert(!dlclose(load_and_call()));
	}
	load_and_call();
	fclose(fopen("loaded", "w"));
	while (access("stop", F_OK))
		usleep(2000);
	call(NULL);
}
