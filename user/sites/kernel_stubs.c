/* Chooses the kernel functions that calibration probes. */
#include "sites/kernel_stubs.h"

#include <sys/syscall.h>

#include "binary/cfi.h"
#include "binary/kallsyms.h"
#include "binary/kernel_code.h"
#include "sites/entry.h"
#include "sites/kernel_sites.h"
#include "support/diag.h"

#ifdef __x86_64__
#define STUB(name) SYS_##name, "__x64_sys_" #name
#else
#define STUB(name) SYS_##name, "__arm64_sys_" #name
#endif

static const struct {
	long call;
	const char *name;
} stubs[] = {
	[TRAP_FENTRY] = { STUB(sched_get_priority_min) },
	[TRAP_KPROBE] = { STUB(sched_get_priority_max) },
	[TRAP_KERNEL_SITE] = { STUB(sched_getscheduler) },
	[TRAPS] = { STUB(sched_getparam) },
};

long kernel_stub_call(enum trap trap)
{
	return stubs[trap].call;
}

const char *kernel_stub_name(enum trap trap)
{
	return stubs[trap].name;
}

/* A span of two instructions. */
static bool place_inside(struct target *target, const struct symbol *symbol)
{
	struct function_code code = { .object = target->object = kernel_object() };

	code_add(&code, function_range(code.object, symbol->address), true, false);
	const struct insn *first = code.decoded ? entry_choose(&code, code.pieces.at) : NULL;
	bool placed = first && first->flow == FLOW_NEXT;

	if (placed) {
		APPEND(target->sites, { first->address, .site.flags = SITE_SPAN | SITE_ENTER });
		APPEND(target->sites, { insn_end(first), .site.flags = SITE_SPAN | SITE_LEAVE });
	}
	code_free(&code);
	return placed && !kernel_adopt(target);
}

/* Both ends are on one tracepoint, whose programs run in the order in which they were attached. */
static void place_on_tracepoint(struct target *target)
{
	static const unsigned ends[] = { SITE_ENTER, SITE_CLOSE };

	*target = (struct target){ .name = xstrdup("task_rename"), .named = true, .span = true };
	for (size_t i = 0; i < ARRAY_SIZE(ends); i++) {
		APPEND(target->tracepoints, xstrdup("task:task_rename"));
		APPEND(target->sites, { .site = { .flags = SITE_KERNEL | SITE_SPAN | ends[i],
						  .trap = TRAP_TRACEPOINT } });
	}
}

int kernel_stub_target(enum trap trap, struct target *target)
{
	if (trap == TRAP_TRACEPOINT) {
		place_on_tracepoint(target);
		return 0;
	}
	const char *name = stubs[trap].name;
	const struct symbol *symbol = symbols_named(kernel_symbols(), name);

	*target = (struct target){ .name = xstrdup(name), .symbol = name, .named = true };
	if (!symbol ||
	    (trap == TRAP_KERNEL_SITE
		     ? !place_inside(target, symbol)
		     : !!kernel_place(target, symbol, &(symbol_list_t){ &symbol, 1, 1 })))
		return fail("cannot calibrate: the kernel has no %s to probe", name);
	return 0;
}
