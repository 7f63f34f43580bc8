/* The lexer and parser of expressions. */
#include "value/expression.h"

#include <ctype.h>
#include <errno.h>

#include "support/diag.h"
#include "support/text.h"

struct parser {
	struct expression *expression;
	const char *rest;
	struct mistake *mistake;
};

/* As in C, a higher level binds more tightly. A spelling comes before those that begin it. */
static const struct {
	const char *spelling;
	int level;
} operators[] = {
	[OPERATOR_OR] = { "||", 1 },	   [OPERATOR_AND] = { "&&", 2 },
	[OPERATOR_BIT_OR] = { "|", 3 },	   [OPERATOR_XOR] = { "^", 4 },
	[OPERATOR_MASK] = { "&", 5 },	   [OPERATOR_EQUAL] = { "==", 6 },
	[OPERATOR_UNEQUAL] = { "!=", 6 },  [OPERATOR_LEFT] = { "<<", 8 },
	[OPERATOR_RIGHT] = { ">>", 8 },	   [OPERATOR_AT_MOST] = { "<=", 7 },
	[OPERATOR_AT_LEAST] = { ">=", 7 }, [OPERATOR_LESS] = { "<", 7 },
	[OPERATOR_MORE] = { ">", 7 },	   [OPERATOR_PLUS] = { "+", 9 },
	[OPERATOR_MINUS] = { "-", 9 },	   [OPERATOR_TIMES] = { "*", 10 },
	[OPERATOR_DIVIDE] = { "/", 10 },   [OPERATOR_REMAINDER] = { "%", 10 },
};

static const char *const functions[TERM_BINARY] = { [TERM_STR] = "str",
						    [TERM_LOG2] = "log2",
						    [TERM_SYM] = "sym",
						    [TERM_NTOP] = "ntop",
						    [TERM_NTOHS] = "ntohs" };

void mistake_make(struct mistake *mistake, size_t at, const char *format, ...)
{
	va_list arguments;

	va_start(arguments, format);
	if (!mistake->message)
		*mistake = (struct mistake){ vformatted(format, arguments), at };
	va_end(arguments);
}

int mistake_report(struct mistake *mistake, const struct expression *expression,
		   const char *subject)
{
	SCOPED char *before = xstrndup(expression->text, mistake->at);
	SCOPED char *safe = text_for_terminal(before);

	note("%s%s%s", subject ?: "", subject ? ": " : "", mistake->message);
	if (strlen(expression->text) <= LONGEST_EXPRESSION) {
		note("  %s %s", expression->option, expression->text);
		note("  %*s ^", (int)strlen(expression->option) + text_width(safe), "");
	}
	free(mistake->message);
	*mistake = (struct mistake){};
	return -1;
}

static size_t place_of(struct parser *parser)
{
	while (isspace((unsigned char)*parser->rest))
		parser->rest++;
	return parser->rest - parser->expression->text;
}

/* Ends the text, so that all loops do. */
static void stop(struct parser *parser, const char *message)
{
	mistake_make(parser->mistake, place_of(parser), "%s", message);
	parser->rest += strlen(parser->rest);
}

static bool take(struct parser *parser, const char *word)
{
	place_of(parser);
	if (!starts_with(parser->rest, word))
		return false;
	parser->rest += strlen(word);
	return true;
}

static void expect(struct parser *parser, const char *word)
{
	SCOPED char *message = formatted("a %s is missing here", word);

	if (!take(parser, word))
		stop(parser, message);
}

static struct term *add(struct parser *parser, struct term term)
{
	return *APPEND(parser->expression->terms, xmemdup(&term, sizeof(term), sizeof(term)));
}

/* Of Colour::Red only the last part counts. */
static char *take_name(struct parser *parser)
{
	const char *start;

	do {
		place_of(parser);
		start = parser->rest;
		while (isalnum((unsigned char)*parser->rest) || *parser->rest == '_')
			parser->rest++;
	} while (parser->rest > start && starts_with(parser->rest, "::") && take(parser, "::"));
	return xstrndup(start, parser->rest - start);
}

static uint64_t take_number(struct parser *parser)
{
	char *end;

	place_of(parser);
	errno = 0;
	uint64_t number = strtoull(parser->rest, &end, 0);

	if (!isdigit((unsigned char)*parser->rest) || errno || isalnum((unsigned char)*end) ||
	    *end == '.')
		stop(parser, "this is no whole number of at most 64 bits");
	else
		parser->rest = end;
	return number;
}

/* After its opening quote. */
static char *take_literal(struct parser *parser, char quote)
{
	static const char escapes[] = "n\nt\tr\r\\\\\"\"''";
	char *text = xcalloc(strlen(parser->rest) + 1, 1), *end = text;

	while (*parser->rest && *parser->rest != quote) {
		const char *escape = escapes;

		if (*parser->rest != '\\') {
			*end++ = *parser->rest++;
			continue;
		}
		while (*escape && *escape != parser->rest[1])
			escape += 2;
		if (!*escape) {
			stop(parser, "text takes only the escapes \\n, \\t, \\r, \\\\ and \\\"");
			break;
		}
		*end++ = escape[1];
		parser->rest += 2;
	}
	expect(parser, (char[]){ quote, 0 });
	return text;
}

/* After its opening bracket. Returns NULL, and takes nothing, if no type follows. */
static struct term *take_cast(struct parser *parser, size_t at)
{
	static const char *const names[] = { "[su]8", "[su]16", "[su]32", "[su]64", "char", NULL };
	const char *start = parser->rest;
	SCOPED char *name = take_name(parser);
	struct term cast = { TERM_CAST, at, .is_signed = *name != 'u' };

