/*
 * Probes slow a busy program down, and a window stays open while a program is idle. So the share
 * that the windows have seen is that of the program's own work: its CPU time, less the probes'.
 * A program that mostly waits has too little of that, but the probes hardly change its pace. There
 * it is the share of the time for which it was active.
 */
#include "profile/observation.h"

#include <math.h>

/* In ns. A shorter pause is part of a program's pace. */
#define LONG_IDLE 1e8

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
	observer->idle = tick.cost > 0 || cpu > 0 ? 0 : observer->idle + tick.ns;
	if (observer->idle < LONG_IDLE) {
		/* Some of the cost falls on threads that would have waited anyway. */
		double paced = fmax(tick.ns - tick.cost / 2, 0);

		observer->active += paced;
		observer->active_open += open ? paced : 0;
	}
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
	bool light = observer->intensity < cost / 4;

	/* Under two fifths of the time, the work would be lost in the error of the cost. */
	seen.low = partly && (observer->by_cpu ? !light && cost > observer->work * 1.5
					       : observer->intensity > cost / 10);
	if (observer->by_cpu) {
		double most = fmax(observer->work, 0) + cost, by_pace = observer->all_work *
									observer->active_open /
									fmax(observer->active, 1);

		seen.all_work = observer->all_work;
		seen.work = !partly				 ? seen.all_work
			    : seen.low				 ? most
			    : light && cost > observer->work / 4 ? fmin(by_pace, most)
								 : observer->work;
	}
	*observer = (struct observer){ observer->by_cpu, .owed_open = observer->owed_open,
				       .owed = observer->owed, .idle = observer->idle };
	return seen;
}
