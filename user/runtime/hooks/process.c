/* What the runtime knows of its process. */
#include <sys/prctl.h>

#include "runtime/hooks/internal.h"

struct process process;

/* Twice the size, as the runtime itself is aligned only to a page. */
static bool room_for_unjumped[2 * HOOK_POSITIONS];

static bool needs_care(const struct hook_plan *plan)
{
	return plan->values > 1 || plan->minimum[0] || plan->skip || plan->limit || plan->records ||
	       plan->patterns || plan->raw || plan->given_size || plan->reads_memory;
}

bool process_join(struct hooks *hooks, uint32_t *number)
{
	int clock = PR_TSC_ENABLE;

	SYS(prctl, PR_GET_TSC, (long)&clock);
	if (SYS(madvise, (long)number, 1, MADV_WIPEONFORK) || clock != PR_TSC_ENABLE)
		return false;
	process.number = number;
	*number = process.first_number = FETCH_ADD(hooks->serial, 1) + 1;
	SYS(prctl, PR_GET_NAME, (long)process.comm);
	process.hooks = hooks;
	process.plan = hooks->plan;
	process.sites = shared(process.plan.sites);
	process.unjumped = room_for_unjumped + -(uintptr_t)room_for_unjumped % HOOK_POSITIONS;
	__builtin_memset(process.unjumped, true, HOOK_POSITIONS);
	process.careful = needs_care(&process.plan);
	gates[GATE_PLAIN] = gates[GATE_SERVICE] = plain_gate;
	gates[GATE_ENTRY] = process.careful ? careful_entry_gate : entry_gate;
	gates[GATE_EXIT] = process.careful ? plain_gate : exit_gate;
	return true;
}

/* funcstat checks that the address is in that file's code. */
void process_name_caller(struct hook_row *row)
{
	row->caller_at = UINT64_MAX;
	for (const struct hook_loaded *loaded = process.files; loaded && loaded->file; loaded++) {
		if (loaded->bias <= row->caller && row->caller - loaded->bias < row->caller_at) {
			row->caller_at = row->caller - loaded->bias;
			row->caller_file = loaded->file;
		}
	}
}
