/* Encodes the tests of a thread's tally for x86-64. */
#include "backend/hooks/codegen/tally.h"

#include "backend/hooks/codegen/emit_x86.h"
#include "backend/hooks/codegen/unwind_table.h"

enum {
	PUSH = 0x50,
	POP = 0x58,
	JUMP_IF_NOT_BELOW = 0x83,
	JUMP_IF_EQUAL = 0x84,
	JUMP_IF_NOT_EQUAL = 0x85,
	JUMP_IF_NEGATIVE = 0x88,
};

#define STEP(emitter, test, ...) (ADD_BYTES(&(emitter)->code, __VA_ARGS__), (test)->steps++)

struct borrowed {
	uint8_t number, dwarf;
};

/* An exit changes no flag, so it needs no rax to keep them in. */
static bool keeps_flags_in_rax(const struct tally_test *test)
{
	return test->counts && !test->flags_are_dead;
}

static size_t list_borrowed(const struct tally_test *test, struct borrowed *registers)
{
	size_t count = 0;

	registers[count++] = (struct borrowed){ 1, DWARF_RCX };
	if (test->running || test->records)
		registers[count++] = (struct borrowed){ 2, DWARF_RDX };
	if (keeps_flags_in_rax(test) || test->records)
		registers[count++] = (struct borrowed){ 0, DWARF_RAX };
	return count;
}

static void borrow(struct emitter *emitter, struct tally_test *test)
{
	struct borrowed registers[3];
	size_t count = list_borrowed(test, registers);
	unsigned depth = HOOK_TALLY_DEPTH - count * sizeof(uint64_t);

	move_stack(emitter, -(int32_t)depth);
	unwind_depth(emitter, depth);
	for (size_t i = 0; i < count; i++) {
		STEP(emitter, test, PUSH | registers[i].number);
		unwind_depth(emitter, depth += sizeof(uint64_t));
		unwind_kept(emitter, registers[i].dwarf, depth);
	}
	if (!keeps_flags_in_rax(test))
		return;
	STEP(emitter, test, 0x9f);	       /* lahf */
	STEP(emitter, test, 0x0f, 0x90, 0xc0); /* seto %al */
}

static void give_back(struct emitter *emitter, struct tally_test *test)
{
	struct borrowed registers[3];
	unsigned depth = HOOK_TALLY_DEPTH;

	if (keeps_flags_in_rax(test)) {
		STEP(emitter, test, 0x04, 0x7f); /* add $0x7f, %al */
		STEP(emitter, test, 0x9e);	 /* sahf */
	}
	for (size_t i = list_borrowed(test, registers); i--;) {
		STEP(emitter, test, POP | registers[i].number);
		unwind_depth(emitter, depth -= sizeof(uint64_t));
		unwind_kept(emitter, registers[i].dwarf, 0);
	}
	move_stack(emitter, (int32_t)depth);
	unwind_depth(emitter, 0);
}

static void fail_on(struct emitter *emitter, struct tally_test *test, uint8_t jump)
{
	STEP(emitter, test, 0x0f, jump, 0, 0, 0, 0);
	test->failures[test->failure_count++] = emitter->code.count;
}

/* An exit has only jrcxz, which is short, to keep the flags. */
static void fail_on_zero(struct emitter *emitter, struct tally_test *test)
{
	if (test->counts) {
		STEP(emitter, test, 0x48, 0x85, 0xc9); /* test %rcx, %rcx */
		fail_on(emitter, test, JUMP_IF_EQUAL);
	} else {
		STEP(emitter, test, JUMP_IF_RCX_ZERO, 0);
		test->failures[test->failure_count++] = emitter->code.count;
	}
}

static void land_failure(struct emitter *emitter, struct tally_test *test)
{
	size_t end = test->failures[--test->failure_count];
	uint32_t distance = emitter->code.count - end;

	if (test->counts)
		memcpy(emitter->code.at + end - sizeof(distance), &distance, sizeof(distance));
	else
		land_short_jump(emitter, end);
}

