/* Finds and moves the program counters of stopped threads, in signal frames too. */
#include "backend/hooks/ptrace/places.h"

#include <sys/param.h>
#include <sys/syscall.h>
#include <unistd.h>

enum {
	SEARCHED_WORDS = 1 << 15, /* of a stack, from its top */
	MOST_STACKS = 4,	  /* of one thread, as handlers can have their own */
	WORDS_AFTER_MARK = 5,
	ID_BEFORE_LIST = 16 /* glibc keeps a thread's id so far before its robust futexes */
};

struct search {
	struct tracee *tracee;
	place_mover *move;
	void *context;
	uint64_t *words;
	bool failed;
};

/* Returns the stack pointer of an interrupted function that is on another stack, or 0. */
static uint64_t search_stack(struct search *search, uint64_t top, uint64_t thread_pointer)
{
	/* libc keeps a thread's own data just past its stack, and a guard page ends the read too.
	 */
	size_t most = MIN(SEARCHED_WORDS * sizeof(uint64_t), thread_pointer - top);
	ssize_t size = process_vm_readv(search->tracee->pid, &(struct iovec){ search->words, most },
					1, &(struct iovec){ (void *)top, most }, 1, 0);
	uint64_t other = 0;

	for (ssize_t i = this_cpu.frame_sp; i + WORDS_AFTER_MARK < size / (ssize_t)sizeof(uint64_t);
	     i++) {
		const uint64_t *mark = &search->words[i];

		if (!cpu_marks_signal_frame(mark, top + i * sizeof(*mark)))
			continue;
		uint64_t pc = mark[-this_cpu.frame_pc], to = search->move(search->context, pc);

		search->failed |=
			to != pc &&
			!tracee_write(search->tracee, top + (i - this_cpu.frame_pc) * sizeof(*mark),
				      &to, sizeof(to));
		if (!other && mark[-this_cpu.frame_sp] - top >= (size_t)size)
			other = mark[-this_cpu.frame_sp];
	}
	return other;
}

bool places_move(struct tracee *tracee, place_mover *move, void *context)
{
	SCOPED uint64_t *words = xmalloc(SEARCHED_WORDS * sizeof(*words));
	struct search search = { tracee, move, context, words };

	EACH (thread, tracee->threads) {
		uint64_t *pc = &thread->registers.at[this_cpu.pc], to = move(context, *pc),
			 top = thread->registers.at[this_cpu.sp],
			 pointer = cpu_thread_pointer(thread->tid, &thread->registers);

		if (to != *pc) {
			*pc = to;
			search.failed |= !registers_set(thread->tid, &thread->registers);
		}
		for (int i = 0; top && i < MOST_STACKS; i++)
			top = search_stack(&search, top & -sizeof(top), pointer);
	}
	return !search.failed;
}

static bool holds_id(const struct tracee *tracee, uint64_t address, pid_t id)
{
	pid_t found;

	return tracee_read(tracee, address, &found, sizeof(found)) && found == id;
}

static int32_t offset_of_id(const struct tracee *tracee, uint64_t pointer, pid_t own_pid)
{
	uint64_t list = 0, size;

	syscall(SYS_get_robust_list, tracee->pid, &list, &size);
	int64_t offset = (int64_t)(list - ID_BEFORE_LIST - pointer);

	if (labs(offset) < getpagesize() && holds_id(tracee, pointer + offset, own_pid))
		return (int32_t)offset;
	for (offset = this_cpu.ids_from; offset < this_cpu.ids_to; offset += sizeof(uint64_t))
		if (holds_id(tracee, pointer + offset, own_pid))
			return (int32_t)offset;
	return 0;
}

bool places_find_id(const struct tracee *tracee, pid_t own_pid, int32_t *offset)
{
	*offset = 0;
	EACH (thread, tracee->threads) {
		uint64_t pointer = cpu_thread_pointer(thread->tid, &thread->registers), first;

		/* The kernel's own workers, as those of io_uring, run none of the program. */
		if (!thread->registers.at[this_cpu.pc])
			continue;
		if (!pointer || !tracee_read(tracee, pointer, &first, sizeof(first)) ||
		    (cpu_pointer_is_stored() && first != pointer))
			return false;
		if (thread->tid == tracee->pid)
			*offset = offset_of_id(tracee, pointer, own_pid);
	}
	return true;
}
