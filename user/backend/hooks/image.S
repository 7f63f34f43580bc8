/* The hook runtime: as a library for a command to preload, and as a running process gets it. */

	.section .rodata
	.globl hook_runtime, hook_runtime_end, injected_runtime
hook_runtime:
	.incbin "funcstat-hooks.so"
hook_runtime_end:

	.p2align 3
injected_runtime:
	.incbin "funcstat-injected.so"

	.section .note.GNU-stack, "", %progbits
