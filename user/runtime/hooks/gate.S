/*
 * The gate keeps what C code may change, in the order of struct hit. The empty functions after it
 * have the hooks that funcstat writes into trampolines, so that their cost can be measured.
 */
	.text

	.macro function name
	.globl \name
	.hidden \name
	.type \name, %function
	.p2align 5
\name:
	.cfi_startproc
	.endm

#ifdef __x86_64__
	.macro keep register
	push %\register
	.cfi_adjust_cfa_offset 8
	.cfi_rel_offset \register, 0
	.endm

	.macro restore register
	pop %\register
	.cfi_adjust_cfa_offset -8
	.cfi_restore \register
	.endm

	function hook_gate
	endbr64
	keep rax
	/* Several times as fast as pushf and popf. */
	lahf
	seto %al
	push %rax
	.cfi_adjust_cfa_offset 8
	.irp register, r11, r10, r9, r8, rcx, rdx, rsi, rdi
	keep \register
	.endr
	mov %rsp, %rdi
	call hook_hit
	.irp register, rdi, rsi, rdx, rcx, r8, r9, r10, r11
	restore \register
	.endr
	pop %rax
	.cfi_adjust_cfa_offset -8
	add $0x7f, %al
	sahf
	restore rax
	ret
	.cfi_endproc

	.macro hook site
	lea -136(%rsp), %rsp
	.cfi_adjust_cfa_offset 136
	push $\site
	.cfi_adjust_cfa_offset 8
	call *gate_address(%rip)
	lea 144(%rsp), %rsp
	.cfi_adjust_cfa_offset -144
	.endm

	.macro call_empty
	call own_empty
	.endm
#else
	.macro keep first, second, at
	stp \first, \second, [sp, \at]
	.cfi_rel_offset \first, \at
	.cfi_rel_offset \second, \at + 8
	.endm

	.macro restore first, second, at
	ldp \first, \second, [sp, \at]
	.endm

	.macro arguments action
	\action x0, x1, 0
	\action x2, x3, 16
	\action x4, x5, 32
	\action x6, x7, 48
	\action x8, x9, 64
	\action x10, x11, 80
	\action x12, x13, 96
	\action x14, x15, 112
	.endm

	function hook_gate
	hint 34 /* bti c */
	sub sp, sp, 160
	.cfi_adjust_cfa_offset 160
	arguments keep
	keep x30, x16, 144
	mrs x0, nzcv
	stp x18, x0, [sp, 128]
	mov x0, sp
	bl hook_hit
	ldp x18, x0, [sp, 128]
	msr nzcv, x0
	arguments restore
	ldr x30, [sp, 144]
	ldr x17, [sp, 184]
	add sp, sp, 160
	.cfi_adjust_cfa_offset -160
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 30
	.cfi_restore \n
	.endr
	ret
	.cfi_endproc

	.macro push_link
	stp x16, x30, [sp, -32]!
	.cfi_adjust_cfa_offset 32
	.cfi_rel_offset x30, 8
	.endm

	.macro pop_link
	ldp x16, x30, [sp], 32
	.cfi_adjust_cfa_offset -32
	.cfi_restore x30
	.endm

	.macro hook site
	push_link
	stp xzr, x17, [sp, 16]
	movz w16, \site
	movk w16, 0, lsl 16
	adrp x17, gate_address
	ldr x17, [x17, :lo12:gate_address]
	blr x17
	pop_link
	.endm

	.macro call_empty
	push_link
	bl own_empty
	pop_link
	.endm
#endif

	function own_empty
	hook 0
	hook 1
	ret
	.cfi_endproc

	function own_nesting
	hook 0
	.rept 4
	call_empty
	.endr
	hook 1
	ret
	.cfi_endproc

	function own_idling
	hook 0
	.rept 4
	hook 2
	.endr
	hook 1
	ret
	.cfi_endproc

	.section .data.rel.ro, "aw"
	.p2align 3
gate_address:
	.quad hook_gate

	.section .note.GNU-stack, "", %progbits
