/* Registers, the system-call stub and signal frames of a traced x86-64 thread. */
#include "backend/hooks/ptrace/cpu.h"

#include <errno.h>
#include <linux/audit.h>
#include <sys/syscall.h>

/* In the order of struct user_regs_struct. */
enum {
	R11 = 6,
	R10,
	R9,
	R8,
	RAX,
	RCX,
	RDX,
	RSI,
	RDI,
	CALL_NUMBER,
	RIP,
	FLAGS = 18,
	RSP,
	FS_BASE = 21
};

/* The kernel's own errors, with which an interrupted system call asks to be made again. */
enum {
	RESTART = 512,
	RESTART_UNLESS_HANDLED = 514,
	RESTART_BY_BLOCK = 516
};

enum {
	PLAIN_FLAGS = 0x202,
	USER_CODE_SEGMENT = 0x33,
	LARGEST_FRAME = 1024 /* up to its vector registers */
};

// clang-format off
static const uint8_t stub[] = {
	0x0f, 0x05,			/* syscall */
	0x85, 0xc0, 0x74, 0x25,		/* test %eax, %eax; jz end */
	0xb8, 14, 0, 0, 0,		/* mov $SYS_rt_sigprocmask, %eax */
	0x6a, 2, 0x5f,			/* SIG_SETMASK to %rdi */
	0x48, 0x89, 0xe6,		/* mov %rsp, %rsi */
	0x31, 0xd2,			/* xor %edx, %edx */
	0x41, 0xba, 8, 0, 0, 0,		/* mov $8, %r10d */
	0x0f, 0x05, 0x58,		/* syscall; pop the mask */
	0x41, 0x5b, 0x41, 0x5a,		/* pop %r11, %r10 */
	0x58, 0x59, 0x5a, 0x5e, 0x5f,	/* pop %rax, %rcx, %rdx, %rsi, %rdi */
	0x9d, 0xc2, 128, 0,		/* popf; ret $128 */
	0x0f, 0x05,			/* remote thread: syscall */
	0xb8, 60, 0, 0, 0,		/* end: mov $SYS_exit, %eax */
	0x31, 0xff, 0x0f, 0x05,		/* xor %edi, %edi; syscall */
};
// clang-format on

const struct cpu this_cpu = {
	.pc = RIP,
	.sp = RSP,
	.red_zone = 128,
	.stub = stub,
	.stub_size = sizeof(stub),
	.remote_thread_at = sizeof(stub) - 11,
	.frame_pc = 2,
	.frame_sp = 3,
	.ids_to = 256,
	.audit_arch = AUDIT_ARCH_X86_64,
};

void cpu_aim(struct registers *registers, uint64_t pc, long number, const uint64_t *arguments,
	     int count)
{
	static const int order[] = { RDI, RSI, RDX, R10, R8, R9 };

	for (int i = 0; i < count; i++)
		registers->at[order[i]] = arguments[i];
	registers->at[RIP] = pc;
	registers->at[RAX] = number;
	registers->at[CALL_NUMBER] = -1;
	registers->at[FLAGS] = PLAIN_FLAGS;
	/* A function expects a return address on the stack. */
	registers->at[RSP] -= number < 0 ? sizeof(uint64_t) : 0;
}

uint64_t cpu_thread_pointer(__attribute__((unused)) pid_t tid, const struct registers *registers)
{
	return registers->at[FS_BASE];
}

bool cpu_pointer_is_stored(void)
{
	return true;
}

static bool waits_for_ever(const uint64_t *at)
{
	switch (at[CALL_NUMBER]) {
	case SYS_epoll_wait:
	case SYS_epoll_pwait:
		return (int)at[R10] < 0;
	case SYS_epoll_pwait2:
	case SYS_semtimedop:
		return !at[R10];
	case SYS_rt_sigtimedwait:
		return !at[RDX];
	default:
		return at[CALL_NUMBER] == SYS_semop;
	}
}

bool cpu_keep_waiting(struct registers *registers)
{
	if ((long)registers->at[RAX] != -EINTR || !waits_for_ever(registers->at))
		return false;
	registers->at[RAX] = -RESTART_UNLESS_HANDLED;
	return true;
}

uint64_t cpu_pending_call(__attribute__((unused)) const struct registers *registers,
			  __attribute__((unused)) uint32_t instruction)
{
	return 0;
}

words_t cpu_way_back(__attribute__((unused)) pid_t tid, struct interrupted *thread)
{
	static const int popped[] = { R11, R10, RAX, RCX, RDX, RSI, RDI, FLAGS, RIP };
	struct registers back = thread->registers;
	uint64_t error = -back.at[RAX];
	words_t words = {};

	if ((long)back.at[CALL_NUMBER] >= 0 && error >= RESTART && error <= RESTART_BY_BLOCK) {
		back.at[RAX] =
			error == RESTART_BY_BLOCK ? SYS_restart_syscall : back.at[CALL_NUMBER];
		back.at[RIP] -= 2;
	}
	APPEND(words, thread->mask);
	for (size_t i = 0; i < ARRAY_SIZE(popped); i++)
		APPEND(words, back.at[popped[i]]);
	return words;
}

void cpu_restore_vectors(__attribute__((unused)) pid_t tid,
			 __attribute__((unused)) const struct interrupted *thread)
{
}

/* The segments, and five words later a pointer to the vector registers just above the frame. */
bool cpu_marks_signal_frame(const uint64_t *word, uint64_t address)
{
	return word[0] << 16 >> 16 == USER_CODE_SEGMENT && !(word[5] % 64) &&
	       word[5] - address < LARGEST_FRAME;
}
