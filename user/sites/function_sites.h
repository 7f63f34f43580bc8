/* Places the probes of a user function. */
#pragma once

#include "sites/exits.h"
#include "sites/target.h"

/* Fills in the target's sites. Returns NULL, or why the function cannot be probed that way. */
const char *sites_place(struct target *target, const struct function_code *code, bool uretprobe);
const char *sites_place_exits(struct target *target, const struct function_code *code);

/* Such a site cuts calls short, unless resolver_follow_tails() finds where it leads. */
void site_mark_tail_call(struct probe_site *site, const struct code_exit *exit);

/* Adds what tells the handlers that a Go program's thread has taken up another goroutine. */
void sites_watch_scheduler(struct target *target, bool with_waits);
/* Adds the site that tells for which goroutine a thread runs C. */
void sites_watch_cgo(struct target *target);
