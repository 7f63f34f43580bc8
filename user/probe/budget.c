/*
 * Keeps the probes' cost within a share of the time. Each function earns credit as time passes and
 * pays for its hits. In debt its probes come off, until it has saved up for another window.
 */
#include <pthread.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <unistd.h>

#include "probe/detach.h"
#include "probe/internal.h"
#include "support/system.h"

enum {
	TICK_US = 500,
	WINDOW = 3 * MILLISECOND, /* of cost */
	SWITCH = 50000,		  /* ns that the target waits while the kernel patches a site */
	LONGEST_DRAIN = 50 * MILLISECOND,
	FEWEST_HITS = 8, /* of a window, so that it holds a whole call */
};

/* Calibration runs warm, and does not see the caches that a trap spoils for the program. */
#define MARGIN 1.5

struct duty {
	struct probed *probed;
	const struct target *target;
	enum {
		OPENING,
		OPEN,
		DRAINING,
		CLOSED,
		BROKEN
	} state;
	double credit, cost; /* the second is that of all probes while these were on */
	uint64_t hits, window_hits, drain_until;
	struct observation seen;
	atomic_bool closing; /* a second set of links beside those would see each call twice */
};

struct budget {
	ARRAY(struct duty) duties;
	pthread_t thread;
	pthread_mutex_t lock; /* for the duties */
	atomic_bool stopping;
	uint64_t time, cpu;
};

uint64_t session_cpu_time(struct session *session)
{
	uint64_t sum = 0;

	EACH (pid, session->options.confined_to) {
		struct timespec spent;
		clockid_t clock;

		if (!clock_getcpuclockid(*pid, &clock) && !clock_gettime(clock, &spent))
			sum += spent.tv_sec * SECOND + spent.tv_nsec;
	}
	return sum;
}

static void open_window(struct session *session, struct duty *duty)
{
	duty->credit -= 2.0 * SWITCH * duty->probed->sites;
	duty->state = attach_again(session, duty->probed, duty->target) ? OPENING : BROKEN;
}

/* No call begins while it drains, and those under way get a while to end. */
static void steer(struct session *session, struct duty *duty, uint64_t now)
{
	volatile struct window *window = &session->windows[duty->probed->subject.order];
	fds_t *links = &duty->probed->links;

	/* A tick after the kernel has patched the program, which holds it up. */
	if (duty->state == OPENING) {
		window->muted = false;
		duty->state = OPEN;
		duty->window_hits = 0;
	} else if (duty->state == OPEN && duty->credit < 0 && duty->window_hits >= FEWEST_HITS) {
		window->muted = true;
		duty->state = DRAINING;
		duty->drain_until = now + LONGEST_DRAIN;
	}
	if (duty->state == DRAINING &&
	    (window->open <= 0 || now >= duty->drain_until || duty->credit < -WINDOW)) {
		window->number++;
		window->open = 0;
		links_close_later(links->at, links->count, &duty->closing);
		links->count = 0;
		duty->state = CLOSED;
	} else if (duty->state == CLOSED && duty->credit >= WINDOW && !duty->closing) {
		open_window(session, duty);
	}
}

/* Gives what the hits since the last time have cost. */
static double charge(struct session *session, struct duty *duty)
{
	uint64_t hits = session->windows[duty->probed->subject.order].hits;
	double cost = (double)(hits - duty->hits) * (double)probed_cost(session, duty->probed) / 2;

	duty->window_hits += hits - duty->hits;
	duty->hits = hits;
	duty->credit -= cost * MARGIN;
	return cost;
}

/* Probes slow a busy program down, so a window's share is that of the program's own work. */
static void account(struct session *session, struct budget *budget)
{
	uint64_t now = now_ns(), cpu = session_cpu_time(session), passed = now - budget->time;
	double cost = 0;
	size_t wanting = 0;

	EACH (duty, budget->duties) {
		cost += charge(session, duty);
		wanting += duty->credit < WINDOW;
	}
	double work = !session->options.confined_to.count ? (double)passed
		      : cpu < budget->cpu		  ? 0
							  : (double)(cpu - budget->cpu) - cost;

	EACH (duty, budget->duties) {
		if (duty->credit < WINDOW)
			duty->credit += (double)passed * session->options.budget / (double)wanting;
		duty->seen.ns += duty->state == OPEN ? passed : 0;
		duty->seen.work += duty->state == OPEN ? work : 0;
		duty->cost += duty->state == OPEN ? cost : 0;
		duty->seen.all_work += work;
	}
	budget->time = now;
	budget->cpu = cpu;
}

static void *govern(void *context)
{
	struct session *session = context;
	struct budget *budget = session->budget;

	while (!budget->stopping) {
		bool quiet = true;

		pthread_mutex_lock(&budget->lock);
		account(session, budget);
		EACH (duty, budget->duties) {
			steer(session, duty, budget->time);
			quiet &= duty->state == CLOSED || (duty->state == OPEN && !duty->hits);
		}
		pthread_mutex_unlock(&budget->lock);
		usleep(quiet ? TICK_US * 4 : TICK_US);
	}
	account(session, budget);
	return NULL;
}

void budget_start(struct session *session)
{
	const struct targets *targets = session->options.targets;
	const struct target *target = targets->at;

	if (!session->settings->budget)
		return;
	struct budget *budget = session->budget = xcalloc(1, sizeof(*budget));

	/* Ids are in the order of the targets. */
	for (struct probed *probed = session->probed; probed < session->probed + session->targets;
	     probed++)
		if (!probed->internal)
			APPEND(budget->duties,
			       { probed, target++, probed->error ? BROKEN : OPEN,
				 (double)WINDOW / (double)MIN(targets->count, 8),
				 .hits = session->windows[probed->subject.order].hits });
	pthread_mutex_init(&budget->lock, NULL);
	budget->time = now_ns();
	budget->cpu = session_cpu_time(session);
	budget->stopping = pthread_create(&budget->thread, NULL, govern, session);
}

void budget_stop(struct session *session)
{
	if (session->budget && !atomic_exchange(&session->budget->stopping, true))
		pthread_join(session->budget->thread, NULL);
}

void budget_collect(struct session *session, const struct probed *probed, struct row *row)
{
	if (!session->budget)
		return;
	pthread_mutex_lock(&session->budget->lock);
	/* The governor may not have run since the last time. */
	if (probed == session->budget->duties.at[0].probed && !session->budget->stopping)
		account(session, session->budget);
	EACH (duty, session->budget->duties) {
		if (duty->probed == probed) {
			row->seen = duty->seen;
			/* Under half of the time, the work would be lost in the error of the cost.
			 */
			row->seen.low = duty->cost > duty->seen.work ||
					(!session->options.confined_to.count &&
					 duty->cost > duty->seen.work / 10);
			if (row->seen.low && session->options.confined_to.count &&
			    row->seen.work != row->seen.all_work)
				row->seen.work = (duty->seen.work + duty->cost) / 2;
			duty->seen = (struct observation){};
			duty->cost = 0;
		}
	}
	pthread_mutex_unlock(&session->budget->lock);
}

void budget_free(struct session *session)
{
	budget_stop(session);
	if (!session->budget)
		return;
	EACH (duty, session->budget->duties)
		while (duty->closing)
			usleep(TICK_US);
	free(session->budget->duties.at);
	free(session->budget);
}
