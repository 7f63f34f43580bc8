/* limits MODE [N]: calls work() in a process that is short of something, or forbids itself things.
 */
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <signal.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/wait.h>

#include "runtime/system_calls.h"
#include "workload.h"

static volatile long sink;
static long amount;
static pthread_barrier_t all;

MEASURED void work(long label)
{
	sink += label;
}

MEASURED long deep(long levels) // NOLINT(misc-no-recursion)
{
	return levels > 1 ? deep(levels - 1) + sink++ : 0;
}

MEASURED long get(const long *pair)
{
	return pair[0] * 3 + pair[1];
}

MEASURED long between(const long *pair)
{
	return get(pair) + 1;
}

static void *call_ten(void *unused)
{
	for (int i = 0; i < 10; i++)
		work(0);
	return unused;
}

static void print_size(void)
{
	char line[256];

	call_ten(NULL);
	for (FILE *status = fopen("/proc/self/status", "r"); fgets(line, sizeof(line), status);)
		if (!strncmp(line, "VmSize:", strlen("VmSize:")))
			fputs(line + strlen("VmSize:"), stdout);
}

static void call_with_labels(void)
{
	for (long i = 0; i < amount; i++)
		work(i);
}

/* What the hooks take as they grow must not be missing afterwards. */
static void lock_memory(void)
{
	setrlimit(RLIMIT_MEMLOCK, &(struct rlimit){ 8 << 20, 8 << 20 });
	if (setuid(65534) || mlockall(MCL_CURRENT | MCL_FUTURE))
		abort();
	call_with_labels();
	if (!malloc(2 << 20))
		abort();
}

static void limit_space(void)
{
	setrlimit(RLIMIT_AS, &(struct rlimit){ 32 << 20, 32 << 20 });
	call_with_labels();
	if (!malloc(24 << 20))
		abort();
}

static void *call_and_wait(void *index)
{
	call_ten(NULL);
	pthread_barrier_wait(&all);
	/* Three quarters of the descriptors. */
	for (int i = 0; !index && i < 768; i++)
		if (open("/", O_PATH) < 0)
			abort();
	pthread_barrier_wait(&all);
	return NULL;
}

static void keep_threads(void)
{
	pthread_attr_t small;

	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 1024, 1024 });
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	pthread_setattr_default_np(&small);
	pthread_barrier_init(&all, NULL, amount);
	run_threads(amount, call_and_wait);
}

static const struct sock_fprog *killing_for(long call)
{
	static struct sock_filter rules[4];
	static struct sock_fprog filter = { 4, rules };

	rules[0] = (struct sock_filter)BPF_STMT(BPF_LD | BPF_W | BPF_ABS, 0);
	rules[1] = (struct sock_filter)BPF_JUMP(BPF_JMP | BPF_JEQ, call, 0, 1);
	rules[2] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_KILL_PROCESS);
	rules[3] = (struct sock_filter)BPF_STMT(BPF_RET, SECCOMP_RET_ALLOW);
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	return &filter;
}

/* Here, in a thread and in a child. */
static void call_everywhere(void)
{
	int status;

	call_ten(NULL);
	run_threads(1, call_ten);
	if (!must_fork())
		_exit(!!call_ten(NULL));
	if (wait(&status) < 0 || status)
		abort();
}

MEASURED static void filter_by_instruction(void)
{
	if (SYS(seccomp, SECCOMP_SET_MODE_FILTER, 0, (long)killing_for(SYS_tgkill)))
		abort();
	call_everywhere();
}

static void filter_harmlessly(void)
{
	if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, killing_for(SYS_reboot)))
		abort();
	call_everywhere();
}

/* The first two are how libseccomp finds out what the kernel has. */
static void fail_to_filter(void)
{
	if (!syscall(SYS_seccomp, SECCOMP_SET_MODE_STRICT, 1, NULL) ||
	    !syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, NULL) ||
	    !syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, 0, &(struct sock_fprog){}) ||
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, killing_for(SYS_reboot)) ||
	    !prctl(PR_SET_SECCOMP, SECCOMP_MODE_STRICT))
		abort();
	call_everywhere();
}

static volatile sig_atomic_t is_child, forks;

static void fork_here(int signal)
{
	int status = 0, error = errno;

	(void)signal;
	if (!(is_child = !_Fork()) && (wait(&status) < 0 || status))
		abort();
	forks++;
	errno = error;
}

/* Each child returns from the handler, mostly into a hook. */
static void fork_in_handlers(void)
{
	signal(SIGVTALRM, fork_here);
	setitimer(ITIMER_VIRTUAL, &(struct itimerval){ { 0, 1000 }, { 0, 1000 } }, NULL);
	while (!is_child && forks < 50)
		work(0);
	call_ten(NULL);
}

static void descend(void)
{
	deep(amount);
}

static void crash(void)
{
	sink = between((const long *)amount);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = { { "size", print_size },
		      { "lock", lock_memory },
		      { "space", limit_space },
		      { "threads", keep_threads },
		      { "raw-filter", filter_by_instruction },
		      { "mild-filter", filter_harmlessly },
		      { "failed-filter", fail_to_filter },
		      { "handlers", fork_in_handlers },
		      { "deep", descend },
		      { "crash", crash },
		      { "labels", call_with_labels },
		      { "user", call_with_labels } };

	amount = number(argc, argv, 2, 0);
	if (argc > 1 && !strcmp(argv[1], "user") && (chmod(".", 0777) || setuid(65534)))
		abort();
	await_probes();
	for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(*modes); i++)
		if (!strcmp(argv[1], modes[i].name))
			modes[i].run();
}
