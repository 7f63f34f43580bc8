/* Gives one function its sites. */
#include "resolve/resolve.h"

#include <string.h>

#include "binary/cfi.h"
#include "binary/kallsyms.h"
#include "binary/kernel_code.h"
#include "binary/names.h"
#include "decode/ifunc.h"
#include "sites/branch_sites.h"
#include "sites/function_sites.h"
#include "sites/kernel_sites.h"
#include "support/diag.h"

enum {
	SHORTEST_COPY = 4, /* these two are a thunk's instructions */
	LONGEST_FORWARDER = 48,
	LONGEST_RETPOLINE = 6, /* bytes */
};

/* GLIBC_TUNABLES can hide features of the CPU from resolvers. */
static bool resolvers_choose_as_here(const struct resolver *resolver)
{
	EACH (program, resolver->programs) {
		SCOPED char *tunables = program_getenv(program, "GLIBC_TUNABLES");

		if (strcmp(tunables ?: "", getenv("GLIBC_TUNABLES") ?: "") != 0)
			return false;
	}
	return resolver->only_programs;
}

/* Most thunks only adjust `this` and go on to the function, where the call then counts. */
static bool only_forwards(const struct function *function, const struct object *object,
			  struct range thunk)
{
	struct body body;
	bool forwards = false;

	body_read(&body, object, thunk);
	EACH (insn, body.insns) {
		EACH (piece, function->pieces)
			forwards |= insn->to == (*piece)->address && insn->to != thunk.start;
		EACH (stubs, object->stubs)
			forwards |= insn->flow == FLOW_JUMP && range_holds(*stubs, insn->to) &&
				    body.insns.count <= SHORTEST_COPY;
	}
	forwards &= body.insns.count <= LONGEST_FORWARDER;
	body_free(&body);
	return forwards;
}

static const char *decode_pieces(const struct resolver *resolver, const struct function *function,
				 struct function_code *code)
{
	if (function->symbol->kind == SYMBOL_IFUNC)
		return ifunc_decode(code, function->symbol, resolvers_choose_as_here(resolver));
	if (!function->symbol->size)
		return "its symbol has no size, and nothing else tells where it ends. Give it a "
		       ".size directive";
	EACH (piece, function->pieces) {
		struct range range = { (*piece)->address, (*piece)->address + (*piece)->size };
		struct name_parts parts = name_split(code->object->go ? "" : (*piece)->name);

		if (!object_code(code->object, range))
			return "its symbol lies outside the file's code";
		if (parts.thunk && *piece != function->symbol &&
		    only_forwards(function, code->object, range))
			continue;
		code_add(code, range, !parts.cold, parts.part && function->pieces.count > 1);
	}
	return NULL;
}

const char *resolver_decode(const struct resolver *resolver, const struct function *function,
			    struct function_code *code)
{
	const char *problem = decode_pieces(resolver, function, code);

	if (!problem)
		code_complete(code);
	return problem;
}

/* The kernel patches a retpoline into a shorter call, and fills the rest with nops. */
static struct insn return_site(const struct piece *piece, const struct insn *call)
{
	const struct insn *after = body_at(&piece->body, insn_end(call));

	while (after && after->padding && insn_end(after) - call->address <= LONGEST_RETPOLINE)
		after = body_at(&piece->body, insn_end(after));
	return after && after->probeable ? *after : (struct insn){};
}

static void list_calls(const struct function_code *code, const struct piece *piece,
		       struct target *target)
{
	struct range range = piece->body.range;

	EACH (insn, piece->body.insns) {
		if (insn->flow == FLOW_INDIRECT_CALL) {
			APPEND(target->calls, { *insn, return_site(piece, insn) });
		} else if (insn->flow == FLOW_INDIRECT_JUMP &&
			   (code->object->kernel || !insn->guard.kind)) {
			struct guard *guard = &APPEND(target->calls, { *insn })->insn.guard;

			guard->inside[0].start = (int32_t)(range.start - insn->address);
			guard->inside[0].size = range.end - range.start;
		} else if (insn->to && !code_piece_at(code, insn->to)) {
			APPEND(target->calls, { *insn });
		}
	}
}

