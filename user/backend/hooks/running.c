/* Hooks in processes that are already running: which ones get them, and the order of the steps. */
#include <sys/param.h>
#include <unistd.h>

#include "backend/hooks/running.h"
#include "support/notes.h"
#include "support/system.h"

enum {
	LOOKS = 10, /* at whether the threads have left an injection */
	BETWEEN_LOOKS_US = 2000,
	LOOKS_AT_LOADING = 1000
};

static bool read_injection(const struct tracee *tracee, uint64_t address,
			   struct injection *injection)
{
	return tracee_read(tracee, address, injection, sizeof(*injection)) &&
	       injection->magic == INJECTION_MAGIC;
}

static int await_loading(const struct tracee *tracee, uint64_t address)
{
	uint32_t loading = false;

	for (int look = 0; look < LOOKS_AT_LOADING; look++) {
		if (!tracee_read(tracee, address + INJECTION_LOADING, &loading, sizeof(loading)) ||
		    !loading)
			return 0;
		usleep(BETWEEN_LOOKS_US);
	}
	return fail("process %d has stalled while it was loading a library", tracee->pid);
}

/* Takes the patches out. If `patient`, it also gives the threads some time to leave. */
static int unpatch(struct tracee *tracee, struct range place, struct injection *injection,
		   bool patient)
{
	for (int look = 0; look < (patient ? LOOKS : 1) && !injection->quiescent; look++) {
		usleep(look * BETWEEN_LOOKS_US);
		if (await_loading(tracee, place.start) ||
		    !read_injection(tracee, place.start, injection) ||
		    patches_take_out(tracee, place, injection))
			return -1;
	}
	return 0;
}

/*
 * Clears what earlier runs have left, and gives an injection that is free again or 0. This waits
 * for the next run, as a thread that is asleep where nothing shows it will have woken by then.
 */
static int clean_up(struct tracee *tracee, uint64_t *free_injection)
{
	injections_t injections = injections_find(tracee->pid);
	SCOPED struct injection *injection = xmalloc(sizeof(*injection));
	int error = 0;

	EACH (place, injections) {
		injection->magic = 0;
		if (read_injection(tracee, place->start, injection) && !error)
			error = unpatch(tracee, *place, injection, true)
					?: injection_call(tracee, place->start, injection,
							  injection->quiescent ? REMOTE_VACATE
									       : REMOTE_WITHDRAW);
		if (place->end - place->start == INJECTION_SIZE &&
		    (!injection->magic ||
		     (injection->magic == INJECTION_MAGIC && injection->quiescent)))
			*free_injection = place->start;
	}
	free(injections.at);
	return error;
}

static bool has_targets(const struct hooked *hooked, const struct injection *injection)
{
	EACH (own, hooked->objects)
		EACH (target, *hooked->plan->targets)
			if (target->object == own->object &&
			    injection->objects[own - hooked->objects.at].base)
				return true;
	return false;
}

static int list_threads(const struct plan *plan, pid_t pid, struct injection *injection)
{
	pids_t own = process_threads(pid);

	EACH (tid, plan->tids)
		if (pids_have(&own, *tid) && !pids_have(&plan->pids, pid) &&
		    injection->thread_count++ < INJECTION_THREADS)
			injection->threads[injection->thread_count - 1] = own_id(*tid);
	free(own.at);
	return injection->thread_count > INJECTION_THREADS
		       ? fail("hooks take at most %d threads of a process by -t", INJECTION_THREADS)
		       : 0;
}

/* The kernel reports trampolines that lie side by side as one mapping. */
static void describe_to_sampler(const struct hooked *hooked, pid_t pid, uint64_t address,
				const struct injection *injection)
{
	struct symbolizer *symbolizer = hooked->plan->symbolizer;

	symbolizer_label(symbolizer, pid, (struct range){ address, address + INJECTION_SIZE },
			 HOOK_RUNTIME);
	EACH (own, hooked->objects) {
		uint64_t code = injection->objects[own - hooked->objects.at].code;

		if (code)
			symbolizer_label(symbolizer, pid,
					 (struct range){ code + hooked->settings.page,
							 code + own->shared.code_size },
					 "//anon");
	}
}

static int hook_process(struct hooked *hooked, struct tracee *tracee)
{
	SCOPED struct injection *injection = xcalloc(1, sizeof(*injection));
	uint64_t address = 0;

	if (list_threads(hooked->plan, tracee->pid, injection) || clean_up(tracee, &address) ||
	    preflight_code(hooked, tracee, injection))
		return -1;
	/* Its children could not have them either. */
	if (!injection->loader_list && !has_targets(hooked, injection))
		return 0;
	APPEND(hooked->processes, tracee->pid);
	if (hooked->plan->inherit)
		control_extend_to(hooked->control, tracee->pid);
	for (size_t i = 0; i < hooked->objects.count; i++)
		FETCH_ADD(hooked->run_counters->objects[i].installs,
			  injection->objects[i].base != 0);
	if (injection_join(hooked, tracee, &address, injection))
		return -1;
	if (hooked->plan->sampled)
		describe_to_sampler(hooked, tracee->pid, address, injection);
	return patches_put_in(hooked, tracee, address, injection);
}

static void close_tracee(struct hooked *hooked, struct tracee *tracee)
{
	hooked->pauses = longer_pauses(hooked->pauses, tracee->pauses);
	tracee_close(tracee);
}

