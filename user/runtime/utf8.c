/* Decodes UTF-8, and tells control characters. */
#include "runtime/utf8.h"

size_t text_decode(const char *text, unsigned *character)
{
	static const unsigned lowest[] = { 0, 0, 0x80, 0x800, 0x10000 };
	const unsigned char *bytes = (const unsigned char *)text;
	size_t length = __builtin_clz(~((unsigned)bytes[0] << 24));

	*character = bytes[0];
	if (!length)
		return 1;
	if (length == 1 || length > 4)
		return 0;
	*character &= 0x7f >> length;
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		*character = *character << 6 | (bytes[i] & 0x3f);
	}
	if (*character < lowest[length] || *character > 0x10ffff || *character >> 11 == 0x1b)
		return 0;
	return length;
}

bool text_is_control(unsigned c)
{
	return c < 0x20 || (c >= 0x7f && c < 0xa0) || (c >= 0x2028 && c <= 0x202e) ||
	       (c >= 0x2066 && c <= 0x2069);
}
