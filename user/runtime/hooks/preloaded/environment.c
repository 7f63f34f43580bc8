/*
 * A program that starts another may give it an environment of its own. The runtime then adds what
 * is missing, and takes that out again in the new program.
 */
#include <fcntl.h>
#include <unistd.h>

#include "runtime/hooks/preloaded/install.h"

/* Is followed by what a changed variable was: "NAME=VALUE", or "NAME" if it was not set. */
#define WAS "FUNCSTAT_WAS="

/* The new environment is made on the stack, as nothing could free it after a vfork(). */
enum {
	MOST_VARIABLES = 1024,
	MOST_TEXT = 8192
};

static size_t length_to(const char *text, char end)
{
	size_t length = 0;

	while (text[length] && text[length] != end)
		length++;
	return length;
}

const char *find_variable(char *const *variables, const char *prefix)
{
	for (; *variables; variables++)
		if (after_prefix(*variables, prefix))
			return after_prefix(*variables, prefix);
	return NULL;
}

/* The place of the variable that `named` is about, or of the NULL at the end. */
static size_t place_of_name(char *const *variables, const char *named)
{
	size_t size = length_to(named, '=') + 1, place = 0;

	while (variables[place] &&
	       !(is_copy(variables[place], named, size) && variables[place][size - 1] == '='))
		place++;
	return place;
}

static void remove_at(char **variables, size_t place)
{
	for (; variables[place]; place++)
		variables[place] = variables[place + 1];
}

void environment_restore(char **variables)
{
	for (size_t place; variables[place = place_of_name(variables, WAS)];) {
		char *was = variables[place] + sizeof(WAS) - 1;

		remove_at(variables, place);
		place = place_of_name(variables, was);
		if (variables[place] && was[length_to(was, '=')])
			variables[place] = was;
		else
			remove_at(variables, place);
	}
}

static const char *value_of(const char *variable)
{
	return variable + length_to(variable, '=') + 1;
}

/* Where the variable has the value of a setting, or NULL. */
static const char *find_setting(const char *variable, const char *setting)
{
	for (const char *rest = variable ? value_of(variable) : ""; *rest; rest++)
		if (after_prefix(rest, value_of(setting)))
			return rest;
	return NULL;
}

struct draft {
	char **variables;
	size_t count;
	char *text; /* free space, for more text */
};

static void add_text(struct draft *draft, const char *text, size_t length)
{
	draft->text = copy_text(draft->text, text, length + 1);
}

static void begin_variable(struct draft *draft, size_t place)
{
	draft->variables[place] = ++draft->text;
	draft->count += place == draft->count;
	draft->variables[draft->count] = NULL;
}

static void add_setting(struct draft *draft, enum hook_setting kind)
{
	const char *setting = planned(process.plan.settings[kind]);
	size_t place = place_of_name(draft->variables, setting);
	const char *old = draft->variables[place];

	if (find_setting(old, setting))
		return;
	begin_variable(draft, place);
	add_text(draft, setting, MOST_TEXT);
	if (old && kind != SETTING_SOCKET) {
		add_text(draft, ":", 1);
		add_text(draft, value_of(old), MOST_TEXT);
	}
	begin_variable(draft, draft->count);
	add_text(draft, WAS, MOST_TEXT);
	add_text(draft, old ?: setting, old ? MOST_TEXT : length_to(setting, '='));
}

/* The loader would complain of a file that it cannot find. */
static void drop_preload(struct draft *draft)
{
	const char *setting = planned(process.plan.settings[SETTING_PRELOAD]);
	size_t place = place_of_name(draft->variables, setting);
	const char *old = draft->variables[place], *ours = find_setting(old, setting);

	begin_variable(draft, place);
	add_text(draft, old, ours - old);
	add_text(draft, after_prefix(ours, value_of(setting)), MOST_TEXT);
}

static void exec_with(const struct exec_call *call, size_t count, size_t size, bool visible)
{
	char *variables[count + 2L * HOOK_SETTINGS + 1], text[size];
	struct draft draft = { variables, count, text };

	for (size_t i = 0; i <= count; i++)
		variables[i] = i < count ? call->variables[i] : NULL;
	for (int kind = 0; visible && kind < HOOK_SETTINGS; kind++)
		add_setting(&draft, kind);
	if (!visible)
		drop_preload(&draft);
	if (call->folder == AT_FDCWD && !call->flags)
		SYS(execve, (long)call->path, (long)call->words, (long)variables);
	else
		SYS(execveat, call->folder, (long)call->path, (long)call->words, (long)variables,
		    call->flags);
}

/* If its own call fails, so will that of the program. */
void exec_pass_on(const struct exec_call *call, struct hook_exec *record)
{
	char *const *variables = call->variables ?: (char *const[]){ NULL };
	const char *preload = planned(process.plan.settings[SETTING_PRELOAD]);
	size_t count = 0, size = 0;
	bool whole = true;

	if (process.sealed)
		return;
	bool visible = !SYS(faccessat, AT_FDCWD, (long)value_of(preload), R_OK);

	for (int kind = 0; kind < HOOK_SETTINGS; kind++) {
		const char *setting = planned(process.plan.settings[kind]),
			   *old = variables[place_of_name(variables, setting)];

		whole &= find_setting(old, setting) != NULL;
		size += 2 * (length_to(setting, 0) + length_to(old ?: "", 0) + sizeof(WAS));
	}
	while (variables[count])
		count++;
	if (!visible)
		record->obstacle = EXEC_UNSEEN;
	if (visible ? whole || process.filtered
		    : !find_setting(variables[place_of_name(variables, preload)], preload))
		return;
	if (count <= MOST_VARIABLES && size <= MOST_TEXT)
		exec_with(call, count, size, visible);
	else if (visible)
		record->obstacle = EXEC_CROWDED;
}
