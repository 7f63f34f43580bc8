/* Whether a run takes hooks or probes. */
#pragma once

#include "cli/run.h"

/* What the options ask for that hooks cannot do, as a sentence, or NULL. */
const char *hooks_obstacle(const struct options *options);
/* If they were asked for, or if probes are not permitted and hooks will do. */
bool hooks_are_wanted(const struct options *options, struct strings *notes);
/* Whether the command's programs have regions whose marks can be hooked. */
bool hooks_can_take_regions(const programs_t *programs);
/* Notes what following tail calls costs. A running process may lose its default counters for it. */
void hooks_weigh_tail_calls(struct run *run);
/* The words of the same command with --hook, quoted for a shell. None if it would not work. */
struct strings hooks_advice(const struct run *run);

/* Whether top takes samples, and hooks only the functions that the user picks. */
bool hooks_are_picked(const struct options *options);
struct patcher *hooks_new_patcher(const struct options *options);
