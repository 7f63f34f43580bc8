#define BEGIN(name) .text; .globl name; .type name, %function; name:
#define END(name) .size name, . - name

	.section .note.GNU-stack, "", %progbits
	.section .data.rel.ro, "aw"
	.balign 8
	.globl conditions, condition_count, state_count
conditions:
	.set count, 0

	/* After a function named condition_NN, for N in the order of the table. */
	.macro LIST name
	.section .data.rel.ro
	.quad \name
	.set count, count + 1
	.endm

	.macro FILLED name, instructions
BEGIN(\name)
	.rept \instructions - 1
	FILLER
	.endr
	ret
END(\name)
	.endm
