/* 10,000 empty functions for a glob, 16 bytes apart. x86-64 only. */

	.macro ANOTHER
	.globl many_\@
	.type many_\@, %function
	.balign 16
many_\@: .cfi_startproc
	push %rbp
	.cfi_adjust_cfa_offset 8
	pop %rbp
	.cfi_adjust_cfa_offset -8
	ret
	.cfi_endproc
	.size many_\@, . - many_\@
	.endm

	.text
	.rept 10000
	ANOTHER
	.endr

	.section .note.GNU-stack, "", %progbits
