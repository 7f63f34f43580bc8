/* execs MODE: calls work() 10 times, and then 1,000 times in a program that it starts in some way.
 */
#include <fcntl.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "runtime/system_calls.h"
#include "workload.h"

enum {
	NOBODY = 65534
};

static volatile long sink;
static char *again[] = { "", "last", NULL }, *own[] = { "OWN=1", "LD_PRELOAD=libm.so.6", NULL };

MEASURED void work(void)
{
	sink++;
}

static void call(int times)
{
	while (times--)
		work();
}

static void by_descriptor(void)
{
	fexecve(open(*again, O_RDONLY), again, own);
}

static void by_number(void)
{
	syscall(SYS_execve, *again, again, own);
}

static void by_folder(void)
{
	syscall(SYS_execveat, open(".", O_PATH), *again, again, own, 0);
}

static void by_spawning(void)
{
	posix_spawn(&(pid_t){ 0 }, *again, NULL, NULL, again, own);
	exit(wait(NULL) < 0);
}

static void by_instruction(void)
{
	SYS(execve, (long)*again, (long)again, (long)own);
}

static void as_another_user(void)
{
	closefrom(STDERR_FILENO + 1);
	if (!setuid(NOBODY))
		execve(*again, again, own);
}

static void with_few_descriptors(void)
{
	setrlimit(RLIMIT_NOFILE, &(struct rlimit){ 5, 5 });
	execve(*again, again, own);
}

static void in_a_chroot(void)
{
	mkdir("empty", 0755);
	if (chroot("empty") || chdir("/"))
		abort();
	if (!must_fork())
		call(1000);
	exit(wait(NULL) < -1);
}

/* It goes on once its first process has ended. */
static void as_a_daemon(void)
{
	pid_t first = getpid();

	if (daemon(1, 1))
		abort();
	while (getppid() == first)
		usleep(1000);
	await_probes();
	usleep(200000);
	call(1000);
	exit(0);
}

static void *exec_and_wait(void *unused)
{
	await_probes();
	execve(*again, (char *[]){ *again, "later", NULL }, environ);
	return unused;
}

static void from_a_thread(void)
{
	run_threads(1, exec_and_wait);
}

/* It waits for a probe to be back in the function, whose bytes then differ from the file's. */
static void after_a_while(void)
{
	extern char __executable_start[];
	char plain[16];

	if (pread(open(*again, O_RDONLY), plain, sizeof(plain), (char *)work - __executable_start) <
	    0)
		abort();
	for (int waits = 0; waits < 10000 && !memcmp(plain, (char *)work, sizeof(plain)); waits++)
		usleep(2000);
	sleep(1);
	call(1000);
	exit(0);
}

static void last(void)
{
	call(990);
	for (char **variable = environ; *variable; variable++)
		puts(*variable);
	exit(0);
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} modes[] = { { "fexecve", by_descriptor },	 { "syscall", by_number },
		      { "execveat", by_folder },	 { "spawn", by_spawning },
		      { "instruction", by_instruction }, { "user", as_another_user },
		      { "few", with_few_descriptors },	 { "chroot", in_a_chroot },
		      { "daemon", as_a_daemon },	 { "thread", from_a_thread },
		      { "later", after_a_while },	 { "last", last } };

	*again = argv[0];
	for (size_t i = 0; argc > 1 && i < sizeof(modes) / sizeof(*modes); i++) {
		if (strcmp(argv[1], modes[i].name) != 0)
			continue;
		if (modes[i].run == after_a_while)
			after_a_while();
		call(10);
		modes[i].run();
	}
	return 1;
}
