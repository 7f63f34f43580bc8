/* Parses a run's expressions, and compiles them for each entry. */
#include "value/query.h"

#include "support/diag.h"
#include "support/text.h"
#include "value/arguments.h"

static int parse(struct expression *expression, const char *option, const char *text)
{
	struct mistake mistake = {};

	return expression_parse(expression, option, text, &mistake)
		       ? 0
		       : mistake_report(&mistake, expression, NULL);
}

static int parse_conditions(struct query *query, const struct strings *conditions)
{
	SCOPED char *all = xstrdup("");

	if (conditions->count == 1)
		return parse(&query->where, "--where", conditions->at[0]);
	EACH (condition, *conditions)
		all = reconcat(all, all, *all ? " && (" : "(", *condition, ")", NULL);
	return *all ? parse(&query->where, "--where", all) : 0;
}

static int parse_keys(struct query *query, const char *text)
{
	const char *dots = strstr(text, "..");
	SCOPED char *first = xstrndup(text, dots ? (size_t)(dots - text) : SIZE_MAX);

	return parse(&query->keys[0], "--key", first)
		       ?: parse(&query->keys[1], "--key", dots ? dots + 2 : text);
}

int query_parse(struct query *query, const struct query_words *words, const struct splits *splits)
{
	int error = parse_conditions(query, &words->conditions);

	query->arguments = words->arguments;
	for (int i = 0; i < splits->count; i++)
		if (splits->at[i] == SPLIT_VALUE)
			error = error ?: parse(APPEND(query->by, {}), "--by", splits->names[i]);
	EACH (list, words->shown) {
		SCOPED_STRINGS texts = text_split_list(*list);

		EACH (text, texts)
			error = error ?: parse(APPEND(query->show, {}), "--show", *text);
	}
	if (!error && words->per)
		error = parse(&query->per, "--per", words->per);
	return error ?: words->key ? parse_keys(query, words->key) : 0;
}

bool query_shows(const struct query *query)
{
	return query->show.count || query->arguments;
}

static bool decides(const struct query *query)
{
	return query->where.root || query->per.root || query->by.count || query_shows(query);
}

bool query_names_symbols(const struct query *query)
{
	size_t count = 0;

	EACH (expression, query->by)
		count += expression_count(expression, TERM_SYM);
	EACH (expression, query->show)
		count += expression_count(expression, TERM_SYM);
	return count;
}

bool query_is_empty(const struct query *query)
{
	return !decides(query) && !query->keys[0].root;
}

static size_t count_texts(const struct query *query, const struct name_scope *scope)
{
	size_t texts = expression_count(&query->where, TERM_STR) +
		       expression_count(&query->per, TERM_STR) +
		       (scope->key ? expression_count(scope->key, TERM_STR) : 0);

	EACH (expression, query->by)
		texts += expression_count(expression, TERM_STR);
	EACH (expression, query->show)
		texts += expression_count(expression, TERM_STR);
	return texts;
}

struct binder {
	struct compiler compiler;
	struct binding binding;
	struct flaw *flaw;
};

/* Blames the expression for what compiling it has found. */
static void blame(struct binder *binder, const struct expression *expression)
{
	struct compiler *compiler = &binder->compiler;
	struct flaw *flaw = binder->flaw;
	bool fatal = compiler->mistake.message;
	struct mistake *found = fatal ? &compiler->mistake : &compiler->gap;

	if (found->message && !flaw->fatal && (fatal || !flaw->in)) {
		free(flaw->mistake.message);
		*flaw = (struct flaw){ *found, expression, fatal, flaw->guessed };
		found->message = NULL;
	}
	flaw->guessed |= compiler->guessed;
	compiler_forget(compiler);
}

static uint8_t bind_number(struct binder *binder, const struct expression *expression)
{
	uint8_t slot = expression->root ? compile_number(&binder->compiler, expression) : 0;

	blame(binder, expression);
	return slot;
}

static void bind_output(struct binder *binder, const struct expression *expression, bool is_label)
{
	struct formula *formula = &binder->binding.formula;
	struct compiled compiled = compile_value(&binder->compiler, expression);

	APPEND(binder->binding.outputs, { xstrdup(expression->text), compiled, is_label });
	if (is_label)
		formula->label =
			compile_mix(&binder->compiler, expression, formula->label, compiled.slot);
	if (is_label && compiled.second)
		formula->label =
			compile_mix(&binder->compiler, expression, formula->label, compiled.second);
	blame(binder, expression);
}

