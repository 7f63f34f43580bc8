/* Models of real machines, behind runtime/machine.h. They keep the kernel's rules for events. */
#pragma once

#include <stdbool.h>
#include <stdint.h>

struct model_pmu {
	const char *name;
	unsigned type;
	int first_cpu, last_cpu;
	int general;			       /* counters */
	bool fixed_cycles, fixed_instructions; /* which have one of their own */
};

struct model {
	const char *name;
	enum {
		INTEL,
		AMD,
		ARM,
		APPLE
	} maker;
	struct model_pmu pmus[2];
	bool extended_type; /* a generic event can name its PMU */
	bool watchdog;	    /* which keeps a counter of cycles on each CPU */
	bool no_registers, zen_3;
	int width;
};

extern const struct model skylake, alder_lake, zen_3, zen_4, graviton, big_little, apple, small_vm;

/* NULL brings the real machine back. */
void model_use(const struct model *model);
/* The thread moves to that CPU, and there each of its events happens so many times. */
void model_run(int cpu, uint64_t count);
/* It is called once, in the middle of the next reading of a register. */
extern void (*model_interruption)(void);
extern bool model_locks_no_page;
/* How many events are open, and whether any has switched BTS on. */
int model_open_events(void);
bool model_traces_branches(void);
