/* Runs the checks of doctor --verify. */
#include "cli/verify.h"

#include <math.h>
#include <sys/auxv.h>
#include <sys/utsname.h>

#include "backend/bpf/features.h"
#include "counter/counter.h"
#include "counter/pmu.h"
#include "run/repeats.h"
#include "runtime/known/work.h"
#include "support/carried.h"
#include "support/system.h"
#include "view/data/checks.h"
#include "view/data/data.h"

extern const unsigned char known_work[], known_work_end[];

/* Each run has at most two of the CPU's events, as some virtual PMUs have no more counters. */
static const struct known {
	int run;
	const char *function, *event;
	double expected, least, most; /* the last two as shares of it */
} knowns[] = {
	{ 0, "known_faults", "page-faults", KNOWN_FAULTS, 1, 1 },
	{ 0, "known_time", "time", KNOWN_NS, 0.9, 1.1 },
	{ 0, "known_loop", "instructions:u", 2 * KNOWN_ROUNDS, 0.999, 1.005 },
	{ 0, "known_loop", "branches:u", KNOWN_ROUNDS, 0.999, 1.005 },
	{ 1, "known_branches", "branch-misses:u", KNOWN_ROUNDS / 2.0, 0.7, 1.3 },
	/* CPUs differ in which cache they mean, and in whether a walk of the page tables counts. */
	{ 1, "known_misses", "cache-misses:u", KNOWN_LINES, 0.5, 4 },
};

struct way {
	const char *name, *prefix, *option;
	const char *obstacle; /* or NULL */
};

struct verifier {
	const char *program;
	char *place; /* the kind of core, for the names of checks */
	checks_t checks;
};

/* Runs funcstat on the known work. Returns NULL, or what it has said if that did not work. */
static char *measure(const struct verifier *verifier, enum command_id id, const char *arguments,
		     struct saved *saved)
{
	const struct command command = { "stat", .id = id,
					 .product = id == BRANCHES ? PRODUCT_BRANCHES
								   : PRODUCT_PROFILE };
	SCOPED char *line =
		concat("stat --no-inherit ", arguments, " -- ", verifier->program, NULL);
	char **words = buildargv(line);
	struct options options;
	int status = options_parse(&options, &command, countargv(words), words);
	struct repeats repeats = repeats_open(&options.request, print_json, true);
	char *problem = NULL;

	*saved = (struct saved){};
	if (status || repeats_run(&repeats, &status) || repeats_read(&repeats, saved))
		problem = repeats_last_error(&repeats);
	repeats_close(&repeats);
	options_free(&options);
	freeargv(words);
	return problem;
}

static struct check *add_check(struct verifier *verifier, const char *way,
			       const struct known *known, const char *obstacle)
{
	return APPEND(verifier->checks,
		      { concat(way, verifier->place, ": ", known->event, NULL), known->expected,
			known->expected * known->least, known->expected * known->most, NAN,
			strcmp(known->event, "time") ? "count" : "ns",
			obstacle ? xstrdup(obstacle) : NULL, obstacle });
}

/* On a busy machine a call is longer or shorter than planned, so this is the least disturbed. */
static double nearest_time(const struct histogram *times, double expected)
{
	double nearest = INFINITY;

	for (int call = 1; call <= KNOWN_CALLS; call++) {
		double time = (double)histogram_percentile(times, 100.0 * call / KNOWN_CALLS);

		nearest = fabs(time - expected) < fabs(nearest - expected) ? time : nearest;
	}
	return nearest;
}

/* The median, if every call has the event. */
static double reading_of(const struct profile *run, const struct known *known)
{
	int v = profile_find(run, known->event);

	EACH (row, run->rows)
		if (!strcmp(row->subject->name, known->function) && v >= 0 &&
		    row->values[v].count == KNOWN_CALLS)
			return v ? round(histogram_middle(&row->values[v]))
				 : nearest_time(&row->values[v], known->expected);
	return NAN;
}

static void check_run(struct verifier *verifier, const struct way *way, int run)
{
	SCOPED char *arguments = concat(way->option, " ", way->prefix, "known_*", NULL),
		    *problem = NULL;
	struct saved saved = {};
	bool any = false;

	for (const struct known *known = knowns; known < knowns + ARRAY_SIZE(knowns); known++)
		if (known->run == run && counter_works(known->event) && (any = true))
			arguments = reconcat(arguments, arguments, " -e ", known->event,
					     strcmp(known->event, "page-faults") ? ""
					     : counter_sees_kernel()		 ? ""
										 : ":u",
					     NULL);
	if (any && !way->obstacle)
		problem = measure(verifier, STAT, arguments, &saved);
	for (const struct known *known = knowns; known < knowns + ARRAY_SIZE(knowns); known++) {
		struct known spelled = *known;

		if (known->run != run)
			continue;
		struct check *check =
			add_check(verifier, way->name, known,
				  way->obstacle
					  ?: counter_works(known->event)
					     ? NULL
					     : "this machine cannot count some of the events");

		spelled.event = profile_find(&saved.total, "page-faults:u") >= 0 && known == knowns
					? "page-faults:u"
					: known->event;
		check->got = check->skipped ? NAN : reading_of(&saved.total, &spelled);
		check->reason = check->reason ?: problem ? xstrdup(problem) : NULL;
	}
	saved_free(&saved);
}

