/* Calls whose trees are known: see the modes in main(). */
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdexcept>

#include "workload.h"

#define KEEP_FRAME() __asm__ volatile("")

static volatile long sink;
static long amount;
static sigjmp_buf way_back;

extern "C" {

MEASURED void leaf(long value)
{
	sink = value;
}

MEASURED void nap(long ms)
{
	usleep(ms * 1000);
	KEEP_FRAME();
}

MEASURED void parse(long id)
{
	for (int i = 0; i < 3; i++)
		leaf(id);
	KEEP_FRAME();
}

MEASURED void flush(long ms)
{
	nap(ms);
	KEEP_FRAME();
}

MEASURED void write_quickly(long id)
{
	leaf(id);
	KEEP_FRAME();
}

MEASURED void write_slowly(long id)
{
	flush(amount);
	sink = id;
}

static void (*volatile writer)(long);

/* Of each 250, the 100th is slow by a direct call, and the 200th by a pointer. */
MEASURED long handle(long id)
{
	parse(id);
	if (id % 250 == 99)
		flush(amount);
	writer = id % 250 == 199 ? write_slowly : write_quickly;
	writer(id);
	KEEP_FRAME();
	return id % 250 == 199 ? -1 : 0;
}

MEASURED void tail_end(long value)
{
	leaf(value);
	KEEP_FRAME();
}

MEASURED void tail_middle(long value)
{
	tail_end(value + 1);
}

MEASURED void tail_start(long value)
{
	tail_middle(value + 1);
}

// NOLINTNEXTLINE(misc-no-recursion)
MEASURED void descend(long levels, void (*bottom)(long))
{
	if (levels)
		descend(levels - 1, bottom);
	else
		bottom(0);
	KEEP_FRAME();
}

MEASURED void thrower(long value)
{
	if (!value)
		throw std::runtime_error("");
}

MEASURED void jumper(long value)
{
	if (!value)
		siglongjmp(way_back, 1);
}

MEASURED void catcher(void)
{
	try {
		descend(1, thrower);
	} catch (const std::runtime_error &) {
		leaf(1);
	}
	if (!sigsetjmp(way_back, 0))
		descend(1, jumper);
	leaf(2);
	KEEP_FRAME();
}

MEASURED void on_signal(int number)
{
	leaf(number);
	KEEP_FRAME();
}

MEASURED void raiser(long number)
{
	raise((int)number);
	KEEP_FRAME();
}

/* The second signal has its own stack. It ends with a tail call. */
MEASURED void shapes(void)
{
	tail_start(0);
	descend(2, leaf);
	catcher();
	raiser(SIGUSR1);
	raiser(SIGUSR2);
	tail_middle(0);
}

MEASURED void many(long calls)
{
	for (long i = 0; i < calls; i += 4)
		parse(i);
	KEEP_FRAME();
}

MEASURED void last(void)
{
	leaf(0);
	KEEP_FRAME();
}

/* It has `amount` calls on each side of its slow part, and 6 more. */
MEASURED void huge(void)
{
	many(amount);
	flush(20);
	many(amount);
	last();
	KEEP_FRAME();
}
}

static void run_shapes(void)
{
	static char own[1 << 16];
	stack_t stack = { own, 0, sizeof(own) };
	struct sigaction action = {};

	sigaltstack(&stack, NULL);
	action.sa_handler = on_signal;
	sigaction(SIGUSR1, &action, NULL);
	action.sa_flags = SA_ONSTACK;
	sigaction(SIGUSR2, &action, NULL);
	shapes();
}

static void *serve(void *)
{
	for (long id = 0; id < 500; id++)
		handle(id);
	return NULL;
}

/* Prints how often the timer's handler has run. */
static void run_ticking(void)
{
	static volatile long ticks;

	signal(SIGALRM, [](int number) {
		ticks = ticks + 1;
		on_signal(number);
	});
	ualarm(100, 100);
	huge();
	ualarm(0, 0);
	printf("%ld\n", ticks);
}

/* A file that grows has the journal committed each time. */
static void sync_forever(const char *path)
{
	static char block[PAGE];

	for (int fd = open(path, O_WRONLY | O_CREAT | (amount ? O_SYNC : 0), 0600);
	     write(fd, block, sizeof(block)) > 0 && (amount || !fsync(fd));)
		usleep(20000);
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	amount = number(argc, argv, 2, 0);
	await_probes();
	leaf(0);
	if (!strcmp(mode, "serve"))
		run_threads(number(argc, argv, 3, 1), serve);
	else if (!strcmp(mode, "shapes"))
		run_shapes();
	else if (!strcmp(mode, "huge"))
		huge();
	else if (!strcmp(mode, "ticking"))
		run_ticking();
	else if (!strcmp(mode, "many"))
		many(amount);
	else if (!strcmp(mode, "fsync"))
		sync_forever(argv[3]);
	leaf(0);
}
