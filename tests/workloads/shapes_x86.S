#define FILLER add $1, %eax
#include "shapes.inc"

	.text
	.balign 4096
BEGIN(lands)
	movb $1, (%rdi)
	ret
END(lands)

BEGIN(only_returns)
	ret
END(only_returns)
	.p2align 4

BEGIN(falls_through)
	mov %rdi, %rax
	mov %rsi, %rdx
END(falls_through)
BEGIN(fallen_into)
	ret
END(fallen_into)
	.p2align 4

/* Its data looks like returns. */
BEGIN(with_data)
	lea 1f(%rip), %rax
	cmpl $0xc3c3c3c3, (%rax)
	je 2f
	ud2
1:	.long 0xc3c3c3c3
2:	ret
END(with_data)

BEGIN(loops_to_entry)
	dec %rdi
	jnz loops_to_entry
	ret
END(loops_to_entry)

BEGIN(tail_direct)
	mov %rdi, %rax
	jmp lands
END(tail_direct)

BEGIN(tail_indirect)
	mov %rsi, %rax
	jmp *%rax
END(tail_indirect)

/* One jump, which goes to a case of its own or to another function. */
BEGIN(by_table)
	xchg %rdi, %rsi
	lea table(%rip), %rax
	jmp *(%rax, %rsi, 8)
own_case:
	movb $1, (%rdi)
	ret
END(by_table)

/* The state's bits go to CF, PF, ZF, SF and OF. */
	.macro CONDITION number, jump
BEGIN(condition_\number)
	lea flags(%rip), %rax
	mov %rsi, %rcx
	pushq (%rax, %rsi, 8)
	popfq
	\jump lands
	movb $2, (%rdi)
	movb $2, 4096(%rdi)
	ret
END(condition_\number)
	LIST condition_\number
	.endm

	CONDITION 00, jrcxz
	CONDITION 01, jo
	CONDITION 02, jno
	CONDITION 03, jb
	CONDITION 04, jae
	CONDITION 05, je
	CONDITION 06, jne
	CONDITION 07, jbe
	CONDITION 08, ja
	CONDITION 09, js
	CONDITION 10, jns
	CONDITION 11, jp
	CONDITION 12, jnp
	CONDITION 13, jl
	CONDITION 14, jge
	CONDITION 15, jle
	CONDITION 16, jg

	FILLED two, 2
	FILLED thousand, 1002
	FILLED forty_thousand, 40003

/* 6 of its own. */
BEGIN(caller)
	push %rbp
	call two
	call thousand
	call forty_thousand
	pop %rbp
	ret
END(caller)

/* 6 of its own. */
BEGIN(grandparent)
	push %rbp
	call caller
	call thousand
	call caller
	pop %rbp
	ret
END(grandparent)

/* 1,002 in all. */
BEGIN(sleeper)
	.rept 998
	add $1, %edx
	.endr
	xor %esi, %esi
	mov $35, %eax
	syscall
	ret
END(sleeper)

	.section .data.rel.ro
table:	.quad own_case, lands
flags:	.set state, 0
	.rept 32
	.quad (state & 1) | ((state & 2) << 1) | ((state & 12) << 4) | ((state & 16) << 7)
	.set state, state + 1
	.endr
condition_count: .long count
state_count: .long 32

/* A probe on any of their first instructions would change what they do. */
BEGIN(saves_flags)
	pushfq
	pop %rax
	ret
END(saves_flags)

BEGIN(swaps_r8)
	xchg %rax, %r8
	ret
END(swaps_r8)

BEGIN(fills)
	rep stosb
	ret
END(fills)

/* Gives 0 if each has done its job. */
BEGIN(odd_starts)
	push %rbx
	call saves_flags
	and $0x100, %eax
	mov %eax, %ebx
	mov $1, %eax
	xor %r8d, %r8d
	call swaps_r8
	or %eax, %ebx
	mov $800, %ecx
	call fills
	lea (%rbx, %rcx), %eax
	pop %rbx
	ret
END(odd_starts)
