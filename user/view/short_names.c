/* Cuts template arguments and namespaces out of a long name. */
#include "view/short_names.h"

#include <ctype.h>
#include <sys/param.h>

#include "support/text.h"

/* "ns::find<..>(..)" */
static char *without_arguments(const char *name)
{
	char *plain = xcalloc(2 * strlen(name) + 1, 1), *end = plain;
	int depth = 0;

	for (const char *c = name; *c; c++) {
		if (!depth && starts_with(c, "operator")) {
			size_t length = strlen("operator") + strspn(c + strlen("operator"), "<>=-");

			end = mempcpy(end, c, length);
			c += length - 1;
		} else if (*c == '<' || *c == '(') {
			if (!depth++)
				end = stpcpy(mempcpy(end, c, 1), c[1] == ')' || !c[1] ? "" : "..");
		} else if (!(depth -= depth && (*c == '>' || *c == ')'))) {
			*end++ = *c;
		}
	}
	return plain;
}

/* Namespaces matter least, so it loses its beginning. */
static char *fit_end(const char *name, int width)
{
	SCOPED char *safe = text_for_terminal(name);

	if (text_width(safe) <= width)
		return xstrdup(safe);
	return concat("..", safe + text_prefix(safe, text_width(safe) - width + 2), NULL);
}

/* Rust's "<Parser as Iterator>::next" becomes "Parser::next". NULL for any other name. */
static char *without_trait(const char *name)
{
	const char *as = *name == '<' ? strstr(name, " as ") : NULL, *method = NULL;

	for (const char *rest = as; rest && (rest = strstr(rest, ">::")); rest++)
		method = rest + 1;
	return method ? formatted("%.*s%s", (int)(as - name - 1), name + 1, method) : NULL;
}

char *name_shorten(const char *whole, const char *rival, int width)
{
	SCOPED char *of_type = rival || text_width(whole) <= width ? NULL : without_trait(whole);
	const char *name = of_type ?: whole;

	if (text_width(name) <= width)
		return xstrdup(name);
	SCOPED char *plain = without_arguments(name), *theirs = without_arguments(rival ?: "");

	if (!strcmp(plain, name))
		return text_fit(name, width);
	if (strcmp(plain, theirs) != 0)
		return fit_end(plain, width);
	const char *difference = name + text_shared_length(name, rival);

	while (difference > name &&
	       (isalnum((unsigned char)difference[-1]) || difference[-1] == '_'))
		difference--;
	SCOPED char *head = fit_end(plain, width * 3 / 5), *rest = text_for_terminal(difference);

	return formatted("%s ..%.*s", head,
			 (int)text_prefix(rest, MAX(width - text_width(head) - 3, 0)), rest);
}
