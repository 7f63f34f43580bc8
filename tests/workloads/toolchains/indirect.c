/* Eight tail calls through a pointer, for builds with retpolines. */
static volatile long sink;

static void count(void)
{
	sink++;
}

static void (*volatile next)(void) = count;

__attribute__((noinline)) void dispatch(void)
{
	sink++;
	next();
}

int main(void)
{
	for (int i = 0; i < 8; i++)
		dispatch();
}
