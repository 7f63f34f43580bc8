/* What share of a program's work the windows of --max-overhead have seen. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

/* With --max-overhead, how much of the run a function's probes were on for. */
struct observation {
	uint64_t ns;
	double work, all_work; /* the program's, meanwhile and in all */
	bool low; /* they slowed it too much to tell, so an estimate is a lower bound */
};

/* A stretch of time, and what all probes cost in it. */
struct stretch {
	double ns, cost;
};

/* Adds up a function's windows, tick by tick. */
struct observer {
	bool by_cpu; /* without a program, as when everyone's calls count, it goes by the clock */
	struct stretch open, all;
	double work, all_work;
	double active, active_open, idle; /* ns; the last since the program did anything */
	double intensity;		  /* the cost's share of each open tick, times that cost */
	struct stretch owed_open, owed;	  /* since the CPU time last moved */
};

/* `cpu` is by how much the program's CPU time has moved. */
void observer_tick(struct observer *observer, bool open, struct stretch tick, double cpu);

/* Returns what it has seen, and starts again. */
struct observation observer_take(struct observer *observer);
