/* Unwinds and symbolizes stacks and locks, with a cache of the results. */
#include "backend/bpf/stack_names.h"

#include <inttypes.h>
#include <libiberty/hashtab.h>
#include <libiberty/splay-tree.h>
#include <sys/param.h>

#include "binary/cfi.h"

enum {
	MOST_STACKS = 1 << 15,
	SETS = 1 << 12,
	WAYS = 4
};

/* A copy with these registers and these return addresses unwinds to that stack. */
struct remembered {
	uint64_t key;
	struct stack_word *returns;
	size_t count;
	const struct named_stack *stack;
};

struct stack_names {
	struct unwinder *unwinder;
	struct symbolizer *symbolizer;
	htab_t all, lock_names;
	splay_tree locks; /* their names, by a hash of process and address */
	size_t lock_count;
	struct remembered recent[SETS][WAYS];
	unsigned turn;
};

static hashval_t hash_stack(const void *pointer)
{
	hashval_t hash = 0;

	EACH (frame, ((const struct named_stack *)pointer)->frames)
		hash = hash * 31 + htab_hash_string(*frame);
	return hash;
}

static int same_stack(const void *a, const void *b)
{
	return !named_stack_compare(a, b) && ((const struct named_stack *)a)->in_probe ==
						     ((const struct named_stack *)b)->in_probe;
}

static void free_stack(void *stack)
{
	strings_free(&((struct named_stack *)stack)->frames);
	free(stack);
}

struct stack_names *stack_names_new(struct unwinder *unwinder, struct symbolizer *symbolizer)
{
	struct stack_names *names = xcalloc(1, sizeof(*names));

	names->unwinder = unwinder;
	names->symbolizer = symbolizer;
	names->lock_names = htab_create(SETS, htab_hash_string, htab_eq_string, free);
	names->locks = splay_tree_new(splay_tree_compare_pointers, NULL, NULL);
	names->all = htab_create(SETS, hash_stack, same_stack, free_stack);
	return names;
}

void stack_names_free(struct stack_names *names)
{
	if (!names)
		return;
	for (int i = 0; i < SETS * WAYS; i++)
		free(names->recent[i / WAYS][i % WAYS].returns);
	htab_delete(names->all);
	htab_delete(names->lock_names);
	splay_tree_delete(names->locks);
	free(names);
}

static const struct named_stack *intern(struct stack_names *names, const struct unwound *unwound)
{
	struct named_stack stack = { .kernel = unwound->kernel, .in_probe = unwound->in_probe };

	EACH (frame, unwound->frames) {
		struct location place = *frame;

		if (place.object && !place.symbol)
			place.symbol = function_at(place.object, place.address);
		APPEND(stack.frames, location_name(&place));
	}
	void **slot = htab_find_slot(names->all, &stack,
				     htab_elements(names->all) < MOST_STACKS ? INSERT : NO_INSERT);

	if (slot && !*slot)
		return *slot = xmemdup(&stack, sizeof(stack), sizeof(stack));
	strings_free(&stack.frames);
	return slot ? *slot : NULL;
}

static uint64_t key_of(pid_t pid, const struct stack_copy *copy)
{
	uint64_t key = scramble(
		scramble(scramble(scramble(copy->limit ^ pid) ^ copy->ip) ^ copy->sp) ^ copy->lr);

	for (int i = 0; i < copy->kernel_size / (int)sizeof(*copy->kernel); i++)
		key = scramble(key ^ copy->kernel[i]);
	return key;
}

const struct named_stack *stack_name(struct stack_names *names, pid_t pid,
				     const struct stack_copy *copy)
{
	uint64_t key = key_of(pid, copy);
	struct remembered *set = names->recent[key % SETS];

	for (const struct remembered *known = set; known < set + WAYS; known++)
		if (known->key == key && stack_has(copy, known->returns, known->count))
			return known->stack;
	const struct unwound *unwound = unwind(names->unwinder, pid, copy);
	struct remembered *fresh = &set[names->turn++ % WAYS];
	size_t size = unwound->returns.count * sizeof(*fresh->returns);

	free(fresh->returns);
	*fresh = (struct remembered){ key, size ? xmemdup(unwound->returns.at, size, size) : NULL,
				      unwound->returns.count, intern(names, unwound) };
	return fresh->stack;
}

const char *lock_name(struct stack_names *names, pid_t pid, uint64_t address)
{
	uint64_t key = scramble(address) + pid;
	splay_tree_node known = splay_tree_lookup(names->locks, key);

	if (known || names->lock_count >= MOST_STACKS)
		return known ? (const char *)known->value : NULL;
	SCOPED char *name = symbolizer_name(names->symbolizer, pid, address)
				    ?: formatted("0x%" PRIx64, address);
	void **slot = htab_find_slot(names->lock_names, name, INSERT);

	*slot = *slot ?: xstrdup(name);
	names->lock_count++;
	splay_tree_insert(names->locks, key, (splay_tree_value)*slot);
	return *slot;
}
