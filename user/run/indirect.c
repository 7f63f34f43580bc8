/*
 * Follows the indirect calls of --callees. The probes measure each where it is made, from the
 * start. What its destination calls in turn gets probes as soon as that has been seen.
 */
#include <sys/param.h>

#include "run/internal.h"
#include "support/system.h"
#include "support/text.h"

enum {
	LOOK_PERIOD = 2 * MILLISECOND,
	QUIET_ENOUGH = 100 * MILLISECOND,
	LONGEST_WARM_UP = 3000, /* ms */
};

bool indirect_is_followed(const struct run *run)
{
	EACH (target, run->targets)
		if (target->indirect)
			return true;
	return false;
}

void indirect_start(struct run *run)
{
	const struct request *request = run->request;

	/* A command's first calls count, and so do those that follow the ready file. */
	run->indirect.warms_up = indirect_is_followed(run) && request->callees > 1 &&
				 !request->limit && !request->skip &&
				 (request->delay || (!request->argv && !request->ready_file));
	if (!run->indirect.warms_up)
		return;
	run->start_at += request->delay ? 0 : QUIET_ENOUGH;
	session_start(run->session);
}

void indirect_end_warm_up(struct run *run)
{
	if (!run->indirect.warms_up || !session_has(run->session, &probe_backend))
		return;
	struct profile discarded = profile_like(&run->blank);

	session_collect(run->session, &discarded);
	profile_free(&discarded);
	run->disturbance.overhead = session_status(run->session).overhead;
	probe_backend.live->begin_anew(session_open(run->session, &probe_backend));
	run->indirect.late = false;
	run->indirect.warms_up = false;
}

static void add_callees(struct run *run, void *probes, struct targets *callees)
{
	resolver_follow_tails(&run->resolver, callees);
	for (size_t i = probe_backend.live->add_callees(probes, callees); i < callees->count; i++)
		APPEND(run->resolver.found_callees.refused,
		       concat(callees->at[i].name, " (there are too many)", NULL));
	run->indirect.last_added = now_ns();
	if (run->indirect.warms_up && !run->request->delay)
		run->start_at =
			MIN(now_ns() + QUIET_ENOUGH,
			    run->blank.started_ns + (uint64_t)LONGEST_WARM_UP * MILLISECOND);
}

uint64_t indirect_tend(struct run *run)
{
	if (!indirect_is_followed(run) || !session_has(run->session, &probe_backend))
		return UINT64_MAX;
	/* The reader of a trace names destinations too. */
	if (!session_hold_stream(run->session))
		return now_ns() + QUIET_ENOUGH;
	void *probes = session_open(run->session, &probe_backend);
	destinations_t found = probe_backend.live->destinations(probes), known = {};
	struct targets callees = {};

	EACH (to, found)
		if (resolver_add_callees_of(&run->resolver, to->object, to->address, to->level,
					    &callees))
			APPEND(known, *to);
	EACH (function, run->resolver.found_callees.opened)
		APPEND(known, { function->object, function->address });
	run->indirect.late |= run->resolver.found_callees.opened.count > 0;
	run->resolver.found_callees.opened.count = 0;
	if (callees.count)
		add_callees(run, probes, &callees);
	EACH (function, known)
		probe_backend.live->open_up(probes, function);
	session_release_stream(run->session);
	targets_free(&callees);
	free(found.at);
	free(known.at);
	uint64_t now = now_ns(), quiet = now - MAX(run->indirect.last_added, run->blank.started_ns);

	return now + MIN(MAX(quiet / 8, LOOK_PERIOD), QUIET_ENOUGH / 2);
}

void indirect_stop(struct run *run)
{
	if (!indirect_is_followed(run) || !session_has(run->session, &probe_backend) ||
	    !session_hold_stream(run->session))
		return;
	destinations_t found =
		probe_backend.live->destinations(session_open(run->session, &probe_backend));

	session_release_stream(run->session);
	EACH (to, found)
		run->indirect.late |= to->level < run->request->callees;
	if (run->indirect.late)
		APPEND(run->resolver.notes,
		       concat("callees behind a pointer got probes only after its first call. "
			      "Until then they are in its self",
			      run->plan.stream ? "" : ", and > marks their counts",
			      ". -D finds them earlier", NULL));
	resolver_note_callees(&run->resolver);
	free(found.at);
}
