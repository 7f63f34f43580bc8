/*
 * The runtime gets in by LD_PRELOAD. Its file outlasts funcstat, as the loader would complain in
 * each program that the command starts later.
 */
#include <unistd.h>

#include "hook/internal.h"
#include "support/carried.h"

extern const unsigned char hook_runtime[], hook_runtime_end[];

static void extend(struct strings *environment, const char *name, const char *first)
{
	const char *rest = getenv(name);

	APPEND(*environment, concat(name, "=", first, rest ? ":" : "", rest ?: "", NULL));
}

int preload_prepare(struct strings *environment, int fd)
{
	SCOPED char *path =
		carried_place("hooks", ".so", hook_runtime, hook_runtime_end - hook_runtime);

	if (!path)
		return -1;
	extend(environment, "LD_PRELOAD", path);
	/* AddressSanitizer insists on coming first, for the sake of libraries that replace malloc.
	 */
	extend(environment, "ASAN_OPTIONS", "verify_asan_link_order=0");
	APPEND(*environment, formatted(HOOKS_VARIABLE "=%d:%d", getpid(), fd));
	return 0;
}
