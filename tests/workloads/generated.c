/*
 * generated [RUNS [FUNCTIONS]]: runs each function of generate.c from random registers and flags,
 * and prints a hash of all that it leaves in them, in memory and in the red zone. generated spans:
 * prints a random span of each.
 */
#include <stdint.h>

#include "workload.h"

enum {
	RUNS = 6,
	WORDS = 40
};

extern void (*functions[])(void);
extern int spans[][2];
void (*chosen)(void);
uint64_t state[WORDS], cell[2];
int fuel;

void run_chosen(void);
#ifdef __x86_64__
#define KEPT "rbx, rbp, r12, r13, r14, r15"
#define ALL "rax, rbx, rcx, rdx, rsi, rdi, rbp, r8, r9, r10, r11, r12, r13, r14, r15"
__asm__(".text; run_chosen: .irp r, " KEPT "; push %\\r; .endr;"
	"mov state+120(%rip), %rax; and $0x8d5, %eax; push %rax; popf;"
	"movups state+128(%rip), %xmm0; movups state+144(%rip), %xmm15; fildq state+160(%rip);"
	".set at, 0; .rept 16; movq $7, at-136(%rsp); .set at, at+8; .endr;"
	".set at, 0; .irp r, " ALL "; mov state+at(%rip), %\\r; .set at, at+8; .endr;"
	"call *chosen(%rip);"
	".set at, 0; .irp r, " ALL "; mov %\\r, state+at(%rip); .set at, at+8; .endr;"
	"pushf; pop state+120(%rip);"
	"movups %xmm0, state+128(%rip); movups %xmm15, state+144(%rip); fistpq state+160(%rip);"
	".set at, 0; .rept 16; mov at-136(%rsp), %rax; mov %rax, state+168+at(%rip);"
	".set at, at+8; .endr;"
	".irp r, r15, r14, r13, r12, rbp, rbx; pop %\\r; .endr; ret");
#else
#define ALL "0,1,2,3,4,5,6,7,8,9,10,11,12,13,14,15,16,17,18,19,28"
__asm__(".text; run_chosen: stp x29, x30, [sp, -32]!; stp x19, x28, [sp, 16]; adr x29, state;"
	"ldr x0, [x29, 240]; and x0, x0, 0xf0000000; msr nzcv, x0; ldp q0, q31, [x29, 256];"
	".irp n, " ALL "; ldr x\\n, [x29, 8 * \\n]; .endr;"
	"adr x30, chosen; ldr x30, [x30]; blr x30;"
	".irp n, " ALL "; str x\\n, [x29, 8 * \\n]; .endr;"
	"mrs x0, nzcv; str x0, [x29, 240]; stp q0, q31, [x29, 256];"
	"ldp x19, x28, [sp, 16]; ldp x29, x30, [sp], 32; ret");
#endif

static uint64_t mix(uint64_t hash, uint64_t word)
{
	return ((hash ^ word) * 6364136223846793005ULL + 1) ^ hash >> 29;
}

int main(int argc, char **argv)
{
	if (argc > 1 && !strcmp(argv[1], "spans")) {
		for (int i = 0; functions[i]; i++)
			if (spans[i][0] != spans[i][1])
				printf("made_%d+%#x..made_%d+%#x\n", i, spans[i][0], i,
				       spans[i][1]);
		return 0;
	}
	for (int i = 0; (chosen = functions[i]) && i < number(argc, argv, 2, i + 1); i++) {
		uint64_t hash = i;

		for (int run = 0; run < number(argc, argv, 1, RUNS); run++) {
			for (int word = 0; word < WORDS; word++)
				state[word] = (hash = mix(hash, word)) % 3 ? hash : 0;
			fuel = 4;
			run_chosen();
			for (int word = 0; word < WORDS; word++)
				hash = mix(hash, state[word]);
			hash = mix(mix(hash, cell[0]), cell[1]);
		}
		printf("made_%d %lx\n", i, hash);
	}
}
