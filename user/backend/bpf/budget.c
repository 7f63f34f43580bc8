/*
 * Keeps the probes' cost within a share of the time. Each function earns credit as time passes and
 * pays for its hits. In debt its probes come off, until it has saved up for another window.
 */
#include "backend/bpf/budget.h"

#include <pthread.h>
#include <stdatomic.h>
#include <sys/param.h>
#include <unistd.h>

#include "backend/bpf/attach.h"
#include "backend/bpf/detach.h"
#include "backend/bpf/targets.h"
#include "support/system.h"

enum {
	TICK_US = 500,
	QUIET_TICK_US = 10000,	  /* a burst overspends meanwhile, and pays that back */
	WINDOW = 3 * MILLISECOND, /* of cost */
	SWITCH = 50000,		  /* ns that the target waits while the kernel patches a site */
	DEEPEST_DEBT_S = 2,	  /* of the budget, for following a window's calls to their end */
	EDGE_TICKS = 8,
	FEWEST_HITS = 8, /* of a window, so that it holds a whole call */
};

/* Calibration runs warm, and does not see the caches that a trap spoils for the program. */
#define MARGIN 1.5
#define USUAL_EXCESS 1.1

struct duty {
	struct probed *probed;
	enum {
		OPENING,
		OPEN,
		DRAINING,
		CLOSED,
		BROKEN
	} state;
	double credit;
	uint64_t cost; /* of a call */
	uint64_t hits, window_hits, closed_at;
	int watched; /* ticks for which a window's edge is still followed closely */
	struct observer observer;
	atomic_bool closing; /* a second set of links beside those would see each call twice */
};

struct budget {
	struct {
		struct duty *at; /* never moves, as a thread that closes links points into it */
		size_t count;
	} duties;
	pthread_t thread;
	pthread_mutex_t lock; /* for the duties */
	atomic_bool stopping;
	uint64_t time, cpu, own_cpu;
	double own_debt;
	bool hurried; /* a window is near an edge, or spends faster than all of them earn */
};

/* Of the processes that the probes are confined to, or 0. */
static uint64_t plan_cpu_time(const struct plan *plan)
{
	uint64_t sum = 0;

	EACH (pid, plan->confined_to) {
		clockid_t clock;

		if (!clock_getcpuclockid(*pid, &clock))
			sum += cpu_time_ns(clock);
	}
	return sum;
}

/* One at a time, or a function would be seen mostly with the probes of its callees on. */
static void open_window(struct probes *probes, struct budget *budget)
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
	duty->state =
		attach_again(probes, duty->probed, 1, &duty->probed->links) ? OPENING : BROKEN;
}

/* No call begins while a window drains. The open calls are the slowest, and so the tail. */
static void steer(struct probes *probes, struct duty *duty, uint64_t now)
{
	volatile struct window *window = &probes->arrays.windows[duty->probed->subject.order];
	fds_t *links = &duty->probed->links;
	double deepest_debt = WINDOW + probes->plan->budget * DEEPEST_DEBT_S * SECOND /
					       (double)probes->budget->duties.count;

	/* Wait a tick, as the program stalls while the kernel patches it. */
	if (duty->state == OPENING || (duty->state == DRAINING && duty->credit >= WINDOW)) {
		window->muted = false;
		duty->state = OPEN;
		duty->window_hits = 0;
	} else if (duty->state == OPEN && duty->credit < 0 && duty->window_hits >= FEWEST_HITS) {
		window->muted = true;
		duty->state = DRAINING;
		duty->watched = EDGE_TICKS;
	}
	if (duty->state == DRAINING && (window->open <= 0 || duty->credit < -deepest_debt)) {
		window->number++;
		window->open = 0;
		links_close_later(links->at, links->count, &duty->closing);
		links->count = 0;
		duty->state = CLOSED;
		duty->closed_at = now;
	}
}

