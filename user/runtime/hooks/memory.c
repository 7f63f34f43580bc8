/* The two functions that a compiler may call by itself. libc's could be hooked. */
#include <stddef.h>

void *memcpy(void *into, const void *from, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((volatile char *)into)[i] = ((const char *)from)[i];
	return into;
}

void *memset(void *into, int byte, size_t size)
{
	for (size_t i = 0; i < size; i++)
		((volatile char *)into)[i] = (char)byte;
	return into;
}
