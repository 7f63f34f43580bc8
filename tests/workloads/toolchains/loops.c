/* 30 words of 40 letters, and 600 inlined calls in a loop that can be unrolled. */
static char text[1231];
static volatile long sink;

static inline int is_break(char c)
{
	return c == ' ' || c == '\n';
}

static inline long past_word(long at, long end)
{
	while (at < end && text[at] != ' ')
		at++;
	return at;
}

static inline void tally(long amount)
{
	sink += amount;
}

__attribute__((noinline)) void emit(long length)
{
	sink += length;
}

__attribute__((noinline)) void split(const char *from, const char *end)
{
	while (from < end) {
		const char *to;

		for (to = from; to < end; to++) { /* first */
			if (is_break(*to))
				break;
			if (!*to)
				break;
		} /* last */
		emit(to - from);
		from = to;
		if (from < end && *from <= ' ')
			from++;
	}
}

__attribute__((noinline)) long add_ends(long end)
{
	long sum = 0;

	for (long at = 0; at < end; at++)
		sum += at = past_word(at, end);
	return sum;
}

int main(int argc, __attribute__((unused)) char **argv)
{
	for (int i = 0; i < 1230; i++)
		text[i] = i % 41 == 40 ? ' ' : 'a';
	split(text, text + 1229 + argc);
	sink += add_ends(1229 + argc);
	for (long i = 0; i < 600L * argc; i++)
		tally(i);
}
