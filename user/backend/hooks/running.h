/* What the files that hook running processes share. Those that fail report why. */
#pragma once

#include "backend/hooks/internal.h"
#include "backend/hooks/ptrace/remote_thread.h"
#include "injection.h"

#define WAY_TO_PROBES "Leave --hook out, and probes measure it"

/* preflight.c: refuses a process that hooks could harm. It changes nothing there. */
int preflight_process(const struct hooked *hooked, struct tracee *tracee);
int preflight_filters(const struct hooked *hooked, struct tracee *tracee);
/* Fills in where its files are, and refuses if their code is not as it should be. */
int preflight_code(struct hooked *hooked, struct tracee *tracee, struct injection *injection);
/* With its threads held: refuses if that code is no longer mapped to be run. */
int preflight_again(const struct hooked *hooked, const struct tracee *tracee,
		    const struct injection *injection);

/* injections.c */
typedef ARRAY(struct range) injections_t;

injections_t injections_find(pid_t pid);
/* Whether the process has the memory of this run. */
bool shares_memory(const struct hooked *hooked, pid_t pid);
/* Loads the runtime, into a new injection if `*address` is 0, and has it join. `injection` is its
 * record. */
int injection_join(const struct hooked *hooked, struct tracee *tracee, uint64_t *address,
		   struct injection *injection);
int injection_call(struct tracee *tracee, uint64_t address, const struct injection *injection,
		   enum remote_call call);

#define INJECTION_WRITE(tracee, address, injection, field)                                         \
	tracee_write(tracee, (address) + offsetof(struct injection, field), &(injection)->field,   \
		     sizeof((injection)->field))

/* patches.c: these stop all threads. The second also finds out whether the injection is quiescent.
 */
int patches_put_in(const struct hooked *hooked, struct tracee *tracee, uint64_t address,
		   struct injection *injection);
int patches_take_out(struct tracee *tracee, struct range place, struct injection *injection);
