/* Writes a target's sites into the BPF maps. */
#include "backend/bpf/targets.h"

#include "backend/bpf/calibration.h"
#include "backend/bpf/features.h"
#include "backend/bpf/formulas.h"
#include "backend/subjects.h"
#include "binary/cfi.h"

#include <sys/param.h>

struct probed *probed_new(struct probes *probes, const struct target *target)
{
	if (probes->targets == probes->most_targets ||
	    probes->site_count + target->sites.count > probes->most_sites)
		return NULL;
	struct probed *probed = &probes->probed[probes->targets];

	*probed = (struct probed){
		.subject = subject_of_target(target, probes->targets++),
		.placed.object = target->object,
		.starts_late = target->starts_late,
		.at_tracepoints = target->tracepoints.count,
		.indirect_level = target->indirect ? target->level : 0,
		.first_site = probes->site_count,
		.sites = target->sites.count,
		.fentry_slot = -1,
		.address = target->address,
	};
	EACH (site, target->sites)
		APPEND(probed->placed.sites, *site);
	probes->site_count += probed->sites;
	probed->kernel_pairs = target_kernel_pairs(target);
	return probed;
}

struct bpf_program *trampoline_program(const struct probes *probes, int slot, bool exit)
{
	SCOPED char *name = formatted("on_%s_%02o", exit ? "fexit" : "fentry", slot);

	return bpf_object__find_program_by_name(probes->bpf->obj, name);
}

/* The function's sites are pairs of entry and exit, one for each clone. */
void probed_plan_fentry(struct probes *probes, struct probed *probed, const struct target *target)
{
	if (!probed->kernel_pairs || target->module ||
	    probes->fentry_slots + probed->kernel_pairs > FENTRY_SLOTS)
		return;
	for (size_t i = 0; i < probed->kernel_pairs * 2; i += 2)
		if (!target->sites.at[i].symbol || !fentry_accepts(target->sites.at[i].symbol) ||
		    !formula_suits_fentry(probes, &target->sites.at[i].site))
			return;
	probed->fentry_slot = (int)probes->fentry_slots;
	for (uint32_t i = 0; i < probed->kernel_pairs * 2; i++) {
		struct bpf_program *program =
			trampoline_program(probes, probed->fentry_slot + (int)i / 2, i % 2);

		bpf_program__set_autoload(program, true);
		bpf_program__set_attach_target(program, 0, target->sites.at[i].symbol);
		if (i % 2 == 0)
			probes->settings->fentry_sites[probes->fentry_slots++] =
				probed->first_site + i;
	}
}

static void note_pairs(struct probed *probed, const struct site *sites,
		       const struct settings *settings)
{
	bool enters[TRAPS] = {}, leaves[TRAPS] = {}, tails = false;

	for (const struct site *site = sites; site < sites + probed->sites; site++) {
		bool both = site->flags & SITE_ENTER && site->flags & SITE_LEAVE;

		enters[site->trap] |= !!(site->flags & SITE_ENTER);
		leaves[site->trap] |= !!(site->flags & (SITE_LEAVE | SITE_CLOSE | SITE_TAIL)) ||
				      !(~site->flags & (SITE_INDIRECT | SITE_HIJACKED));
		tails |= !!(site->flags & SITE_TAIL);
		probed->single_trap = both && probed->sites == 1;
		/*
		 * A hit that is neither an entry nor an exit costs half of a pair of its own kind.
		 */
		probed->pairs[site->trap][site->trap] |=
			(settings->spans && site->trap != TRAP_URETPROBE) || both ||
			site->guard.kind ||
			site->flags & (SITE_AGAIN | SITE_BRANCH |
				       (site->trap == TRAP_URETPROBE ? 0 : SITE_CALLEE));
	}
	/* The exit that ends a tail call may be among another target's sites. */
	leaves[CALL_PUSHES > 0 && !settings->writes_registers ? TRAP_STEPPED : TRAP_EMULATED] |=
		tails;
	for (int entry = 0; entry < TRAPS; entry++)
		for (int exit = 0; exit < TRAPS; exit++)
			probed->pairs[entry][exit] |= probed->calls[entry][exit] =
				enters[entry] && leaves[exit];
	probed->jumps = tails;
}

