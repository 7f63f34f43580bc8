/*
 * server MODE: a program to be hooked while it runs. It answers SIGUSR1 with 100 calls of served()
 * and a line that says whether its code is still what it was. It ends on SIGTERM, and aborts if
 * anything has gone wrong.
 */
#include <assert.h>
#include <errno.h>
#include <execinfo.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <sched.h>
#include <semaphore.h>
#include <signal.h>
#include <stdatomic.h>
#include <stddef.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "workload.h"

enum {
	CALLS = 100,
	MOST_CODE = 16,
	SPINNERS = 2,
	MOST_FRAMES = 64,
	MOST_CHILDREN = 100
};

static struct {
	const char *start;
	char *copy;
	size_t size;
} code[MOST_CODE];
static atomic_int asked, forks, ending;
static atomic_long sent, taken;
static pthread_t threads[8];
static int thread_count, never[2];
static sem_t turn;

MEASURED long served(long x)
{
	return x * x + 12345678;
}

/* Its first instructions are short, so a thread is often between them. */
long windowed(long x);
#ifdef __x86_64__
__asm__(".text; .p2align 4; .globl windowed; .type windowed, @function; windowed: .cfi_startproc\n"
	"cld; clc; cmc; cld; mov %edi, %eax; inc %eax; inc %eax; cld; cmc; clc; cld; ret\n"
	".cfi_endproc; .size windowed, . - windowed; .p2align 4, 0x90");
#else
MEASURED long windowed(long x)
{
	return x + 2;
}
#endif

MEASURED long looping(long x)
{
	for (volatile int i = 0; i < 3; i++)
		x = windowed(x);
	return x;
}

MEASURED long jumping(long x)
{
	return x & 1 ? looping(x - 1) + 1 : looping(x);
}

/* Only its tail call matters. */
MEASURED long hands_over(long x)
{
	return looping(x + 1);
}

static void copy_code(void)
{
	FILE *maps = fopen("/proc/self/maps", "r");
	char line[1024], *rest;

	for (int i = 0; i < MOST_CODE && fgets(line, sizeof(line), maps);) {
		if (!strstr(line, " r-xp "))
			continue;
		code[i].start = (const char *)strtoul(line, &rest, 16);
		code[i].size = (const char *)strtoul(rest + 1, NULL, 16) - code[i].start;
		code[i].copy = memcpy(malloc(code[i].size), code[i].start, code[i].size);
		i++;
	}
	fclose(maps);
}

MEASURED static void answer(void)
{
	int changed = 0;

	for (long i = 0; i < CALLS; i++)
		assert(served(i) == i * i + 12345678);
	for (int i = 0; i < MOST_CODE && code[i].size; i++)
		changed |= memcmp(code[i].start, code[i].copy, code[i].size) != 0;
	dprintf(STDOUT_FILENO, changed ? "changed\n" : "same\n");
}

static void on_request(int number)
{
	asked += number == SIGUSR1;
	forks += number == SIGUSR2;
	ending += number == SIGTERM;
}

/* It sleeps, so that a signal frame often holds an address in a window. */
static void on_queued(int unused)
{
	void *frames[MOST_FRAMES];
	int saved = errno;

	(void)unused;
	assert(jumping(5) == 11);
	assert(backtrace(frames, MOST_FRAMES) < MOST_FRAMES);
	usleep(300);
	taken++;
	errno = saved;
}

static void *pass_once(void *unused)
{
	assert(jumping(8) == 14);
	return unused;
}

static void *spin(void *own_stack)
{
	stack_t stack = { mmap(NULL, 1 << 16, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS,
			       -1, 0),
			  0, 1 << 16 };
	double sum = 0;
	long i;

	if (own_stack)
		sigaltstack(&stack, NULL);
	setpriority(PRIO_PROCESS, gettid(), 19);
	for (i = 0; !ending || taken != sent; i++) {
		assert(jumping(i & 0xffff) == (i & 0xffff) + 6);
		sum += 0.5;
	}
	assert(sum * 2 == (double)i);
	return NULL;
}

/* One signal is under way at a time, so a lost one stops this, and the program never ends. */
static void *pester(void *unused)
{
	for (long i = 0; !ending; i++) {
		pthread_t brief;

		sent++;
		assert(!pthread_kill(threads[i % SPINNERS], SIGRTMIN));
		while (taken != sent)
			usleep(200);
		assert(!pthread_create(&brief, NULL, pass_once, NULL));
		pthread_join(brief, NULL);
	}
	return unused;
}

/* None of these ever returns. */
static void *wait_in(void *call)
{
	struct epoll_event event;

	switch ((long)call) {
	case 0:
		return (void *)(read(never[0], &event, 1) + raise(SIGABRT));
	case 1:
		nanosleep(&(struct timespec){ .tv_sec = 100000000 }, NULL);
		break;
	case 2:
		poll(&(struct pollfd){ never[0], POLLIN }, 1, 2000000000);
		break;
	case 3:
		sem_wait(&turn);
		break;
	default:
#ifdef __x86_64__
		epoll_wait(epoll_create1(0), &event, 1, -1);
#else
		pause();
#endif
	}
	abort();
}