/* Ends an instruction whose operand is at HOOK_LOCAL from the thread pointer, and so much further.
 */
static void add_local(struct emitter *emitter, uint32_t further)
{
	add_fixup(emitter, emitter->code.count, FIX_LOCAL, 0);
	add_word(&emitter->code, further);
}

static void load_rcx(struct emitter *emitter, struct tally_test *test, unsigned word)
{
	STEP(emitter, test, 0x48, 0x8b, 0x0d); /* mov word(%rip), %rcx */
	add_distance_to(emitter, word);
}

/* It goes to rcx. In a running process, HOOK_LOCAL is known only once the code is written. */
static void find_tally(struct emitter *emitter, struct tally_test *test)
{
	if (test->running) {
		load_rcx(emitter, test, HOOK_LOCAL);
		STEP(emitter, test, 0x64, 0x0f, 0xb7, 0x11); /* movzwl %fs:(%rcx), %edx */
		load_rcx(emitter, test, HOOK_SLOTS);
		STEP(emitter, test, 0x48, 0x8b, 0x0c, 0xd1); /* mov (%rcx,%rdx,8), %rcx */
	} else {
		STEP(emitter, test, 0x64, 0x48, 0x8b, 0x0c, 0x25); /* mov %fs:slot, %rcx */
		add_local(emitter, 0);
		STEP(emitter, test, 0x48, 0x8b, 0x09); /* mov (%rcx), %rcx */
	}
	fail_on_zero(emitter, test);
}

static void test_limit(struct emitter *emitter, struct tally_test *test)
{
	find_tally(emitter, test);
	if (test->running) {
		STEP(emitter, test, 0x64, 0x48, 0x8b, 0x14, 0x25, 0, 0, 0, 0); /* mov %fs:0, %rdx */
		STEP(emitter, test, 0x48, 0x39, 0x51,
		     offsetof(struct hook_tally, pointer)); /* cmp */
		fail_on(emitter, test, JUMP_IF_NOT_EQUAL);
	}
	STEP(emitter, test, 0x48, 0x3b, 0x21); /* cmp (%rcx), %rsp */
	fail_on(emitter, test, JUMP_IF_NOT_BELOW);
}

/* One instruction takes from the word, so that no signal can come between a load and a store. */
static void test_entry(struct emitter *emitter, struct tally_test *test)
{
	test_limit(emitter, test);
	STEP(emitter, test, 0x66, 0xff, 0x89); /* decw word(%rcx) */
	add_word(&emitter->code, tally_word_at(test->target));
	fail_on(emitter, test, JUMP_IF_NEGATIVE);
	ADD_BYTES(&emitter->code, 0x48, 0xff, 0x41, offsetof(struct hook_tally, calls)); /* incq */
}

/* The place is taken in one instruction, and is inside the ring whatever a signal handler does. */
static void write_event(struct emitter *emitter, const struct tally_test *test)
{
	bytes_t *code = &emitter->code;

	if (keeps_flags_in_rax(test))
		ADD_BYTES(code, 0x89, 0x44, 0x24, -8);		   /* mov %eax, -8(%rsp) */
	ADD_BYTES(code, 0x0f, 0x31);				   /* rdtsc */
	ADD_BYTES(code, 0x48, 0xc1, 0xe2, 32);			   /* shl $32, %rdx */
	ADD_BYTES(code, 0x48, 0x09, 0xd0);			   /* or %rdx, %rax */
	ADD_BYTES(code, 0xba, sizeof(struct hook_event), 0, 0, 0); /* mov $, %edx */
	ADD_BYTES(code, 0x48, 0x0f, 0xc1, 0x51, offsetof(struct hook_tally, written)); /* xadd */
	ADD_BYTES(code, 0x81, 0xe2); /* and $, %edx */
	add_word(code, HOOK_EVENTS * sizeof(struct hook_event) - 1);
	ADD_BYTES(code, 0xc7, 0x44, 0x11, IN_EVENT(what)); /* movl $, (%rcx,%rdx) */
	add_word(code, test->event);
	ADD_BYTES(code, 0x89, 0x64, 0x11, IN_EVENT(stack));	  /* mov %esp, */
	ADD_BYTES(code, 0x48, 0x89, 0x44, 0x11, IN_EVENT(ticks)); /* mov %rax, */
	if (keeps_flags_in_rax(test))
		ADD_BYTES(code, 0x8b, 0x44, 0x24, -8);		/* mov -8(%rsp), %eax */
	ADD_BYTES(code, 0x83, 0xc2, sizeof(struct hook_event)); /* add $, %edx */
	ADD_BYTES(code, 0x81, 0xe2);				/* and $, %edx */
	add_word(code, BLOCK_EVENTS * sizeof(struct hook_event) - 1);
	ADD_BYTES(code, 0x75, 3);	   /* jne, past the next */
	ADD_BYTES(code, 0x48, 0x89, 0x11); /* mov %rdx, (%rcx): the limit is 0 */
}