static enum instruction instruction_at(const struct object *object, uint64_t address)
{
	static const uint8_t endbr[] = { 0xf3, 0x0f, 0x1e, 0xfa };
	const uint8_t *code = CALL_PUSHES > 0
				      ? object_code(object, (struct range){ address, address + 1 })
				      : NULL;

	if (code && *code == 0xc3)
		return INSTRUCTION_RET;
	code = code ? object_code(object, (struct range){ address, address + sizeof(endbr) })
		    : NULL;
	return code && !memcmp(code, endbr, sizeof(endbr)) ? INSTRUCTION_ENDBR : INSTRUCTION_OTHER;
}

static void describe_place(const struct probes *probes, struct object *object, uint64_t address,
			   struct site *site)
{
	bool steps = object && site->trap == TRAP_STEPPED;
	uint64_t in_file = object ? object_offset(object, address) : address;

	site->place =
		(scramble((object ? object->inode : 0) ^ in_file) & ~IN_PAGE) | (in_file & IN_PAGE);
	if (site->flags & SITE_CALIBRATION)
		return;
	if (steps)
		site->instruction = instruction_at(object, address);
	bool skips = steps && site->instruction && probes->settings->writes_registers;
	uint64_t start = object && (skips || probes->settings->indirect)
				 ? function_range(object, address).start
				 : address;

	site->entry = start & IN_PAGE;
	/* Another tool's uretprobe would then replace a word that is no return address any more. */
	if (skips && (site->instruction != INSTRUCTION_RET || (start && start != address))) {
		site->flags |= SITE_SKIPS;
		site->trap = TRAP_EMULATED;
	}
}

void probed_write_sites(struct probes *probes, struct probed *probed, const struct target *target)
{
	struct site *sites = &probes->arrays.sites[probed->first_site];
	bool fentry = probed->fentry_slot >= 0;

	for (uint32_t i = 0; i < probed->sites; i++) {
		sites[i] = target->sites.at[i].site;
		sites[i].target = probed->subject.order;
		sites[i].function = sites[i].function ?: FUNCTION_OF_TARGET | sites[i].target;
		sites[i].flags |= probed->internal ? SITE_CALIBRATION : 0;
		sites[i].flags |= target_flags(target);
		if (i < probed->kernel_pairs * 2)
			sites[i].trap = fentry ? TRAP_FENTRY : TRAP_KPROBE;
		describe_place(probes, site_object(target, &target->sites.at[i]),
			       target->sites.at[i].address, &sites[i]);
		formula_write(probes, &sites[i]);
	}
	memset(probed->pairs, 0, sizeof(probed->pairs));
	note_pairs(probed, sites, probes->settings);
	if (probed->at_tracepoints)
		probed->subject.probe = "tracepoints";
	else if (target->span && !probed->kernel_pairs)
		probed->subject.probe = target->object ? "uprobes" : "kprobes";
	else if (target->object)
		probed->subject.probe = target->uretprobe ? "uprobe+uretprobe" : "uprobe+sites";
	else
		probed->subject.probe = fentry ? "fentry+fexit" : "kprobe+kretprobe";
}

uint64_t probed_cost(const struct probes *probes, const struct probed *probed)
{
	int64_t cost = 0;

	for (int entry = 0; entry < TRAPS; entry++)
		for (int exit = 0; exit < TRAPS; exit++)
			if (probed->calls[entry][exit])
				cost = MAX(cost,
					   calibration_cost(probes->calibration, entry, exit));
	return probed->single_trap ? cost / 2 : cost;
}
