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
	QUIET_TICK_US = 10000,	  /* what a burst spends meanwhile is paid back later */
	WINDOW = 3 * MILLISECOND, /* of cost */
	SWITCH = 50000,		  /* ns that the target waits while the kernel patches a site */
	LONGEST_DRAIN = 50 * MILLISECOND,
	EDGE_TICKS = 8,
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
	double credit;
	uint64_t cost; /* of a call */
	uint64_t hits, window_hits, drain_until, closed_at;
	int watched; /* ticks for which a window's edge is still followed closely */
	struct observer observer;
	atomic_bool closing; /* a second set of links beside those would see each call twice */
};

struct budget {
	ARRAY(struct duty) duties;
	pthread_t thread;
	pthread_mutex_t lock; /* for the duties */
	atomic_bool stopping;
	uint64_t time, cpu, own_cpu;
	double own_debt;
	bool hurried; /* a window is near an edge, or spends faster than all of them earn */
};

uint64_t session_cpu_time(struct session *session)
{
	uint64_t sum = 0;

	EACH (pid, session->options.confined_to) {
		clockid_t clock;

		if (!clock_getcpuclockid(*pid, &clock))
			sum += cpu_time_ns(clock);
	}
	return sum;
}

/* One at a time, or a function would be seen mostly with the probes of its callees on. */
static void open_window(struct session *session, struct budget *budget)
{
	struct duty *duty = NULL;

	EACH (ready, budget->duties)
		if (ready->state == CLOSED && ready->credit >= WINDOW && !ready->closing &&
		    (!duty || ready->closed_at < duty->closed_at))
			duty = ready;
	if (!duty)
		return;
	budget->hurried = true;
	duty->credit -= 2.0 * SWITCH * duty->probed->sites;
	duty->watched = EDGE_TICKS;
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
		duty->watched = EDGE_TICKS;
		duty->drain_until = now + LONGEST_DRAIN;
	}
	if (duty->state == DRAINING &&
	    (window->open <= 0 || now >= duty->drain_until || duty->credit < -WINDOW)) {
		window->number++;
		window->open = 0;
		links_close_later(links->at, links->count, &duty->closing);
		links->count = 0;
		duty->state = CLOSED;
		duty->closed_at = now;
	}
}

/* Gives what the hits since the last time have cost. */
static double charge(struct session *session, struct duty *duty)
{
	uint64_t hits = session->windows[duty->probed->subject.order].hits;
	double cost = (double)(hits - duty->hits) * (double)duty->cost / 2;

	duty->window_hits += hits - duty->hits;
	duty->hits = hits;
	duty->credit -= cost * MARGIN;
	return cost;
}

/* On a busy machine funcstat's own CPU time is the target's loss too. It can take half. */
static double earn(struct budget *budget, double allowance)
{
	uint64_t own_cpu = cpu_time_ns(CLOCK_PROCESS_CPUTIME_ID);
	double debt = MIN(budget->own_debt + (double)(own_cpu - budget->own_cpu), (double)WINDOW);
	double paid = MIN(debt, allowance / 2);

	budget->own_cpu = own_cpu;
	budget->own_debt = debt - paid;
	return allowance - paid;
}

static void account(struct session *session, struct budget *budget)
{
	uint64_t now = now_ns(), cpu = session_cpu_time(session), passed = now - budget->time;
	double allowance = (double)passed * session->options.budget;
	double earned = earn(budget, allowance), cost = 0;
	size_t wanting = 0;

	budget->hurried = false;
	EACH (duty, budget->duties) {
		cost += charge(session, duty);
		wanting += duty->credit < WINDOW;
		budget->hurried |= duty->watched && duty->watched--;
	}
	budget->hurried |= cost > 2 * allowance;
	EACH (duty, budget->duties) {
		if (duty->credit < WINDOW)
			duty->credit += earned / (double)wanting;
		observer_tick(&duty->observer, duty->state == OPEN,
			      (struct stretch){ (double)passed, cost },
			      (double)cpu - (double)budget->cpu);
	}
	budget->time = now;
	budget->cpu = cpu;
}

static void *govern(void *context)
{
	struct session *session = context;
	struct budget *budget = session->budget;

	while (!budget->stopping) {
		pthread_mutex_lock(&budget->lock);
		account(session, budget);
		EACH (duty, budget->duties) {
			steer(session, duty, budget->time);
			budget->hurried |= duty->state == DRAINING;
		}
		if (!budget->hurried)
			open_window(session, budget);
		bool quiet = !budget->hurried;

		pthread_mutex_unlock(&budget->lock);
		usleep(quiet ? QUIET_TICK_US : TICK_US);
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
				 .cost = probed_cost(session, probed),
				 .hits = session->windows[probed->subject.order].hits,
				 .watched = EDGE_TICKS,
				 .observer.by_cpu = session->options.confined_to.count });
	pthread_mutex_init(&budget->lock, NULL);
	budget->time = now_ns();
	budget->cpu = session_cpu_time(session);
	budget->own_cpu = cpu_time_ns(CLOCK_PROCESS_CPUTIME_ID);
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
	EACH (duty, session->budget->duties)
		if (duty->probed == probed)
			row->seen = observer_take(&duty->observer);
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
