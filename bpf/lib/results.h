/* Rows and their histograms. The loader reads one bank while handlers write to the other. */
#pragma once

#include "atomics.h"

static __always_inline __u32 plain_row(__u32 target)
{
	return target * settings.shards + (bpf_get_smp_processor_id() & (settings.shards - 1));
}

static __always_inline void add_labels(const struct thread *thread, struct row_key *key)
{
	key->labelled = true;
	if (SPLITS_BY(THREAD) || SPLITS_BY(PROCESS) ||
	    (SPLITS_BY(CALLER) && thread->hit.level < LEVEL_KERNEL))
		key->pid = thread->pid;
	if (SPLITS_BY(THREAD))
		key->tid = thread->tid;
	if (SPLITS_BY(CPU))
		key->cpu = bpf_get_smp_processor_id();
	if (SPLITS_BY(CGROUP))
		key->cgroup = bpf_get_current_cgroup_id();
	if (SPLITS_BY(CALLER))
		key->caller = thread->hit.returns_to;
}

/* When keys run out the call goes to its target's plain row, so it is still measured. */
GLOBAL int find_row(const struct thread *thread, __u32 target, __u32 parent)
{
	struct task_struct *task = (void *)bpf_get_current_task();
	__u32 *known, row, only = ONCE(control.split_target);
	struct row_key key = { .target = target, .parent = settings.tree ? parent : NO_ROW };
	struct row_label *label;

	if (!thread || thread->own || (!settings.tree && only != ALL_TARGETS && only != target))
		return plain_row(target);
	if (settings.splits && (settings.split_on_demand ? only == target : key.parent == NO_ROW))
		add_labels(thread, &key);
	known = bpf_map_lookup_elem(&keyed_rows, &key);
	if (known)
		return *known;
	if (settings.first_keyed_row + ONCE(status.rows) >= settings.rows)
		return plain_row(target);

	/* Two threads may each make a row for one key: the loader merges them. */
	row = fetch_add(&status.rows, 1);
	label = element(&labels, row);
	row += settings.first_keyed_row;
	if (!label || row >= settings.rows)
		return plain_row(target);
	label->key = key;
	bpf_get_current_comm(label->thread, sizeof(label->thread));
	if (SPLITS_BY(PROCESS))
		BPF_CORE_READ_STR_INTO(&label->process, task, group_leader, comm);
	bpf_map_update_elem(&keyed_rows, &key, &row, BPF_NOEXIST);
	return row;
}

static __always_inline __u32 row_for(const struct thread *thread, __u32 target, __u32 parent)
{
	return settings.splits || settings.tree ? find_row(thread, target, parent)
						: plain_row(target);
}

static __always_inline void count_entry(__u32 row)
{
	struct tally *tally = element(&tallies, row * settings.banks);

	if (tally)
		ADD(tally->entered, 1);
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

/* Returns a bank that the loader will not read before close_bank(). */
GLOBAL int open_bank(void)
{
	struct cpu_state *cpu = element(&cpus, bpf_get_smp_processor_id());
	__u32 bank = ONCE(control.bank) & 1;

	if (!cpu)
		return bank;
	cpu->ended++;
	add_in_order(&cpu->writers[bank], 1);
	if (bank == ONCE(control.bank))
		return bank;
	/* Holding the old bank keeps the loader from turning again while this moves over. */
	add_in_order(&cpu->writers[bank ^ 1], 1);
	add_in_order(&cpu->writers[bank], -1);
	return bank ^ 1;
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

/* Returns false if there is no room for the value's bucket. */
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
