/* regions MODE: marked blocks with known page faults and instructions. */
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "arena.h"
#include "funcstat.h"
#include "lines.h"
#include "workload.h"

static struct funcstat_region outer = FUNCSTAT_REGION("outer"), inner = FUNCSTAT_REGION("inner");
static long rounds = 20;

static void touch_three(volatile char *pages)
{
	FUNCSTAT_SCOPE("touch \"3\"");

	fill(pages, 3);
}

/* 5 of its own, and 3 in each of two regions. */
static void nest(void)
{
	char *pages = fresh_pages(11);

	funcstat_begin(&outer);
	touch_three(pages);
	fill(pages + 3L * PAGE, 5);
	touch_three(pages + 8L * PAGE);
	funcstat_end(&outer);
	munmap(pages, 11L * PAGE);
}

static void *repeat(void *unused)
{
	for (long i = 0; i < rounds; i++)
		nest();
	return unused;
}

/* 1,000 in the inner one, and 30 more in the outer, apart from passing an argument. */
MEASURED void known(struct funcstat_region *around, struct funcstat_region *within)
{
	funcstat_begin(around);
	INSTRUCTIONS(10);
	funcstat_begin(within);
	INSTRUCTIONS(1000);
	funcstat_end(within);
	INSTRUCTIONS(20);
	funcstat_end(around);
	__asm__ volatile("");
}

static void *abandon(void *unused)
{
	funcstat_begin(&outer);
	funcstat_begin(&inner);
	funcstat_end(&outer);
	for (int i = 0; i < 1030; i++)
		funcstat_begin(&inner);
	for (int i = 0; i < 1029; i++)
		funcstat_end(&inner);
	return unused;
}

static void in_children(void)
{
	nest();
	for (int i = 0; i < 3; i++) {
		if (!fork()) {
			repeat(NULL);
			_exit(0);
		}
		wait(NULL);
	}
}

static void pass_forked(void)
{
	FUNCSTAT_SCOPE("forked");
}

/* No handler of pthread_atfork runs, and the counters' pages are not inherited. */
static void fork_unnoticed(void)
{
	pass_forked();
	if (!_Fork()) {
		pass_forked();
		_exit(0);
	}
	wait(NULL);
}

static void alone(const char *events)
{
	if (setuid(65534) || funcstat_start(events)) {
		puts(funcstat_error());
		exit(1);
	}
	repeat(NULL);
	printf("%s %lu %d\n", funcstat_event_name(1), funcstat_value(1),
	       funcstat_value(2) == FUNCSTAT_UNKNOWN);
	funcstat_begin(&inner);
	if (funcstat_stop() || funcstat_save("own.json"))
		puts(funcstat_error());
}

static void mark_in_handler(int unused)
{
	FUNCSTAT_SCOPE("handler");

	(void)unused;
}

static void *switch_often(void *index)
{
	static volatile int done;

	for (int i = 0; !index && i < 300; i++) {
		if (funcstat_start(i % 2 ? "faults:u" : ""))
			abort();
		usleep(i % 7 * 30);
		if (i % 3)
			funcstat_stop();
	}
	done |= !index;
	while (!done)
		nest();
	return NULL;
}

/* Runs begin and end while threads and their signal handlers are in the middle of marks. */
static void churn(void)
{
	sigaction(SIGALRM,
		  &(struct sigaction){ .sa_handler = mark_in_handler, .sa_flags = SA_RESTART },
		  NULL);
	ualarm(1000, 1000);
	run_threads(4, switch_often);
}

/* Writes over all that it shares with funcstat. */
static void scribble(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	struct arena *arena = NULL;
	char line[512];

	while (!arena && fgets(line, sizeof(line), maps))
		if (strstr(line, "funcstat-regions"))
			arena = (struct arena *)strtoul(line, NULL, 16);
	fclose(maps);
	for (int round = 0; arena && round < 3; round++) {
		for (uint32_t *word = (uint32_t *)arena; word < (uint32_t *)&arena->rows[64];
		     word++)
			*word = random() << round;
		for (uint32_t *word = (uint32_t *)arena->totals;
		     word < (uint32_t *)arena->totals[0][64]; word++)
			*word = random() << round;
		memset(arena->chunks, 0xfd + round, sizeof(arena->chunks));
		for (__u64 i = 0; i < 100; i++)
			arena->records[i] = (struct call_record){
				.turn = i + 1, .row = random(), .reason = random(), .valid = -1
			};
		usleep(30000);
	}
}

static void die_at_any_counter(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_perf_event_open, 0, 1),
		BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
		BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW),
	};

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		  &(struct sock_fprog){ sizeof(rules) / sizeof(*rules), rules }))
		abort();
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";

	fill(fresh_pages(1), 1);
	if (!strcmp(mode, "seccomp"))
		die_at_any_counter();
	await_probes();
	if (!*mode || !strcmp(mode, "seccomp"))
		repeat(NULL);
	if (!strcmp(mode, "threads"))
		run_threads(number(argc, argv, 2, 12), repeat);
	for (int i = 0; !strcmp(mode, "known") && i < 50; i++)
		known(&outer, &inner);
	while (!strcmp(mode, "forever")) {
		nest();
		usleep(1000);
	}
	if (!strcmp(mode, "abandon"))
		run_threads(1, abandon);
	if (!strcmp(mode, "fork"))
		in_children();
	if (!strcmp(mode, "raw-fork"))
		fork_unnoticed();
	if (!strcmp(mode, "alone"))
		alone(argv[2]);
	if (!strcmp(mode, "churn"))
		churn();
	if (!strcmp(mode, "scribble"))
		scribble();
}
