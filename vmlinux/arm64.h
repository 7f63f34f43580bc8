/* Saved registers on arm64. The layout is ABI, so it needs no relocation. */
#pragma once

struct pt_regs {
	__u64 x[29], fp, lr, sp, ip, flags;
};

#define GOROUTINE(regs) ((regs)->x[28])
#define GO_ARGUMENT(regs) ((regs)->x[0])
/* Where a system call's number and its first argument are kept: after those. */
#define SYSCALL_NUMBER_AT (sizeof(struct pt_regs) + sizeof(__u64))
#define SYSCALL_ARGUMENT_AT sizeof(struct pt_regs)
#define SYSCALL_FUTEX 98
#define LINK_REGISTER(regs) ((regs)->lr)
/* What a call pushes. */
#define RETURN_ADDRESS_SIZE 0
/* V, C, Z and N as bits 0 to 3. */
#define CONDITION_FLAGS(f) ((f) >> 28 & 15)
