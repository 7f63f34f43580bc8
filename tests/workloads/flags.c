/*
 * flags: on x86, calls functions that speak through the flags, both directly and by a jump, at
 * several depths of the stack. Prints what they have said.
 */
#include <stdio.h>
#include <ucontext.h>

#define FUNCTION(name, code)                                                                       \
	".p2align 5; .type " name ", @function;" name ":" code ";.size " name ", . - " name ";"
#define WAY(name, code)                                                                            \
	FUNCTION(name, code)                                                                       \
	FUNCTION("to_" name, "{disp32} jmp " name)                                                 \
	".data; .quad " name ", to_" name "; .text;"

/* clang-format off */
__asm__(".data; .p2align 3; ways: .text;"
	FUNCTION("reads", "push %rbx; setc %al; pop %rbx; ret")
	FUNCTION("calls_reader", "call reads; test %al, %al; ret")
	FUNCTION("replaces_some", "inc %ecx; setc %al; ret")
	FUNCTION("may_replace", "shl %cl, %edx; setc %al; ret")
	FUNCTION("replaces", "push %rbx; cmp $1, %eax; pop %rbx; ret")
	WAY("frees", "push %rbx; push %rbx; stc; add $8, %rsp; pop %rbx; ret")
	WAY("frees_by_sub", "add $-128, %rsp; sub $-128, %rsp; ret")
	WAY("takes", "add $-8, %rsp; lea 8(%rsp), %rsp; ret")
	WAY("sets_later", "push %rbx; add $8, %rsp; stc; ret")
	WAY("skips", "stc; jc 1f; add $8, %rsp; 1: ret")
	WAY("hands_on", "stc; jmp reads")
	WAY("hands_on_to_call", "stc; jmp calls_reader")
	WAY("hands_on_some", "stc; jmp replaces_some")
	WAY("hands_on_maybe", "stc; jmp may_replace")
	WAY("hands_on_none", "stc; jmp replaces")
	".data; .quad 0; .text;"
	/* Gives %al, and above it all six status flags. */
	FUNCTION("call_at", "push %rbp; mov %rsp, %rbp; sub %rsi, %rsp; xor %eax, %eax; xor %ecx, %ecx;"
			    "call *%rdi; pushf; pop %rcx; and $0x8d5, %ecx; shl $8, %ecx; or %ecx, %eax;"
			    "leave; ret"));
/* clang-format on */

extern void (*const ways[])(void);
int call_at(void (*function)(void), long depth);

/* Parity and half carry can follow the address of the stack, so it has the same one in each run. */
static char stack[1 << 16] __attribute__((aligned(4096)));

static void call_all(void)
{
	static const long depths[] = { 256, 128, 512, 256, 1024, 0 };

	for (int way = 0; ways[way]; way += 2) {
		for (int jump = 0; jump < 6; jump++) {
			for (int call = 0; call < 6; call++)
				printf("%x ", call_at(ways[way], depths[call]));
			printf("%x\n", call_at(ways[way + 1], depths[jump]));
		}
	}
}

int main(void)
{
	ucontext_t own, other;

	getcontext(&other);
	other.uc_stack = (stack_t){ .ss_sp = stack, .ss_size = sizeof(stack) };
	other.uc_link = &own;
	makecontext(&other, call_all, 0);
	return swapcontext(&own, &other);
}
