/* Parses the text of a target. */
#include "resolve/spec.h"

#include <regex.h>
#include <string.h>

#include "support/diag.h"
#include "support/text.h"

/* Neither the "::" of a scope nor the ':' of "[abi:cxx11]" separates. */
static const char *find_separator(const char *text)
{
	for (const char *c = text; *c; c++) {
		if (starts_with(c, "[abi:"))
			c += strlen("[abi");
		else if (starts_with(c, "::"))
			c++;
		else if (*c == ':')
			return c;
	}
	return NULL;
}

/* Copies the groups if the whole text matches. */
static bool split(const char *text, const char *expression, struct strings *groups)
{
	regmatch_t found[5];
	regex_t regex;

	regcomp(&regex, expression, REG_EXTENDED);
	bool matches = !regexec(&regex, text, ARRAY_SIZE(found), found, 0);

	for (size_t i = 1; matches && i < ARRAY_SIZE(found); i++)
		APPEND(*groups, found[i].rm_so < 0 ? xstrdup("")
						   : xstrndup(text + found[i].rm_so,
							      found[i].rm_eo - found[i].rm_so));
	regfree(&regex);
	return matches;
}

#define LINES "^([^:]+):([0-9]{1,9})(-([0-9]{1,9}))?$"
#define OFFSET "\\+(0x[0-9a-fA-F]{1,8}|[0-9]{1,9})"

/* The dots of C++'s "f(int, ...)" and of Go's "f[...]" are three, and Rust's come after a $. */
#define BETWEEN "^([^$]*[^.$])\\.\\.([^.].*)$"

static int parse_name(struct spec *spec)
{
	SCOPED_STRINGS groups = {};

	if (split(spec->name, "^t:(([^:]+:)[^:.]+)\\.\\.([^:]+:)?([^:.]+)$", &groups)) {
		spec->kind = SPEC_TRACEPOINTS;
		spec->end = concat(*groups.at[2] ? groups.at[2] : groups.at[1], groups.at[3], NULL);
	} else if (split(spec->name, "^t:(.*)$", &groups)) {
		spec->kind = SPEC_TRACEPOINT_GLOB;
	} else if (split(spec->name, "^usdt:([^:]+):([^:.]+)\\.\\.([^:.]+)$", &groups)) {
		spec->kind = SPEC_MARKERS;
		spec->provider = xstrdup(groups.at[0]);
		spec->end = xstrdup(groups.at[2]);
	} else if (split(spec->name, "^usdt:(.*)$", &groups)) {
		spec->kind = SPEC_MARKER_GLOB;
	} else if (split(spec->name, "^(0x[0-9a-fA-F]{1,16})$", &groups)) {
		spec->address = strtoull(groups.at[0], NULL, 16);
	} else if (split(spec->name, LINES, &groups)) {
		spec->kind = SPEC_LINES;
		spec->first = strtoull(groups.at[1], NULL, 10);
		spec->last = strtoull(*groups.at[3] ? groups.at[3] : groups.at[1], NULL, 10);
	} else if (split(spec->name, "^(.+)" OFFSET "\\.\\.(.+)" OFFSET "$", &groups)) {
		spec->kind = SPEC_OFFSETS;
		spec->first = strtoull(groups.at[1], NULL, strchr(groups.at[1], 'x') ? 16 : 10);
		spec->last = strtoull(groups.at[3], NULL, strchr(groups.at[3], 'x') ? 16 : 10);
		if (strcmp(groups.at[0], groups.at[2]) != 0)
			return fail("the two offsets of '%s' must be in one function", spec->text);
	} else if (split(spec->name, BETWEEN, &groups)) {
		spec->kind = SPEC_BETWEEN;
		spec->end = xstrdup(groups.at[1]);
	}
	if (spec->kind == SPEC_LINES && (!spec->first || spec->first > spec->last))
		return fail("the lines of '%s' must count up, from 1", spec->text);
	spec->pattern = xstrdup(spec->kind ? groups.at[spec->kind == SPEC_MARKERS] : spec->name);
	return 0;
}

/* The spellings of bcc and bpftrace, and the name of a function that has no symbol. */
static char *respell(const char *text)
{
	/* Each gives a prefix that is dropped, the object if any, and the name. */
	static const struct {
		const char *expression, *between;
	} spellings[] = {
		{ "^(kprobe|kretprobe|kr|kfunc|kretfunc|fentry|fexit|[pr]:):()([^:]+)$", "k:" },
		{ "^(kprobe|kretprobe|kfunc|kretfunc|fentry|fexit):[^:]+:()([^:]+)$", "k:" },
		{ "^(tracepoint|rawtracepoint):()([^:]+:.+)$", "t:" },
		{ "^(kernel|vmlinux):()([^:]+)$", "k:" },
		{ "^(uprobe|uretprobe):()([^:].*)$", "" },
		{ "^(u|ur|p|r):([^:]+):([^:0-9].*|0x.*)$", ":" },
		{ "^(usdt|U):([^:]+):([^:]+:[^:]+)$", ":usdt:" },
		{ "^()([^:+]+|[^:+]+\\+\\+)\\+(0x[0-9a-fA-F]+)$", ":" },
	};

	for (size_t i = 0; i < ARRAY_SIZE(spellings); i++) {
		SCOPED_STRINGS groups = {};

		if (split(text, spellings[i].expression, &groups))
			return concat(groups.at[1], spellings[i].between, groups.at[2], NULL);
	}
	return xstrdup(text);
}

int spec_parse(struct spec *spec, const char *written)
{
	SCOPED_STRINGS groups = {};
	char *text = respell(written);
	const char *separator = split(text, "^t:([^:.]+:[^:]|\\*$)", &groups) ||
						starts_with(text, "usdt:") ||
						split(text, LINES, &groups)
					? NULL
					: find_separator(text);

	/* In "open..libc:close" the object is that of the second. */
	if (separator && split(text, "^[^:/]*[^:/.]\\.\\.[^:/.]", &groups))
		separator = NULL;
	*spec = (struct spec){ .text = text,
			       .name = separator ? separator + 1 : text,
			       .user = separator == text };
	if (!*spec->name)
		return fail("'%s' names no function. Try vfs_read, libc:malloc or './app:parse*'",
			    text);
	spec->kernel = starts_with(text, "k:") && separator == text + 1;
	if (separator && !spec->kernel && !spec->user)
		spec->object = xstrndup(text, separator - text);
	return parse_name(spec);
}

void spec_free(struct spec *spec)
{
	free(spec->text);
	free(spec->object);
	free(spec->pattern);
	free(spec->provider);
	free(spec->end);
}
