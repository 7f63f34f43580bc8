/* The thread that relinks uprobes after an exec, and drops costly tail-call probes. */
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

struct maintenance {
	pthread_t thread;
	pthread_mutex_t lock;
	atomic_bool running;
	ARRAY(atomic_bool *) closings;
	uint64_t reborn, gap; /* the execs that have been seen to, and the longest wait for that */
};

void maintenance_close(struct probes *probes, fds_t *links)
{
	if (links->count)
		links_close_later(
			links->at, links->count,
			*APPEND(probes->maintenance->closings, xmalloc(sizeof(atomic_bool))));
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
	struct maintenance *maintenance = probes->maintenance;
	uint64_t reborn = probes->status->reborn, since = probes->status->reborn_at;
	fds_t spent = {};

	if (reborn == maintenance->reborn || !probes->plan->confined_to.count ||
	    probes->settings->budget)
		return;
	probes->generation++;
	renew(probes, probes->planned, probes->plan->targets->count, &probes->user_links, &spent);
	for (struct probed *probed = probes->probed; probed < probes->probed + probes->targets;
	     probed++)
		if (probed->placed.object)
			renew(probes, probed, 1, &probed->links, &spent);
	tail_probes_renew(probes, true);
	probes->control->generation = probes->generation;
	maintenance->gap = MAX(maintenance->gap, now_ns() - since);
	maintenance->reborn = reborn;
	maintenance_close(probes, &spent);
}

static void *keep_up(void *context)
{
	struct probes *probes = context;

	while (probes->maintenance->running) {
		maintenance_hold(probes, true);
		follow_exec(probes);
		tail_probes_weigh(probes);
		maintenance_hold(probes, false);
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

void maintenance_start(struct probes *probes)
{
	struct maintenance *maintenance = probes->maintenance = xmalloc(sizeof(*maintenance));

	*maintenance = (struct maintenance){ .lock = PTHREAD_MUTEX_INITIALIZER,
					     .running = is_needed(probes) };
	if (maintenance->running && pthread_create(&maintenance->thread, NULL, keep_up, probes))
		maintenance->running = false;
}

void maintenance_hold(struct probes *probes, bool hold)
{
	(hold ? pthread_mutex_lock : pthread_mutex_unlock)(&probes->maintenance->lock);
}

void maintenance_stop(struct probes *probes)
{
	if (probes->maintenance && atomic_exchange(&probes->maintenance->running, false))
		pthread_join(probes->maintenance->thread, NULL);
}

void maintenance_status(const struct probes *probes, struct session_status *status)
{
	uint64_t leaderless = probes->status->leaderless;

	status->leaderless += leaderless - MIN(leaderless, probes->maintenance->reborn);
	status->exec_gap = probes->maintenance->gap;
}

void maintenance_free(struct probes *probes)
{
	maintenance_stop(probes);
	if (!probes->maintenance)
		return;
	EACH (closing, probes->maintenance->closings) {
		while (**closing)
			usleep(TICK_US);
		free(*closing);
	}
	free(probes->maintenance->closings.at);
	free(probes->maintenance);
}