/* Returns what the hits since the last time have cost. */
static double charge(struct probes *probes, struct duty *duty)
{
	uint64_t hits = probes->arrays.windows[duty->probed->subject.order].hits;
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

static void account(struct probes *probes, struct budget *budget)
{
	uint64_t now = now_ns(), cpu = plan_cpu_time(probes->plan), passed = now - budget->time;
	double allowance = (double)passed * probes->plan->budget;
	double earned = earn(budget, allowance), cost = 0;
	size_t wanting = 0;

	budget->hurried = false;
	EACH (duty, budget->duties) {
		cost += charge(probes, duty);
		wanting += duty->credit < WINDOW;
		budget->hurried |= duty->watched && duty->watched--;
	}
	budget->hurried |= cost > 2 * allowance;
	EACH (duty, budget->duties) {
		if (duty->credit < WINDOW)
			duty->credit += earned / (double)wanting;
		observer_tick(&duty->observer, duty->state == OPEN,
			      (struct stretch){ (double)passed, cost * USUAL_EXCESS },
			      (double)cpu - (double)budget->cpu);
	}
	budget->time = now;
	budget->cpu = cpu;
}

static void *govern(void *context)
{
	struct probes *probes = context;
	struct budget *budget = probes->budget;

	while (!budget->stopping) {
		pthread_mutex_lock(&budget->lock);
		account(probes, budget);
		EACH (duty, budget->duties)
			steer(probes, duty, budget->time);
		if (!budget->hurried)
			open_window(probes, budget);
		bool quiet = !budget->hurried;

		pthread_mutex_unlock(&budget->lock);
		usleep(quiet ? QUIET_TICK_US : TICK_US);
	}
	account(probes, budget);
	return NULL;
}

static void add_duty(struct probes *probes, struct probed *probed)
{
	struct budget *budget = probes->budget;
	struct duty *duty = &budget->duties.at[budget->duties.count++];

	*duty = (struct duty){ probed,
			       probed->error ? BROKEN : OPEN,
			       (double)WINDOW / (double)MIN(probes->plan->targets->count ?: 1, 8),
			       probed_cost(probes, probed),
			       .hits = probes->arrays.windows[probed->subject.order].hits,
			       .watched = EDGE_TICKS,
			       .observer.by_cpu = probes->plan->confined_to.count };
}

void budget_start(struct probes *probes)
{
	if (!probes->settings->budget)
		return;
	struct budget *budget = probes->budget = xcalloc(1, sizeof(*budget));

	budget->duties.at = xcalloc(probes->most_targets, sizeof(struct duty));
	for (struct probed *probed = probes->probed; probed < probes->probed + probes->targets;
	     probed++)
		if (!probed->internal)
			add_duty(probes, probed);
	pthread_mutex_init(&budget->lock, NULL);
	budget->time = now_ns();
	budget->cpu = plan_cpu_time(probes->plan);
	budget->own_cpu = cpu_time_ns(CLOCK_PROCESS_CPUTIME_ID);
	budget->stopping = pthread_create(&budget->thread, NULL, govern, probes);
}

void budget_add(struct probes *probes, struct probed *probed)
{
	if (!probes->budget)
		return;
	pthread_mutex_lock(&probes->budget->lock);
	add_duty(probes, probed);
	pthread_mutex_unlock(&probes->budget->lock);
}

void budget_remove(struct probes *probes, const struct probed *probed)
{
	if (!probes->budget)
		return;
	pthread_mutex_lock(&probes->budget->lock);
	EACH (duty, probes->budget->duties)
		if (duty->probed == probed)
			duty->state = BROKEN;
	pthread_mutex_unlock(&probes->budget->lock);
}

void budget_stop(struct probes *probes)
{
	if (probes->budget && !atomic_exchange(&probes->budget->stopping, true))
		pthread_join(probes->budget->thread, NULL);
}

void budget_collect(struct probes *probes, const struct probed *probed, struct row *row)
{
	if (!probes->budget)
		return;
	pthread_mutex_lock(&probes->budget->lock);
	/* The governor may not have run since the last time. */
	if (now_ns() - probes->budget->time > TICK_US * 1000L && !probes->budget->stopping)
		account(probes, probes->budget);
	EACH (duty, probes->budget->duties)
		if (duty->probed == probed)
			row->seen = observer_take(&duty->observer);
	pthread_mutex_unlock(&probes->budget->lock);
}

void budget_free(struct probes *probes)
{
	budget_stop(probes);
	if (!probes->budget)
		return;
	EACH (duty, probes->budget->duties)
		while (duty->closing)
			usleep(TICK_US);
	free(probes->budget->duties.at);
	free(probes->budget);
}
