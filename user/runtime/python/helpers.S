/* helpers.py, as a C string. */

	.section .rodata
	.globl helpers_source
	.hidden helpers_source
helpers_source:
	.incbin "runtime/python/helpers.py"
	.byte 0

	.section .note.GNU-stack, "", %progbits
