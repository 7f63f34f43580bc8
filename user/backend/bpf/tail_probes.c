/* Counts stray traps in tail-called functions, and removes the probes that cost too much. */
#include "backend/bpf/tail_probes.h"

#include <sys/param.h>
#include <unistd.h>

#include "backend/bpf/attach.h"
#include "backend/bpf/maintenance.h"
#include "binary/names.h"
#include "support/notes.h"

enum {
	/*
	 * The allowance of stray traps at the start, and the most that can accrue: some 30 ms of
	 * them.
	 */
	CREDIT = 1 << 14,
	LAST_CALLS_US = 1000, /* for those that have jumped already */
	MOST_NAMED = 3
};

struct destination_cost {
	const char *name;
	uint64_t strays, recent; /* so far, and in this weighing */
	bool dropped;
};

struct tail_probes {
	indexes_t sites;
	ARRAY(struct destination_cost) functions; /* by id */
	fds_t links;
	indexes_t firsts; /* the first site of each */
	uint64_t own;	  /* the targets' traps so far */
	int64_t credit;
};

void tail_probes_add(struct probes *probes, struct probed *first, size_t count)
{
	if (probes->settings->budget)
		return;
	if (!probes->tail_probes)
		*(probes->tail_probes = xmalloc(sizeof(struct tail_probes))) =
			(struct tail_probes){ .credit = CREDIT };
	struct tail_probes *tail_probes = probes->tail_probes;

	for (const struct probed *probed = first; probed < first + count; probed++) {
		EACH (site, probed->placed.sites) {
			if (!(site->site.flags & SITE_AFTER_JUMP))
				continue;
			APPEND(tail_probes->sites,
			       probed->first_site + (site - probed->placed.sites.at));
			while (tail_probes->functions.count <= site->site.function)
				APPEND(tail_probes->functions, {});
			tail_probes->functions.at[site->site.function].name = site->symbol;
		}
	}
	attach_tail_probes(probes, first, count, false, &tail_probes->links, &tail_probes->firsts);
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
	probes->tail_probes->functions.at[function].dropped = true;
}

static void disarm_dropped(struct probes *probes)
{
	EACH (index, probes->tail_probes->sites) {
		struct site *site = &probes->arrays.sites[*index];

		if (probes->tail_probes->functions.at[site->function].dropped)
			site->flags = 0;
	}
}

/* Returns how many there have been since the last time. */
static int64_t count_strays(const struct probes *probes)
{
	struct tail_probes *tail_probes = probes->tail_probes;
	int64_t sum = 0;

	EACH (function, tail_probes->functions)
		function->recent = -function->strays;
	EACH (index, tail_probes->sites) {
		const volatile struct site *site = &probes->arrays.sites[*index];

		tail_probes->functions.at[site->function].recent += site->strays;
	}
	EACH (function, tail_probes->functions) {
		function->strays += function->recent;
		function->recent = function->dropped ? 0 : function->recent;
		sum += (int64_t)function->recent;
	}
	return sum;
}

static int64_t count_own(const struct probes *probes)
{
	uint64_t before = probes->tail_probes->own;

	probes->tail_probes->own = 0;
	for (uint32_t cpu = 0; cpu < probes->settings->cpus; cpu++)
		for (int trap = 0; trap < USER_TRAPS; trap++)
			probes->tail_probes->own += probes->arrays.cpus[cpu].traps[trap];
	return (int64_t)(probes->tail_probes->own - before);
}

void tail_probes_weigh(struct probes *probes)
{
	struct tail_probes *tail_probes = probes->tail_probes;

	if (!tail_probes || !tail_probes->sites.count)
		return;
	int64_t own = count_own(probes), strays = count_strays(probes);

	tail_probes->credit = MIN(tail_probes->credit + own - strays, CREDIT);
	if (tail_probes->credit >= 0)
		return;
	/* Cut to half of the allowance, as the program is about to run faster and to vary. */
	while (strays > own / 2) {
		struct destination_cost *worst = tail_probes->functions.at;

		EACH (function, tail_probes->functions)
			worst = function->recent > worst->recent ? function : worst;
		strays -= (int64_t)worst->recent;
		worst->recent = 0;
		drop(probes, worst - tail_probes->functions.at);
	}
	usleep(LAST_CALLS_US);
	disarm_dropped(probes);
	tail_probes_renew(probes, false);
	tail_probes->credit = CREDIT / 16;
}

void tail_probes_renew(struct probes *probes, bool all)
{
	struct tail_probes *tail_probes = probes->tail_probes;

	if (!tail_probes || !tail_probes->links.count)
		return;
	fds_t old = tail_probes->links, spent = {};
	indexes_t firsts = tail_probes->firsts;

	/* A link of many sites can only go as a whole. A hit by both the old and the new does no
	 * harm. */
	all |= probes->uprobe_multi;
	tail_probes->links = (fds_t){};
	tail_probes->firsts = (indexes_t){};
	for (size_t i = 0; i < old.count; i++) {
		bool stays = !all && probes->arrays.sites[firsts.at[i]].flags;

		APPEND(*(stays ? &tail_probes->links : &spent), old.at[i]);
		if (stays)
			APPEND(tail_probes->firsts, firsts.at[i]);
	}
	if (all)
		attach_tail_probes(probes, probes->probed, probes->targets, true,
				   &tail_probes->links, &tail_probes->firsts);
	maintenance_close(probes, &spent);
	free(old.at);
	free(firsts.at);
}

void tail_probes_note(const struct probes *probes)
{
	SCOPED_STRINGS names = {};

	if (!probes->tail_probes)
		return;
	EACH (function, probes->tail_probes->functions)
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

void tail_probes_free(struct probes *probes)
{
	struct tail_probes *tail_probes = probes->tail_probes;

	if (!tail_probes)
		return;
	EACH (link, tail_probes->links)
		APPEND(probes->links, *link);
	free(tail_probes->links.at);
	free(tail_probes->firsts.at);
	free(tail_probes->sites.at);
	free(tail_probes->functions.at);
	free(tail_probes);
}