static pids_t named_processes(const struct plan *plan)
{
	pids_t named = {};

	EACH (pid, plan->pids)
		if (!pids_have(&named, *pid))
			APPEND(named, *pid);
	EACH (tid, plan->tids) {
		SCOPED char *group = read_field("Tgid", "/proc/%d/status", *tid);
		pid_t pid = group ? (pid_t)strtol(group, NULL, 10) : *tid;

		if (!pids_have(&named, pid))
			APPEND(named, pid);
	}
	return named;
}

/* Check every process before any is changed. */
static int hook_named(struct hooked *hooked, const pids_t *named)
{
	ARRAY(struct tracee) tracees = {};
	int error = 0;

	EACH (pid, *named) {
		struct tracee *tracee = APPEND(tracees, { .memory = -1 });

		error = error ?: tracee_open(tracee, *pid) ?: preflight_process(hooked, tracee);
	}
	EACH (tracee, tracees)
		error = error ?: hook_process(hooked, tracee);
	EACH (tracee, tracees)
		close_tracee(hooked, tracee);
	free(tracees.at);
	return error;
}

/* A child that was forked after the patches went in has them too. */
static bool has_inherited(const struct hooked *hooked, const struct tracee *tracee)
{
	SCOPED struct injection *injection = xmalloc(sizeof(*injection));
	injections_t injections = shares_memory(hooked, tracee->pid) ? injections_find(tracee->pid)
								     : (injections_t){};
	bool inherited = false;

	EACH (place, injections)
		inherited |= read_injection(tracee, place->start, injection) &&
			     injection->patched && !injection->withdrawn;
	free(injections.at);
	return inherited;
}

/* A process unmaps the plan in an exec, and in an exit some time before it becomes a zombie. */
static bool has_memory(const struct tracee *tracee)
{
	SCOPED char *size =
		read_field("VmSize", "/proc/%d/status", process_live_thread(tracee->pid));

	return size && !tracee_has_lost_memory(tracee);
}

/* A failure becomes a note, unless the process has just ended. */
static void for_process(struct hooked *hooked, pid_t pid, const char *consequence,
			int (*act)(struct hooked *hooked, struct tracee *tracee))
{
	bool held = diag_hold(true);
	struct tracee tracee;
	int error = tracee_open(&tracee, pid) ?: act(hooked, &tracee);

	if (error && has_memory(&tracee))
		APPEND(*hooked->plan->notes, formatted("%s: %s", consequence, diag_last()));
	diag_hold(held);
	close_tracee(hooked, &tracee);
}

static int hook_descendant(struct hooked *hooked, struct tracee *tracee)
{
	return has_inherited(hooked, tracee) ? 0
					     : preflight_process(hooked, tracee) ?: hook_process(hooked, tracee);
}

/* Until no process is left that could have been forked without the hooks. */
static void hook_descendants(struct hooked *hooked, const pids_t *named)
{
	pids_t seen = {};

	for (size_t count = 0; count != hooked->processes.count;) {
		pids_t below = processes_below(named);

		count = hooked->processes.count;
		EACH (pid, below)
			if (!pids_have(&seen, *pid))
				for_process(hooked, *APPEND(seen, *pid),
					    "the calls of a child are missing", hook_descendant);
		free(below.at);
	}
	free(seen.at);
}

int running_attach(struct hooked *hooked)
{
	pids_t named = named_processes(hooked->plan);

	hooked->pids_before_attach = processes_all();
	int error = hook_named(hooked, &named);

	if (!error && hooked->plan->inherit)
		hook_descendants(hooked, &named);
	free(named.at);
	return error;
}

static int unhook(struct hooked *hooked, struct tracee *tracee)
{
	injections_t injections = injections_find(tracee->pid);
	SCOPED struct injection *injection = xmalloc(sizeof(*injection));
	int error = 0;

	EACH (place, injections) {
		if (error || !read_injection(tracee, place->start, injection) ||
		    injection->withdrawn)
			continue;
		/* Only the counters of a quiescent injection can be closed. */
		error = unpatch(tracee, *place, injection, hooked->settings.values > 1)
				?: preflight_filters(hooked, tracee)
				?: injection_call(tracee, place->start, injection, REMOTE_WITHDRAW);
	}
	free(injections.at);
	return error;
}

void running_detach(struct hooked *hooked)
{
	static const char remains[] = "idle hooks or their pages stay in a process";
	pids_t *seen = &hooked->pids_before_attach;

	/* So that no more libraries get hooks, also where the run never began. */
	if (hooked->processes.count)
		STORE(hooked->memory->head.owner, FUTEX_OWNER_DIED);
	EACH (pid, hooked->processes)
		for_process(hooked, *pid, remains, unhook);
	/* Those that were forked meanwhile, whoever their parent is by now. */
	for (bool more = hooked->processes.count; more;) {
		pids_t all = processes_all();

		more = false;
		EACH (pid, all) {
			if (pids_have(seen, *pid) || *pid == getpid() ||
			    !shares_memory(hooked, *APPEND(*seen, *pid)) ||
			    !process_has_hooks(*pid))
				continue;
			for_process(hooked, *pid, remains, unhook);
			more = true;
		}
		free(all.at);
	}
}
