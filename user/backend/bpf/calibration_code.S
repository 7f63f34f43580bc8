/* See calibration_code.h. The exit is at label 1. */

#ifdef __x86_64__
#define EMULATED_ENTRY push %rbp; pop %rbp
#define STEPPED_ENTRY mov %rdi, %rax; mov %rsi, %rdx
#define EMULATED_EXIT 1: jmp 2f; 2: ret
#define STEPPED_EXIT 1: ret
#define RETURN 1: ret
#else
#define EMULATED_ENTRY adr x9, .; mov x10, x9
#define STEPPED_ENTRY mov x9, x0; mov x10, x9
#define EMULATED_EXIT 1: ret
#define STEPPED_EXIT 1: mov x9, x10; ret
#define RETURN 1: ret
#endif

#define STUB(entry, exit) \
	.text; .balign 64; 3: entry; exit; \
	.section .rodata; .long 3b - stub_code, 1b - stub_code; \
	.text; .balign 64; 3: entry; exit; \
	.section .rodata; .long 3b - stub_code

	.globl stub_code, stub_code_end, calibration_stubs
	.text
	.balign 64
stub_code:
	.section .rodata
	.balign 4
calibration_stubs:
	STUB(EMULATED_ENTRY, EMULATED_EXIT)
	STUB(EMULATED_ENTRY, STEPPED_EXIT)
	STUB(EMULATED_ENTRY, RETURN)
	STUB(EMULATED_ENTRY, RETURN)
	STUB(STEPPED_ENTRY, EMULATED_EXIT)
	STUB(STEPPED_ENTRY, STEPPED_EXIT)
	STUB(STEPPED_ENTRY, RETURN)
	STUB(STEPPED_ENTRY, RETURN)
	.text
stub_code_end:

	.section .note.GNU-stack, "", %progbits
