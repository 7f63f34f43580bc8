#include "backend/bpf/maintenance.h"

#include <pthread.h>
#include <sys/param.h>
#include <unistd.h>

#include "backend/bpf/attach.h"
#include "backend/bpf/detach.h"
#include "backend/bpf/tail_probes.h"
#include "support/system.h"

enum {
	TICK_US = 4000
};

struct upkeep {
	pthread_t thread;
	pthread_mutex_t lock;
	atomic_bool running;
	ARRAY(atomic_bool *) closings;
	uint64_t reborn, gap; /* the execs that have been seen to, and the longest wait for that */
};

void upkeep_close(struct probes *probes, fds_t *links)
{
	if (links->count)
		links_close_later(links->at, links->count,
				  *APPEND(probes->upkeep->closings, xmalloc(sizeof(atomic_bool))));
	free(links->at);
	*links = (fds_t){};
}

static void renew(struct probes *probes, struct probed *first, size_t count, fds_t *links,
		  fds_t *spent)
{
	if (!links->count)
		return;
	EACH (link, *links)
		APPEND(*spent, *link);
	links->count = 0;
	attach_again(probes, first, count, links);
}

/*
 * The kernel ties a process's probes to its first thread, which is gone once another calls exec.
 * Old links may still see the hits of new ones, so all change their generation at one moment.
 */
static void follow_exec(struct probes *probes)
{
	struct upkeep *upkeep = probes->upkeep;
	uint64_t reborn = probes->status->reborn, since = probes->status->reborn_at;
	fds_t spent = {};

	if (reborn == upkeep->reborn || !probes->plan->confined_to.count ||
	    probes->settings->budget)
		return;
	probes->generation++;
	renew(probes, probes->planned, probes->plan->targets->count, &probes->user_links, &spent);
	for (struct probed *probed = probes->probed; probed < probes->probed + probes->targets;
	     probed++)
		if (probed->placed.object)
			renew(probes, probed, 1, &probed->links, &spent);
	detours_renew(probes, true);
	probes->control->generation = probes->generation;
	upkeep->gap = MAX(upkeep->gap, now_ns() - since);
	upkeep->reborn = reborn;
	upkeep_close(probes, &spent);
}

static void *keep_up(void *context)
{
	struct probes *probes = context;

	while (probes->upkeep->running) {
		upkeep_hold(probes, true);
		follow_exec(probes);
		detours_weigh(probes);
		upkeep_hold(probes, false);
		usleep(TICK_US);
	}
	return NULL;
}

static bool is_needed(const struct probes *probes)
{
	const struct plan *plan = probes->plan;
	bool user = plan->stream == STREAM_SAMPLES;

	EACH (target, *plan->targets)
		user |= target->object != NULL;
	return user && (probes->settings->tails || plan->confined_to.count);
}

void upkeep_start(struct probes *probes)
{
	struct upkeep *upkeep = probes->upkeep = xmalloc(sizeof(*upkeep));

	*upkeep =
		(struct upkeep){ .lock = PTHREAD_MUTEX_INITIALIZER, .running = is_needed(probes) };
	if (upkeep->running && pthread_create(&upkeep->thread, NULL, keep_up, probes))
		upkeep->running = false;
}

void upkeep_hold(struct probes *probes, bool hold)
{
	(hold ? pthread_mutex_lock : pthread_mutex_unlock)(&probes->upkeep->lock);
}

void upkeep_stop(struct probes *probes)
{
	if (probes->upkeep && atomic_exchange(&probes->upkeep->running, false))
		pthread_join(probes->upkeep->thread, NULL);
}

void upkeep_status(const struct probes *probes, struct session_status *status)
{
	uint64_t leaderless = probes->status->leaderless;

	status->leaderless += leaderless - MIN(leaderless, probes->upkeep->reborn);
	status->exec_gap = probes->upkeep->gap;
}

void upkeep_free(struct probes *probes)
{
	upkeep_stop(probes);
	if (!probes->upkeep)
		return;
	EACH (closing, probes->upkeep->closings) {
		while (**closing)
			usleep(TICK_US);
		free(*closing);
	}
	free(probes->upkeep->closings.at);
	free(probes->upkeep);
}
