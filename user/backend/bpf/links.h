/*
 * Creates BPF links, of kinds newer than libbpf 1.1 too. Each is a descriptor and nothing else,
 * so the kernel detaches it however funcstat ends. All return -1 with errno set on failure.
 */
#pragma once

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <sys/types.h>

enum {
	ATTACH_UPROBE_MULTI = 48
};

struct spots {
	const uint64_t *addresses; /* offsets in a file, or kernel addresses */
	const uint64_t *cookies;
	size_t count;
	bool on_return;
	const uint64_t *semaphores; /* offsets of USDT's counters, 0 for none; or NULL */
};

/* The type of the "uprobe" or "kprobe" PMU, or 0. */
unsigned probe_pmu(const char *name);

/* A pid of 0 is every process. The singular ones take the first spot. */
int link_uprobe(int program, const char *path, pid_t pid, const struct spots *spots);
int link_uprobes(int program, const char *path, pid_t pid, const struct spots *spots);
int link_kprobe(int program, const char *symbol, const struct spots *spots);
int link_kprobes(int program, const struct spots *spots);

/* Leaves the event's descriptor open. */
int link_event(int program, int event, uint64_t cookie);

/* How often the kernel has skipped it, as it was already running on the CPU. */
uint64_t program_misses(int program);
