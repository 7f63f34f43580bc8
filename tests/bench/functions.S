/* Empty functions, and 10,000 more for a glob. x86-64 only. */

	.macro FUNCTION name, first:vararg
	.globl \name
	.type \name, %function
	.balign 16
\name:	.cfi_startproc
	\first
	push %rbp
	.cfi_adjust_cfa_offset 8
	pop %rbp
	.cfi_adjust_cfa_offset -8
1:	ret
	.cfi_endproc
	.size \name, . - \name
	.endm

	.macro TEST_AND_JUMP
	test %rsp, %rsp
	jz 1f
	.endm

	.macro ANOTHER
	FUNCTION many_\@
	.endm

	.text
	FUNCTION starts_with_push
	FUNCTION starts_with_endbr, endbr64
	FUNCTION starts_with_test, TEST_AND_JUMP
	.rept 10000
	ANOTHER
	.endr

	.section .note.GNU-stack, "", %progbits
