#define FILLER add x9, x9, 1
#include "shapes.inc"

	.text
	.balign 4096
BEGIN(lands)
	mov w9, 1
	strb w9, [x0]
	ret
END(lands)

BEGIN(only_returns)
	ret
END(only_returns)

BEGIN(falls_through)
	mov x9, x0
	mov x10, x1
END(falls_through)
BEGIN(fallen_into)
	ret
END(fallen_into)

/* Its data looks like a return. */
BEGIN(with_data)
	mov w10, 0x03c0
	movk w10, 0xd65f, lsl 16
	ldr w9, 1f
	cmp w9, w10
	b.eq 2f
	brk 1
1:	.long 0xd65f03c0
2:	ret
END(with_data)

BEGIN(loops_to_entry)
	subs x0, x0, 1
	b.ne loops_to_entry
	ret
END(loops_to_entry)

BEGIN(tail_direct)
	mov x9, x0
	b lands
END(tail_direct)

BEGIN(tail_indirect)
	mov x16, x1
	br x16
END(tail_indirect)

/* One jump, which goes to a case of its own or to another function. */
BEGIN(by_table)
	adrp x9, table
	add x9, x9, :lo12:table
	ldr x16, [x9, x0, lsl 3]
	mov x0, x1
	br x16
own_case:
	strb w9, [x0]
	ret
END(by_table)

/* The state's bits go to V, C, Z and N, and to bits 30 to 33 of x2. */
	.macro CONDITION number, jump:vararg
BEGIN(condition_\number)
	lsl x9, x1, 28
	lsl x2, x1, 30
	msr nzcv, x9
	\jump lands
	mov w9, 2
	strb w9, [x0]
	str x9, [x0, 4096]
	ret
END(condition_\number)
	LIST condition_\number
	.endm

	CONDITION 00, b.eq
	CONDITION 01, b.ne
	CONDITION 02, b.cs
	CONDITION 03, b.cc
	CONDITION 04, b.mi
	CONDITION 05, b.pl
	CONDITION 06, b.vs
	CONDITION 07, b.vc
	CONDITION 08, b.hi
	CONDITION 09, b.ls
	CONDITION 10, b.ge
	CONDITION 11, b.lt
	CONDITION 12, b.gt
	CONDITION 13, b.le
	CONDITION 14, cbz x2,
	CONDITION 15, cbnz w2,
	CONDITION 16, tbz x2, 33,
	CONDITION 17, tbnz x2, 30,

	FILLED two, 2
	FILLED thousand, 1002
	FILLED forty_thousand, 40003

/* 6 of its own. */
BEGIN(caller)
	stp x29, x30, [sp, -16]!
	bl two
	bl thousand
	bl forty_thousand
	ldp x29, x30, [sp], 16
	ret
END(caller)

/* 6 of its own. */
BEGIN(grandparent)
	stp x29, x30, [sp, -16]!
	bl caller
	bl thousand
	bl caller
	ldp x29, x30, [sp], 16
	ret
END(grandparent)

/* 1,002 in all. The nop is passed over by the entry probe. */
BEGIN(sleeper)
	nop
	.rept 997
	add x9, x9, 1
	.endr
	mov x1, 0
	mov x8, 101
	svc 0
	ret
END(sleeper)

	.section .data.rel.ro
table:	.quad own_case, lands
condition_count: .long count
state_count: .long 16
