/* Makes the bpf() and perf calls that create each kind of link. */
#include "backend/bpf/links.h"

#include <bpf/bpf.h>
#include <errno.h>
#include <sys/ioctl.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "counter/counter.h"
#include "counter/pmu.h"
#include "support/system.h"

enum {
	RETURN_PROBE = 1
};

unsigned probe_pmu(const char *name)
{
	SCOPED char *type = read_line("%s/%s/type", pmu_folder, name);

	return type ? strtoul(type, NULL, 10) : 0;
}

int link_event(int program, int event, uint64_t cookie)
{
	LIBBPF_OPTS(bpf_link_create_opts, options, .perf_event.bpf_cookie = cookie);
	int link = bpf_link_create(program, event, BPF_PERF_EVENT, &options);

	if (link < 0)
		return -1;
	ioctl(event, PERF_EVENT_IOC_ENABLE, 0);
	return link;
}

static int link_probe(int program, const char *pmu, const char *name, uint64_t address, pid_t pid,
		      const struct spots *spots)
{
	struct perf_event_attr attr = { .size = sizeof(attr),
					.type = probe_pmu(pmu),
					.config =
						(spots->on_return ? RETURN_PROBE : 0) |
						(spots->semaphores ? *spots->semaphores << 32 : 0),
					.config1 = (uintptr_t)name,
					.config2 = address };
	int event = perf_open(&attr, pid ?: -1, pid ? -1 : 0);

	if (event < 0)
		return -1;
	int link = link_event(program, event, *spots->cookies), error = errno;

	close(event);
	errno = error;
	return link;
}

int link_uprobe(int program, const char *path, pid_t pid, const struct spots *spots)
{
	return link_probe(program, "uprobe", path, *spots->addresses, pid, spots);
}

int link_kprobe(int program, const char *symbol, const struct spots *spots)
{
	return link_probe(program, "kprobe", symbol, symbol ? 0 : *spots->addresses, 0, spots);
}

int link_uprobes(int program, const char *path, pid_t pid, const struct spots *spots)
{
	const struct {
		uint32_t program, target, attach_type, link_flags;
		uint64_t path, offsets, semaphores, cookies;
		uint32_t count, flags, pid, unused;
	} attr = { .program = program,
		   .attach_type = ATTACH_UPROBE_MULTI,
		   .path = (uintptr_t)path,
		   .offsets = (uintptr_t)spots->addresses,
		   .semaphores = (uintptr_t)spots->semaphores,
		   .cookies = (uintptr_t)spots->cookies,
		   .count = spots->count,
		   .flags = spots->on_return ? RETURN_PROBE : 0,
		   .pid = pid };

	return (int)syscall(SYS_bpf, BPF_LINK_CREATE, &attr, sizeof(attr));
}

int link_kprobes(int program, const struct spots *spots)
{
	LIBBPF_OPTS(bpf_link_create_opts, options,
		    .kprobe_multi = { .flags = spots->on_return ? RETURN_PROBE : 0,
				      .cnt = spots->count,
				      .addrs = spots->addresses,
				      .cookies = (const __u64 *)spots->cookies });
	int link = bpf_link_create(program, 0, BPF_TRACE_KPROBE_MULTI, &options);

	return link < 0 ? -1 : link;
}

uint64_t program_misses(int program)
{
	struct bpf_prog_info info = {};
	uint32_t size = sizeof(info);

	bpf_obj_get_info_by_fd(program, &info, &size);
	return info.recursion_misses;
}
