/*
 * Keeps a record of each exec until the new program has loaded the runtime, for funcstat to name.
 */
#include <fcntl.h>

#include "runtime/hooks/internal.h"

static uint32_t own_pid(void)
{
	return process.sealed ? UINT32_MAX : SYS(getpid);
}

void exec_forget(void)
{
	uint32_t pid = own_pid();

	local.attempt.execs = false;
	for (int i = 0; i < HOOK_EXECS; i++)
		if (LOAD(process.run_counters->execs[i].pid) == pid &&
		    SWAP_IF(process.run_counters->execs[i].pid, pid, 0) && process.sealed)
			return;
}

static void name_descriptor(char *into, size_t size, unsigned long fd)
{
	char link[32], *end = copy_text(link, "/proc/self/fd/", sizeof(link));
	unsigned long place = 1;

	while (place * 10 <= fd)
		place *= 10;
	for (; place; place /= 10)
		*end++ = (char)('0' + fd / place % 10);
	*end = '\0';
	long length = process.sealed
			      ? 0
			      : SYS(readlinkat, AT_FDCWD, (long)link, (long)into, (long)size - 1);

	into[length > 0 ? length : 0] = '\0';
}

static struct hook_exec *make_record(const struct exec_call *call, uint32_t pid)
{
	for (int i = 0; i < HOOK_EXECS; i++) {
		struct hook_exec *record = &process.run_counters->execs[i];

		if (!SWAP_IF(record->pid, 0, pid))
			continue;
		record->obstacle = process.filtered || process.sealed ? EXEC_FILTERED : EXEC_FREE;
		if (*call->path)
			copy_text(record->path, call->path, sizeof(record->path));
		else
			name_descriptor(record->path, sizeof(record->path), (uint32_t)call->folder);
		return record;
	}
	FETCH_ADD(process.run_counters->more_execs, 1);
	return NULL;
}

void exec_begins(const struct exec_call *call)
{
	struct hook_exec spare;
	uint32_t pid = own_pid();

	if (!call->path || (process.plan.only_pid && pid != process.plan.only_pid) ||
	    LOAD(process.hooks->head.holder) & FUTEX_OWNER_DIED)
		return;
	/* fexecve() may go on to execve(). */
	if (!process.sealed)
		exec_forget();
	local.attempt.execs = true;
	exec_pass_on(call, make_record(call, pid) ?: &spare);
}
