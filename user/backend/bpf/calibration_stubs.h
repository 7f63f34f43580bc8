/* Empty functions that are probed in each of the ways that the targets are. */
#pragma once

#include "backend/bpf/internal.h"

struct stubs {
	struct probes *probes;
	struct target in_kernel[TRAPS];
	struct probed *planned[TRAPS]; /* or NULL */
	struct object file;
	void *code;
	bool attached[TRAPS][TRAPS]; /* by entry and exit */
};

/* A stub of user code ignores the argument. */
struct stub_call {
	void (*function)(long);
	long argument;
};

/* The programs of fentry and of tracepoints have to be chosen before loading. */
int stubs_plan(struct stubs *stubs, enum trap trap);
/* Attaches those that the session's targets need, and that are not attached yet. */
int stubs_attach(struct stubs *stubs);
void stubs_close(struct stubs *stubs);

int stubs_copies(const struct stubs *stubs, enum trap entry);
struct stub_call stubs_probed(const struct stubs *stubs, enum trap entry, enum trap exit, int copy);
/* The same code with no probes. */
struct stub_call stubs_twin(const struct stubs *stubs, enum trap entry, enum trap exit);
