/*
 * Begin and end. The instructions between a region's two readings never vary, so calibration takes
 * them out exactly. A nested region is read twice more, around its bookkeeping, for the same end.
 */
#include "runtime/libfuncstat/internal.h"

uintptr_t mark_key;

static inline uint32_t generation_now(void)
{
	return LOAD(arena->owner) & FUTEX_TID_MASK ? LOAD(arena->generation) : 0;
}

static inline uint32_t known_row(const struct thread *thread, const struct funcstat_region *region)
{
	return thread->rows[__atomic_load_n(&region->id, __ATOMIC_RELAXED) % REGION_IDS];
}

/* Takes all that has passed since `before`, less `kept`, out of the innermost open region. */
static inline void discount(struct thread *thread, const struct reading *before,
			    const int64_t *kept)
{
	struct open_region *outer = &thread->open[thread->depth - 1];

	read_inward(thread, &thread->after);
	outer->start.valid &= before->valid & thread->after.valid;
	for (uint32_t v = 0; v < thread->values; v++)
		outer->overhead[v] += (int64_t)(thread->after.values[v] - before->values[v]) -
				      kept[v] + thread->residue[v];
}

static inline void admit(struct thread *thread, struct open_region *open, uint32_t row)
{
	const struct open_region *around = thread->depth ? &thread->open[thread->depth - 1] : NULL;

	open->nesting = around ? around->nesting : 0;
	open->inside = row & ROW_INSIDE || (open->nesting && traces_trees(thread));
	open->row = row & ~ROW_INSIDE;
	if (around && given_plan->tree && !traces_trees(thread))
		open->row = row_under(thread, around->row, open->row);
	count_entry(thread, open);
}

static inline void open_region(struct thread *thread, const struct funcstat_region *region,
			       uint32_t row, const struct reading *before)
{
	struct open_region *open = &thread->open[thread->depth];

	admit(thread, open, row);
	if (thread->depth++)
		open->before = *before;
	open->region = region;
	open->key = mark_key;
	open->unseen = (struct unseen_work){};
	for (uint32_t v = 0; v < thread->values; v++)
		open->nested[v] = open->overhead[v] = 0;
	read_inward(thread, &open->start);
}

static __attribute__((noinline)) void refuse_deep(struct thread *thread, uint32_t row)
{
	struct open_region refused = { .start = thread->first };

	thread->excess++;
	admit(thread, &refused, row);
	if (refused.counted)
		count_loss(thread, &refused, REASON_TOO_DEEP);
}

static inline void begin(struct funcstat_region *region)
{
	static const int64_t nothing[MAX_VALUES];
	uint32_t generation = generation_now();
	struct thread *thread = current;

	if (!thread || thread->generation != generation || !generation)
		thread = thread_renew(generation);
	if (!thread || !thread->wanted || known_row(thread, region) == ROW_UNWANTED)
		return;
	if (thread->calibrated_on != thread->counters.current && !thread->depth &&
	    !thread->calibrating)
		thread_calibrate(thread);
	if (thread->depth)
		read_outward(thread, &thread->first);
	uint32_t row = known_row(thread, region) ?: row_for(thread, region);

	if (row & ROW_INSIDE && !thread->depth)
		return;
	if (row != ROW_UNWANTED && thread->depth < REGION_DEPTH) {
		open_region(thread, region, row, &thread->first);
	} else if (thread->depth) {
		if (row != ROW_UNWANTED)
			refuse_deep(thread, row);
		discount(thread, &thread->first, nothing);
	}
}

void(funcstat_begin)(struct funcstat_region *region)
{
	if (busy) {
		if (generation_now() & 1)
			FETCH_ADD(arena->progress.nameless, 1);
		return;
	}
	set_busy(true);
	begin(region);
	set_busy(false);
}

static inline void settle(struct thread *thread, const struct open_region *open,
			  const struct reading *now)
{
	struct call_record *pass = &thread->last;

	pass->start = open->start.values[0];
	pass->end = now->values[0];
	pass->valid = open->start.valid & now->valid;
	if (pass->valid > 1 && now->lag != open->start.lag)
		pass->valid = 1;
	for (uint32_t v = 0; v < thread->values; v++) {
		int64_t value = (int64_t)(now->values[v] - open->start.values[v]);

		pass->values[v] = thread->subtract
					  ? net_value(value, thread->floor[v], open->overhead[v])
					  : net_value(value, 0, 0);
	}
}

static inline void close_region(struct thread *thread, uint32_t depth, const struct reading *now)
{
	const struct open_region *open = &thread->open[depth];

	while (--thread->depth > depth)
		if (thread->open[thread->depth].counted)
			count_loss(thread, &thread->open[thread->depth], REASON_UNWOUND);
	settle(thread, open, now);
	bool counted = open->counted && count_pass(thread, open);

	if (!depth)
		return;
	struct open_region *outer = &thread->open[depth - 1];

	outer->unseen.passes += open->unseen.passes + 1;
	outer->unseen.ways += open->unseen.ways;
	for (uint32_t v = 0; v < thread->values; v++)
		outer->nested[v] += counted ? (int64_t)thread->last.values[v] : open->nested[v];
	discount(thread, &open->before, (const int64_t *)thread->last.values);
}

static inline bool is_ended_by(const struct open_region *open, const struct funcstat_region *region)
{
	return open->region == region && (!open->key || open->key == mark_key);
}

static inline void end(struct thread *thread, struct funcstat_region *region)
{
	if (!thread->depth || known_row(thread, region) == ROW_UNWANTED)
		return;
	read_outward(thread, &thread->first);
	uint32_t depth = thread->depth;

	while (depth && !is_ended_by(&thread->open[depth - 1], region))
		depth--;
	if (thread->excess)
		thread->excess--;
	else if (depth) /* if not, it began while regions were dormant */
		close_region(thread, depth - 1, &thread->first);
}

static __attribute__((noinline)) void end_guarded(struct funcstat_region *region)
{
	if (busy)
		return;
	set_busy(true);
	if (current) {
		end(current, region);
		/* While regions are dormant only ends come here, so this is when counters are
		 * closed. */
		if (current->generation != generation_now() || !current->generation)
			thread_renew(0);
	}
	set_busy(false);
}

void funcstat_end(struct funcstat_region *region)
{
	if (__builtin_expect(!!current, 0))
		end_guarded(region);
}

uint64_t funcstat_value(int event)
{
	uint64_t value = FUNCSTAT_UNKNOWN;

	if (busy || event < 0 || event >= MAX_VALUES)
		return value;
	set_busy(true);
	if (current && current->last.valid >> event & 1)
		value = current->last.values[event];
	set_busy(false);
	return value;
}
