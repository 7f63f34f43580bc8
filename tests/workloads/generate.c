/*
 * generate x86|arm64 SEED: prints random functions in assembly, for generated.c to run. They end,
 * as loops use up fuel and all other jumps go forward or to a function of a lower level.
 */
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum {
	FUNCTIONS = 600,
	LEVELS = 4,
	BLOCKS = 5
};

/*
 * In a template, R is a register, C a condition and N a number. L is a later block, B any block
 * so far, E the entry, F a lower function and M a block of one of the lowest level. T is a table of
 * its own.
 */
struct machine {
	const char *registers, *conditions; /* each of these is a list, with | between its items */
	const char *entries, *steps, *jumps, *calls, *ends, *tail_calls, *paddings;
};

static const struct machine x86 = {
	"%rax|%rbx|%rcx|%rdx|%rsi|%rdi|%rbp|%r8|%r9|%r10|%r11|%r12|%r13|%r14|%r15",
	"o|no|b|ae|e|ne|be|a|s|ns|p|np|l|ge|le|g",
	"||||endbr64|nop|push R; pop R",
	"add R, R|adc R, R|sbb $N, R|xor %eax, %ecx|inc %edx|cmc|stc|cdq|xchg %eax, %esi|rol R|"
	"cmp R, R|test %al, %bl|mov $N, %edi|cmovC R, R|setC %dl|push R; pop R|lea cell(%rip), R|"
	"add R, cell(%rip)|addl $N, cell+8(%rip)|xorb $N, cell+3(%rip)|sub cell+8(%rip), R|"
	"movq R, %xmm0|paddq %xmm0, %xmm15|mov R, -24(%rsp)|mov %al, -128(%rsp)|.p2align 3|"
	"jC 1f; lock; 1: incl cell+12(%rip)",
	"jC L|jC L|{disp32} jC L|jrcxz 1f; inc %eax; 1:|decl fuel(%rip); jg B|decl fuel(%rip); jg "
	"E",
	"call F|call *F_slot(%rip)|push R; call F; pop R|jC F|jC M",
	"ret|ret|ret|rep ret|jmp L|push R; pop R; ret|"
	"lea T(%rip), %rdx; and $1, %eax; movslq (%rdx,%rax,4), %rax; add %rdx, %rax; jmp *%rax; "
	".section .rodata; T: .long L-T, L-T; .text|"
	"and $1, %ecx; jmp *T(,%rcx,8); .section .rodata; .p2align 3; T: .quad L, L; .text|"
	"mov $L, %esi; jmp *%rsi",
	"jmp F|jmp *F_slot(%rip)|mov $F, %r11d; jmp *%r11|jmp M",
	"|.p2align 4|.p2align 4|.p2align 3, 0xcc",
};

static const struct machine arm64 = {
	"x0|x1|x2|x7|x8|x9|x15|x16|x17|x18|x19|x28",
	"eq|ne|cs|cc|mi|pl|vs|vc|hi|ls|ge|lt|gt|le",
	"|||hint 34|nop",
	"adds R, R, R|adc R, R, R|eor R, R, R|cmp R, N|csel R, R, R, C|mov R, N|adr R, cell|"
	"adrp R, cell|adr x9, cell; str R, [x9]|fmov d0, R|add v31.2d, v31.2d, v0.2d|mrs R, nzcv",
	"b.C L|cbz R, L|tbnz R, 1, L|"
	"adr x9, fuel; ldr w8, [x9]; subs w8, w8, 1; str w8, [x9]; b.gt B|"
	"adr x9, fuel; ldr w8, [x9]; subs w8, w8, 1; str w8, [x9]; b.gt E",
	"str x30, [sp, -16]!; bl F; ldr x30, [sp], 16|b.C F|cbnz R, F|tbz R, 2, F|b.C M",
	"ret|ret|b L|adr x17, L; br x17",
	"b F|adr x16, F; br x16|b M",
	"",
};

