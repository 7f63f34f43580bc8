/* What the files that hook running processes share. Those that fail report why. */
#pragma once

#include "backend/hooks/internal.h"
#include "backend/hooks/ptrace/borrowed_thread.h"
#include "injection.h"

#define WAY_TO_PROBES "Leave --hook out, and probes measure it"

/* vetting.c: refuses a process that hooks could harm. It changes nothing there. */
int vet_process(const struct hooked *hooked, struct tracee *tracee);
int vet_filters(const struct hooked *hooked, struct tracee *tracee);
/* Fills in where its files are, and refuses if their code is not as it should be. */
int vet_code(struct hooked *hooked, const struct tracee *tracee, struct room *room);

/* rooms.c */
typedef ARRAY(struct range) rooms_t;

rooms_t rooms_find(pid_t pid);
/* Whether the process has the memory of this run. */
bool shares_memory(const struct hooked *hooked, pid_t pid);
/* Loads the runtime, into a new room if `*address` is 0, and has it join. `room` is its record. */
int room_join(const struct hooked *hooked, struct tracee *tracee, uint64_t *address,
	      struct room *room);
int room_errand(struct tracee *tracee, uint64_t address, const struct room *room,
		enum errand errand);

#define ROOM_WRITE(tracee, address, room, field)                                                   \
	tracee_write(tracee, (address) + offsetof(struct room, field), &(room)->field,             \
		     sizeof((room)->field))

/* patches.c: these stop all threads. The second also finds out whether the room is deserted. */
int patches_put_in(const struct hooked *hooked, struct tracee *tracee, uint64_t address,
		   struct room *room);
int patches_take_out(struct tracee *tracee, struct range place, struct room *room);
