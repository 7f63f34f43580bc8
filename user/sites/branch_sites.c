/* Adds a site for each branch of a function. */
#include "sites/branch_sites.h"

#include "binary/kernel_code.h"
#include "layout.h"
#include "sites/line_sites.h"

enum {
	IP_REGISTER = 16 /* in x86's pt_regs */
};

static int site_at(const struct target *target, uint64_t address)
{
	for (size_t i = 0; target->object && i < target->sites.count; i++)
		if (target->sites.at[i].address == address &&
		    target->sites.at[i].site.trap != TRAP_URETPROBE)
			return (int)i;
	return -1;
}

/* It shares the site of an entry or an exit, so that the handler decides their order. */
static int add_site(struct target *target, const struct insn *insn)
{
	int index = site_at(target, insn->address);
	struct site site = { .flags = target->sites.at[0].site.flags & (SITE_GO | SITE_KERNEL),
			     .trap = !target->object  ? TRAP_KERNEL_SITE
				     : insn->emulated ? TRAP_EMULATED
						      : TRAP_STEPPED };

	if (index < 0) {
		index = (int)target->sites.count;
		APPEND(target->sites, { insn->address, .site = site });
	}
	target->sites.at[index].site.flags |= SITE_BRANCH;
	return index;
}

static void add_branch(struct target *target, struct object *lines, const struct insn *insn,
		       bool probed)
{
	struct branch_place *place = APPEND(target->branches, { *insn, -1 });
	struct statement source =
		lines ? lines_at(lines, insn->address - lines->shift) : (struct statement){};

	if (insn->flow != FLOW_BRANCH && !insn->guard.kind && target->object)
		place->insn.guard =
			(struct guard){ .kind = GUARD_MEMORY,
					.base = IP_REGISTER,
					.index = NO_REGISTER,
					.displacement = (int32_t)(insn->refers - insn->address) };
	if (probed && insn->probeable && place->insn.guard.kind)
		place->site = add_site(target, insn);
	/* The kernel runs a probed instruction for the CPU, which then has no record of it. */
	place->unseen = probed ? place->site < 0 : site_at(target, insn->address) >= 0;
	place->file = source.file;
	place->folder = source.folder;
	place->line = source.line;
}

const char *branch_sites_place(struct target *target, const struct function_code *code, bool probed)
{
	struct object *lines = target->object ?: target->module ? NULL : kernel_debug_object();

	EACH (piece, code->pieces)
		EACH (insn, piece->body.insns)
			if (insn->flow == FLOW_BRANCH || insn->flow == FLOW_INDIRECT_JUMP ||
			    insn->flow == FLOW_INDIRECT_CALL)
				add_branch(target, lines, insn, probed);
	return target->branches.count > MAX_BRANCHES ? "it has more than 4,096 branches" : NULL;
}
