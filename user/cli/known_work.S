/* The program that doctor --verify measures. */
	.section .rodata
	.globl known_work, known_work_end
known_work:
	.incbin "known-work"
known_work_end:
	.section .note.GNU-stack, "", %progbits
