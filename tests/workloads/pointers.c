/* Calls through pointers, and arguments that are addresses. Usage: pointers [ROUNDS [tcp]] */
#include <arpa/inet.h>
#include <setjmp.h>
#include <sys/prctl.h>

#include "workload.h"

static volatile long sink;
static jmp_buf way_out;
long counters[8];

MEASURED void touch(void)
{
	char *page = fresh_pages(1);

	*(volatile char *)page = 1;
	munmap(page, PAGE);
	sink++;
}

MEASURED void small(void)
{
	touch();
	sink++;
}

MEASURED void large(void)
{
	for (int i = 0; i < 3; i++)
		touch();
	sink++;
}

MEASURED void escape(void)
{
	longjmp(way_out, 1);
}

MEASURED void empty(void)
{
	sink++;
}

void (*handlers[])(void) = { small, small, small, large }, (*first)(void) = empty,
     (*second)(void) = small;

/* Three calls in four take one page fault, and the others three. */
MEASURED void dispatch(long round)
{
	handlers[round % 4]();
	sink++;
}

/* The first call returns to the second. */
MEASURED void in_a_row(void)
{
	first();
	second();
	sink++;
}

MEASURED void leave_by(void (*way)(void))
{
	if (setjmp(way_out))
		return;
	way();
	sink++;
}

/* The longjmp comes back to where the call returns. */
MEASURED void rejoin(void (*way)(void))
{
	if (!setjmp(way_out))
		way();
	sink++;
}

MEASURED void greet(const struct sockaddr_in *four, const struct sockaddr_in6 *six,
		    void (*then)(void), const long *counter, int a, unsigned long b)
{
	sink += four->sin_port + six->sin6_port + *counter + a + (long)b + !then;
}

static void send_on_loopback(long rounds)
{
	struct sockaddr_in address = { AF_INET, .sin_addr = { htonl(INADDR_LOOPBACK) } };
	int listener = socket(AF_INET, SOCK_STREAM, 0), sender = socket(AF_INET, SOCK_STREAM, 0);
	char bytes[100] = {};

	if (bind(listener, (void *)&address, sizeof(address)) || listen(listener, 1) ||
	    getsockname(listener, (void *)&address, &(socklen_t){ sizeof(address) }) ||
	    connect(sender, (void *)&address, sizeof(address)))
		abort();
	for (int receiver = accept(listener, NULL, NULL); rounds--; usleep(2000))
		if (write(sender, bytes, sizeof(bytes)) != recv(receiver, bytes, sizeof(bytes), 0))
			abort();
}

int main(int argc, char **argv)
{
	struct sockaddr_in four = { AF_INET, htons(8080), { inet_addr("10.1.2.200") } };
	struct sockaddr_in6 six = { AF_INET6, htons(443) };
	long rounds = number(argc, argv, 1, 100);

	inet_pton(AF_INET6, "2001:db8::7", &six.sin6_addr);
	touch();
	await_probes();
	if (argc > 2)
		send_on_loopback(rounds);
	for (long round = 0; argc <= 2 && round < rounds; round++) {
		dispatch(round);
		in_a_row();
		leave_by(round % 2 ? escape : empty);
		rejoin(escape);
		prctl(PR_SET_NAME, round % 4 ? "pointers" : "renamed");
		greet(&four, &six, handlers[round % 4], &counters[2], -7 - (int)round, round);
		/* One that is to be measured for a while leaves the CPU to funcstat. */
		if (rounds > 1000)
			usleep(1000);
	}
	return 0;
}
