/* A USDT marker's arguments, which its note gives as operands in the assembler's syntax. */
#include <ctype.h>
#include <fnmatch.h>

#include "binary/cfi.h"
#include "support/text.h"
#include "value/signature.h"

struct operand {
	const char *rest;
	struct object *object;
	uint64_t address;
	struct part part;
};

static bool take(struct operand *operand, const char *word)
{
	operand->rest += strspn(operand->rest, " ");
	if (!starts_with(operand->rest, word))
		return false;
	operand->rest += strlen(word);
	return true;
}

static bool take_number(struct operand *operand, int64_t *sum)
{
	char *end;

	*sum = (int64_t)(*sum + strtoull(operand->rest, &end, 0));
	bool any = end > operand->rest;

	operand->rest = end;
	return any;
}

#ifdef __x86_64__
enum {
	DWARF_IP = DWARF_RETURN
};

static char *take_word(struct operand *operand)
{
	const char *start = operand->rest;

	while (isalnum((unsigned char)*operand->rest) || *operand->rest == '_' ||
	       *operand->rest == '.')
		operand->rest++;
	return xstrndup(start, operand->rest - start);
}

static bool take_register(struct operand *operand, int *number)
{
	static const char *const globs[] = {
		"?(r|e)a[xl]",	"?(r|e)d[xl]",	"?(r|e)c[xl]",	"?(r|e)b[xl]", "?(r|e)si?(l)",
		"?(r|e)di?(l)", "?(r|e)bp?(l)", "?(r|e)sp?(l)", "r8?([dwb])",  "r9?([dwb])",
		"r10?([dwb])",	"r11?([dwb])",	"r12?([dwb])",	"r13?([dwb])", "r14?([dwb])",
		"r15?([dwb])",	"rip",
	};

	if (!take(operand, "%"))
		return false;
	SCOPED char *name = take_word(operand);

	for (*number = 0; *number < (int)ARRAY_SIZE(globs); ++*number)
		if (!fnmatch(globs[*number], name, FNM_EXTMATCH))
			return true;
	return false;
}

/* "8+counter(%rip)" is at a known distance from the marker. */
static bool take_symbol(struct operand *operand)
{
	SCOPED char *name = take_word(operand);
	int namesakes = 0;

	EACH (symbol, object_symbols(operand->object)->all) {
		if (strcmp(symbol->name, name) != 0)
			continue;
		if (!namesakes++)
			operand->part.number += (int64_t)(symbol->address - operand->address);
	}
	take_number(operand, &operand->part.number);
	return namesakes == 1;
}

static bool read_operand(struct operand *operand)
{
	struct part *part = &operand->part;
	int64_t scale = 0;

	if (take(operand, "$"))
		return take_number(operand, &part->number);
	if (*operand->rest == '%')
		return take_register(operand, &part->base);
	part->in_memory = true;
	take_number(operand, &part->number);
	take(operand, "+");
	bool named = *operand->rest != '(';

	if ((named && !take_symbol(operand)) || !take(operand, "(") ||
	    !take_register(operand, &part->base) || named != (part->base == DWARF_IP))
		return false;
	part->indexed = take(operand, ",");
	if (part->indexed && !take_register(operand, &part->index))
		return false;
	if (take(operand, ",") && take_number(operand, &scale) && scale)
		part->scale = __builtin_ctzll(scale);
	return take(operand, ")");
}
#else
static bool take_register(struct operand *operand, int *number)
{
	int64_t index = 0;

	if (take(operand, "sp"))
		index = DWARF_SP;
	else if ((!take(operand, "x") && !take(operand, "w")) || !take_number(operand, &index))
		return false;
	*number = (int)index;
	return index >= 0 && index <= DWARF_SP;
}

static bool read_operand(struct operand *operand)
{
	struct part *part = &operand->part;

	if (take_number(operand, &part->number))
		return true;
	part->in_memory = take(operand, "[");
	if (!take_register(operand, &part->base))
		return false;
	if (take(operand, ",")) {
		take(operand, "#");
		part->indexed = !take_number(operand, &part->number);
	}
	if (part->indexed && (*operand->rest != 'x' || !take_register(operand, &part->index)))
		return false;
	return !part->in_memory || take(operand, "]");
}
#endif

static void add_argument(struct signature *signature, struct types *pool, struct operand operand)
{
	int64_t size = 0;
	bool sound = take_number(&operand, &size) && size >= -8 && size <= 8 &&
		     __builtin_popcountll(labs(size)) == 1 && take(&operand, "@");
	struct parameter *parameter = APPEND(
		signature->parameters,
		{ .type = type_integer(pool, sound ? labs(size) : 8, size < 0),
		  .problem = "the marker's note has it in a place that funcstat cannot read" });

	operand.part = (struct part){ 0, parameter->type->size, .base = NO_BASE };
	if (sound && read_operand(&operand) && !*operand.rest)
		APPEND(parameter->parts, operand.part);
}

struct signature signature_of_marker(struct types *pool, struct object *object, uint64_t address,
				     const char *arguments)
{
	struct signature signature = { .result.type = type_new(pool, TYPE_VOID, "void", 0),
				       .typed = true };

	/* A space ends one, unless it follows a comma. */
	for (const char *start = arguments, *end = start; *start; start = end += !!*end) {
		while (*end && (*end != ' ' || (end > start && end[-1] == ',')))
			end++;
		SCOPED char *text = xstrndup(start, end - start);

		if (*text)
			add_argument(&signature, pool, (struct operand){ text, object, address });
	}
	signature.declared = signature.parameters.count;
	return signature;
}
