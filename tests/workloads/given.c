/* given MODE: calls whose arguments and results the tests know. */
#include <stdbool.h>
#include <stdint.h>

#include "workload.h"

/* As sys/sdt.h writes it, with the compiler choosing where each argument is. */
#ifdef __x86_64__
#define ANYWHERE "nor"
#else
#define ANYWHERE "nr"
#endif
#define MARKER(name, text, number)                                                                 \
	__asm__ volatile("1: nop; .pushsection .note.stapsdt, \"\", %%note; .balign 4;"            \
			 ".long 8, 3f - 2f, 3; .asciz \"stapsdt\"; 2: .quad 1b, 0, 0;"             \
			 ".asciz \"job\", \"" #name                                                \
			 "\", \"8@%0 -4@%1\"; 3: .balign 4; .popsection"                           \
			 :                                                                         \
			 : ANYWHERE(text), ANYWHERE(number)                                        \
			 : "memory")

enum colour {
	RED,
	GREEN = 5,
	BLUE = -2
};

struct pair {
	int left;
	long right;
};
struct mixed {
	double real;
	int whole;
};
struct large {
	long first, second, third, last;
};
struct flags {
	unsigned low : 3;
	int middle : 5;
	uint64_t high : 40;
};
struct request {
	long id;
	struct {
		size_t len;
		const char *data;
	} uri;
	struct request *parent;
	char name[8];
	struct flags flags;
	union {
		short as_short;
		unsigned char bytes[2];
	};
};

volatile long sink;
static char *pages;

static inline __attribute__((always_inline)) void touch(long count)
{
	for (; count; count--, pages += PAGE)
		*(volatile char *)pages = 1;
}

MEASURED int scalars(signed char a, unsigned short b, int c, unsigned long d, enum colour e, bool f,
		     long g, short h, int i, long j)
{
	sink += a + b + c + (long)d + e + f + g + h + i + j;
	return c * 2;
}

MEASURED struct pair records(double before, struct pair pair, struct mixed mixed,
			     struct large large, int after)
{
	sink += (long)before + mixed.whole + large.last + after;
	return (struct pair){ pair.left + 1, pair.right + 1 };
}

MEASURED struct large hidden(long seed)
{
	return (struct large){ seed, seed + 1, seed + 2, seed + 3 };
}

MEASURED long handle(const struct request *request, const char *note)
{
	sink += (long)note;
	return (long)request & 7;
}

/* Its first instructions write over both arguments. */
MEASURED long clobbers(long a, long b)
{
	a = a * 8 + b;
	b ^= a;
	if (b & 1)
		return sink + a;
	return b;
}

MEASURED int negate(int value)
{
	sink++;
	return -value;
}

MEASURED int forwards(int value)
{
	return negate(value + 1);
}

int (*volatile unknown)(int) = negate;

MEASURED int vanishes(int value)
{
	return unknown(value + 2);
}

/* gcc makes a clone that takes the member, and not the constant. */
static __attribute__((noinline)) long cloned(const struct pair *pair, int scale, long kept)
{
	sink += kept;
	return pair->right * scale + sink;
}

static inline __attribute__((always_inline)) void only_inlined(int value)
{
	sink += value;
}

/* A page fault for each 1,024 of its size. Sizes that 3 divides fail. */
MEASURED int store(const char *name, size_t size)
{
	sink += (long)name;
	touch((long)size / 1024);
	return size % 3 ? (int)size : -5;
}

MEASURED struct request *open_request(long id)
{
	struct request *request = calloc(1, sizeof(*request));

	request->id = id;
	return request;
}

MEASURED int close_request(struct request *request, int status)
{
	sink += request->id;
	return status + 1;
}

MEASURED void begin_job(int job)
{
	sink += job;
	touch(1);
}

MEASURED int end_job(int job)
{
	touch(2);
	return job * 10;
}

static void pass_values(int count)
{
	struct request parent = { 7, .name = "mother" };
	struct request child = { 8,
				 { 5, "/path?query" },
				 &parent,
				 { 'e', 'i', 'g', 'h', 't', '8', '8', '8' },
				 { 5, -3, 1ULL << 39 },
				 { -2 } };
	struct pair pair = { -10 * count, 11L << 32 };

	sink += *(const volatile char *)child.uri.data;
	scalars(-1, 65535, -3 * count, UINT64_MAX, BLUE, true, 7, -8, 9, -10);
	sink += records(1.5, pair, (struct mixed){ 2.5, 12 }, (struct large){ 13, 14, 15, 16 }, 17)
			.left;
	sink += hidden(20).last;
	handle(&child, "a \"note\"\n\033<b>");
	sink += clobbers(3, 4) + forwards(5) + vanishes(6);
	sink += cloned(&pair, 3, 41 + count) + cloned(&pair, 3, 42 + count);
	only_inlined(count);
}

static void pass_bad_pointers(void)
{
	char *edge = fresh_pages(2), *long_text = calloc(1000, 1);
	struct request at_edge = { .uri = { 4, edge + PAGE - 4 } };

	memset(edge, 'e', PAGE);
	mprotect(edge + PAGE, PAGE, PROT_NONE);
	memset(long_text, 'x', 999);
	handle(NULL, NULL);
	handle((void *)(edge + PAGE), edge + PAGE - 2);
	handle((void *)-PAGE, (void *)-PAGE);
	handle(&at_edge, long_text);
	free(long_text);
	puts("unharmed");
}

static void store_all(long rounds)
{
	static const size_t sizes[] = { 0, 1, 1024, 2047, 3072, 4096, 8191 };
	static char names[][8] = { "small", "large" };

	*(volatile char *)names = 's';
	for (long round = 0; round < rounds; round++)
		for (size_t i = 0; i < sizeof(sizes) / sizeof(*sizes); i++)
			store(names[sizes[i] > 2047], sizes[i]);
}

static struct request *requests[10];

static void *close_requests(void *unused)
{
	for (int i = 8; i >= 0; i--)
		close_request(requests[i], 200 + i % 2);
	close_request(&(struct request){}, 500);
	return unused;
}

/* Ten begin. 20 ms later another thread ends nine, and one that never began. */
static void serve_requests(void)
{
	for (int i = 0; i < 10; i++)
		requests[i] = open_request(i);
	usleep(20000);
	run_threads(1, close_requests);
}

/* From a beginning to its end there are 1 + 4 + 2 page faults. */
static void run_jobs(int count)
{
	static char name[] = "nightly";

	*(volatile char *)name = 'n';
	end_job(-1);
	for (int job = 0; job < count; job++) {
		MARKER(start, &name[0], job - 1);
		begin_job(job);
		touch(4);
		end_job(job);
		MARKER(done, 0L, job - 1);
	}
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "values";

	pages = fresh_pages(4096);
	sink = 0;
	await_probes();
	if (!strcmp(mode, "values"))
		pass_values(argc > 2 ? 2 : 1);
	if (!strcmp(mode, "bad"))
		pass_bad_pointers();
	if (!strcmp(mode, "store"))
		store_all(number(argc, argv, 2, 10));
	if (!strcmp(mode, "requests"))
		serve_requests();
	if (!strcmp(mode, "jobs"))
		run_jobs((int)number(argc, argv, 2, 6));
	for (long i = 0; !strcmp(mode, "many") && i < number(argc, argv, 2, 0); i++)
		negate((int)i);
	return 0;
}
