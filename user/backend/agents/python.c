/*
 * Loads the agent into a running Python. That takes a real thread, and pthread_create() takes locks
 * of the C library. So it is called in the first thread's place, at a moment when that holds none.
 */
#include <errno.h>
#include <linux/futex.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "backend/agents/internal.h"
#include "backend/hooks/ptrace/remote_thread.h"
#include "backend/hooks/ptrace/seccomp.h"
#include "support/text.h"

#define CALL(name)                                                                                 \
	{                                                                                          \
		SYS_##name, #name                                                                  \
	}
#define AS_COMMAND "It can still be measured as a command"

enum {
	LOOKS = 400,
	LOOK_MS = 5,
	SYSTEM_CALL_SIZE = 4 /* at most, of that instruction */
};

struct entering {
	struct tracee tracee;
	struct catalog catalog;
	mappings_t mappings;
	ARRAY(struct range) locking; /* code that may hold one of those locks */
	struct {
		uint64_t sp, pc;
	} asleep; /* where the first thread was waiting for something else, or 0 */
	struct python_entry entry;
};

char *python_install(const struct meeting *meeting)
{
	return carried_write(&meeting->folder, "python", ".so", CARRIED(python_agent));
}

static void find_function(void *pointer, const struct mapping *mapping, struct object *object,
			  const char *name)
{
	const struct symbol *symbol = symbols_named(object_symbols(object), name);
	uint64_t offset = symbol ? object_offset(object, symbol->address) : 0,
		 address = mapping->range.start + offset - mapping->offset;

	if (offset && range_holds(mapping->range, address))
		memcpy(pointer, &address, sizeof(address));
}

static void read_libraries(struct entering *entering)
{
	static const char *const libraries[] = { "libc.so*", "libc-*", "libpthread*",
						 "libdl*",   "ld-*",   NULL };
	struct python_entry *entry = &entering->entry;

	mappings_read(&entering->mappings, entering->tracee.pid);
	EACH (mapping, entering->mappings) {
		const char *file = lbasename(mapping->path);
		struct object *object =
			is_listed(file, libraries)
				? mapping_open(&entering->catalog, entering->tracee.pid, mapping)
				: NULL;

		if (object || strstr(file, "alloc") || strstr(file, "san.so") || *file == '[')
			APPEND(entering->locking, mapping->range);
		if (!object)
			continue;
		find_function(&entry->create, mapping, object, "pthread_create");
		find_function(&entry->detach, mapping, object, "pthread_detach");
		find_function(&entry->open, mapping, object, "dlopen");
		find_function(&entry->find, mapping, object, "dlsym");
		find_function(&entry->explain, mapping, object, "dlerror");
	}
}

/* The C library waits for its own locks by FUTEX_WAIT, and for a program's by FUTEX_WAIT_BITSET. */
static void see_if_asleep(struct entering *entering)
{
	SCOPED char *state = read_field("State", "/proc/%d/status", entering->tracee.pid),
		    *line = read_line("/proc/%d/syscall", entering->tracee.pid);
	uint64_t words[9] = {}; /* its number, its arguments, the stack pointer and the address */
	char *rest = line;

	for (size_t i = 0; rest && i < ARRAY_SIZE(words); i++)
		words[i] = strtoull(rest, &rest, 0);
	bool is_free = state && *state == 'S' &&
		       (words[0] != SYS_futex || (words[2] & FUTEX_CMD_MASK) == FUTEX_WAIT_BITSET);

	entering->asleep = (typeof(entering->asleep)){ words[7], is_free ? words[8] : 0 };
}

static bool is_safe(const struct registers *registers, void *context)
{
	const struct entering *entering = context;
	uint64_t pc = registers->at[this_cpu.pc];

	if (entering->asleep.pc - pc <= SYSTEM_CALL_SIZE &&
	    entering->asleep.sp == registers->at[this_cpu.sp])
		return true;
	EACH (range, entering->locking)
		if (range_holds(*range, pc))
			return false;
	return true;
}

