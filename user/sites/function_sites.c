/* Turns a function's entries and exits into sites. */
#include "sites/function_sites.h"

#include <string.h>

#include "binary/cfi.h"
#include "sites/entry.h"
#include "support/text.h"

static struct probe_site *site_on(struct target *target, const struct insn *insn)
{
	EACH (known, target->sites)
		if (known->address == insn->address && known->site.trap != TRAP_URETPROBE)
			return known;
	return APPEND(target->sites,
		      { .address = insn->address,
			.site.trap = insn->emulated ? TRAP_EMULATED : TRAP_STEPPED });
}

static const char *place_entry(struct target *target, const struct function_code *code,
			       const struct piece *piece)
{
	const struct insn *insn = entry_choose(code, piece);

	if (!insn)
		return "the kernel cannot probe its first instruction";
	struct site *site = &site_on(target, insn)->site;

	APPEND(target->entries, piece->body.range.start);
	site->flags |= SITE_ENTER | (piece->part ? SITE_PART : 0) |
		       (insn_jumps(insn) && insn->emulated ? SITE_ON_JUMP : 0);
	site->passed = insn - piece->body.insns.at;
	for (const struct insn *passed = piece->body.insns.at; passed < insn; passed++) {
		site->pushed += passed->pushes;
		site_on(target, insn)->comes_late |= !passed->keeps_values;
		target->starts_late |= passed->repeats;
	}
	if (target->uretprobe && site->pushed)
		return "a uretprobe cannot go where it has saved the flags. Try --return sites";
	if (target->uretprobe) {
		site->flags |= SITE_HIJACKED;
		APPEND(target->sites,
		       { insn->address, .site = { .flags = SITE_LEAVE, .trap = TRAP_URETPROBE } });
	}
	return NULL;
}

void site_mark_tail_call(struct probe_site *site, const struct code_exit *exit)
{
	site->site.flags |= SITE_CUT;
	site->to = exit->to;
	site->slot = exit->slot;
}

static const char *place_exit(struct target *target, const struct code_exit *exit)
{
	target->tail_calls |= exit->kind == EXIT_TAIL_CALL;
	if (exit->kind != EXIT_LOOP && target->uretprobe)
		return NULL;
	if (!exit->insn->probeable)
		return "the kernel cannot probe one of its exits";
	struct probe_site *site = site_on(target, exit->insn);

	site->site.flags |= exit->kind == EXIT_LOOP ? SITE_AGAIN : SITE_LEAVE;
	site->site.guard = exit->guard;
	if (exit->kind == EXIT_TAIL_CALL)
		site_mark_tail_call(site, exit);
	return NULL;
}

/* Go's assembly functions need not keep the goroutine in its register. */
static bool follows_goroutine(const struct target *target)
{
	return target->object->go && !strstr(target->symbol, ".abi0") &&
	       strchr(target->symbol, '.');
}

const char *sites_place_exits(struct target *target, const struct function_code *code)
{
	code_exits_t exits = exits_find(code);
	const char *problem = NULL;

	EACH (exit, exits)
		problem = problem ?: place_exit(target, exit);
	free(exits.at);
	EACH (site, target->sites)
		site->site.flags |= follows_goroutine(target) ? SITE_GO : 0;
	return problem;
}

const char *sites_place(struct target *target, const struct function_code *code, bool uretprobe)
{
	const char *problem = NULL;

	target->uretprobe = uretprobe;
	if (!code->decoded && !uretprobe)
		return "its code does not decode, so its exits are unknown. If nothing unwinds "
		       "through it, try --return uretprobe";
	EACH (piece, code->pieces)
		if (piece->entry && !problem)
			problem = place_entry(target, code, piece);
	return problem ?: sites_place_exits(target, code);
}

static void watch(struct target *target, const char *const names[], struct site what)
{
	EACH (symbol, object_symbols(target->object)->all) {
		struct function_code code = { .object = target->object };

		if (!is_listed(symbol->name, names))
			continue;
		code_add(&code, function_range(target->object, symbol->address), true, false);
		const struct insn *insn = entry_choose(&code, code.pieces.at);
		struct probe_site *site = insn ? site_on(target, insn) : NULL;

		if (site) {
			site->site.flags |= what.flags;
			site->site.go_event = what.go_event;
		}
		code_free(&code);
	}
}

void sites_watch_scheduler(struct target *target, bool with_waits)
{
	static const char *const names[][5] = {
		[GO_SWITCHES] = { "runtime.coroswitch_m" },
		[GO_RUNS] = { "runtime.execute" },
		[GO_YIELDS] = { "runtime.goschedImpl", "runtime.preemptPark",
				"runtime.exitsyscall0", "runtime.exitsyscallNoP" },
		[GO_READIES] = { "runtime.ready" },
		[GO_PARKS] = { "runtime.gopark" },
	};

	for (int event = 0; event <= (with_waits ? GO_PARKS : GO_RUNS); event++)
		watch(target, names[event],
		      (struct site){ .flags = SITE_RESCHEDULE, .go_event = event });
}

void sites_watch_cgo(struct target *target)
{
	watch(target, (const char *[]){ "runtime.cgocall", NULL },
	      (struct site){ .flags = SITE_CGO });
}
