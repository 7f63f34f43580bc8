/* Adds samples up, and merges the sums. */
#include "profile/sampling.h"

#include <libiberty/hashtab.h>

#include "support/text.h"

enum {
	MOST_STACKS = 1 << 16 /* beyond which one keeps only its innermost frame */
};

static char *copy(const char *text)
{
	return text ? xstrdup(text) : NULL;
}

static hashval_t hash_function(const void *function)
{
	return htab_hash_string(((const struct sampled_function *)function)->name);
}

static int same_function(const void *left, const void *right)
{
	const struct sampled_function *a = left, *b = right;

	/* Hosts keep one program in different folders. */
	return a->inlined == b->inlined && !strcmp(a->name, b->name) &&
	       !strcmp(lbasename(a->object), lbasename(b->object));
}

static hashval_t hash_stack(const void *pointer)
{
	const struct sampled_stack *stack = pointer;

	return iterative_hash(stack->frames, stack->count * sizeof(void *), stack->state);
}

static int same_stack(const void *left, const void *right)
{
	const struct sampled_stack *a = left, *b = right;

	return a->state == b->state && a->count == b->count &&
	       !memcmp(a->frames, b->frames, a->count * sizeof(void *));
}

static void free_function(void *pointer)
{
	struct sampled_function *function = pointer;

	EACH (line, function->lines) {
		free(line->file);
		free(line->source);
	}
	free(function->lines.at);
	free(function->name);
	free(function->object);
	free(function->file);
	free(function);
}

struct sampling *sampling_new(const char *event, const char *scope)
{
	struct sampling *sampling = xmalloc(sizeof(*sampling));

	*sampling =
		(struct sampling){ copy(event), copy(scope),
				   .function_index = htab_create(0, hash_function, same_function,
								 free_function),
				   .stack_index = htab_create(0, hash_stack, same_stack, free) };
	return sampling;
}

void sampling_free(struct sampling *sampling)
{
	if (!sampling)
		return;
	htab_delete(sampling->function_index);
	htab_delete(sampling->stack_index);
	free(sampling->functions.at);
	free(sampling->stacks.at);
	free(sampling->event);
	free(sampling->scope);
	free(sampling);
}

struct sampled_function *sampling_function(struct sampling *sampling,
					   const struct sampled_function *like)
{
	void **slot = htab_find_slot(sampling->function_index, like, INSERT);
	struct sampled_function *function = *slot;

	if (!function) {
		function = *slot = *APPEND(sampling->functions, xmalloc(sizeof(*function)));
		*function = (struct sampled_function){ xstrdup(like->name), xstrdup(like->object),
						       .inlined = like->inlined,
						       .kernel = like->kernel, .calls = -1 };
	}
	if (!function->file && like->file) {
		function->file = xstrdup(like->file);
		function->line = like->line;
	}
	if (!function->address) {
		function->handle = like->handle;
		function->address = like->address;
	}
	function->annotated |= like->annotated;
	return function;
}

/* Lines of the function's own file come first, and offsets last. */
static int compare_lines(const struct sampled_function *function, const struct sampled_line *a,
			 const struct sampled_line *b)
{
	int by_file = strcmp(a->file, b->file);
	const char *own = function->file ?: "";

	if (!a->line != !b->line)
		return a->line ? -1 : 1;
	if (by_file)
		return !strcmp(a->file, own) ? -1 : !strcmp(b->file, own) ? 1 : by_file;
	return COMPARE(a->line, b->line) ?: COMPARE(a->offset, b->offset);
}

struct sampled_line *sampled_line(struct sampled_function *function,
				  const struct sampled_line *like)
{
	size_t low = 0, high = function->lines.count;

	while (low < high) {
		size_t middle = (low + high) / 2;

		if (compare_lines(function, &function->lines.at[middle], like) < 0)
			low = middle + 1;
		else
			high = middle;
	}
	if (low == function->lines.count ||
	    compare_lines(function, &function->lines.at[low], like)) {
		APPEND(function->lines, {});
		memmove(&function->lines.at[low + 1], &function->lines.at[low],
			(function->lines.count - 1 - low) * sizeof(*like));
		function->lines.at[low] = (struct sampled_line){ xstrdup(like->file), like->line,
								 like->offset, like->size };
	}
	struct sampled_line *line = &function->lines.at[low];

	line->source = line->source ?: copy(like->source);
	return line;
}

void sampling_add_stack(struct sampling *sampling, enum state state, uint64_t amount,
			struct sampled_function *const *frames, size_t count)
{
	SCOPED struct sampled_stack *key = xmalloc(sizeof(*key) + count * sizeof(void *));

	*key = (struct sampled_stack){ state, 0, count };
	memcpy(key->frames, frames, count * sizeof(void *));
	if (count > 1 && sampling->stacks.count >= MOST_STACKS &&
	    !htab_find(sampling->stack_index, key)) {
		key->frames[1] = sampling_function(
			sampling,
			&(struct sampled_function){ .name = "[other stacks]", .object = "" });
		key->count = 2;
	}
	void **slot = htab_find_slot(sampling->stack_index, key, INSERT);

	if (!*slot) {
		*slot = *APPEND(sampling->stacks, key);
		key = NULL;
	}
	((struct sampled_stack *)*slot)->amount += amount;
}

static void add_to_line(struct sampled_function *function, const struct sampled_frame *const *frame,
			bool innermost, uint64_t amount)
{
	struct sampled_line *line = sampled_line(function, &(*frame)->line);

	line->amount += amount;
	line->self += innermost ? amount : 0;
	if (!innermost && !line->line && !frame[-1]->function.kernel && line->source &&
	    !strcmp(line->source, PLAIN_CALL))
		line->source =
			reconcat(line->source, line->source, " ", frame[-1]->function.name, NULL);
}