static const char *look_inside(const struct resolver *resolver, const struct function_code *code,
			       struct target *target)
{
	if (resolver->branches)
		return code->decoded ? branch_sites_place(target, code,
							  resolver->branches == BRANCHES_PROBED)
				     : code_problem(code);
	if (!resolver->callees)
		return NULL;
	/* Where a function does not decode, its first instruction stands for all its calls. */
	if (!code->decoded)
		APPEND(target->calls, { { target->address, .flow = FLOW_STOP } });
	EACH (piece, code->pieces)
		if (code->decoded)
			list_calls(code, piece, target);
	return NULL;
}

static const char *place_kernel(const struct resolver *resolver, const struct function *function,
				struct target *target)
{
	const char *problem =
		kernel_place(target, function->symbol, &function->pieces)
			?: resolver->placer.place(resolver->placer.context, target, NULL);
	struct function_code code = { .object = kernel_object() };

	if (problem || (!resolver->branches && !resolver->callees))
		return problem;
	EACH (piece, function->pieces)
		code_add(&code, function_range(code.object, (*piece)->address), true, false);
	problem = look_inside(resolver, &code, target);
	code_free(&code);
	return problem;
}

static const char *place_user(const struct resolver *resolver, const struct function *function,
			      struct target *target)
{
	struct function_code code = { .object = target->object,
				      .jumps_wanted = resolver->counts_jumps,
				      .exits_wanted = resolver->has_spans || resolver->callees,
				      .values_wanted = resolver->query };
	const char *problem = resolver_decode(resolver, function, &code);

	if (!problem) {
		target->address = code.pieces.at[0].body.range.start;
		problem = resolver->placer.place(resolver->placer.context, target, &code)
				  ?: look_inside(resolver, &code, target);
	}
	code_free(&code);
	return problem;
}

const char *resolver_make_target(struct resolver *resolver, struct object *object,
				 const struct function *function, bool named, struct target *target)
{
	const struct symbol *symbol = function->symbol;

	*target = (struct target){ .name = xstrdup(function->name),
				   .symbol = symbol->name,
				   .file = object ? symbol->file : NULL,
				   .object = object,
				   .address = symbol->address,
				   .ifunc = symbol->kind == SYMBOL_IFUNC,
				   .named = named };
	EACH (alias, function->aliases)
		APPEND(target->aliases, xstrdup(*alias));
	return object ? place_user(resolver, function, target)
		      : place_kernel(resolver, function, target);
}

const char *resolver_make_target_of(struct resolver *resolver, struct object *object,
				    const struct symbol *symbol, bool named, struct target *target)
{
	SCOPED char *name = name_with_parameters(symbol->name);
	struct function function = { name, symbol, { &symbol, 1, 1 } };

	return resolver_make_target(resolver, object, &function, named, target);
}

const char *resolver_make_target_at(struct resolver *resolver, struct object *object,
				    uint64_t address, bool named, struct target *target)
{
	const struct symbols *symbols = object ? object_symbols(object) : kernel_symbols();
	const struct symbol *symbol =
		object ? function_at(object, address) : symbols_at(symbols, address);
	const char *problem = "no function begins there";

	*target = (struct target){};
	if (!symbol || symbol->address != address)
		return problem;
	SCOPED char *name = xstrndup(symbol->name,
				     symbols->literal ? SIZE_MAX : name_split(symbol->name).length);
	struct functions functions = functions_find(symbols, name);

	EACH (function, functions)
		EACH (piece, function->pieces)
			if ((*piece)->address == address && !target->name)
				problem = resolver_make_target(resolver, object, function, named,
							       target);
	functions_free(&functions);
	if (!target->name && object)
		problem = resolver_make_target_of(resolver, object, symbol, named, target);
	if (!problem && resolver->counters && object && object->go)
		sites_watch_scheduler(target, false);
	return problem;
}