static const struct machine *machine;
static uint64_t seed;
static int function, block, tables, spots;

static int below(int limit)
{
	seed = seed * 6364136223846793005ULL + 1442695040888963407ULL;
	return (int)((seed >> 32) * limit >> 32);
}

static const char *choose(const char *list, int *length)
{
	int count = 1;

	for (const char *c = list; *c; c++)
		count += *c == '|';
	for (int skip = below(count); skip; list++)
		skip -= *list == '|';
	*length = (int)strcspn(list, "|");
	return list;
}

/* A neighbour, so that short jumps reach it. */
static int lower_function(void)
{
	return function - 1 - below(function % LEVELS);
}

static void print_part(char part)
{
	int length;
	const char *item;

	/* If a function that others jump into looped to its entry, that would be both a call and
	 * none. */
	if (function % LEVELS == 0 && (part == 'E' || part == 'B'))
		part = 'L';
	if (part == 'R' || part == 'C') {
		item = choose(part == 'R' ? machine->registers : machine->conditions, &length);
		printf("%.*s", length, item);
	} else if (part == 'L' || part == 'B') {
		printf(".L%d_%d", function,
		       part == 'L' ? block + 1 + below(BLOCKS - block) : below(block + 1));
	} else if (part == 'M') {
		printf(".L%d_%d", function - function % LEVELS, 1 + below(BLOCKS));
	} else if (part == 'E' || part == 'F') {
		printf("made_%d", part == 'E' ? function : lower_function());
	} else if (part == 'N' || part == 'T') {
		printf(part == 'N' ? "%d" : ".Ltable%d", part == 'N' ? below(100) : tables);
	} else {
		putchar(part);
	}
}

static void print(const char *templates)
{
	int length;
	const char *template = choose(templates, &length);

	tables++;
	for (int i = 0; i < length; i++)
		print_part(template[i]);
	putchar('\n');
}

/* A place at which a span can begin or end. */
static void print_spot(void)
{
	printf(".Lspot%d:\n", spots++);
}

/* It leaves the seed as it was, so that the functions do not depend on it. */
static void print_span(int first_spot)
{
	uint64_t kept = seed;
	int first = first_spot + below(spots - first_spot - 1),
	    last = first + 1 + below(spots - first - 1);

	printf(".section .data.spans, \"aw\"; .long .Lspot%d - made_%d, .Lspot%d - made_%d; "
	       ".text\n",
	       first, function, last, function);
	seed = kept;
}

static void print_function(void)
{
	int level = function % LEVELS, first_spot = spots;

	print(machine->paddings);
	printf(".type made_%d, %%function\nmade_%d:\n", function, function);
	print(machine->entries);
	for (block = 0; block <= BLOCKS; block++) {
		printf(".L%d_%d:\n", function, block);
		for (int steps = below(3); steps; steps--) {
			print_spot();
			print(machine->steps);
		}
		print_spot();
		int kind = block == BLOCKS ? -1 : below(8);

		if (kind < 0)
			print(level && !below(3) ? machine->tail_calls : "ret");
		else if (kind < 3)
			print(machine->jumps);
		else if (kind < 5 && level)
			print(machine->calls);
		else if (kind == 5)
			print(machine->ends);
	}
	printf(".size made_%d, . - made_%d\n", function, function);
	print_span(first_spot);
}

int main(int argc, char **argv)
{
	if (argc != 3)
		return 2;
	machine = strcmp(argv[1], "x86") ? &arm64 : &x86;
	seed = strtoull(argv[2], NULL, 10);
	puts(".section .data.spans, \"aw\"; .p2align 2; .globl spans; spans: .text");
	for (function = 0; function < FUNCTIONS; function++)
		print_function();
	puts(".data; .p2align 3; .globl functions; functions:");
	for (function = 0; function < FUNCTIONS; function++)
		printf("made_%d_slot: .quad made_%d\n", function, function);
	puts(".quad 0; .section .note.GNU-stack, \"\", %progbits");
}
