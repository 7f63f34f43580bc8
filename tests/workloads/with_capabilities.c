/* with_capabilities HEX_MASK COMMAND: runs it as nobody, with just those, as systemd would. */
#include <linux/capability.h>
#include <sys/prctl.h>
#include <sys/syscall.h>

#include "workload.h"

int main(int argc, char **argv)
{
	struct __user_cap_header_struct header = { _LINUX_CAPABILITY_VERSION_3 };
	struct __user_cap_data_struct data[2];
	unsigned long kept = argc > 2 ? strtoul(argv[1], NULL, 16) : 0;

	for (int half = 0; half < 2; half++)
		data[half].effective = data[half].permitted = data[half].inheritable =
			kept >> 32 * half;
	if (argc < 3 || prctl(PR_SET_KEEPCAPS, 1) || setgid(65534) || setuid(65534) ||
	    syscall(SYS_capset, &header, data))
		return 99;
	for (int number = 0; number < 64; number++)
		if (kept >> number & 1)
			prctl(PR_CAP_AMBIENT, PR_CAP_AMBIENT_RAISE, number, 0, 0);
	execvp(argv[2], argv + 2);
	return 98;
}
