/* Hooks in processes that are already running: which ones get them, and the order of the steps. */
#include <sys/param.h>
#include <unistd.h>

#include "backend/hooks/running.h"
#include "support/notes.h"
#include "support/system.h"

enum {
	LOOKS = 10, /* at whether the threads have left a room */
	BETWEEN_LOOKS_US = 2000
};

static bool read_room(const struct tracee *tracee, uint64_t address, struct room *room)
{
	return tracee_read(tracee, address, room, sizeof(*room)) && room->magic == ROOM_MAGIC;
}

/* Takes the patches out. If `patient`, it also gives the threads some time to leave. */
static int unpatch(struct tracee *tracee, struct range place, struct room *room, bool patient)
{
	for (int look = 0; look < (patient ? LOOKS : 1) && !room->deserted; look++) {
		usleep(look * BETWEEN_LOOKS_US);
		if (!read_room(tracee, place.start, room) || patches_take_out(tracee, place, room))
			return -1;
	}
	return 0;
}

/*
 * Clears what earlier runs have left, and gives a room that is free again or 0. This waits for the
 * next run, as a thread that is asleep where nothing shows it will have woken by then.
 */
static int clean_up(struct tracee *tracee, uint64_t *free_room)
{
	rooms_t rooms = rooms_find(tracee->pid);
	SCOPED struct room *room = xmalloc(sizeof(*room));
	int error = 0;

	EACH (place, rooms) {
		room->magic = 0;
		if (read_room(tracee, place->start, room) && !error)
			error = unpatch(tracee, *place, room, true)
					?: room_errand(tracee, place->start, room,
						       room->deserted ? ERRAND_VACATE
								      : ERRAND_WITHDRAW);
		if (place->end - place->start == ROOM_SIZE &&
		    (!room->magic || (room->magic == ROOM_MAGIC && room->deserted)))
			*free_room = place->start;
	}
	free(rooms.at);
	return error;
}

static bool has_targets(const struct hooked *hooked, const struct room *room)
{
	EACH (own, hooked->objects)
		EACH (target, *hooked->plan->targets)
			if (target->object == own->object &&
			    room->objects[own - hooked->objects.at].base)
				return true;
	return false;
}

static int list_threads(const struct plan *plan, pid_t pid, struct room *room)
{
	pids_t own = process_threads(pid);

	EACH (tid, plan->tids)
		if (pids_have(&own, *tid) && !pids_have(&plan->pids, pid) &&
		    room->thread_count++ < ROOM_THREADS)
			room->threads[room->thread_count - 1] = own_id(*tid);
	free(own.at);
	return room->thread_count > ROOM_THREADS
		       ? fail("hooks take at most %d threads of a process by -t", ROOM_THREADS)
		       : 0;
}

static int hook_process(struct hooked *hooked, struct tracee *tracee)
{
	SCOPED struct room *room = xcalloc(1, sizeof(*room));
	uint64_t address = 0;

	if (list_threads(hooked->plan, tracee->pid, room) || clean_up(tracee, &address) ||
	    vet_code(hooked, tracee, room))
		return -1;
	/* Its children could not have them either. */
	if (!has_targets(hooked, room))
		return 0;
	APPEND(hooked->processes, tracee->pid);
	if (hooked->plan->inherit)
		door_extend_to(hooked->door, tracee->pid);
	for (size_t i = 0; i < hooked->objects.count; i++)
		FETCH_ADD(hooked->tally->objects[i].installs, room->objects[i].base != 0);
	return room_join(hooked, tracee, &address, room)
		       ?: patches_put_in(hooked, tracee, address, room);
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

/* None is touched unless all will do. */
static int hook_named(struct hooked *hooked, const pids_t *named)
{
	ARRAY(struct tracee) tracees = {};
	int error = 0;

	EACH (pid, *named) {
		struct tracee *tracee = APPEND(tracees, { .memory = -1 });

		error = error ?: tracee_open(tracee, *pid) ?: vet_process(hooked, tracee);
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
	SCOPED struct room *room = xmalloc(sizeof(*room));
	rooms_t rooms = shares_memory(hooked, tracee->pid) ? rooms_find(tracee->pid) : (rooms_t){};
	bool inherited = false;

	EACH (place, rooms)
		inherited |=
			read_room(tracee, place->start, room) && room->patched && !room->withdrawn;
	free(rooms.at);
	return inherited;
}

/* A process loses it in an exec, and some time before its end shows. */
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
					     : vet_process(hooked, tracee) ?: hook_process(hooked, tracee);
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

	hooked->elders = processes_all();
	int error = hook_named(hooked, &named);

	if (!error && hooked->plan->inherit)
		hook_descendants(hooked, &named);
	free(named.at);
	return error;
}

static int unhook(struct hooked *hooked, struct tracee *tracee)
{
	rooms_t rooms = rooms_find(tracee->pid);
	SCOPED struct room *room = xmalloc(sizeof(*room));
	int error = 0;

	EACH (place, rooms) {
		if (error || !read_room(tracee, place->start, room) || room->withdrawn)
			continue;
		/* Only the counters of a deserted room can be closed. */
		error = unpatch(tracee, *place, room, hooked->settings.values > 1)
				?: vet_filters(hooked, tracee)
				?: room_errand(tracee, place->start, room, ERRAND_WITHDRAW);
	}
	free(rooms.at);
	return error;
}

void running_detach(struct hooked *hooked)
{
	static const char remains[] = "idle hooks or their pages stay in a process";
	pids_t *seen = &hooked->elders;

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