	if (!is_listed(name, names)) {
		parser->rest = start;
		return NULL;
	}
	cast.number = *name == 'c' ? 1 : strtoul(name + 1, NULL, 10) / 8;
	while (take(parser, "*"))
		cast.stars++;
	expect(parser, ")");
	return add(parser, cast);
}

// NOLINTBEGIN(misc-no-recursion): bounded by LONGEST_EXPRESSION
static struct term *take_binary(struct parser *parser, int level);

static struct term *take_call(struct parser *parser, struct term *term)
{
	for (term->kind = TERM_STR;
	     term->kind < TERM_NTOHS && strcmp(term->name, functions[term->kind]) != 0;)
		term->kind++;
	if (strcmp(term->name, functions[term->kind]) != 0)
		mistake_make(parser->mistake, term->at,
			     "there is no function '%s'. There are str, log2, sym, ntop and ntohs",
			     term->name);
	term->left = take_binary(parser, 1);
	if (term->kind == TERM_STR && take(parser, ","))
		term->right = take_binary(parser, 1);
	expect(parser, ")");
	return term;
}

static struct term *take_primary(struct parser *parser)
{
	struct term *term = add(parser, (struct term){ TERM_NUMBER, place_of(parser) });

	if (isdigit((unsigned char)*parser->rest)) {
		term->number = take_number(parser);
	} else if (take(parser, "\"")) {
		term->kind = TERM_LITERAL;
		term->name = take_literal(parser, '"');
	} else if (take(parser, "'")) {
		term->name = take_literal(parser, '\'');
		term->number = (unsigned char)*term->name;
		if (strlen(term->name) != 1)
			mistake_make(parser->mistake, term->at, "text goes in double quotes");
	} else if (*(term->name = take_name(parser))) {
		term->kind = TERM_NAME;
		return take(parser, "(") ? take_call(parser, term) : term;
	} else {
		stop(parser, "a name, a number or text is missing here");
	}
	return term;
}

static struct term *take_suffixes(struct parser *parser, struct term *term)
{
	for (;;) {
		if (take(parser, "->") || take(parser, ".")) {
			term = add(parser, (struct term){ TERM_MEMBER, place_of(parser), term });
			if (!*(term->name = take_name(parser)))
				stop(parser, "the name of a member is missing here");
		} else if (take(parser, "[")) {
			term = add(parser, (struct term){ TERM_INDEX, place_of(parser) - 1, term });
			term->number = take_number(parser);
			expect(parser, "]");
		} else {
			return term;
		}
	}
}

static struct term *take_unary(struct parser *parser)
{
	size_t at = place_of(parser);
	struct term *term;

	if (take(parser, "!")) {
		term = add(parser, (struct term){ TERM_NOT, at });
	} else if (take(parser, "-")) {
		term = add(parser, (struct term){ TERM_NEGATE, at });
	} else if (take(parser, "~")) {
		term = add(parser, (struct term){ TERM_COMPLEMENT, at });
	} else if (take(parser, "*")) {
		term = add(parser, (struct term){ TERM_INDEX, at });
	} else if (!take(parser, "(")) {
		return take_suffixes(parser, take_primary(parser));
	} else if (!(term = take_cast(parser, at))) {
		term = take_binary(parser, 1);
		expect(parser, ")");
		place_of(parser);
		if (isalnum((unsigned char)*parser->rest))
			mistake_make(parser->mistake, at,
				     "a cast is to s8 ... s64, u8 ... u64, or a pointer to one of "
				     "those");
		return take_suffixes(parser, term);
	}
	term->left = take_unary(parser);
	return term;
}

static struct term *take_binary(struct parser *parser, int level)
{
	struct term *left = take_unary(parser);

	for (;;) {
		size_t at = place_of(parser), found = 0;

		while (found < ARRAY_SIZE(operators) &&
		       !starts_with(parser->rest, operators[found].spelling))
			found++;
		if (found == ARRAY_SIZE(operators) || operators[found].level < level)
			return left;
		take(parser, operators[found].spelling);
		struct term *right = take_binary(parser, operators[found].level + 1);

		left = add(parser, (struct term){ TERM_BINARY, at, left, right, .number = found });
	}
}
// NOLINTEND(misc-no-recursion)

bool expression_parse(struct expression *expression, const char *option, const char *text,
		      struct mistake *mistake)
{
	*expression = (struct expression){ option, xstrdup(text) };
	struct parser parser = { expression, expression->text, mistake };

	if (strlen(text) > LONGEST_EXPRESSION) {
		mistake_make(mistake, 0, "an expression of %s has at most %d characters", option,
			     LONGEST_EXPRESSION);
		return false;
	}
	expression->root = take_binary(&parser, 1);
	if (*parser.rest)
		stop(&parser, "this is no operator. There are == != < <= > >= && || ! + - * / % << "
			      ">> & | ^ ~");
	return !mistake->message;
}

size_t expression_count(const struct expression *expression, enum term_kind kind)
{
	size_t count = 0;

	EACH (term, expression->terms)
		count += (*term)->kind == kind || (kind == TERM_STR && (*term)->kind == TERM_NAME &&
						   !strcmp((*term)->name, "comm"));
	return count;
}

void expression_free(struct expression *expression)
{
	EACH (term, expression->terms) {
		free((*term)->name);
		free(*term);
	}
	free(expression->terms.at);
	free(expression->text);
	*expression = (struct expression){};
}
