/* Saved registers on x86-64. The layout is ABI, so it needs no relocation. */
#pragma once

struct pt_regs {
	__u64 r15, r14, r13, r12, fp, bx, r11, r10, r9, r8, ax, cx, dx, si, di;
	__u64 orig_ax, ip, cs, flags, sp, ss;
};

#define GOROUTINE(regs) ((regs)->r14)
#define GO_ARGUMENT(regs) ((regs)->ax)
/* Where a system call's number and its first argument are kept. */
#define SYSCALL_NUMBER_AT offsetof(struct pt_regs, orig_ax)
#define SYSCALL_ARGUMENT_AT offsetof(struct pt_regs, di)
#define SYSCALL_FUTEX 202
#define LINK_REGISTER(regs) 0
/* What a call pushes. */
#define RETURN_ADDRESS_SIZE 8
/* CF, PF, ZF, SF and OF as bits 0 to 4. */
#define CONDITION_FLAGS(f) (((f)&1) | ((f) >> 1 & 2) | ((f) >> 4 & 12) | ((f) >> 7 & 16))
