/* Rows and their histograms. The loader reads one bank while handlers write to the other. */
#pragma once

#include "atomics.h"
#include "formulas.h"

static __always_inline __u32 plain_row(__u32 target)
{
	return target * settings.shards + (bpf_get_smp_processor_id() & (settings.shards - 1));
}

static __always_inline __u32 hash_of_comm(const struct thread *thread)
{
	__u64 words[COMM_SIZE / sizeof(__u64)] = {};

	current_comm(words, thread->hit.in_interrupt);
	return scramble(scramble(words[0]) ^ words[1]);
}

static __always_inline void add_labels(const struct thread *thread, struct row_key *key)
{
	/* The idle task has the id 0 too. */
	bool by_name = SPLITS_BY(COMM) ||
		       ((SPLITS_BY(THREAD) || SPLITS_BY(PROCESS)) && thread->hit.in_interrupt);

	key->labelled = by_name ? hash_of_comm(thread) | 1 : 1;
	if (SPLITS_BY(THREAD) || SPLITS_BY(PROCESS) ||
	    (SPLITS_BY(CALLER) && thread->hit.level < LEVEL_KERNEL))
		key->pid = pid_of(thread);
	if (SPLITS_BY(THREAD))
		key->tid = tid_of(thread);
	if (SPLITS_BY(CPU))
		key->cpu = bpf_get_smp_processor_id();
	if (SPLITS_BY(CGROUP))
		key->cgroup = bpf_get_current_cgroup_id();
	if (SPLITS_BY(CALLER))
		key->caller = thread->hit.returns_to;
	if (SPLITS_BY(VALUE))
		key->values = thread->found.label;
}

static __always_inline struct row_label *label_of(__u32 row)
{
	return element(&labels, row - settings.first_keyed_row);
}

/* When keys run out the call goes to its target's plain row, so it is still measured. */
static __always_inline __u32 row_of(const struct thread *thread, const struct row_key *key)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	__u32 *known = bpf_map_lookup_elem(&keyed_rows, key), row;
	struct row_label *label;
	struct given *given;

	if (known)
		return *known;
	if (settings.first_keyed_row + ONCE(status.rows) >= settings.rows)
		return plain_row(key->target);

	/* Two threads may each make a row for one key: the loader merges them. */
	row = fetch_add(&status.rows, 1) + settings.first_keyed_row;
	label = label_of(row);
	if (!label || row >= settings.rows)
		return plain_row(key->target);
	label->key = *key;
	current_comm(label->thread, thread->hit.in_interrupt);
	if (SPLITS_BY(PROCESS) && thread->hit.in_interrupt)
		current_comm(label->process, true);
	else if (SPLITS_BY(PROCESS))
		BPF_CORE_READ_STR_INTO(&label->process, task, group_leader, comm);
	if (SPLITS_BY(VALUE) && (given = element(&row_givens, row - settings.first_keyed_row)))
		bpf_probe_read_kernel(given, sizeof(*given),
				      scratch_given(thread, thread->found.at_end));
	if (settings.indirect)
		add_in_order(&label->written, 1);
	bpf_map_update_elem(&keyed_rows, key, &row, BPF_NOEXIST);
	return row;
}

GLOBAL int find_row(const struct thread *thread, __u32 target, __u32 parent)
{
	struct row_key key = { .target = target, .parent = settings.tree ? parent : NO_ROW };
	__u32 only = ONCE(control.split_target);

	if (!thread || thread->own || (!settings.tree && only != ALL_TARGETS && only != target))
		return plain_row(target);
	if (settings.splits && (settings.split_on_demand ? only == target : key.parent == NO_ROW))
		add_labels(thread, &key);
	if (settings.indirect && thread->hit.way) {
		key.caller = thread->hit.way;
		key.pid = thread->hit.level < LEVEL_KERNEL ? thread->pid : 0;
	}
	return remember_row(thread, row_of(thread, &key));
}

static __always_inline __u32 row_for(const struct thread *thread, __u32 target, __u32 parent)
{
	if (!settings.splits && !settings.tree)
		return plain_row(target);
	return shortcut_row(thread) ?: find_row(thread, target, parent);
}

