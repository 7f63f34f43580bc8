/* Prints the checks of doctor --verify, as text or JSON. */
#include "view/data/checks.h"

#include "view/data/json_values.h"

enum {
	NAME_WIDTH = 42
};

bool check_fails(const struct check *check)
{
	return !check->skipped && !(check->got >= check->least && check->got <= check->most);
}

static const char *result_of(const struct check *check)
{
	return check->skipped ? "skipped" : check_fails(check) ? "fail" : "pass";
}

void print_checks(FILE *file, const checks_t *checks, const struct style *style)
{
	SCOPED_STRINGS reasons = {};
	size_t failed = 0, skipped = 0;

	fprintf(file, "%-*s %9s %9s  result\n", NAME_WIDTH, "check", "expected", "read");
	EACH (check, *checks) {
		print_cell(file, check->name, NAME_WIDTH);
		fprintf(file, " %9s %9s  %s%s%s\n", format_value(check->expected, check->unit).text,
			format_value(check->got, check->unit).text,
			paint(style, check_fails(check) ? YELLOW
				     : check->skipped	? DIM
							: CYAN),
			result_of(check), paint(style, PLAIN));
		failed += check_fails(check);
		skipped += check->skipped;
		if (check->reason)
			strings_add_once(&reasons, xstrdup(check->reason));
	}
	fprintf(file, "\n%zu passed, %zu failed, %zu skipped.\n", checks->count - failed - skipped,
		failed, skipped);
	EACH (reason, reasons)
		print_wrapped(file, style->width, 2, "- %s", *reason);
}

void print_checks_json(FILE *file, const checks_t *checks)
{
	json_object *all = json_object_new_object(),
		    *list = put(all, "checks", json_object_new_array());

	EACH (check, *checks) {
		json_object *object = json_append(list);

		put_text(object, "name", check->name);
		put_real(object, "expected", check->expected);
		put_real(object, "got", check->got);
		put_text(object, "result", result_of(check));
		put_real(object, "least", check->least);
		put_real(object, "most", check->most);
		put_text(object, "reason", check->reason);
	}
	json_print(file, all, "\n");
}
