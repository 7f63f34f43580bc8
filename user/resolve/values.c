/* Gives the sites at which calls begin the formulas of the run's expressions. */
#include "binary/cfi.h"
#include "binary/kallsyms.h"
#include "binary/kernel_code.h"
#include "binary/names.h"
#include "resolve/resolve.h"
#include "support/notes.h"

#define LATE "the first instruction that can be probed comes after one that may change it"

/* How binding one target has gone. */
struct outcome {
	struct flaw flaw;
	bool any_whole; /* some site has all the values */
};

static bool is_end(const struct probe_site *site)
{
	return site->site.flags & SITE_ENDS ||
	       ((site->arguments || site->site.trap == TRAP_TRACEPOINT) &&
		site->site.flags & SITE_CLOSE);
}

static bool is_beginning(const struct probe_site *site)
{
	return site->site.flags & SITE_ENTER && !is_end(site);
}

/* A thunk is called as its function is, but with the `this` of a base class. */
static struct signature signature_at_entry(struct query *query, const struct target *target,
					   const struct probe_site *site)
{
	struct object *object = site_object(target, site);
	const struct symbol *symbol = function_at(object, site->address);
	bool thunk = symbol && !object->go && name_split(symbol->name).thunk;
	struct signature signature =
		signature_of_user(&query->types, object, thunk ? target->address : site->address);

	if (thunk && symbol->address != target->address && signature.parameters.count)
		parameter_lose(signature.parameters.at, "the call came through a thunk");
	return signature;
}

static struct signature signature_at(struct query *query, const struct target *target,
				     const struct probe_site *site)
{
	struct object *object = site_object(target, site);
	Dwarf_Die inlined = site->inlined;

	if (site->arguments)
		return signature_of_marker(&query->types, object, site->address, site->arguments);
	if (target->tracepoints.count)
		return signature_of_tracepoint(&query->types,
					       target->tracepoints.at[site - target->sites.at]);
	if (!object && inlined.addr)
		return signature_of_inlined(&query->types, kernel_debug_object(), &inlined,
					    site->begins_at
						    ?: site->address - kernel_debug_object()->shift,
					    site->begins_at);
	if (!object)
		return signature_of_kernel(&query->types,
					   symbols_at(kernel_symbols(), site->address)->name,
					   target->module);
	struct signature signature =
		inlined.addr
			? signature_of_inlined(&query->types, object, &inlined,
					       site->begins_at ?: site->address, site->begins_at)
			: signature_at_entry(query, target, site);

	if (site->comes_late)
		signature_lose_arguments(&signature, LATE);
	return signature;
}

static struct flaw refusal(const char *message)
{
	return (struct flaw){ { xstrdup(message) }, .fatal = true };
}

static void bind_site(struct query *query, const struct target *target, struct probe_site *site,
		      struct name_scope scope, struct outcome *outcome)
{
	struct signature signature = signature_at(query, target, site);
	struct flaw flaw = {};

	scope.signature = &signature;
	scope.pushed = site->site.pushed;
	scope.kernel = !target->object;
	site->site.formula = query_bind(query, scope, &flaw);
	if (site->site.formula && scope.key) {
		const struct formula *formula = &query->bindings.at[site->site.formula - 1].formula;

		site->site.frame = FRAME_BY_KEY;
		if (formula->operations[formula->key].phase == PHASE_FIRST_RETURN)
			site->site.flags = (site->site.flags & ~SITE_BEGINS) | SITE_BEGINS_LATE;
	}
	if (query->arguments && !scope.only_key && !signature.typed && !site->arguments &&
	    !flaw.fatal) {
		free(flaw.mistake.message);
		flaw = refusal("--args needs its debug information. Without that, use --show "
			       "arg0,arg1,retval");
	}
	outcome->any_whole |= !flaw.mistake.message;
	flaw.guessed |= outcome->flaw.guessed;
	if (!outcome->flaw.fatal && (flaw.fatal || !outcome->flaw.mistake.message)) {
		free(outcome->flaw.mistake.message);
		outcome->flaw = flaw;
	} else {
		free(flaw.mistake.message);
	}
	signature_free(&signature);
}

static struct outcome bind_side(struct query *query, struct target *target,
				bool (*is_on_side)(const struct probe_site *),
				struct name_scope scope)
{
	struct outcome outcome = {};

	EACH (site, target->sites)
		if (is_on_side(site))
			bind_site(query, target, site, scope, &outcome);
	outcome.flaw.fatal |= outcome.flaw.mistake.message && !outcome.any_whole;
	return outcome;
}

static const struct probe_site *first_end(const struct target *target)
{
	EACH (site, target->sites)
		if (is_end(site))
			return site;
	return NULL;
}

/* Arguments are those of the first function and retval is the last one's, or else all are the last
 * one's. */