static void *call_when_asked(void *unused)
{
	dprintf(STDERR_FILENO, "%d\n", gettid());
	while (!sem_wait(&turn))
		answer();
	return unused;
}

/* Forks while there is a third thread, which is funcstat's, from the file "now" to "enough". */
static void *fork_during_remote_calls(void *unused)
{
	struct stat tasks;

	for (int children = 0; children < MOST_CHILDREN && access("enough", F_OK);) {
		if (stat("/proc/self/task", &tasks) || tasks.st_nlink <= 2 + 2 ||
		    access("now", F_OK))
			continue;
		if (!fork())
			for (;;)
				pause();
		dprintf(STDERR_FILENO, "%d\n", ++children);
	}
	return unused;
}

/* A child that ends some time after funcstat's thread has appeared in it. */
static void leave_during_remote_call(int delay_us)
{
	struct stat tasks;

	while (!stat("/proc/self/task", &tasks) && tasks.st_nlink <= 2 + 1)
		usleep(500);
	usleep(delay_us);
	/* The thread that the exit kills then gets the CPU first. */
	sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){});
	_exit(0);
}

static void start_thread(void *(*work)(void *), long argument)
{
	assert(!pthread_create(&threads[thread_count++], NULL, work, (void *)argument));
}

static void forbid(long call, unsigned action)
{
	struct sock_filter filter[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, call, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};

	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	assert(!prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, filter }));
}

static void change_code(void)
{
	char *page = (char *)((long)served & -PAGE), *constant = memmem(served, 64, "\x4e", 1);

	mprotect(page, 2L * PAGE, PROT_READ | PROT_WRITE | PROT_EXEC);
	*(constant ?: (char *)served) ^= 1;
	mprotect(page, 2L * PAGE, PROT_READ | PROT_EXEC);
}

static void prepare(const char *mode)
{
	if (!strcmp(mode, "busy")) {
		for (long i = 0; i < SPINNERS; i++)
			start_thread(spin, i);
		start_thread(pester, 0);
	}
	for (long call = 0; strstr(mode, "waiting") && call < 4; call++)
		start_thread(wait_in, call);
	/* Only a funcstat that stays alive can make this one go on. */
	if (!strcmp(mode, "waiting-in-epoll"))
		start_thread(wait_in, 4);
	if (!strcmp(mode, "paired"))
		start_thread(call_when_asked, 0);
	if (!strcmp(mode, "forking"))
		start_thread(fork_during_remote_calls, 0);
	for (int i = 0; !strcmp(mode, "leaving") && i < MOST_CHILDREN / 2; i++)
		if (!fork())
			leave_during_remote_call(i * 40);
	if (!strcmp(mode, "deadly"))
		forbid(SYS_mremap, SECCOMP_RET_KILL_PROCESS);
	if (!strcmp(mode, "refusing"))
		forbid(SYS_mremap, SECCOMP_RET_ERRNO | EPERM);
	if (!strcmp(mode, "filtered"))
		forbid(SYS_reboot, SECCOMP_RET_KILL_PROCESS);
	/* As PR_SET_MDWE, which older headers lack. */
	if (!strcmp(mode, "unwritable") && prctl(65, 1, 0, 0, 0))
		abort();
	if (!strcmp(mode, "unprotectable"))
		forbid(SYS_mprotect, SECCOMP_RET_ERRNO | EPERM);
	if (!strcmp(mode, "changed"))
		change_code();
}

int main(int argc, char **argv)
{
	const char *mode = argc > 1 ? argv[1] : "";
	sigset_t requests, others;
	void *frame;

	/* Loads libgcc, which a signal handler could not. */
	backtrace(&frame, 1);
	sigemptyset(&requests);
	for (const int *number = (const int[]){ SIGUSR1, SIGUSR2, SIGTERM, 0 }; *number; number++) {
		sigaddset(&requests, *number);
		signal(*number, on_request);
	}
	sigaction(SIGRTMIN, &(struct sigaction){ .sa_handler = on_queued, .sa_flags = SA_ONSTACK },
		  NULL);
	sigprocmask(SIG_BLOCK, &requests, &others);
	assert(!pipe(never));
	prepare(mode);
	copy_code();
	fclose(fopen("started", "w"));
	while (!ending) {
		sigsuspend(&others);
		/* No stop has ended the wait, and the mask is as it was. */
		assert(asked || forks || ending);
		assert(!sigprocmask(SIG_BLOCK, NULL, &requests) &&
		       sigismember(&requests, SIGUSR1) && !sigismember(&requests, SIGINT));
		for (; asked; asked--) {
			answer();
			if (!strcmp(mode, "paired"))
				sem_post(&turn);
		}
		if (atomic_exchange(&forks, 0) && !fork())
			dprintf(STDERR_FILENO, "%d\n", getpid());
	}
	while (!strcmp(mode, "busy") && thread_count)
		pthread_join(threads[--thread_count], NULL);
}
