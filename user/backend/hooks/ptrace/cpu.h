/* A stopped thread's registers, and what else of tracing differs between x86-64 and arm64. */
#pragma once

#include <elf.h>
#include <stdbool.h>
#include <stdint.h>
#include <sys/ptrace.h>
#include <sys/types.h>
#include <sys/uio.h>

#include "support/array.h"

struct registers {
	uint64_t at[34];
	size_t size;
};

typedef ARRAY(uint64_t) words_t;

struct cpu {
	int pc, sp;   /* among the registers */
	int red_zone; /* bytes */
	/*
	 * The stub is code that is lent to the process. From its start it makes a system call, and
	 * then takes the way back, or ends if it is a new thread. From `remote_thread_at` it makes
	 * one and ends.
	 */
	const uint8_t *stub;
	size_t stub_size, remote_thread_at;
	int frame_pc, frame_sp; /* words before the mark of a signal frame */
	int ids_from, ids_to;	/* where a thread's id can be, from its thread pointer */
	uint32_t audit_arch;
};

extern const struct cpu this_cpu;

/* The state of a thread that makes a system call for funcstat. */
struct interrupted {
	struct registers registers;
	uint64_t mask;	 /* of signals */
	uint64_t number; /* of the system call that it was in, where the kernel has replaced that */
	words_t vectors; /* those that a system call would lose */
};

static inline size_t regset_get(pid_t tid, long set, void *into, size_t size)
{
	struct iovec vector = { into, size };

	return ptrace(PTRACE_GETREGSET, tid, set, &vector) ? 0 : vector.iov_len;
}

static inline bool regset_set(pid_t tid, long set, const void *from, size_t size)
{
	return !ptrace(PTRACE_SETREGSET, tid, set, &(struct iovec){ (void *)from, size });
}

static inline bool registers_get(pid_t tid, struct registers *registers)
{
	return (registers->size =
			regset_get(tid, NT_PRSTATUS, registers->at, sizeof(registers->at)));
}

static inline bool registers_set(pid_t tid, const struct registers *registers)
{
	return regset_set(tid, NT_PRSTATUS, registers->at, registers->size);
}

/* Aims at `pc` with these arguments, which are those of system call `number` unless that is -1. */
void cpu_aim(struct registers *registers, uint64_t pc, long number, const uint64_t *arguments,
	     int count);
uint64_t cpu_thread_pointer(pid_t tid, const struct registers *registers);
/* Whether a program finds that pointer by reading the first word that it points to. */
bool cpu_pointer_is_stored(void);

/* Has a wait with no timeout go on, where a stop would make it fail. Returns whether it has. */
bool cpu_keep_waiting(struct registers *registers);
/* The system call that the thread is about to make, if the kernel may yet replace it; or 0. */
uint64_t cpu_pending_call(const struct registers *registers, uint32_t instruction);

/* Fills in the vectors, and gives what the stub needs on the stack to restore the thread. */
words_t cpu_way_back(pid_t tid, struct interrupted *thread);
void cpu_restore_vectors(pid_t tid, const struct interrupted *thread);

/* Whether a word of a stack, which is at `address` and has five more after it, marks a signal
 * frame. */
bool cpu_marks_signal_frame(const uint64_t *word, uint64_t address);
