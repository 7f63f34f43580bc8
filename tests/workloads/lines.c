/* Lines with known counts. A comment at the end of a line is a label for the tests. */
#include <setjmp.h>

#include "lines.h"
#include "workload.h"

/* The note that sys/sdt.h writes, for a marker that runs only while its semaphore is raised. */
#define MARKER(name)                                                                               \
	if (enabled)                                                                               \
	__asm__ volatile("1: nop; .pushsection .note.stapsdt, \"\", %note; .balign 4;"             \
			 ".long 8, 3f - 2f, 3; .asciz \"stapsdt\"; 2: .quad 1b, 0, enabled;"       \
			 ".asciz \"work\", \"" #name "\", \"\"; 3: .balign 4; .popsection")

__attribute__((section(".probes"))) volatile unsigned short enabled;
static volatile long sink;
static jmp_buf escape;

static inline __attribute__((always_inline)) void inlined(volatile char *page)
{
	*page = 1; /* inlined */
}

MEASURED void touch(volatile char *page)
{
	*page = 1;
}

MEASURED void work(volatile char *pages, long count)
{
	pages[0] = 1;
	for (long i = 1; i <= count; i++) { /* loop */
		pages[i * PAGE] = 1;	    /* body */
		if (i == 7)
			break;
	}			   /* loop end */
	touch(pages + 10L * PAGE); /* calls */
	inlined(pages + 11L * PAGE);
	inlined(pages + 12L * PAGE); /* calls end */

	sink++; /* after a blank */
}

MEASURED long choose(long n)
{
	if (n % 11 == 0) {
		sink += 11; /* count */
		return 0;
	}
	for (long i = 0; i < n; i++) {
		sink += i; /* count */
		switch ((n + i) % 8) {
		case 0:
			sink ^= 3; /* count */
			break;
		case 1:
			sink -= 5; /* count */
				   /* fall through */
		case 2:
			sink *= 3; /* count */
			break;
		case 3:
			sink |= 9; /* count */
			continue;
		case 5:
			sink &= 77; /* count */
			if (i > 4)
				return i;
			break;
		case 6:
			sink /= 2; /* count */
			break;
		}
		sink += n; /* count */
	}
	return sink; /* count */
}

MEASURED void nest(volatile char *pages, int depth)
{
	MARKER(begin);
	if (depth > 1) /* recursion */
		nest(pages + PAGE, depth - 1);
	*pages = 1; /* recursion end */
	MARKER(end);
}

MEASURED void fills(volatile char *pages, long count)
{
	for (long round = 0; round < count; round++)
		fill(pages + round * count * PAGE, count);
	sink++;
	fill(pages + count * count * PAGE, count + 1);
}

MEASURED void known(void)
{
	INSTRUCTIONS(7);
	INSTRUCTIONS(30); /* thirty */
	INSTRUCTIONS(70); /* seventy */
	fifty();
	INSTRUCTIONS(9);
	fifty();
	INSTRUCTIONS(1);
}

MEASURED void may_jump(int i)
{
	if (i % 4 == 0)
		longjmp(escape, 1);
}

MEASURED void jumps(int i)
{
	if (i % 4 != 1)
		may_jump(i); /* jumps */
	sink++;
}

int main(void)
{
	static int i;

	for (i = 0; i < 10; i++) {
		work(fresh_pages(13), i);
		nest(fresh_pages(3), 3);
		known();
		fills(fresh_pages(13), 3);
	}
	for (i = 0; i < 40; i++)
		choose(i);
	for (i = 0; i < 20; i++)
		if (!setjmp(escape))
			jumps(i);
	printf("%d\n", enabled);
}
