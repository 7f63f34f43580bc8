#include "backend/bpf/tail_probes.h"

#include <sys/param.h>
#include <unistd.h>

#include "backend/bpf/attach.h"
#include "backend/bpf/maintenance.h"
#include "binary/names.h"
#include "support/notes.h"

enum {
	/* Strays that are paid for in advance, and the most that can be saved up: some 30 ms. */
	CREDIT = 1 << 14,
	LAST_CALLS_US = 1000, /* for those that have jumped already */
	MOST_NAMED = 3
};

struct destination_cost {
	const char *name;
	uint64_t strays, recent; /* so far, and in this weighing */
	bool dropped;
};

struct detours {
	indexes_t sites;
	ARRAY(struct destination_cost) functions; /* by id */
	fds_t links;
	indexes_t firsts; /* the first site of each */
	uint64_t own;	  /* the targets' traps so far */
	int64_t credit;
};

void detours_add(struct probes *probes, struct probed *first, size_t count)
{
	if (probes->settings->budget)
		return;
	if (!probes->detours)
		*(probes->detours = xmalloc(sizeof(struct detours))) =
			(struct detours){ .credit = CREDIT };
	struct detours *detours = probes->detours;

	for (const struct probed *probed = first; probed < first + count; probed++) {
		EACH (site, probed->placed.sites) {
			if (!(site->site.flags & SITE_AFTER_JUMP))
				continue;
			APPEND(detours->sites,
			       probed->first_site + (site - probed->placed.sites.at));
			while (detours->functions.count <= site->site.function)
				APPEND(detours->functions, {});
			detours->functions.at[site->site.function].name = site->symbol;
		}
	}
	attach_detours(probes, first, count, false, &detours->links, &detours->firsts);
}

/* A call that jumps there ends at its jump from now on, and is marked as cut short. */
static void drop(struct probes *probes, uint32_t function)
{
	struct site *sites = probes->arrays.sites;

	for (struct site *site = sites; site < sites + probes->site_count; site++)
		if (site->flags & SITE_TAIL && site->goes_to == function)
			__atomic_store_n(&site->flags,
					 site->flags ^ (SITE_TAIL | SITE_LEAVE | SITE_CUT),
					 __ATOMIC_SEQ_CST);
	probes->detours->functions.at[function].dropped = true;
}

static void disarm_dropped(struct probes *probes)
{
	EACH (index, probes->detours->sites) {
		struct site *site = &probes->arrays.sites[*index];

		if (probes->detours->functions.at[site->function].dropped)
			site->flags = 0;
	}
}

/* Gives how many there have been since the last time. */
static int64_t count_strays(const struct probes *probes)
{
	struct detours *detours = probes->detours;
	int64_t sum = 0;

	EACH (function, detours->functions)
		function->recent = -function->strays;
	EACH (index, detours->sites) {
		const volatile struct site *site = &probes->arrays.sites[*index];

		detours->functions.at[site->function].recent += site->strays;
	}
	EACH (function, detours->functions) {
		function->strays += function->recent;
		function->recent = function->dropped ? 0 : function->recent;
		sum += (int64_t)function->recent;
	}
	return sum;
}

static int64_t count_own(const struct probes *probes)
{
	uint64_t before = probes->detours->own;

	probes->detours->own = 0;
	for (uint32_t cpu = 0; cpu < probes->settings->cpus; cpu++)
		for (int trap = 0; trap < USER_TRAPS; trap++)
			probes->detours->own += probes->arrays.cpus[cpu].traps[trap];
	return (int64_t)(probes->detours->own - before);
}

void detours_weigh(struct probes *probes)
{
	struct detours *detours = probes->detours;

	if (!detours || !detours->sites.count)
		return;
	int64_t own = count_own(probes), strays = count_strays(probes);

	detours->credit = MIN(detours->credit + own - strays, CREDIT);
	if (detours->credit >= 0)
		return;
	/* To half, as the program is about to run faster and to vary. */
	while (strays > own / 2) {
		struct destination_cost *worst = detours->functions.at;

		EACH (function, detours->functions)
			worst = function->recent > worst->recent ? function : worst;
		strays -= (int64_t)worst->recent;
		worst->recent = 0;
		drop(probes, worst - detours->functions.at);
	}
	usleep(LAST_CALLS_US);
	disarm_dropped(probes);
	detours_renew(probes, false);
	detours->credit = CREDIT / 16;
}

void detours_renew(struct probes *probes, bool all)
{
	struct detours *detours = probes->detours;

	if (!detours || !detours->links.count)
		return;
	fds_t old = detours->links, spent = {};
	indexes_t firsts = detours->firsts;

	/* A link of many sites can only go as a whole. A hit by both the old and the new does no
	 * harm. */
	all |= probes->uprobe_multi;
	detours->links = (fds_t){};
	detours->firsts = (indexes_t){};
	for (size_t i = 0; i < old.count; i++) {
		bool stays = !all && probes->arrays.sites[firsts.at[i]].flags;

		APPEND(*(stays ? &detours->links : &spent), old.at[i]);
		if (stays)
			APPEND(detours->firsts, firsts.at[i]);
	}
	if (all)
		attach_detours(probes, probes->probed, probes->targets, true, &detours->links,
			       &detours->firsts);
	upkeep_close(probes, &spent);
	free(old.at);
	free(firsts.at);
}

void detours_note(const struct probes *probes)
{
	SCOPED_STRINGS names = {};

	if (!probes->detours)
		return;
	EACH (function, probes->detours->functions)
		if (function->dropped)
			APPEND(names, name_with_parameters(function->name));
	SCOPED char *list = text_join(&names, MOST_NAMED);

	if (names.count)
		APPEND(*probes->plan->notes,
		       note_with_list(
			       &names,
			       "tail calls to %s were no longer followed, as probes there cost "
			       "more than the measured calls. Those that jump there are cut "
			       "short. --hook follows them",
			       list));
}

void detours_free(struct probes *probes)
{
	struct detours *detours = probes->detours;

	if (!detours)
		return;
	EACH (link, detours->links)
		APPEND(probes->links, *link);
	free(detours->links.at);
	free(detours->firsts.at);
	free(detours->sites.at);
	free(detours->functions.at);
	free(detours);
}
