/*
 * Probes slow a busy program down, and a window stays open while a program is idle. So the share
 * that the windows have seen is that of the program's own work: its CPU time, less the probes'.
 */
#include "profile/observation.h"

#include <math.h>
#include <sys/param.h>

#include "support/system.h"

enum {
	NEGLIGIBLE = 50 * MILLISECOND
};

static void extend(struct stretch *stretch, struct stretch by)
{
	stretch->ns += by.ns;
	stretch->cost += by.cost;
}

static double without_probes(struct stretch stretch)
{
	return fmax(stretch.ns - stretch.cost, stretch.ns / 100);
}

void observer_tick(struct observer *observer, bool open, struct stretch tick, double cpu)
{
	extend(&observer->all, tick);
	if (open) {
		extend(&observer->open, tick);
		observer->intensity += tick.cost * tick.cost / fmax(tick.ns, 1);
		/* Most likely the program is idle. */
		if (tick.cost <= 0 && cpu <= 0)
			return;
		extend(&observer->owed_open, tick);
	}
	extend(&observer->owed, tick);
	/* A running thread's CPU time can stand still for longer than a window lasts. */
	if (cpu <= 0)
		return;
	double work = cpu - observer->owed.cost;

	observer->all_work += work;
	observer->work +=
		work *
		fmin(without_probes(observer->owed_open) / without_probes(observer->owed), 1);
	observer->owed = observer->owed_open = (struct stretch){};
}

struct observation observer_take(struct observer *observer)
{
	struct observation seen = { (uint64_t)observer->open.ns, observer->open.ns,
				    observer->all.ns };
	bool partly = observer->open.ns < observer->all.ns;
	double cost = observer->open.cost;

	/* Under half of the time, the work would be lost in the error of the cost. */
	seen.low = partly &&
		   (observer->by_cpu ? cost > observer->work : observer->intensity > cost / 10);
	if (observer->by_cpu) {
		seen.all_work = observer->all_work;
		seen.work = !partly    ? seen.all_work
			    : seen.low ? fmax(observer->work, 0) + cost
				       : observer->work;
	}
	*observer = (struct observer){ observer->by_cpu, .owed_open = observer->owed_open,
				       .owed = observer->owed };
	return seen;
}

int notable_overhead(uint64_t spent, uint64_t all)
{
	if (spent <= MAX(all / 10, NEGLIGIBLE))
		return 0;
	return (int)MIN(100 * spent / MAX(all, 1), 99);
}
