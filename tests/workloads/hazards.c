/* hazards MODE: calls victim() in a way that a replaced return address would not survive. */
#include <execinfo.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <setjmp.h>
#include <signal.h>
#include <stddef.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <ucontext.h>

#include "workload.h"

enum {
	ROUNDS = 10,
	FIBERS = 3,
	STACK = 1 << 16
};

static _Atomic int returned;
static jmp_buf escape;

MEASURED void victim(void (*inside)(void))
{
	inside();
	returned++;
}

static void nothing(void)
{
}

static void jump_out(void)
{
	longjmp(escape, 1);
}

static void two_deep(void)
{
	victim(jump_out);
}

static void by_longjmp(void)
{
	if (!setjmp(escape))
		victim(two_deep);
	victim(nothing);
}

static void end_thread(void)
{
	pthread_exit(NULL);
}

static void be_cancelled(void)
{
	pthread_cancel(pthread_self());
	pause();
}

static void *in_thread(void *index)
{
	victim(nothing);
	victim(index ? be_cancelled : end_thread);
	abort();
}

static void by_thread_ends(void)
{
	run_threads(2, in_thread);
}

static ucontext_t home, fibers[FIBERS];
static int current;

static void yield(void)
{
	swapcontext(&fibers[current], &home);
}

static void fiber(void)
{
	victim(yield);
}

/* All fibers enter, and then leave in the same order, which is not that of a stack. */
static void by_fibers(void)
{
	static char stacks[FIBERS][STACK];
	static int turn;

	for (int i = 0; i < FIBERS; i++) {
		getcontext(&fibers[i]);
		fibers[i].uc_stack = (stack_t){ stacks[(i + turn) % FIBERS], 0, STACK };
		fibers[i].uc_link = &home;
		makecontext(&fibers[i], fiber, 0);
	}
	for (int i = 0; i < 2 * FIBERS; i++)
		swapcontext(&home, &fibers[current = i % FIBERS]);
	turn++;
}

static void on_signal(int unused)
{
	(void)unused;
	victim(nothing);
}

static void be_signalled(void)
{
	raise(SIGUSR1);
}

/* The handler's stack is above the interrupted call, which then looks as if it had been left. */
static void by_signal_stack(void)
{
	char stack[STACK];

	sigaltstack(&(stack_t){ stack, 0, sizeof(stack) }, NULL);
	sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal, .sa_flags = SA_ONSTACK },
		  NULL);
	victim(be_signalled);
	sigaltstack(&(stack_t){ .ss_flags = SS_DISABLE }, NULL);
}

static int depth;

static void look_back(void)
{
	void *frames[32];

	depth = backtrace(frames, 32);
}

static void by_backtrace(void)
{
	look_back();
	int outside = depth;

	victim(look_back);
	if (depth <= outside)
		abort();
}

static pid_t child;

static void split(void)
{
	child = fork();
}

static void reap(void)
{
	int status;

	if (!child)
		_exit(0);
	if (waitpid(child, &status, 0) != child || status)
		abort();
}

static void by_fork(void)
{
	victim(split);
	reap();
}

static void become_another(void)
{
	execl("/proc/self/exe", "hazards", NULL);
	_exit(1);
}

static void borrow(void)
{
	child = vfork(); // NOLINT(clang-analyzer-security.insecureAPI.vfork)
	if (!child)
		become_another(); // NOLINT(clang-analyzer-unix.Vfork)
}

static void by_vfork(void)
{
	victim(borrow);
	reap();
}

static void by_exec(void)
{
	split();
	if (!child)
		victim(become_another);
	reap();
}

#define ALLOW(name)                                                                                \
	BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_##name, 0, 1), BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW)

static void by_seccomp(void)
{
	struct sock_filter rules[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		ALLOW(prctl),
		ALLOW(write),
		ALLOW(exit_group),
		BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS),
	};

	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER,
		  &(struct sock_fprog){ sizeof(rules) / sizeof(*rules), rules }))
		abort();
	victim(nothing);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = { { "longjmp", by_longjmp },     { "threads", by_thread_ends },
		      { "fibers", by_fibers },	     { "signal", by_signal_stack },
		      { "backtrace", by_backtrace }, { "fork", by_fork },
		      { "vfork", by_vfork },	     { "exec", by_exec },
		      { "seccomp", by_seccomp } };
	char text[32];

	if (argc < 2)
		return 0;
	for (size_t i = 0; i < sizeof(modes) / sizeof(*modes); i++)
		for (int round = 0; !strcmp(argv[1], modes[i].name) && round < ROUNDS; round++)
			modes[i].run();
	return write(STDOUT_FILENO, text, snprintf(text, sizeof(text), "%d returned\n", returned)) <
	       0;
}
