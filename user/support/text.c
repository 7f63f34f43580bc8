/* Escapes, measures, cuts and compares strings. */
#include "support/text.h"

#include <fnmatch.h>
#include <stdio.h>
#include <string.h>
#include <sys/param.h>
#include <wchar.h>

static char *escape(const char *text, bool controls)
{
	char *escaped = xmalloc(strlen(text) * 4 + 1), *end = escaped;

	while (*text) {
		unsigned character;
		size_t length = text_decode(text, &character);

		if (length && !(controls && text_is_control(character))) {
			end = mempcpy(end, text, length);
			text += length;
		} else {
			end += sprintf(end, "\\x%02x", (unsigned char)*text++);
		}
	}
	*end = '\0';
	return escaped;
}

char *text_for_terminal(const char *text)
{
	return escape(text, true);
}

char *text_as_utf8(const char *text)
{
	return escape(text, false);
}

/* Moves past one character and returns its width. */
static int step(const char **text)
{
	unsigned character;
	size_t length = text_decode(*text, &character);
	int width = wcwidth((wchar_t)character);

	*text += length ? length : 1;
	return width < 0 ? 1 : width;
}

int text_width(const char *text)
{
	int width = 0;

	while (*text)
		width += step(&text);
	return width;
}

size_t text_prefix(const char *text, int width)
{
	const char *end = text;

	for (const char *next = text; *next && (width -= step(&next)) >= 0;)
		end = next;
	return end - text;
}

char *text_fit(const char *text, int width)
{
	SCOPED char *safe = text_for_terminal(text);
	int left = text_width(safe), half = (width - 2) / 2;
	const char *tail = safe;

	if (left <= width)
		return xstrdup(safe);
	while (*tail && left > width - 2 - half)
		left -= step(&tail);
	return formatted("%.*s..%s", (int)text_prefix(safe, half), safe, tail);
}

char *text_join(const struct strings *items, size_t most)
{
	char *joined = xstrdup("");

	for (size_t i = 0; i < items->count && i < most; i++)
		joined = reconcat(joined, joined, i ? ", " : "", items->at[i], NULL);
	if (items->count <= most)
		return joined;
	SCOPED char *rest = formatted(" and %zu more", items->count - most);

	return reconcat(joined, joined, rest, NULL);
}

bool starts_with(const char *text, const char *prefix)
{
	return !strncmp(text, prefix, strlen(prefix));
}

bool is_listed(const char *text, const char *const globs[])
{
	for (; *globs; globs++)
		if (!fnmatch(*globs, text, 0))
			return true;
	return false;
}

size_t text_distance(const char *a, const char *b)
{
	size_t length = strlen(b);
	SCOPED size_t *row = xcalloc(length + 1, sizeof(*row));

	for (size_t j = 0; j <= length; j++)
		row[j] = j;
	for (; *a; a++) {
		size_t diagonal = row[0]++;

		for (size_t j = 1; j <= length; j++) {
			size_t replace = diagonal + (*a != b[j - 1]);

			diagonal = row[j];
			row[j] = MIN(replace, MIN(row[j], row[j - 1]) + 1);
		}
	}
	return row[length];
}

void suggestions_offer(struct suggestions *suggestions, const char *candidate)
{
	struct strings *best = &suggestions->best;
	size_t length = strlen(suggestions->word), other = strlen(candidate);
	size_t allowed = length > 3 ? 2 : 1, score = allowed + 1, place;

	if (other + allowed >= length && other <= length + allowed)
		score = text_distance(suggestions->word, candidate);
	if (score > allowed) {
		if (length < 3 || !strcasestr(candidate, suggestions->word))
			return;
		score = allowed + other - length;
	}
	EACH (kept, *best)
		if (!strcmp(*kept, candidate))
			return;
	if (best->count == ARRAY_SIZE(suggestions->scores)) {
		if (score >= suggestions->scores[best->count - 1])
			return;
		free(best->at[--best->count]);
	}
	APPEND(*best, NULL);
	for (place = best->count - 1; place && suggestions->scores[place - 1] > score; place--) {
		best->at[place] = best->at[place - 1];
		suggestions->scores[place] = suggestions->scores[place - 1];
	}
	best->at[place] = xstrdup(candidate);
	suggestions->scores[place] = score;
}

char *suggestions_finish(struct suggestions *suggestions)
{
	SCOPED char *list = text_join(&suggestions->best, suggestions->best.count);

	strings_free(&suggestions->best);
	return *list ? formatted(" Did you mean %s?", list) : xstrdup("");
}

struct strings text_split_list(const char *text)
{
	struct strings items = {};
	char quote = 0;
	int depth = 0;

	for (const char *start = text, *c = text;; c++) {
		if (*c && quote) {
			quote = *c == quote ? 0 : quote;
			c += *c == '\\' && c[1];
		} else if (*c && (*c != ',' || depth > 0)) {
			depth += (*c == '(') - (*c == ')');
			quote = strchr("\"'", *c) ? *c : 0;
		} else {
			const char *end = c;

			start += strspn(start, " ");
			while (end > start && end[-1] == ' ')
				end--;
			APPEND(items, xstrndup(start, end - start));
			if (!*c)
				return items;
			start = c + 1;
		}
	}
}

size_t text_shared_length(const char *a, const char *b)
{
	size_t length = 0;

	while (b && a[length] && a[length] == b[length])
		length++;
	return length;
}

const char *name_rival(const char *name, const char *best, const char *other)
{
	if (!strcmp(name, other))
		return best;
	return !best || text_shared_length(name, other) > text_shared_length(name, best) ? other
											 : best;
}

char *text_for_shell(const char *word)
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
