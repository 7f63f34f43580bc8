/* Encodes the tests of a thread's tally for arm64. They borrow x14 to x17, and change no flag. */
#include "backend/hooks/codegen/tally.h"

#include "backend/hooks/codegen/emit_arm64.h"
#include "backend/hooks/codegen/unwind_table.h"

#define WORD_OF(field) (offsetof(struct hook_tally, field) / sizeof(uint64_t) << 10)

static void fail_on(bytes_t *code, struct tally_test *test, uint32_t branch)
{
	test->failures[test->failure_count++] = code->count;
	add_word(code, branch);
}

static void give_back(struct emitter *emitter, const struct tally_test *test)
{
	if (test->counts)
		add_word(&emitter->code, 0xa9413fee); /* ldp x14, x15, [sp, 16] */
	add_word(&emitter->code, 0xa8c047f0 | HOOK_TALLY_DEPTH / 8 << 15); /* ldp x16, x17, [sp], */
	unwind_depth(emitter, 0);
}

/* It goes to x16. */
static void find_tally(bytes_t *code, struct tally_test *test)
{
	add_word(code, 0xd53bd050); /* mrs x16, tpidr_el0 */
	load_x17(code, HOOK_LOCAL);
	if (test->running) {
		add_word(code, 0x78716a10); /* ldrh w16, [x16, x17] */
		load_x17(code, HOOK_SLOTS);
		add_word(code, 0xf8707a30); /* ldr x16, [x17, x16, lsl 3] */
	} else {
		add_word(code, 0xf8716a10); /* ldr x16, [x16, x17] */
		add_word(code, 0xf9400210); /* ldr x16, [x16] */
	}
	fail_on(code, test, 0xb4000010); /* cbz x16 */
	if (!test->running || !test->counts)
		return;
	add_word(code, 0xd53bd04f);		       /* mrs x15, tpidr_el0 */
	add_word(code, 0xf9400211 | WORD_OF(pointer)); /* ldr x17, [x16, pointer] */
	add_word(code, 0xca0f0231);		       /* eor x17, x17, x15 */
	fail_on(code, test, 0xb5000011);	       /* cbnz x17 */
}

/* A signal between the load and the store has it try again. Returns the steps that a failure skips.
 */
static unsigned count(bytes_t *code, struct tally_test *test)
{
	uint32_t at = tally_word_at(test->target);

	add_word(code, 0x52800011 | (at & 0xffff) << 5); /* movz w17, */
	add_word(code, 0x72a00011 | at >> 16 << 5);	 /* movk w17, lsl 16 */
	add_word(code, 0x8b110211);			 /* add x17, x16, x17 */
	add_word(code, 0x485f7e2f);			 /* ldxrh w15, [x17] */
	fail_on(code, test, 0x3400000f);		 /* cbz w15 */
	size_t skipped = code->count;

	add_word(code, 0x510005ef);		     /* sub w15, w15, 1 */
	add_word(code, 0x480e7e2f);		     /* stxrh w14, w15, [x17] */
	add_word(code, 0x35ffff8e);		     /* cbnz w14, back to the load */
	add_word(code, 0xf9400211 | WORD_OF(calls)); /* ldr x17, [x16, calls] */
	add_word(code, 0x91000631);		     /* add x17, x17, 1 */
	add_word(code, 0xf9000211 | WORD_OF(calls)); /* str x17, [x16, calls] */
	return (code->count - skipped) / 4;
}

void emit_tally_test(struct emitter *emitter, struct tally_test *test)
{
	bytes_t *code = &emitter->code;
	size_t start = code->count;

	add_word(code, 0xa98047f0 | (128 - HOOK_TALLY_DEPTH / 8)
					    << 15); /* stp x16, x17, [sp, -]! */
	unwind_depth(emitter, HOOK_TALLY_DEPTH);
	if (test->counts)
		add_word(code, 0xa9013fee); /* stp x14, x15, [sp, 16] */
	find_tally(code, test);
	add_word(code, 0xf9400211 | WORD_OF(limit)); /* ldr x17, [x16, limit] */
	add_word(code, 0xcb3163f1);		     /* sub x17, sp, x17 */
	fail_on(code, test, 0xb6f80011);	     /* tbz x17, 63 */
	unsigned skipped = test->counts ? count(code, test) : 0;

	give_back(emitter, test);
	test->steps = (code->count - start) / 4 - skipped;
}

void emit_tally_failed(struct emitter *emitter, struct tally_test *test)
{
	while (test->failure_count)
		emit_land(emitter, test->failures[--test->failure_count]);
	unwind_depth(emitter, HOOK_TALLY_DEPTH);
	give_back(emitter, test);
}

void emit_landing_pad(struct emitter *emitter)
{
	add_word(&emitter->code, 0xd503245f); /* bti c */
}

void emit_return(struct emitter *emitter)
{
	add_word(&emitter->code, 0xd65f03c0);
}
