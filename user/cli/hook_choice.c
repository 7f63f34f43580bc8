#include "cli/hook_choice.h"

#include "counter/counter.h"
#include "probe/features.h"
#include "support/text.h"
#include "view/format.h"

static bool names_processes(const struct options *options)
{
	return options->pids.count || options->tids.count;
}

bool hooks_are_picked(const struct options *options)
{
	return options->hook && options->command->id == TOP && !options->targets.count &&
	       !options->regions.count;
}

const char *hooks_obstacle(const struct options *options)
{
	bool off_cpu = options->off_cpu;

	EACH (list, options->event_lists)
		off_cpu |= strstr(*list, "off-cpu") != NULL;
	if (!options->argv && !names_processes(options))
		return "hooks go into chosen processes. Give -p, -t or a command after --";
	if ((!options->targets.count && !hooks_are_picked(options)) ||
	    options->command->id & (EVENTS | BRANCHES | EXPLAIN))
		return "--hook needs a function to hook, such as libc:malloc";
	if (options->cgroup || CPU_COUNT(&options->cpus) ||
	    splits_have(&options->splits, SPLIT_CPU) || splits_have(&options->splits, SPLIT_CGROUP))
		return "a hook knows only its thread, process and caller, so it does not go with "
		       "-C, "
		       "-G, --by cpu or --by cgroup";
	if (off_cpu)
		return "hooks cannot see the scheduler, so they have no off-cpu. It is time less "
		       "task-clock";
	if (options->stacks || options->budget > 0 || options->returns)
		return "--stack, --max-overhead and --return are for probes, and do not go with "
		       "--hook";
	return NULL;
}

bool hooks_are_wanted(const struct options *options, struct strings *notes)
{
	/* Nothing is written into a running process unless the user asks for it. */
	if (options->hook || names_processes(options) || hooks_obstacle(options) ||
	    has_feature(FEATURE_BPF))
		return options->hook && !hooks_are_picked(options);
	APPEND(*notes,
	       xstrdup("BPF is not permitted here, so hooks inside the command measure it"));
	return true;
}

struct patcher *hooks_new_patcher(const struct options *options)
{
	struct patcher *patcher = xcalloc(1, sizeof(*patcher));

	patcher->attaches = names_processes(options) || hooks_are_picked(options);
	return patcher;
}

bool hooks_can_take_regions(const programs_t *programs)
{
	EACH (program, *programs)
		EACH (object, program->objects)
			if (symbols_named(object_symbols(*object), "funcstat_end"))
				return true;
	return false;
}

static bool has_only_default_counters(const struct run *run)
{
	for (size_t v = 1; v < run->events.count; v++)
		if (run->plan.minimum[v])
			return false;
	return !run->options->event_lists.count && run->events.count > 2;
}

void hooks_weigh_tail_calls(struct run *run)
{
	struct events *events = &run->events;
	size_t others = tails_count_others(&run->resolver.tails);

	if (!others)
		return;
	if (run->plan.patcher->attaches && has_only_default_counters(run)) {
		APPEND(run->resolver.notes,
		       formatted("only time is measured, as counters would slow each function that "
				 "tail calls lead to. For them, give -e %s,%s",
				 events->at[1].name, events->at[2].name));
		while (events->count > 1)
			free(events->at[--events->count].name);
	}
	if (!counters_see_each_step(events))
		APPEND(run->resolver.notes,
		       formatted("tail calls lead to %s other function%s. Hooks there add a few "
				 "cycles to each call, and that is not subtracted from the callers",
				 format_count((int64_t)others).text, plural((int64_t)others)));
}

static char *quoted(const char *word)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789"
				    "_-+=.,:/@%";
	char *text = xcalloc(4 * strlen(word) + 3, 1), *end = text;

	if (*word && !word[strspn(word, plain)]) {
		stpcpy(text, word);
		return text;
	}
	*end++ = '\'';
	for (; *word; word++)
		end = *word == '\'' ? stpcpy(end, "'\\''") : mempcpy(end, word, 1);
	*end = '\'';
	return text;
}

struct strings hooks_advice(const struct run *run)
{
	const struct options *options = run->options;
	struct strings words = {};
	bool fit = !run->plan.patcher && !hooks_obstacle(options);

	EACH (target, run->targets)
		fit = fit && target->object && !target->span && !target->object->go &&
		      !patcher_knows_harm(target->object, target->address) &&
		      (names_processes(options) || !object_is_static(target->object));
	if (!fit)
		return words;
	APPEND(words, concat("funcstat ", options->command->name, " --hook", NULL));
	EACH (word, options->words)
		APPEND(words, quoted(*word));
	return words;
}