/* One that does not fit, or cannot be read, is shown as null. */
static void bind_arguments(struct binder *binder, const arguments_t *arguments)
{
	struct compiler *compiler = &binder->compiler;

	EACH (argument, *arguments) {
		struct expression expression;
		struct compiled compiled = {};

		if (expression_parse(&expression, "--args", argument->text, &compiler->mistake))
			compiled = compile_value(compiler, &expression);
		APPEND(binder->binding.outputs,
		       { xstrdup(argument->name),
			 compiler->mistake.message ? (struct compiled){} : compiled });
		compiler_forget(compiler);
		expression_free(&expression);
	}
}

static void bind_decisions(struct binder *binder, const struct query *query)
{
	struct formula *formula = &binder->binding.formula;

	formula->decides = decides(query);
	formula->where = bind_number(binder, &query->where);
	formula->unit = bind_number(binder, &query->per);
	EACH (expression, query->by)
		bind_output(binder, expression, true);
	EACH (expression, query->show)
		bind_output(binder, expression, false);
}

static void binding_free(struct binding *binding)
{
	EACH (output, binding->outputs)
		free(output->name);
	free(binding->outputs.at);
}

static enum shortcut shortcut_of(const struct formula *formula)
{
	const struct operation *first = &formula->operations[1], *second = first + 1;

	if (!formula->label || formula->where || formula->unit || formula->key || formula->late ||
	    first->code != OP_REGISTER)
		return SHORTCUT_NONE;
	for (int slot = 2; slot < formula->count; slot++)
		if (formula->operations[slot].code <= OP_TEXT)
			return SHORTCUT_NONE;
	/* The third can only be the mixing of the label. */
	return formula->count == 4 && second[1].b == 2 && !second->constant &&
			       (second->code == OP_LOG2 || second->code == OP_SIGNED_LOG2)
		       ? SHORTCUT_LOG2
		       : SHORTCUT_VALUE;
}

uint32_t query_bind(struct query *query, struct name_scope scope, struct flaw *flaw)
{
	const struct signature *signature = scope.signature;
	const struct parameter *result = scope.result ?: &signature->result;
	arguments_t arguments = query->arguments && !scope.only_key
					? arguments_of(signature, result)
					: (arguments_t){};
	struct binder binder = {
		{ NULL, &query->types, signature, &signature->result,
		  scope.key_is_late ? PHASE_FIRST_RETURN : PHASE_EXIT, scope.pushed,
		  text_size_for(count_texts(query, &scope), arguments_count_texts(&arguments)) },
		{ { .count = 1, .kernel = scope.kernel },
		  .words = signature->words,
		  .on_stack = signature->on_stack,
		  .ends_span = scope.ends_span },
		flaw
	};
	struct formula *formula = binder.compiler.formula = &binder.binding.formula;

	if (scope.key) {
		struct compiled key = compile_value(&binder.compiler, scope.key);

		formula->key = key.slot;
		if (key.notation == NOTATION_IPV6)
			mistake_make(&binder.compiler.mistake, 0, "a key has at most 64 bits");
		blame(&binder, scope.key);
	}
	binder.compiler.result = result;
	binder.compiler.result_phase = PHASE_EXIT;
	if (!scope.only_key && !scope.only_arguments)
		bind_decisions(&binder, query);
	bind_arguments(&binder, &arguments);
	arguments_free(&arguments);
	for (int slot = 1; slot < formula->count; slot++)
		formula->late |= formula->operations[slot].phase != PHASE_ENTRY;
	formula->shortcut = shortcut_of(formula);
	if (flaw->fatal) {
		binding_free(&binder.binding);
		return 0;
	}
	APPEND(query->bindings, binder.binding);
	return query->bindings.count;
}

bool query_reads_comm(const struct query *query)
{
	EACH (binding, query->bindings)
		for (int slot = 1; slot < binding->formula.count; slot++)
			if (binding->formula.operations[slot].code == OP_COMM)
				return true;
	return false;
}

bool query_is_late(const struct query *query)
{
	EACH (binding, query->bindings)
		if (binding->formula.late)
			return true;
	return false;
}

bool query_decides_late(const struct query *query)
{
	EACH (binding, query->bindings) {
		const struct formula *formula = &binding->formula;

		if (formula->operations[formula->where].phase == PHASE_EXIT ||
		    formula->operations[formula->label].phase == PHASE_EXIT ||
		    (binding->ends_span && (formula->where || formula->label)))
			return true;
	}
	return false;
}

void query_unbind(struct query *query)
{
	EACH (binding, query->bindings)
		binding_free(binding);
	query->bindings.count = 0;
	types_free(&query->types);
}

void query_free(struct query *query)
{
	expression_free(&query->where);
	expression_free(&query->per);
	expression_free(&query->keys[0]);
	expression_free(&query->keys[1]);
	EACH (expression, query->by)
		expression_free(expression);
	EACH (expression, query->show)
		expression_free(expression);
	query_unbind(query);
	free(query->by.at);
	free(query->show.at);
	free(query->bindings.at);
}
