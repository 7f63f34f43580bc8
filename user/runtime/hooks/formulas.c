/* Works out a call's expressions. The kernel reads the memory, so a bad pointer only fails. */
#include <linux/prctl.h>
#include <sys/uio.h>

#include "runtime/hooks/frames.h"

enum {
	SMALLEST_PAGE = 4096
};

struct source {
	const struct thread *thread;
	const struct hit *hit; /* or NULL if nothing can be read */
};

static bool read_bytes(const struct source *source, void *to, size_t size, uint64_t from)
{
	uint64_t page = (uintptr_t)source->hit & -SMALLEST_PAGE;
	struct iovec here = { to, size }, there = { (void *)from, size };

	if (from - page <= SMALLEST_PAGE - size) {
		__builtin_memcpy(to, there.iov_base, size);
		return true;
	}
	return process.plan.may_read_memory && !process.sealed &&
	       SYS(process_vm_readv, source->thread->owner->tid, (long)&here, 1, (long)&there, 1) ==
		       (long)size;
}

/* It goes on to a second page only if the first has no end for it. */
static bool read_text(const struct source *source, char *to, size_t size, uint64_t from,
		      uint64_t most)
{
	size_t length = 0;

	most = most < size - 1 ? most : size - 1;
	for (size_t read = 0; length == read && read < most;) {
		size_t piece = SMALLEST_PAGE - (from + read) % SMALLEST_PAGE;

		piece = piece < most - read ? piece : most - read;
		if (!read_bytes(source, to + read, piece, from + read))
			return false;
		for (read += piece; length < read && to[length];)
			length++;
	}
	__builtin_memset(to + length, 0, size - length);
	return true;
}

static __attribute__((noinline)) bool read_memory(const struct source *source, struct given *given,
						  const struct operation *operation, uint64_t a,
						  __u64 *b)
{
	char *text = given->texts + operation->at;
	uint64_t from = *b;

	*b = 0;
	if (operation->code == OP_LOAD)
		return read_bytes(source, b, operation->size, from);
	/* funcstat fills the id in, as this may be another pid namespace. */
	if (operation->code == OP_PROCESS)
		return true;
	if (operation->code == OP_COMM)
		__builtin_memset(text, 0, operation->size);
	if (operation->code == OP_COMM ? process.sealed || SYS(prctl, PR_GET_NAME, (long)text)
				       : !read_text(source, text, operation->size, a, from))
		return false;
	*b = text_hash(given->words + operation->at / sizeof(*b), operation->size);
	return true;
}

INLINE bool read_operand(const void *context, struct given *given,
			 const struct operation *operation, __u64 a, __u64 *b)
{
	const struct source *source = context;

	if (!source->hit)
		return false;
	if (operation->code != OP_REGISTER) {
		__u64 value = *b;
		bool known = read_memory(source, given, operation, a, &value);

		*b = value;
		return known;
	}
	*b = operation->at == HOOK_STACK_POINTER ? (uintptr_t)(source->hit + 1)
						 : ((const uint64_t *)source->hit)[operation->at];
	return true;
}

enum verdict work_out(const struct thread *thread, struct given *given, uint32_t phase,
		      const struct hit *hit)
{
	const struct formula *formula = formula_of(given);

	for (uint32_t slot = 1; slot < formula->count; slot++) {
		const struct operation *operation = &formula->operations[slot];

		if (operation->phase >= phase)
			operate(given, operation, slot, read_operand,
				&(struct source){ thread, operation->phase == phase ? hit : NULL });
	}
	return verdict_of(formula, given, phase);
}

void judge_end(struct thread *thread, struct frame *frame, const struct hit *hit)
{
	struct given *given = given_of(frame);
	struct hook_row *row = frame->row;
	enum verdict verdict = work_out(thread, given, PHASE_EXIT, hit);

	if (is_inner(frame))
		return;
	if (verdict != VERDICT_HOLDS) {
		thread->owner->left_out[verdict % LEFT_OUT]++;
		row->entered--;
		frame->row = NULL;
		return;
	}
	hook_ref moved = row->given && !frame->revived && row->values != label_of(given)
				 ? row_find(thread, frame->target, row->parent, row->caller, given)
				 : 0;

	if (!moved)
		return;
	row->entered--;
	frame->row = shared(moved);
	frame->row->entered++;
}
