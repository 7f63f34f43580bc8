/* The parts of a block come from two CPUs, so in either order. */
#include "harness.h"

#include "profile/explain/explainer.h"
#include "profile/profile.h"

enum {
	TID = 7,
	START = 1000,
	BLOCK = 400
};

static void assert_whole(const struct slice *first, const struct slice *second)
{
	struct explainer *explainer = explainer_new((uint64_t[MAX_VALUES]){ 1 }, 1);
	struct subject subject = { .name = "handle" };
	struct call_record record = { .reason = MEASURED,
				      .start = START,
				      .end = START + BLOCK,
				      .valid = 1,
				      .values = { BLOCK } };
	struct row row = { &subject };
	struct profile profile = { .rows = { .at = &row, .count = 1 } };

	explainer_take_slice(explainer, first);
	explainer_take_slice(explainer, second);
	explainer_take_slice(explainer,
			     &(struct slice){ BLOCKED, TID, START, BLOCK, .other = { .tid = 8 } });
	explainer_take_call(explainer,
			    &(struct traced_call){ &record, &subject, .delays.blocked = BLOCK,
						   .outermost = true, .tree = TID });
	explainer_finish(explainer, &profile);
	const struct stack_time *block = row.explanation->groups[SLOW].stacks.at;

	assert_int_equal(explainer_dropped(explainer), 0);
	assert_int_equal(block->ns, BLOCK);
	assert_string_equal(block->stack.frames.at[0], "take");
	assert_string_equal(block->waker.frames.at[0], "release");
	assert_string_equal(block->lock, "mutex");
	row_free(&row);
	explainer_free(explainer);
}

TEST(a_block_keeps_its_stack_when_its_waker_is_heard_first)
{
	struct named_stack own = { { .at = (char *[]){ "take" }, .count = 1 } },
			   other = { { .at = (char *[]){ "release" }, .count = 1 } };
	struct slice block = { BLOCKED, TID, START, .stack = &own, .lock = "mutex" },
		     wake = { BLOCKED, TID, START, .waker = &other };

	assert_whole(&block, &wake);
	assert_whole(&wake, &block);
}
