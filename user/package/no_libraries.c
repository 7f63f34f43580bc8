/*
 * A static funcstat loads no libraries, as those would need the C library that it was built with.
 */
#include <stddef.h>

// NOLINTBEGIN(bugprone-reserved-identifier): the linker's names
void *__wrap_dlopen(__attribute__((unused)) const char *name, __attribute__((unused)) int flags)
{
	return NULL;
}

const char *__wrap_dlerror(void)
{
	return "a static funcstat cannot load it";
}
// NOLINTEND(bugprone-reserved-identifier)