static __always_inline void change_entered(__u32 row, __s64 change)
{
	struct row_counts *row_counts = element(&counts_by_row, row * settings.banks);

	if (row_counts)
		ADD(row_counts->entered, change);
}

static __always_inline void count_entry(__u32 row)
{
	change_entered(row, 1);
}

/* Acts on what a call's end has shown. Returns false if it does not count after all. */
GLOBAL int judge_end(struct thread *thread, struct frame *frame)
{
	const struct row_label *label = frame ? label_of(frame->row) : NULL;
	struct row_label *moved;
	struct row_key key;

	if (!thread || !frame)
		return false;
	if (thread->found.verdict != VERDICT_HOLDS) {
		count_left_out(thread->found.verdict == VERDICT_FAILS ? VERDICT_FAILS
								      : VERDICT_UNDECIDED);
		change_entered(frame->row, -1);
		thread->ended.valid = 0;
		return false;
	}
	frame->units = thread->found.units;
	if (!SPLITS_BY(VALUE) || !label || !label->key.labelled || frame->revived ||
	    label->key.values == thread->found.label)
		return true;
	key = label->key;
	key.values = thread->found.label;
	change_entered(frame->row, -1);
	frame->row = row_of(thread, &key);
	/* Its end may be in another thread. */
	if ((SPLITS_BY(THREAD) || SPLITS_BY(COMM)) && (moved = label_of(frame->row)))
		__builtin_memcpy(moved->thread, label->thread, sizeof(moved->thread));
	count_entry(frame->row);
	return true;
}

static __always_inline bool counts_in_the_end(struct thread *thread, struct frame *frame)
{
	if (!settings.keeps_givens || !frame->given)
		return true;
	recall(thread, frame->given, frame->site, how_it_ended(thread));
	return judge_end(thread, frame);
}

static __always_inline int close_bank(__u32 bank)
{
	struct cpu_state *cpu = element(&cpus, bpf_get_smp_processor_id());

	/* Or clang would drop the mask that the verifier needs. */
	asm volatile("" : "+r"(bank));
	if (cpu)
		add_in_order(&cpu->writers[bank & 1], -1);
	return 0;
}

/* Holding the old bank keeps the loader from swapping banks again during the move. */
GLOBAL int change_bank(struct cpu_state *cpu, __u32 old)
{
	asm volatile("" : "+r"(old));
	old &= 1;
	if (cpu) {
		add_in_order(&cpu->writers[old ^ 1], 1);
		add_in_order(&cpu->writers[old], -1);
	}
	return old ^ 1;
}

/* Returns a bank that the loader will not read before close_bank(). */
static __always_inline int open_bank(void)
{
	struct cpu_state *cpu = element(&cpus, bpf_get_smp_processor_id());
	__u32 bank = settings.banks > 1 ? ONCE(control.bank) & 1 : 0;

	if (!cpu)
		return bank;
	cpu->ended++;
	add_in_order(&cpu->writers[bank], 1);
	return settings.banks == 1 || bank == ONCE(control.bank) ? bank : change_bank(cpu, bank);
}

GLOBAL int new_chunk(__u32 *place)
{
	__u32 fresh, found;

	if (!place || ONCE(status.chunks) + 1 >= settings.chunks)
		return 0;
	fresh = fetch_add(&status.chunks, 1) + 1;
	if (fresh >= settings.chunks)
		return 0;
	found = COMPARE_AND_SWAP(place, 0, fresh);
	return found ? found : fresh;
}

/* Returns false if the value's bucket cannot be allocated. */
GLOBAL int add_value(__u32 index, __u64 value, __s64 nested, __s64 floor, __s64 probes)
{
	struct totals *sums = element(&totals, index);
	__u32 bucket = bucket_of(value), id;
	__u64 octave = bucket / OCTAVE_BUCKETS;
	struct chunk *chunk;

	asm volatile("" : "+r"(octave));
	if (!sums || octave >= OCTAVES)
		return false;
	id = sums->chunks[octave];
	if (!id)
		id = new_chunk(&sums->chunks[octave]);
	chunk = element(&chunks, id);
	if (!id || !chunk)
		return false;
	totals_add(sums, chunk, bucket, (struct sample){ value, nested, floor, probes }, raise_to);
	return true;
}
