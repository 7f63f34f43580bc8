/* The hook runtime, as a shared library. */

	.section .rodata
	.globl hook_runtime, hook_runtime_end
hook_runtime:
	.incbin "funcstat-hooks.so"
hook_runtime_end:

	.section .note.GNU-stack, "", %progbits