static struct flaw bind_span(struct query *query, struct target *target,
			     const struct probe_site *end)
{
	struct signature last = signature_at(query, target, end);
	bool keyed = query->keys[0].root;
	struct name_scope begins = { .result = &last.result,
				     .key = keyed ? &query->keys[0] : NULL,
				     .key_is_late = true };
	struct name_scope ends = { .key = keyed ? &query->keys[1] : NULL,
				   .only_key = true,
				   .ends_span = true };
	struct flaw first = bind_side(query, target, is_beginning, begins).flaw, second = {};

	if (first.fatal && first.in != &query->keys[0]) {
		begins.only_key = true;
		ends.only_key = false;
	}
	if (keyed || !ends.only_key)
		second = bind_side(query, target, is_end, ends).flaw;
	if (begins.only_key && !second.fatal) {
		free(first.mistake.message);
		first = bind_side(query, target, is_beginning, begins).flaw;
	}
	signature_free(&last);
	/* Of two errors in one expression, keeps the one that is further into its text. */
	bool takes_second = second.fatal ? !first.fatal || second.mistake.at > first.mistake.at
					 : !first.mistake.message;

	free((takes_second ? first : second).mistake.message);
	first.guessed = second.guessed = first.guessed || second.guessed;
	return takes_second ? second : first;
}

/* With --args, a callee shows those that are known. */
static void bind_callee(struct query *query, struct target *target)
{
	if (!query->arguments || target->span)
		return;
	struct flaw flaw = bind_side(query, target, is_beginning,
				     (struct name_scope){ .only_arguments = true })
				   .flaw;

	free(flaw.mistake.message);
	EACH (site, target->sites)
		site->site.formula = flaw.fatal ? 0 : site->site.formula;
}

static struct flaw bind_target(struct query *query, struct target *target)
{
	const struct probe_site *end = first_end(target);

	if (target->callee) {
		bind_callee(query, target);
		return (struct flaw){};
	}
	if (end)
		return bind_span(query, target, end);
	if (query->keys[0].root)
		return refusal("--key is for a span between two functions, markers or tracepoints, "
			       "such as "
			       "open_request..close_request");
	if (target->span && !(target->sites.count && target->sites.at->inlined.addr))
		return refusal("lines and offsets have no arguments and no result. Measure a "
			       "function");
	return bind_side(query, target, is_beginning, (struct name_scope){}).flaw;
}

static int report(struct query *query, struct flaw *flaw, const char *name)
{
	SCOPED char *message = flaw->mistake.message;
	bool may_be_key =
		flaw->in && !strcmp(flaw->in->option, "--by") && flaw->in->root->kind == TERM_NAME;

	query->mistaken = true;
	if (!flaw->in)
		return fail("%s: %s", name, message);
	flaw->mistake.message = concat(
		message,
		may_be_key ? ". --by also takes thread, process, comm, cpu, cgroup and caller" : "",
		NULL);
	return mistake_report(&flaw->mistake, flaw->in, name);
}

static void add_notes(struct resolver *resolver, const struct strings *left_out,
		      const struct strings *partial, bool guessed)
{
	if (left_out->count)
		APPEND(resolver->notes,
		       note_with_list(left_out,
				      "left out %zu function%s that the expressions do not fit. -v "
				      "says why",
				      left_out->count, plural((int64_t)left_out->count)));
	if (partial->count)
		APPEND(resolver->notes, partial->count == 1
						? concat("in some calls of ", partial->at[0], NULL)
						: note_with_list(partial,
								 "a value is null in some calls of "
								 "%zu functions. -v says why",
								 partial->count));
	if (guessed)
		APPEND(resolver->notes,
		       xstrdup("without debug information a value is taken for 64 bits. "
			       "Cast one that is an int, as in (s32)retval"));
}

int resolver_bind_values(struct resolver *resolver, struct targets *targets)
{
	SCOPED_STRINGS left_out = {};
	SCOPED_STRINGS partial = {};
	size_t kept = 0, candidates = 0;
	bool guessed = false;
	int error = 0;

	EACH (target, *targets)
		candidates += !target->callee;
	EACH (target, *targets) {
		struct flaw flaw = error ? (struct flaw){} : bind_target(resolver->query, target);

		guessed |= flaw.guessed && !flaw.fatal;
		if (flaw.fatal && (target->named || left_out.count + 1 == candidates))
			error = report(resolver->query, &flaw, target->name);
		if (flaw.mistake.message && !error) {
			APPEND(*(flaw.fatal ? &left_out : &partial),
			       concat(target->name, flaw.fatal ? ": " : ", ", flaw.mistake.message,
				      NULL));
			free(flaw.mistake.message);
		}
		if (flaw.fatal)
			target_free(target);
		else
			targets->at[kept++] = *target;
	}
	targets->count = kept;
	add_notes(resolver, &left_out, &partial, guessed);
	return error;
}
