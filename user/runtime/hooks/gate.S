/*
 * A gate keeps what C code may change and the trampoline has not kept, in the order of struct hit.
 * Two of them read the clock, as near to the measured call as can be. The empty functions after
 * them have the hooks that funcstat writes into trampolines, so that their cost can be measured.
 */
#include "runtime/hooks/gate.h"
#include "ticks.h"

	.hidden gates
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

	.macro arrive
	endbr64
	keep rax
	keep rdx
	.endm

	.macro take_reading
	lfence
	rdtsc
	mov %eax, %ecx
	.endm

	.macro handle_with handler
	/* Several times as fast as pushf and popf. */
	lahf
	seto %al
	push %rax
	.cfi_adjust_cfa_offset 8
	.irp register, r11, r10, r9, r8, rsi, rdi
	keep \register
	.endr
	.irp register, r15, r14, r13, r12, rbp, rbx
	push %\register
	.cfi_adjust_cfa_offset 8
	.endr
	mov %rsp, %rdi
	mov %ecx, %esi
	call \handler
	mov %rax, %rcx
	add $48, %rsp
	.cfi_adjust_cfa_offset -48
	.irp register, rdi, rsi, r8, r9, r10, r11
	restore \register
	.endr
	pop %rax
	.cfi_adjust_cfa_offset -8
	add $0x7f, %al
	sahf
	.endm

	.macro unless_timed label
	jrcxz \label
	.endm

	/* The fence keeps the caller's last work, and the handler's, out of the call. */
	.macro store_reading
	lfence
	rdtsc
	mov %eax, (%rcx)
	mov %edx, 4(%rcx)
	.endm

	/*
	 * Without the fence a call's first instructions would overlap the reading, and seem 10 ns
	 * shorter.
	 */
	.macro depart fenced=0
	restore rdx
	restore rax
	.if \fenced
	lfence
	.endif
	ret
	.endm

	.macro hook site, gate
	lea -136(%rsp), %rsp
	.cfi_adjust_cfa_offset 136
	push $\site
	.cfi_adjust_cfa_offset 8
	keep rcx
	mov gates + 8 * \gate(%rip), %rcx
	jrcxz 1f
	call *%rcx
1:	restore rcx
	lea 144(%rsp), %rsp
	.cfi_adjust_cfa_offset -144
	.endm

	.macro call_own function
	call \function
	.endm

	.macro call_argument
	call *%rdi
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

	.macro others action
	\action x2, x3, 16
	\action x4, x5, 32
	\action x6, x7, 48
	\action x8, x9, 64
	\action x10, x11, 80
	\action x12, x13, 96
	\action x14, x15, 112
	.endm

	.macro arrive
	hint 34 /* bti c */
	sub sp, sp, 160
	.cfi_adjust_cfa_offset 160
	keep x0, x1, 0
	.endm

	.macro take_reading
	isb
	mrs x1, cntvct_el0
	lsl x1, x1, TICK_SHIFT
	.endm

	.macro handle_with handler
	others keep
	keep x30, x16, 144
	mrs x0, nzcv
	stp x18, x0, [sp, 128]
	stp x19, x20, [sp, -96]!
	.cfi_adjust_cfa_offset 96
	stp x21, x22, [sp, 16]
	stp x23, x24, [sp, 32]
	stp x25, x26, [sp, 48]
	stp x27, x28, [sp, 64]
	str x29, [sp, 80]
	mov x0, sp
	lsr x2, x1, 32
	bl \handler
	add sp, sp, 96
	.cfi_adjust_cfa_offset -96
	ldp x18, x1, [sp, 128]
	msr nzcv, x1
	others restore
	ldr x30, [sp, 144]
	.endm

	.macro unless_timed label
	cbz x0, \label
	.endm

	.macro store_reading
	isb
	mrs x1, cntvct_el0
	lsl x1, x1, TICK_SHIFT
	str x1, [x0]
	.endm

	.macro depart fenced=0
	restore x0, x1, 0
	add sp, sp, 160
	.cfi_adjust_cfa_offset -160
	.irp n, 0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15, 16, 30
	.cfi_restore \n
	.endr
	ret
	.endm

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

	.macro hook site, gate
	push_link
	stp xzr, x17, [sp, 16]
	movz w16, \site
	movk w16, 0, lsl 16
	adrp x17, gates
	ldr x17, [x17, :lo12:gates + 8 * \gate]
	cbz x17, 1f
	blr x17
1:	ldr x17, [sp, 24]
	pop_link
	.endm

	.macro call_own function
	push_link
	bl \function
	pop_link
	.endm

	.macro call_argument
	push_link
	blr x0
	pop_link
	.endm
#endif

	.macro gate name, handler, fenced=0
	function \name
	arrive
	handle_with \handler
	depart \fenced
	.cfi_endproc
	.endm

	/* The handler returns the place for the reading, or NULL if none is wanted. */
	.macro timing_gate name, handler
	function \name
	arrive
	handle_with \handler
	.cfi_remember_state
	unless_timed 1f
	store_reading
	depart fenced=1
	.cfi_restore_state
1:	depart
	.cfi_endproc
	.endm

	gate plain_gate, hook_hit
	gate careful_entry_gate, hook_hit, fenced=1
	gate sampled_exit_gate, leave_sampled
	timing_gate entry_gate, hook_entry
	timing_gate sampled_entry_gate, enter_timed

	function exit_gate
	arrive
	take_reading
	handle_with hook_exit
	depart
	.cfi_endproc

	/* The numbers are those of enum own_site and enum hook_gate. */
	function own_empty
	hook 0, 1
	hook 1, 2
	ret
	.cfi_endproc

	function own_untimed
	hook 3, 1
	hook 1, 2
	ret
	.cfi_endproc

	.macro repeating name, step:vararg
	function \name
	hook 0, 1
	.rept OWN_REPEATS
	\step
	.endr
	hook 1, 2
	ret
	.cfi_endproc
	.endm

	repeating own_nesting, call_own own_empty
	repeating own_idling, hook 2, 0
	repeating own_counting, call_own own_untimed

	function own_tallying
	hook 0, 1
	.rept OWN_TALLIES
	call_argument
	.endr
	hook 1, 2
	ret
	.cfi_endproc

	.section .note.GNU-stack, "", %progbits
