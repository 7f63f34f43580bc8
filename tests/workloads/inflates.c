/* Packs its own file with the system's zlib, and unpacks it again. */
#include <stdio.h>
#include <zlib.h>

int main(int argc, char **argv)
{
	static unsigned char plain[1 << 13], packed[1 << 14];
	FILE *file = fopen(argv[argc - 1], "r");
	uLongf size = fread(plain, 1, sizeof(plain), file), packed_size = sizeof(packed);

	fclose(file);
	return compress(packed, &packed_size, plain, size) ||
	       uncompress(plain, &size, packed, packed_size);
}
