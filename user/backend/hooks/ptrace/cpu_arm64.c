/* Registers, the system-call stub and signal frames of a traced arm64 thread. */
#include "backend/hooks/ptrace/cpu.h"

#include <linux/audit.h>

enum {
	CALL_NUMBER = 8,
	SP = 31,
	PC,
	STATE,
	REGISTERS,
	BRANCH_TYPE = 3 << 10 /* in the state: the next instruction has to be a landing pad */
};

/* Words of a signal frame. */
enum {
	STACK_FLAGS = 19,
	SIGNAL_MASK = 21,
	FIRST_REGISTER = 39,
	RECORDS = 74,
	WHOLE_FRAME = RECORDS + 512,
	FLOAT_WORDS = 64,
	MOST_VECTOR_WORDS = 1200
};

#define SYSTEM_CALL 0xd4000001U
#define FLOAT_RECORD (528ULL << 32 | 0x46508001)
#define VECTOR_RECORD 0x53564501

/* A jump needs a register, so only rt_sigreturn can restore them all. */
static const uint32_t stub[] = {
	SYSTEM_CALL, /* clone */
	0xb4000080,  /* cbz x0, end */
	0xd2801168,  /* mov x8, SYS_rt_sigreturn */
	SYSTEM_CALL, /* does not return */
	SYSTEM_CALL, /* the remote thread's */
	0xd2800000,  /* end: mov x0, 0 */
	0xd2800ba8,  /* mov x8, SYS_exit */
	SYSTEM_CALL,
};

const struct cpu this_cpu = {
	.pc = PC,
	.sp = SP,
	.stub = (const uint8_t *)stub,
	.stub_size = sizeof(stub),
	.remote_thread_at = 4 * sizeof(*stub),
	.frame_pc = RECORDS - FIRST_REGISTER - PC,
	.frame_sp = RECORDS - FIRST_REGISTER - SP,
	.ids_from = -200,
	.audit_arch = AUDIT_ARCH_AARCH64,
};

void cpu_aim(struct registers *registers, uint64_t pc, long number, const uint64_t *arguments,
	     int count)
{
	memcpy(registers->at, arguments, count * sizeof(*arguments));
	registers->at[CALL_NUMBER] = number;
	registers->at[PC] = pc;
	registers->at[SP] &= -16;
	registers->at[STATE] &= ~BRANCH_TYPE;
}

uint64_t cpu_thread_pointer(pid_t tid, __attribute__((unused)) const struct registers *registers)
{
	uint64_t pointer = 0;

	regset_get(tid, NT_ARM_TLS, &pointer, sizeof(pointer));
	return pointer;
}

bool cpu_pointer_is_stored(void)
{
	return false;
}

/* The error has overwritten the call's first argument. */
bool cpu_keep_waiting(__attribute__((unused)) struct registers *registers)
{
	return false;
}

/* The kernel has gone back to the call, and only later makes it restart_syscall. */
uint64_t cpu_pending_call(const struct registers *registers, uint32_t instruction)
{
	return instruction == SYSTEM_CALL ? registers->at[CALL_NUMBER] : 0;
}

/* The set starts with its size, and then the vectors' length and whether SVE is in use. */
static words_t read_vectors(pid_t tid)
{
	words_t vectors = { xcalloc(MOST_VECTOR_WORDS, sizeof(uint64_t)) };
	size_t size = regset_get(tid, NT_ARM_SVE, vectors.at, MOST_VECTOR_WORDS * sizeof(uint64_t));

	if (size && vectors.at[1] >> 32 & 1)
		vectors.count = (uint32_t)vectors.at[0] / sizeof(uint64_t);
	return vectors;
}

static void add_records(words_t *words, pid_t tid, const words_t *vectors)
{
	uint64_t floats[FLOAT_WORDS + 2] = {};

	regset_get(tid, NT_PRFPREG, floats, sizeof(floats));
	APPEND(*words, FLOAT_RECORD);
	APPEND(*words, floats[FLOAT_WORDS]);
	for (int i = 0; i < FLOAT_WORDS; i++)
		APPEND(*words, floats[i]);
	if (vectors->count) {
		uint64_t length = (uint16_t)vectors->at[1],
			 count = (16 + length * 32 + length * 17 / 8 + 15) / 16 * 2;

		APPEND(*words, count * sizeof(uint64_t) << 32 | VECTOR_RECORD);
		APPEND(*words, length);
		for (size_t i = 2; i < count; i++)
			APPEND(*words, vectors->at[i]);
	}
	APPEND(*words, 0);
	APPEND(*words, 0);
}

words_t cpu_way_back(pid_t tid, struct interrupted *thread)
{
	words_t words = {};

	while (words.count < RECORDS)
		APPEND(words, 0);
	/* Flags that are invalid, so that the thread's signal stack stays as it is. */
	words.at[STACK_FLAGS] = 4;
	words.at[SIGNAL_MASK] = thread->mask;
	memcpy(&words.at[FIRST_REGISTER], thread->registers.at, REGISTERS * sizeof(uint64_t));
	/* rt_sigreturn forgets what restart_syscall would need. */
	if (thread->number)
		words.at[FIRST_REGISTER + CALL_NUMBER] = thread->number;
	thread->vectors = read_vectors(tid);
	add_records(&words, tid, &thread->vectors);
	/*
	 * The kernel wants a whole frame to fit below the end of the address space, which is a
	 * multiple of 4 GiB. Elsewhere the stack may be small, so no more of it is taken.
	 */
	while (words.count < WHOLE_FRAME &&
	       (uint32_t)-thread->registers.at[SP] < WHOLE_FRAME * sizeof(uint64_t))
		APPEND(words, 0);
	return words;
}

void cpu_restore_vectors(pid_t tid, const struct interrupted *thread)
{
	if (thread->vectors.count)
		regset_set(tid, NT_ARM_SVE, thread->vectors.at,
			   thread->vectors.count * sizeof(uint64_t));
}

bool cpu_marks_signal_frame(const uint64_t *word, uint64_t address)
{
	return *word == FLOAT_RECORD && !(address % 16);
}
