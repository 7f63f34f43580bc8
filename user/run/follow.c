/*
 * Probes are in a file and not at its path, and -G holds a cgroup and not its name. A deployment
 * replaces both, so this watches the names and attaches again.
 */
#include <fcntl.h>
#include <sys/param.h>
#include <sys/stat.h>
#include <unistd.h>

#include "resolve/replacements.h"
#include "run/internal.h"
#include "run/scope.h"
#include "support/system.h"

enum {
	PERIOD = 100 * MILLISECOND
};

struct follower {
	struct replacements files;
	char *cgroup;
	uint64_t due, sure_at;	     /* the last look at which nothing was missed */
	uint64_t gap, reattachments; /* that have yet to be collected */
	bool blind;		     /* since `sure_at` */
};

/* These count or hold what a new set of probes would not know of. */
static bool can_attach_again(const struct run *run)
{
	const struct plan *plan = &run->plan;

	return run->planner.chosen == &probe_backend && !plan->confined_to.count && !plan->limit &&
	       !plan->skip && !plan->explains && !run->resolver.branches &&
	       plan->stream <= STREAM_CALLS;
}

void follower_prepare(struct run *run)
{
	struct follower follower = { .sure_at = now_ns() };

	if (can_attach_again(run))
		replacements_watch(&follower.files, &run->targets);
	if (run->plan.cgroup >= 0)
		follower.cgroup = cgroup_folder(run->request->cgroup);
	run->plan.replaceable = follower.files.paths.count;
	if (run->plan.replaceable)
		audit_expect_replacements(run->audit);
	if (follower.cgroup || follower.files.paths.count)
		run->follower = xmemdup(&follower, sizeof(follower), sizeof(follower));
}

static void count_gap(struct run *run, uint64_t until)
{
	struct follower *follower = run->follower;

	follower->gap += until - MIN(until, MAX(follower->sure_at, run->collected_at));
	follower->sure_at = until;
}

static void end_gap(struct run *run, const char *name)
{
	count_gap(run, now_ns());
	run->follower->reattachments++;
	strings_add_once(&run->resolver.notes,
			 formatted("%s was replaced, and the new one is measured", name));
}

static void follow_cgroup(struct run *run)
{
	int fd = open(run->follower->cgroup, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
	struct stat held, named;

	if (!fstat(fd, &named) && !fstat(run->plan.cgroup, &held) && named.st_ino != held.st_ino &&
	    dup3(fd, run->plan.cgroup, O_CLOEXEC) >= 0 && !session_change_cgroup(run->session))
		end_gap(run, run->follower->cgroup);
	close(fd);
}

static int attach_again(struct run *run)
{
	struct plan plan = run->plan;

	audit_free(run->audit);
	run->audit = NULL;
	query_unbind(&run->query);
	plan.resumes = true;
	plan.targets = &run->targets;
	if (!session_open(run->session, &probe_backend) ||
	    replacements_resolve(&run->follower->files, &run->resolver, &run->targets) ||
	    session_attach(run->session, &probe_backend, &plan))
		return -1;
	session_start(run->session);
	return 0;
}

static void follow_files(struct run *run)
{
	struct follower *follower = run->follower;
	const char *path;
	enum file_change change = replacements_look(&follower->files, &path);

	follower->blind |= change != FILES_SAME;
	/* At their old places, breakpoints would break a file that is written over. */
	if (change < FILE_REWRITTEN || !session_retire(run->session, &probe_backend) ||
	    change != FILE_READY)
		return;
	if (attach_again(run)) {
		strings_add_once(
			&run->resolver.notes,
			formatted("the new %s cannot be measured. Nothing is, until that is "
				  "replaced again",
				  path));
		return;
	}
	follower->blind = false;
	end_gap(run, path);
}

uint64_t follower_tend(struct run *run)
{
	struct follower *follower = run->follower;
	uint64_t now = now_ns();

	if (!follower || !run->counting)
		return UINT64_MAX;
	if (now < follower->due)
		return follower->due;
	if (follower->cgroup)
		follow_cgroup(run);
	follow_files(run);
	if (!follower->blind)
		follower->sure_at = MAX(follower->sure_at, now);
	return follower->due = now_ns() + PERIOD;
}

void follower_stop(struct run *run)
{
	struct follower *follower = run->follower;
	const char *path;

	if (!follower || replacements_look(&follower->files, &path) == FILES_SAME)
		return;
	follower->blind = true;
	APPEND(run->resolver.notes,
	       formatted("%s was replaced just before the run ended, too late for probes", path));
}

void follower_collect(struct run *run, struct profile *profile, uint64_t end)
{
	struct follower *follower = run->follower;

	if (!follower)
		return;
	if (follower->blind)
		count_gap(run, end);
	profile->gap_ns = MIN(follower->gap, profile->duration_ns);
	profile->reattachments = follower->reattachments;
	follower->gap = follower->reattachments = 0;
}

void follower_free(struct follower *follower)
{
	if (!follower)
		return;
	replacements_free(&follower->files);
	free(follower->cgroup);
	free(follower);
}
