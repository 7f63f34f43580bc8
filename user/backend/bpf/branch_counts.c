/* Fills the maps of branch sites, and reads their counts back. */
#include "backend/bpf/branch_counts.h"

#include <bpf/bpf.h>
#include <inttypes.h>
#include <sys/param.h>

#include "binary/source.h"
#include "process/symbolizer.h"
#include "support/diag.h"

struct branch_counts {
	ARRAY(int64_t) offsets; /* by a branch's number */
};

struct open_source {
	char *path;
	struct strings lines;
};

static char *source_of(const struct branch_place *place, struct open_source *source)
{
	SCOPED char *path = place->file ? source_path(place->folder, place->file) : NULL;

	if (!path)
		return NULL;
	if (!source->path || strcmp(path, source->path) != 0) {
		strings_free(&source->lines);
		source->path = reconcat(source->path, path, NULL);
		source->lines = source_read(path);
	}
	return (size_t)place->line <= source->lines.count ? source->lines.at[place->line - 1]
							  : NULL;
}

int branches_write(struct probes *probes, struct probed *probed, const struct target *target)
{
	struct open_source source = {};

	probes->branches = probes->branches ?: xcalloc(1, sizeof(*probes->branches));
	if (probes->branches->offsets.count + target->branches.count > MAX_BRANCHES)
		return fail("those functions have more than 4,096 branches. Name fewer");
	EACH (place, target->branches) {
		const struct insn *insn = &place->insn;
		struct branch branch = {
			.offset = (int64_t)(insn->address - target->address),
			.to = (int64_t)(insn->to - target->address),
			.next = (int64_t)(insn_end(insn) - target->address),
			.kind = insn->flow == FLOW_BRANCH	   ? BRANCH_CONDITIONAL
				: insn->flow == FLOW_INDIRECT_JUMP ? BRANCH_JUMP
								   : BRANCH_CALL,
			.file = (char *)place->file,
			.source = source_of(place, &source),
			.line = place->line,
			.unseen = place->unseen,
		};

		branches_merge(&probed->branches, &(branches_t){ &branch, 1, 1 });
		if (place->site >= 0)
			probes->arrays.branch_sites[probed->first_site + place->site] =
				(struct branch_site){ insn->guard,
						      .number = probes->branches->offsets.count };
		APPEND(probes->branches->offsets, branch.offset);
	}
	free(source.path);
	strings_free(&source.lines);
	return 0;
}

struct branch *branch_of_site(const struct probes *probes, uint32_t site,
			      const struct probed **owner)
{
	*owner = &probes->probed[probes->arrays.sites[site].target];
	return branches_at(&(*owner)->branches,
			   probes->branches->offsets.at[probes->arrays.branch_sites[site].number]);
}

char *goal_name(const struct probes *probes, pid_t pid, uint64_t address)
{
	struct location place = symbolizer_find(probes->plan->symbolizer, pid, address);
	char *name = location_name(&place);
	uint64_t offset = place.address - (place.symbol ? place.symbol->address : 0);
	SCOPED char *suffix = formatted("+%#" PRIx64, offset);

	return offset ? reconcat(name, name, suffix, NULL) : name;
}

static void collect_goals(struct probes *probes, const struct probed *probed)
{
	int map = bpf_map__fd(probes->bpf->maps.destinations);
	struct destination key;
	uint64_t count;

	for (void *last = NULL; !bpf_map_get_next_key(map, last, &key); last = &key) {
		const struct probed *owner;
		struct branch *branch = branch_of_site(probes, key.site, &owner);

		if (owner != probed || bpf_map_lookup_elem(map, &key, &count))
			continue;
		SCOPED char *name = goal_name(probes, (pid_t)key.pid, key.to);

		branch_add_goal(branch, name, count);
	}
}

uint64_t branches_collect(struct probes *probes, struct probed *probed, struct row *row)
{
	uint64_t cost = 0;

	if (!probed->branches.count)
		return 0;
	for (uint32_t i = probed->first_site; i < probed->first_site + probed->sites; i++) {
		const struct probed *owner;
		int trap = probes->arrays.sites[i].trap;

		if (!(probes->arrays.sites[i].flags & SITE_BRANCH))
			continue;
		struct branch *branch = branch_of_site(probes, i, &owner);

		branch->not_taken = probes->arrays.branch_sites[i].ways[false];
		branch->taken = probes->arrays.branch_sites[i].ways[true];
		branch->changes = probes->arrays.branch_sites[i].changes;
		if (!(probes->arrays.sites[i].flags & (SITE_ENTER | SITE_LEAVE)))
			cost += (branch->taken + branch->not_taken) *
				MAX(probes->control->costs[trap][trap][0].whole, 0) / 2;
	}
	collect_goals(probes, probed);
	branches_merge(&row->branches, &probed->branches);
	return cost;
}

void branch_counts_free(struct probes *probes)
{
	if (probes->branches)
		free(probes->branches->offsets.at);
	free(probes->branches);
}