static void test_recorder(struct emitter *emitter, struct tally_test *test)
{
	test_limit(emitter, test);
	STEP(emitter, test, 0x80, 0x79, offsetof(struct hook_tally, recording), 0); /* cmpb $0, */
	if (test->gated_inside || test->gated_outside)
		fail_on(emitter, test, test->gated_inside ? JUMP_IF_NOT_EQUAL : JUMP_IF_EQUAL);
	if (test->gated_inside)
		return;
	if (!test->gated_outside)
		ADD_BYTES(&emitter->code, 0x74, 0); /* je */
	size_t skip = emitter->code.count;

	write_event(emitter, test);
	if (!test->gated_outside)
		land_short_jump(emitter, skip);
}

static void test_exit(struct emitter *emitter, struct tally_test *test)
{
	if (test->running) {
		find_tally(emitter, test);
		STEP(emitter, test, 0x48, 0x8b, 0x49, offsetof(struct hook_tally, negated_limit));
	} else {
		STEP(emitter, test, 0x64, 0x48, 0x8b, 0x0c, 0x25); /* mov %fs:negated_limit, %rcx */
		add_local(emitter, sizeof(void *));
	}
	/* The top byte of the difference is 0 unless that is negative. */
	STEP(emitter, test, 0x48, 0x8d, 0x0c, 0x0c); /* lea (%rsp,%rcx), %rcx */
	STEP(emitter, test, 0x48, 0x0f, 0xc9);	     /* bswap %rcx */
	STEP(emitter, test, 0x0f, 0xb6, 0xc9);	     /* movzbl %cl, %ecx */
	fail_on_zero(emitter, test);
}

void emit_tally_test(struct emitter *emitter, struct tally_test *test)
{
	borrow(emitter, test);
	(test->records ? test_recorder : test->counts ? test_entry : test_exit)(emitter, test);
	give_back(emitter, test);
	test->steps += 2;	     /* that move the stack pointer */
	test->steps += test->counts; /* that gives the call back, once the word has run out */
}

void emit_tally_failed(struct emitter *emitter, struct tally_test *test)
{
	struct borrowed registers[3];
	struct tally_test counted = *test;

	unwind_depth(emitter, HOOK_TALLY_DEPTH);
	for (size_t count = list_borrowed(test, registers), i = 0; i < count; i++)
		unwind_kept(emitter, registers[i].dwarf,
			    HOOK_TALLY_DEPTH - (count - 1 - i) * sizeof(uint64_t));
	/* The runtime counts this call. */
	if (test->counts && !test->records) {
		land_failure(emitter, test);
		ADD_BYTES(&emitter->code, 0x66, 0xff, 0x81); /* incw word(%rcx) */
		add_word(&emitter->code, tally_word_at(test->target));
	}
	while (test->failure_count)
		land_failure(emitter, test);
	give_back(emitter, &counted);
}

void emit_landing_pad(struct emitter *emitter)
{
	ADD_BYTES(&emitter->code, 0xf3, 0x0f, 0x1e, 0xfa); /* endbr64 */
}

void emit_return(struct emitter *emitter)
{
	ADD_BYTES(&emitter->code, 0xc3);
}
