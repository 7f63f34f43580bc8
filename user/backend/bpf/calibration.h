/* Keeps the probes' own cost known: before the run, and then where and when the targets run. */
#pragma once

#include "backend/bpf/internal.h"

struct calibration *calibration_new(struct probes *probes);
void calibration_free(struct calibration *calibration);

/* Before the programs are loaded, if a target is to have fentry probes or tracepoints. */
int calibration_plan(struct calibration *calibration, enum trap trap);
/* After targets have been attached. It measures each way of probing that is new. */
int calibration_extend(struct calibration *calibration);
/* Has the programs subtract the costs of the set of events that is on. */
void calibration_apply(const struct calibration *calibration);
/* Measures again if that is due. Returns the time of now_ns() at which to call it next. */
uint64_t calibration_tend(struct calibration *calibration);

/* What a pair of probes adds to an outermost call, in ns, over the recent rounds. */
int64_t calibration_cost(const struct calibration *calibration, enum trap entry, enum trap exit);

/* How much more they add to a nested call. */
int64_t calibration_nesting(const struct calibration *calibration, enum trap entry, enum trap exit);
/* How many times that they add to a call that comes long after the last hit. */
double calibration_cold_factor(const struct calibration *calibration);

/* How far the cost that is subtracted from a value can be off. */
struct doubt {
	uint64_t floor;
	uint64_t cold; /* on top of that, for a call that comes long after the last hit */
	double nested; /* as a share of the cost of nested probes */
};

struct doubt calibration_doubt(const struct calibration *calibration, enum trap entry,
			       enum trap exit, uint32_t v);
/* Of one that begins and ends no call, in ns. */
int64_t calibration_trap_cost(const struct calibration *calibration, enum trap trap);
