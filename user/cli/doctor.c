/* The doctor command: says what this machine can measure, and how to get the rest. */
#include <sys/utsname.h>

#include "backend/bpf/features.h"
#include "cli/commands.h"
#include "cli/verify.h"
#include "counter/counter.h"
#include "view/format.h"

enum {
	NAME_WIDTH = 14,
	VERDICT_WIDTH = 9
};

static void print_check(const char *name, const char *verdict, const char *purpose,
			const char *remedy)
{
	struct style style = style_of(stdout);
	int indent = NAME_WIDTH + VERDICT_WIDTH;

	printf("%-*s%s%-*s%s%s\n", NAME_WIDTH, name, paint(&style, remedy ? YELLOW : CYAN),
	       VERDICT_WIDTH, verdict, paint(&style, PLAIN), purpose);
	if (remedy)
		print_wrapped(stdout, style.width, indent, "%*s%s.", indent, "", remedy);
}

static void check_pmu(bool allowed)
{
	SCOPED char *remedy =
		formatted("Until it has one, %s stands in for cycles. In a VM, turn on "
			  "the virtual PMU, or use a bare-metal instance",
			  allowed ? counter_substitute() : "");
	bool works = counter_works("cycles");

	print_check("pmu",
		    works     ? "ok"
		    : allowed ? "missing"
			      : "unknown",
		    "hardware counters, such as cycles", allowed && !works ? remedy : NULL);
}

int command_doctor(const struct options *options)
{
	if (options->verify)
		return verify_machine(options);
	bool allowed = has_feature(FEATURE_BPF), usable = true;
	struct utsname machine;

	uname(&machine);
	printf("funcstat %s on Linux %s, %s\n\n", FUNCSTAT_VERSION, machine.release,
	       machine.machine);
	for (enum feature feature = 0; feature < FEATURES; feature++) {
		const struct feature_text *text = feature_text(feature);
		bool present = has_feature(feature),
		     known = present || allowed || feature == FEATURE_BPF;

		print_check(text->name,
			    present ? "ok"
			    : known ? "missing"
				    : "unknown",
			    text->purpose, known && !present ? text->remedy : NULL);
		usable &= present || !text->essential;
	}
	check_pmu(allowed);
	bool user = usable && has_feature(FEATURE_UPROBES);
	bool kernel = usable && (has_feature(FEATURE_KPROBES) || has_feature(FEATURE_FENTRY));

	printf("\nUser functions %s be measured. Kernel functions %s.\n", user ? "can" : "cannot",
	       kernel ? "can" : "cannot");
	if (!user)
		puts("The user functions of a command can, by hooks, which need none of this.");
	return user || kernel ? EXIT_SUCCESS : EXIT_FAILURE;
}