static const char *obstacle_to(enum feature feature)
{
	return has_feature(FEATURE_BPF) ? has_feature(feature) ? NULL
							       : "this kernel lacks some kinds of "
								 "probe. funcstat doctor says which"
					: "probes need root";
}

static void check_kernel(struct verifier *verifier)
{
	static const struct known known = { 0, "vfs_read", "page-faults", KNOWN_FAULTS, 1, 1 };
	struct check *check =
		add_check(verifier, "kernel", &known,
			  has_feature(FEATURE_FENTRY) ? NULL : obstacle_to(FEATURE_KPROBES));
	struct saved saved = {};

	/* The loader reads too, but into memory that has been used. */
	if (!check->skipped &&
	    !(check->reason = measure(verifier, STAT,
				      "k:vfs_read -e page-faults --min page-faults=3", &saved)))
		check->got = reading_of(&saved.total, &known);
	saved_free(&saved);
}

/* In the loop, the branch is taken in all rounds but the last. */
static void check_records(struct verifier *verifier, bool all)
{
	const struct known known = { 0,
				     "known_loop",
				     all ? "branches taken" : "percent taken",
				     all ? KNOWN_CALLS * (KNOWN_ROUNDS - 1) : 100,
				     0.95,
				     1 };
	struct check *check =
		add_check(verifier, all ? "bts" : "lbr", &known,
			  obstacle_to(FEATURE_UPROBES)
				  ?: counter_works("branches:u")
				     ? NULL
				     : "this machine cannot count some of the events");
	struct saved saved = {};

	if (!check->skipped)
		check->reason =
			measure(verifier, BRANCHES,
				all ? "known_loop --hw=bts" : "known_loop --hw=lbr", &saved);
	check->skipped |= check->reason && strstr(check->reason, "this machine gives no");
	EACH (row, saved.total.rows)
		EACH (branch, row->branches)
			check->got = all ? (double)branch->taken
					 : round(100 * (double)branch->taken /
						 (double)(branch->taken + branch->not_taken));
	saved_free(&saved);
}

static void check_core(struct verifier *verifier)
{
	const struct way ways[] = {
		{ "probes", "", "", obstacle_to(FEATURE_UPROBES) },
		{ "hooks", "", "--hook",
		  getauxval(AT_BASE)
			  ? NULL
			  : "a static funcstat carries no program that hooks can go into" },
		{ "regions", "region:", "" },
	};

	for (const struct way *way = ways; way < ways + ARRAY_SIZE(ways); way++)
		for (int run = 0; run <= knowns[ARRAY_SIZE(knowns) - 1].run; run++)
			check_run(verifier, way, run);
	check_kernel(verifier);
	check_records(verifier, false);
	check_records(verifier, true);
}

/* What it starts stays on the CPUs that it is on itself. */
static void check_each_kind(struct verifier *verifier)
{
	struct core_kinds kinds = pmu_core_kinds();

	for (uint32_t kind = 0; kind < kinds.count; kind++) {
		cpu_set_t cpus = {};
		int first = 0;

		memcpy(&cpus, kinds.at[kind].cpus, sizeof(kinds.at->cpus));
		while (first < CPU_SETSIZE - 1 && !CPU_ISSET(first, &cpus))
			first++;
		SCOPED char *place = formatted(", core like CPU %d", first);

		verifier->place = place;
		if (!sched_setaffinity(0, sizeof(cpus), &cpus))
			check_core(verifier);
	}
	verifier->place = "";
	if (!verifier->checks.count)
		check_core(verifier);
}

int verify_machine(const struct options *options)
{
	SCOPED char *program = carried_place("known", "", known_work, known_work_end - known_work);
	SCOPED char *cpu = cpu_model();
	struct verifier verifier = { program };
	struct style style = style_of(stdout);
	struct utsname machine;
	bool failed = !program;

	uname(&machine);
	repeats_catch_signals();
	if (program)
		check_each_kind(&verifier);
	if (options->format) {
		print_checks_json(stdout, &verifier.checks);
	} else {
		print_wrapped(stdout, style.width, 2, "funcstat %s on Linux %s, %s, %s",
			      FUNCSTAT_VERSION, machine.release, machine.machine,
			      cpu ?: "unknown CPU");
		putchar('\n');
		print_checks(stdout, &verifier.checks, &style);
	}
	EACH (check, verifier.checks) {
		failed |= check_fails(check);
		free(check->name);
		free(check->reason);
	}
	free(verifier.checks.at);
	return failed ? EXIT_FAILURE : EXIT_SUCCESS;
}
