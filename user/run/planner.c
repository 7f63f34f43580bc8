/* Matches what a request needs with what each back end can do. */
#include "run/planner.h"

#include "backend/bpf/features.h"
#include "support/system.h"

static bool wants_off_cpu(const struct request *request)
{
	bool wants = request->off_cpu;

	EACH (list, request->event_lists)
		wants |= strstr(*list, "off-cpu") != NULL;
	return wants;
}

bool planner_needs_all_times(const struct request *request)
{
	return request->product == PRODUCT_CALLS || request->minimums.count || request->limit ||
	       request->skip;
}

const char *planner_obstacle(const struct request *request, const struct backend *backend)
{
	const bool needs[NEEDS] = {
		[NEED_ALL_PROCESSES] = !request->argv && !request_names_processes(request),
		/* A program can tell its own threads' states, but not their stacks. */
		[NEED_KERNEL_EVENTS] =
			request->product >= PRODUCT_OCCURRENCES &&
			(request->product != PRODUCT_EXPLANATION || backend != &region_backend),
		[NEED_CPU_OR_CGROUP] = request->cgroup || CPU_COUNT(&request->cpus) ||
				       splits_have(&request->splits, SPLIT_CPU) ||
				       splits_have(&request->splits, SPLIT_CGROUP),
		[NEED_CALLERS] = splits_have(&request->splits, SPLIT_CALLER),
		[NEED_OFF_CPU] = wants_off_cpu(request),
		[NEED_STACKS] = request->stacks,
		[NEED_BUDGET] = request->budget > 0,
		[NEED_ALL_TIMES] = request->budget > 0 && planner_needs_all_times(request),
		[NEED_KEYS] = request->query.key,
		[NEED_RETURN_MODE] = request->returns,
		[NEED_VALUES] = request_has_values(request),
	};

	for (int need = 0; need < NEEDS; need++)
		if (needs[need] && backend->cannot[need])
			return backend->cannot[need];
	return NULL;
}

const struct backend *planner_choose(const struct request *request, struct strings *notes)
{
	if (request->hook)
		return &hook_backend;
	/* Nothing is written into a running process unless the user asks for it. */
	if (!request->targets.count || request_names_processes(request) ||
	    planner_obstacle(request, &hook_backend))
		return &probe_backend;
	if (request->prefers_hooks && cpu_clock_is_steady())
		return &hook_backend;
	if (has_feature(FEATURE_BPF))
		return &probe_backend;
	if (notes)
		APPEND(*notes, xstrdup("BPF is not permitted here, so hooks inside the command "
				       "measure it"));
	return &hook_backend;
}

static const char *place(void *context, struct target *target, const struct function_code *code)
{
	const struct planner *planner = context;

	target->backend =
		!target->object && has_feature(FEATURE_BPF) ? &probe_backend : planner->chosen;
	return target->backend->place(session_open(planner->session, target->backend), target,
				      code);
}

static const char *place_exits(void *context, struct target *target,
			       const struct function_code *code)
{
	const struct planner *planner = context;

	return planner->chosen->place_exits(session_open(planner->session, planner->chosen), target,
					    code);
}

/* NULL, or why probes take only whole functions. */
static const char *against_spans(const struct request *request)
{
	return request->budget > 0 ? "with probes, --max-overhead takes whole functions"
	       : request->product == PRODUCT_BRANCHES ? "branches takes whole functions"
						      : NULL;
}

static const char *place_span(void *context, struct target *target)
{
	const struct planner *planner = context;
	const struct backend *backend = target->backend =
		target_is_in_kernel(target) && has_feature(FEATURE_BPF) ? &probe_backend
									: planner->chosen;
	void *self = session_open(planner->session, backend);

	return backend->place_span ? backend->place_span(self, target)
				   : against_spans(planner->request);
}

void planner_start(struct planner *planner, struct resolver *resolver)
{
	const struct request *request = planner->request;
	const struct backend *chosen = planner->chosen;

	planner->session = session_new(&planner->scope);
	resolver_judge_programs(resolver, planner->scope.confined);
	resolver->only_programs = planner->scope.confined || chosen != &probe_backend;
	resolver->placer =
		(struct placer){ place,
				 place_exits,
				 place_span,
				 planner,
				 chosen->verb,
				 chosen->participle,
				 chosen == &probe_backend ? against_spans(request) : NULL,
				 chosen == &probe_backend && !against_spans(request) };
}

bool planner_hooks_regions(const struct planner *planner)
{
	if (!planner->request->regions.count || planner->request->language ||
	    !session_has(planner->session, &hook_backend))
		return false;
	EACH (program, *planner->scope.programs)
		EACH (object, program->objects)
			if (symbols_named(object_symbols(*object), "funcstat_end"))
				return true;
	return false;
}

/* Moves a back end's targets to the front of those that are left, and takes them off that list. */
static struct targets take_share(struct targets *left, const struct backend *backend)
{
	struct targets share = { left->at }, others = {};

	EACH (target, *left) {
		if ((target->backend ?: &probe_backend) == backend)
			share.at[share.count++] = *target;
		else
			APPEND(others, *target);
	}
	*left = (struct targets){ left->at + share.count };
	EACH (target, others)
		left->at[left->count++] = *target;
	free(others.at);
	return share;
}

#define COUNTING_BUDGET 1e-5 /* hooks beside a sampler need time no call */

int planner_attach(struct planner *planner, struct plan plan, struct targets *targets)
{
	static const struct backend *const backends[] = { &probe_backend, &hook_backend,
							  &region_backend };
	const struct backend *of_regions =
		planner_hooks_regions(planner) ? &hook_backend : &region_backend;
	static const struct strings none;
	struct targets left = *targets;
	bool replaceable = plan.replaceable;

	for (size_t i = 0; i < ARRAY_SIZE(backends); i++) {
		struct targets share = take_share(&left, backends[i]);

		plan.targets = &share;
		plan.regions = backends[i] == of_regions ? &planner->request->regions : &none;
		plan.replaceable = replaceable && backends[i] == &probe_backend;
		if (plan.stream == STREAM_STACKS && backends[i] != &probe_backend) {
			plan.stream = STREAM_NONE;
			plan.budget = COUNTING_BUDGET;
		}
		if (session_has(planner->session, backends[i]) &&
		    session_attach(planner->session, backends[i], &plan))
			return -1;
	}
	return 0;
}

bool planner_advises_hooks(const struct planner *planner, const struct targets *targets)
{
	bool advises = planner->chosen == &probe_backend && targets->count &&
		       !planner_obstacle(planner->request, &hook_backend);

	EACH (target, *targets)
		advises = advises && hooks_would_take(target, planner->scope.running);
	return advises;
}
