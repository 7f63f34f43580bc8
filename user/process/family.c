/* Lists processes, threads and descendants. */
#include "process/family.h"

#include <dirent.h>
#include <unistd.h>

#include "support/system.h"

bool pids_have(const pids_t *pids, pid_t pid)
{
	EACH (known, *pids)
		if (*known == pid)
			return true;
	return false;
}

pids_t ids_in(const char *path)
{
	DIR *folder = opendir(path);
	pids_t ids = {};

	if (!folder)
		return ids;
	for (const struct dirent *entry; (entry = readdir(folder));) {
		pid_t id = (pid_t)strtol(entry->d_name, NULL, 10);

		if (id > 0)
			APPEND(ids, id);
	}
	closedir(folder);
	return ids;
}

pids_t processes_all(void)
{
	return ids_in("/proc");
}

static pid_t parent_of(pid_t pid)
{
	SCOPED char *parent = read_field("PPid", "/proc/%d/status", pid);

	return parent && pid != getpid() ? (pid_t)strtol(parent, NULL, 10) : 0;
}

pids_t processes_below(const pids_t *ancestors)
{
	pids_t all = processes_all(), parents = {}, found = {};

	EACH (pid, all)
		APPEND(parents, parent_of(*pid));
	for (size_t next = 0; next < ancestors->count + found.count; next++) {
		pid_t parent = next < ancestors->count ? ancestors->at[next]
						       : found.at[next - ancestors->count];

		for (size_t i = 0; i < parents.count; i++)
			if (parents.at[i] == parent && !pids_have(ancestors, all.at[i]))
				APPEND(found, all.at[i]);
	}
	free(parents.at);
	free(all.at);
	return found;
}

pids_t process_threads(pid_t pid)
{
	SCOPED char *path = formatted("/proc/%d/task", pid);

	return ids_in(path);
}

pid_t own_id(pid_t tid)
{
	SCOPED char *ids = read_field("NSpid", "/proc/%d/status", tid);

	return ids && strrchr(ids, '\t') ? (pid_t)strtol(strrchr(ids, '\t'), NULL, 10) : tid;
}

bool thread_is_running(pid_t tid)
{
	SCOPED char *state = read_field("State", "/proc/%d/status", tid);

	return state && *state != 'Z' && *state != 'X';
}

bool process_has_ended(pid_t pid)
{
	SCOPED char *threads = read_field("Threads", "/proc/%d/status", pid);

	return !thread_is_running(pid) && (!threads || strtol(threads, NULL, 10) <= 1);
}

pid_t process_live_thread(pid_t pid)
{
	pids_t threads = thread_is_running(pid) ? (pids_t){} : process_threads(pid);

	EACH (tid, threads)
		if (!thread_is_running(pid) && thread_is_running(*tid))
			pid = *tid;
	free(threads.at);
	return pid;
}
