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

/* The place is inside the ring whatever a signal handler does. */
static void write_event(bytes_t *code, const struct tally_test *test)
{
	_Static_assert(HOOK_EVENTS * sizeof(struct hook_event) == 1 << 20 &&
			       BLOCK_EVENTS * sizeof(struct hook_event) == 1 << 14,
		       "the masks are those");
	add_word(code, 0x91000210 | offsetof(struct hook_tally, written) << 10); /* add x16, x16, */
	add_word(code, 0xd5033fdf);						 /* isb */
	add_word(code, 0xd53be051); /* mrs x17, cntvct_el0 */
	add_word(code,
		 0xd3400231 | (64 - TICK_SHIFT) << 16 | (63 - TICK_SHIFT) << 10); /* lsl x17, */
	add_word(code, 0xc85f7e0f);				      /* ldxr x15, [x16] */
	add_word(code, 0x910001ef | sizeof(struct hook_event) << 10); /* add x15, x15, */
	add_word(code, 0xc80e7e0f);				      /* stxr w14, x15, [x16] */
	add_word(code, 0x35ffffae); /* cbnz w14, back to the load */
	add_word(code, 0xd1000210 | offsetof(struct hook_tally, written) << 10); /* sub x16, x16, */
	add_word(code, 0x924035ee);				      /* and x14, x15, 0x3fff */
	add_word(code, 0xb500004e);				      /* cbnz x14, past the next */
	add_word(code, 0xf900021f | WORD_OF(limit));		      /* str xzr, [x16, limit] */
	add_word(code, 0xd10001ef | sizeof(struct hook_event) << 10); /* sub x15, x15, */
	add_word(code, 0x92404def);				      /* and x15, x15, 0xfffff */
	add_word(code, 0x8b0f0210);				      /* add x16, x16, x15 */
	add_word(code, 0x5280000e | (test->event & 0xffff) << 5);     /* movz w14, */
	add_word(code, 0x72a0000e | test->event >> 16 << 5);	      /* movk w14, lsl 16 */
	add_word(code, 0x910003ef);				      /* mov x15, sp */
	add_word(code, 0x29003e0e | IN_EVENT(what) / 4 << 15);	      /* stp w14, w15, [x16, ] */
	add_word(code, 0xf9000211 | IN_EVENT(ticks) / 8 << 10);	      /* str x17, [x16, ] */
}

static void record(struct emitter *emitter, struct tally_test *test)
{
	const uint32_t if_outside = 0x34000011, if_inside = 0x35000011; /* cbz and cbnz w17 */
	bytes_t *code = &emitter->code;

	add_word(code, 0xb9400211 | offsetof(struct hook_tally, recording) / 4 << 10); /* ldr w17 */
	size_t skip = code->count;

	if (test->gated_inside || test->gated_outside)
		fail_on(code, test, test->gated_inside ? if_inside : if_outside);
	else
		add_word(code, if_outside);
	if (!test->gated_inside)
		write_event(code, test);
	if (!test->gated_inside && !test->gated_outside)
		emit_land(emitter, skip);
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
	unsigned skipped = test->counts && !test->records ? count(code, test) : 0;

	if (test->records)
		record(emitter, test);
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
