/* Drives the functions of shapes_*.S, whose instructions and exits are known. */
#include <signal.h>
#include <time.h>

#include "workload.h"

void two(void), thousand(void), forty_thousand(void), caller(void), grandparent(void);
void sleeper(const struct timespec *length);
void only_returns(void), falls_through(void), with_data(void), loops_to_entry(long count);
void tail_direct(char *page), tail_indirect(char *page, void (*to)(char *)), lands(char *page);
void by_table(long which, char *page);
__attribute__((weak)) int odd_starts(char *page); /* on x86 */

/* Each either jumps to lands(), which faults once, or faults on two pages itself. */
extern void (*const conditions[])(char *page, unsigned long state);
extern const int condition_count, state_count;

static void count_instructions(void)
{
	pid_t neighbour = must_fork();

	while (!neighbour)
		;
	for (int i = 0; i < 50; i++) {
		two();
		thousand();
		forty_thousand();
		caller();
		sleeper(&(struct timespec){ 0, 200000 });
	}
	kill(neighbour, SIGKILL);
}

static void take_exits(void)
{
	for (int i = 0; i < 10; i++) {
		grandparent();
		thousand();
		only_returns();
		falls_through();
		with_data();
		loops_to_entry(5);
		tail_direct(fresh_pages(1));
		tail_indirect(fresh_pages(1), lands);
		by_table(i % 2, fresh_pages(1));
	}
}

/* Prints how often the CPU itself did not jump. */
static void try_conditions(void)
{
	for (int i = 0; i < condition_count; i++) {
		int stayed = 0;

		for (int state = 0; state < state_count; state++) {
			/* Unevenly, so that no two conditions have the same count by chance. */
			for (int repeat = 0; repeat <= state % 7; repeat++) {
				char *page = fresh_pages(2);

				conditions[i](page, state);
				stayed += *page == 2;
				munmap(page, 2L * PAGE);
			}
		}
		printf("%d\n", stayed);
	}
}

int main(int argc, char **argv)
{
	lands(fresh_pages(1));
	if (argc < 2)
		count_instructions();
	else if (!strcmp(argv[1], "exits"))
		take_exits();
	else if (!strcmp(argv[1], "starts"))
		return odd_starts(fresh_pages(1)) + odd_starts(fresh_pages(1));
	else
		try_conditions();
}
