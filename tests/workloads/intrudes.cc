/* intrudes MODE: does to victim() and its process what hooks have to survive. */
#include <atomic>
#include <cerrno>
#include <csetjmp>
#include <csignal>
#include <dlfcn.h>
#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/time.h>
#include <ucontext.h>

#include "workload.h"

enum {
	SIGNALS = 200,
	ROUNDS = 10
};

static std::atomic<long> calls, signals;
static volatile long sink;

extern "C" MEASURED long victim(long n)
{
	return sink + n;
}

/* Where this is the target, other calls of victim() pass the hook on its exit. */
extern "C" MEASURED long jumps_to_victim(long n)
{
	return victim(n + 1);
}

static void call_once()
{
	calls++;
	sink = victim(1);
}

typedef void handler_t(int, siginfo_t *, void *);

static void start_timer(handler_t *handler)
{
	struct sigaction action = {};
	const itimerval once = { {}, { 0, 200 } };

	action.sa_sigaction = handler;
	action.sa_flags = SA_NODEFER | SA_SIGINFO;
	sigaction(SIGALRM, &action, nullptr);
	setitimer(ITIMER_REAL, &once, nullptr);
}

/* Most of these signals arrive inside a hook. */
static void by_signals()
{
	for (long i = 0; i < SIGNALS; i++)
		for (start_timer([](int, siginfo_t *, void *) { call_once(), signals++; });
		     signals == i;)
			call_once();
}

static long (*volatile callee)(long) = victim;

static volatile bool armed, awaited;
extern "C" char __executable_start[], etext[];

/* The compiler expects no exception at the loop's own instructions, so it waits for a hook's. */
static void throw_from_hook(int, siginfo_t *, void *context)
{
	const mcontext_t &registers = static_cast<ucontext_t *>(context)->uc_mcontext;
#ifdef __x86_64__
	const char *at = reinterpret_cast<char *>(registers.gregs[REG_RIP]);
#else
	const char *at = reinterpret_cast<char *>(registers.pc);
#endif

	awaited = false;
	if (armed && (at < __executable_start || at >= etext))
		throw 1;
}

static void by_throwing()
{
	for (int i = 0; i < SIGNALS; i++) {
		try {
			for (;;) {
				armed = false;
				awaited = true;
				start_timer(throw_from_hook);
				for (armed = true; awaited;)
					sink = callee(1);
			}
		} catch (int) {
			calls++;
		}
	}
}

static sigjmp_buf escape;

/* A hook that is left in the middle must not keep the later ones out. */
static void by_jumping()
{
	static int round;

	for (; round < SIGNALS; round++)
		if (!sigsetjmp(escape, 1))
			for (start_timer([](int, siginfo_t *, void *) { siglongjmp(escape, 1); });;)
				sink = victim(1);
	calls = round;
}

/* The guard page is 3 KiB below the top. */
static void on_small_stack()
{
	static ucontext_t home, fiber;
	char *pages = fresh_pages(2);

	mprotect(pages, PAGE, PROT_NONE);
	getcontext(&fiber);
	fiber.uc_stack = { pages + PAGE, 0, 3072 };
	fiber.uc_link = &home;
	makecontext(&fiber, call_once, 0);
	swapcontext(&home, &fiber);
}

static void in_strict_mode()
{
	call_once();
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT))
		abort();
	call_once();
	syscall(SYS_exit, write(STDOUT_FILENO, "2\n", 2) != 2);
}

static void with_errno_and_descriptors()
{
	errno = EDOM;
	call_once();
	if (errno != EDOM || dup(0) != 3)
		abort();
	/* A counter's number now belongs to a file, which must not be read. */
	FILE *file = fopen("/proc/self/exe", "r");

	for (int fd = 5; fd < 120; fd++)
		dup2(fileno(file), fd);
	call_once();
	if (lseek(fileno(file), 0, SEEK_CUR))
		abort();
}

static void by_loading()
{
	for (int i = 0; i < ROUNDS; i++) {
		void *library = dlopen("./libplugin.so", RTLD_NOW);

		reinterpret_cast<void (*)()>(dlsym(library, "versioned"))();
		calls++;
		dlclose(library);
	}
}

static void by_many_threads()
{
	for (int i = 0; i < 20000; i++)
		run_threads(1, [](void *) -> void * { return call_once(), nullptr; });
}

extern "C" void (*choose_early())()
{
	sink = victim(1);
	return call_once;
}

/* Its resolver runs before any constructor, and before thread-local storage is filled in. */
void resolved() __attribute__((ifunc("choose_early")));

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)();
	} modes[] = { { "signals", by_signals },      { "throw", by_throwing },
		      { "jump", by_jumping },	      { "small", on_small_stack },
		      { "strict", in_strict_mode },   { "errno", with_errno_and_descriptors },
		      { "dlopen", by_loading },	      { "threads", by_many_threads },
		      { "ifunc", [] { resolved(); } } };

	for (int i = 1; i < argc; i++)
		for (const auto &mode : modes)
			if (!strcmp(argv[i], mode.name))
				mode.run();
	/* As PR_SET_MDWE, which older headers lack. */
	if (argc > 2 && !strcmp(argv[1], "forbid"))
		return prctl(65, 1, 0, 0, 0) ? 77 : execv(argv[2], argv + 2);
	printf("%ld\n", calls.load());
}