/* In recursion only the innermost call gets the amount, so that the lines add up to the whole. */
void sampling_add(struct sampling *sampling, enum state state, uint64_t amount,
		  const sampled_frames_t *frames)
{
	SCOPED struct sampled_function **functions = xcalloc(frames->count, sizeof(void *));
	bool runs = state == RUNNING;

	sampling->additions++;
	sampling->samples += runs;
	*(runs ? &sampling->total : &sampling->blocked) += amount;
	for (size_t i = 0; i < frames->count; i++) {
		struct sampled_function *function = functions[i] =
			sampling_function(sampling, &frames->at[i]->function);

		if (function->last_seen == sampling->additions)
			continue;
		*(runs ? &function->total : &function->blocked) += amount;
		function->last_seen = sampling->additions;
		function->self += runs && !i ? amount : 0;
		if (frames->at[i]->line.file && (runs || !sampling->event))
			add_to_line(function, &frames->at[i], !i, amount);
	}
	if (!runs)
		sampled_owner(functions, frames->count)->self_blocked += amount;
	sampling_add_stack(sampling, state, amount, functions, frames->count);
}

struct sampled_function *sampling_add_function(struct sampling *sampling,
					       const struct sampled_function *from)
{
	struct sampled_function *into = sampling_function(sampling, from);

	into->self += from->self;
	into->total += from->total;
	into->blocked += from->blocked;
	into->self_blocked += from->self_blocked;
	if (from->calls >= 0)
		into->calls = (into->calls < 0 ? 0 : into->calls) + from->calls;
	EACH (line, from->lines) {
		struct sampled_line *sum = sampled_line(into, line);

		sum->amount += line->amount;
		sum->self += line->self;
	}
	return into;
}

void sampling_merge(struct sampling *into, const struct sampling *from)
{
	into->samples += from->samples;
	into->total += from->total;
	into->blocked += from->blocked;
	into->idle_threads += from->idle_threads;
	EACH (function, from->functions)
		sampling_add_function(into, *function);
	EACH (stack, from->stacks) {
		SCOPED struct sampled_function **frames = xcalloc((*stack)->count, sizeof(void *));

		for (size_t i = 0; i < (*stack)->count; i++)
			frames[i] = sampling_function(into, (*stack)->frames[i]);
		sampling_add_stack(into, (*stack)->state, (*stack)->amount, frames,
				   (*stack)->count);
	}
}

static int compare_functions(const void *left, const void *right)
{
	const struct sampled_function *a = *(struct sampled_function *const *)left,
				      *b = *(struct sampled_function *const *)right;
	int order = COMPARE(b->self, a->self) ?: COMPARE(b->total, a->total);

	order = order ?: strcmp(a->name, b->name);
	order = order ?: strcmp(a->object, b->object);
	return order ?: a->inlined - b->inlined;
}

static int compare_stacks(const void *left, const void *right)
{
	const struct sampled_stack *a = *(struct sampled_stack *const *)left,
				   *b = *(struct sampled_stack *const *)right;
	int order = COMPARE(a->state, b->state) ?: COMPARE(b->amount, a->amount);

	for (size_t i = 0; !order && i < a->count && i < b->count; i++)
		order = COMPARE(a->frames[i]->index, b->frames[i]->index);
	return order ?: COMPARE(a->count, b->count);
}

void sampling_tidy(struct sampling *sampling)
{
	SORT(sampling->functions, compare_functions);
	for (size_t i = 0; i < sampling->functions.count; i++)
		sampling->functions.at[i]->index = i;
	SORT(sampling->stacks, compare_stacks);
}

uint64_t sampled_whole(const struct sampling *sampling, const struct sampled_function *function)
{
	return function->total + (sampling->event ? 0 : function->blocked);
}

bool sampled_is_own(const struct sampled_function *function)
{
	static const char *const libraries[] = { "/usr/lib*.so*", "/lib*.so*", "\\[*",
						 "unknown",	  "",	       NULL };
	static const char *const sources[] = { "/usr/include/*", "/usr/lib/*",
					       "/usr/share/go*", "/usr/local/go/*",
					       "/usr/src/rust*", "/rustc/*",
					       "/rust/deps/*",	 "/build/rustc*",
					       "/cargo/*",	 NULL };

	return !function->kernel && sampled_has_name(function) &&
	       strcmp(function->name, "_start") != 0 && !starts_with(function->name, "runtime.") &&
	       !is_listed(function->object, libraries) && !is_listed(function->file ?: "", sources);
}

/* Its own, another library's, the C library's or the kernel's. */
static int distance_from_user(const struct sampled_function *function)
{
	static const char *const basics[] = { "*/libc.so*",	"*/libm.so*", "*/libstdc++.so*",
					      "*/libgcc_s.so*", "*/ld-*",     NULL };

	if (function->kernel)
		return 4;
	if (*function->name == '[' || !strcmp(function->name, "_start"))
		return 3;
	return sampled_is_own(function) ? 0 : is_listed(function->object, basics) ? 2 : 1;
}

struct sampled_function *sampled_owner(struct sampled_function *const *frames, size_t count)
{
	struct sampled_function *owner = frames[0];
	int least = distance_from_user(owner);

	for (size_t i = 1; least && i < count; i++) {
		if (distance_from_user(frames[i]) < least)
			least = distance_from_user(owner = frames[i]);
	}
	return owner;
}

bool sampling_annotates(const struct sampling *sampling)
{
	EACH (function, sampling->functions)
		if ((*function)->annotated)
			return true;
	return false;
}
