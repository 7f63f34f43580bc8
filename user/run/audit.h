/* Checks the probed files against what the processes really run, to explain a count of zero. */
#pragma once

#include "process/program.h"
#include "sites/target.h"

struct audit;

/*
 * `command` has not called exec yet, or is 0. Returns NULL, and says why, if no probe can be hit.
 */
struct audit *audit_new(const struct targets *targets, const programs_t *programs, pid_t command,
			struct strings *notes);
/* The run follows the files of its targets, so that is nothing to warn of. */
void audit_expect_replacements(struct audit *audit);
/* It looks only when that is due. */
void audit_poll(struct audit *audit);
/* `hit` says that a probe has been. */
void audit_finish(struct audit *audit, bool hit);
void audit_free(struct audit *audit);