static int check_filters(struct tracee *tracee)
{
	static struct named_call all[] = { CALL(clone),	       CALL(clone3),	     CALL(exit),
					   CALL(rt_sigreturn), CALL(mmap),	     CALL(mprotect),
					   CALL(madvise),      CALL(munlock),	     CALL(openat),
					   CALL(socket),       CALL(setsockopt),     CALL(connect),
					   CALL(recvmsg),      CALL(sendto),	     CALL(prctl),
					   CALL(rseq),	       CALL(set_robust_list) };
	SCOPED char *danger = seccomp_danger(tracee, &(named_calls_t){ all, ARRAY_SIZE(all) });

	return danger ? fail("cannot enter process %d safely: its seccomp filter %s. " AS_COMMAND,
			     tracee->pid, danger)
		      : 0;
}

/* A page of code and one of data, which stay. Returns the address of the first, or 0. */
static uint64_t write_pages(struct entering *entering)
{
	struct tracee *tracee = &entering->tracee;
	uint64_t page = getpagesize();
	struct remote_thread remote;

	if (remote_thread_start(&remote, tracee, false))
		return 0;
	long at = remote_thread_call(&remote, SYS_mmap,
				     (const uint64_t[6]){ 0, 2 * page, PROT_READ | PROT_EXEC,
							  MAP_PRIVATE | MAP_ANONYMOUS, -1 });
	long error = at < 0 ? at
			    : remote_thread_call(&remote, SYS_mprotect,
						 (const uint64_t[6]){ at + page, page,
								      PROT_READ | PROT_WRITE });

	if (!error && (!tracee_write(tracee, at, CARRIED(python_entry_code)) ||
		       !tracee_write(tracee, at + page, &entering->entry, sizeof(entering->entry))))
		error = -errno;
	remote_thread_end(&remote, NULL);
	if (error)
		note("cannot enter process %d: %s. " AS_COMMAND, tracee->pid,
		     error_text((int)-error));
	return error ? 0 : at;
}

static int make_thread(struct entering *entering, uint64_t code)
{
	struct last_call call = { code, 0, code + getpagesize(), true, .context = entering };

	for (int look = 0; look < LOOKS && !is_interrupted(); look++) {
		see_if_asleep(entering);
		int outcome = remote_call_in_place(&entering->tracee, &call, is_safe);

		if (outcome <= 0)
			return outcome;
		usleep(LOOK_MS * 1000);
	}
	return fail("cannot enter process %d safely: its first thread stays inside the C "
		    "library. " AS_COMMAND,
		    entering->tracee.pid);
}

static char *await_agent(const struct meeting *meeting, struct entering *entering, uint64_t data)
{
	struct python_entry *entry = &entering->entry;
	pid_t pid = entering->tracee.pid;

	for (int ms = 0; ms < AGENT_PATIENCE_MS && !is_interrupted(); ms += LOOK_MS) {
		char *answer = meeting_hold(meeting, *entry->problem || entry->error ? 10 * LOOK_MS
										     : LOOK_MS);
		bool has_failed = *entry->problem || entry->error;

		if (answer)
			return answer;
		if (!tracee_read(&entering->tracee, data, entry, sizeof(*entry)))
			return xstrdup("it has ended");
		/* It is read once more, as it may have been half written. */
		if (has_failed)
			return entry->error ? xstrdup(error_text(entry->error))
					    : xstrndup(entry->problem, sizeof(entry->problem));
	}
	note("cannot measure process %d: it has not let go of its GIL. " AS_COMMAND, pid);
	return NULL;
}

static char *enter(const struct meeting *meeting, struct entering *entering)
{
	struct python_entry *entry = &entering->entry;
	SCOPED char *library = python_install(meeting);

	read_libraries(entering);
	if (!entry->create || !entry->detach || !entry->open || !entry->find || !entry->explain)
		return xstrdup("the agent needs a Python that uses glibc as a shared library");
	if (!library || check_filters(&entering->tracee))
		return NULL;
	snprintf(entry->library, sizeof(entry->library), "%s", library);
	snprintf(entry->socket, sizeof(entry->socket), "%s", meeting->path);
	uint64_t code = write_pages(entering);

	return !code || make_thread(entering, code)
		       ? NULL
		       : await_agent(meeting, entering, code + getpagesize());
}

char *python_enter(const struct meeting *meeting, const struct program *program)
{
	struct entering entering = { .entry.name = PYTHON_ENTRY };
	char *answer =
		tracee_open(&entering.tracee, program->pid) ? NULL : enter(meeting, &entering);

	tracee_close(&entering.tracee);
	catalog_free(&entering.catalog);
	mappings_free(&entering.mappings);
	free(entering.locking.at);
	return answer;
}
