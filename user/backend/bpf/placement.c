/* Decides how a function's return is caught, and gives the function its probes. */
#include "backend/bpf/placement.h"

#include "binary/cfi.h"
#include "sites/function_sites.h"
#include "sites/safety.h"

/* On arm64 the kernel emulates a return, so a probe on it costs no more than a uretprobe. */
bool placement_allows_uretprobes(const struct scope *scope)
{
	bool allows = scope->confined && CALL_PUSHES > 0;

	/* A uretprobe would hide a call's callers in a core dump. */
	EACH (program, *scope->programs)
		allows = allows && !program_may_dump_core(program) && program_is_plain(program);
	return allows;
}

static bool uretprobe_is_safe(const struct probes *probes, const struct function_code *code)
{
	EACH (program, *probes->scope->programs)
		if (!program_has(program, code->object))
			return false;
	return probes->allows_uretprobes && !code->exits_wanted && function_is_closed(code);
}

const char *placement_place(void *self, struct target *target, const struct function_code *code)
{
	const struct probes *probes = self;
	enum return_mode returns = probes->scope->returns;

	if (!target->object)
		return NULL;
	if (returns == RETURN_URETPROBE && target->object->go)
		return "a uretprobe would crash a Go program. Leave --return out";
	return sites_place(target, code,
			   returns == RETURN_URETPROBE ||
				   (returns == RETURN_AUTO && uretprobe_is_safe(probes, code)));
}

const char *placement_place_exits(void *self, struct target *target,
				  const struct function_code *code)
{
	(void)self;
	return sites_place_exits(target, code);
}
