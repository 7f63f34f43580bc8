/* Parses the values of options. */
#include "cli/option_parsers.h"

#include <math.h>

#include "backend/bpf/features.h"
#include "cli/options.h"
#include "support/numbers.h"
#include "support/system.h"

/* The index of the word, or -1. */
static int choose(const char *word, const char *const *choices, int count)
{
	while (count-- && strcmp(word, choices[count]) != 0)
		;
	return count;
}

bool take_switch(void *field, const char *value)
{
	return *(bool *)field = value;
}

bool take_format(void *field, const char *value)
{
	static const char *const names[] = { "",       "json", "csv",	  "chrome",
					     "folded", "html", "markdown" };
	enum format *format = field, chosen = choose(value, names, ARRAY_SIZE(names));

	return (!*format || *format == chosen) && (*format = chosen);
}

bool take_verbose(void *field, const char *value)
{
	(void)field;
	return diag_verbose = value;
}

bool take_text(void *field, const char *value)
{
	return *(*(const char **)field = value);
}

bool take_another(void *field, const char *value)
{
	return APPEND(*(struct strings *)field, xstrdup(value));
}

bool take_ids(void *field, const char *value)
{
	SCOPED char *copy = xstrdup(value);
	bool any = false;
	uint64_t id;

	for (char *rest = copy, *word; (word = strtok_r(rest, ", \t\n", &rest)); any = true) {
		if (!parse_number(word, &id) || !id || id >= MEMBER_THREAD)
			return false;
		APPEND(*(pids_t *)field, (pid_t)id);
	}
	return any;
}

bool take_cpus(void *field, const char *value)
{
	return parse_cpus(value, field);
}

bool take_seconds(void *field, const char *value)
{
	return parse_duration(value, SECOND, field) && *(uint64_t *)field;
}

bool take_delay(void *field, const char *value)
{
	return parse_duration(value, MILLISECOND, field);
}

bool take_interval(void *field, const char *value)
{
	return take_delay(field, value) && *(uint64_t *)field;
}

bool take_number(void *field, const char *value)
{
	return parse_number(value, field);
}

bool take_positive(void *field, const char *value)
{
	return parse_number(value, field) && *(uint64_t *)field;
}

bool take_depth(void *field, const char *value)
{
	return take_positive(field, value ?: "1") && *(uint64_t *)field <= MAX_DEPTH;
}

bool take_repeats(void *field, const char *value)
{
	return take_positive(field, value) && *(uint64_t *)field <= MOST_RUNS;
}

bool take_gate(void *field, const char *value)
{
	struct gate *gate = field;
	const char *equals = strchr(value, '=');
	SCOPED char *name = xstrndup(value, equals ? equals - value : 0);
	int figure = choose(name, compared_names, COMPARED);

	for (int i = 0; !gate->given && i < COMPARED; i++)
		gate->any = gate->of[i] = NAN;
	gate->given = true;
	return equals ? figure >= 0 && parse_percent(equals + 1, &gate->of[figure])
		      : parse_percent(value, &gate->any);
}

bool take_share(void *field, const char *value)
{
	return parse_percent(value, field) && *(double *)field > 0 && *(double *)field < 1;
}

bool take_percent(void *field, const char *value)
{
	return parse_percent(value, field) && *(double *)field <= 1;
}

bool take_column(void *field, const char *value)
{
	int statistic = choose(strcmp(value, "total") ? value : "sum", statistic_names, STATISTICS);

	return (*(enum sort_column *)field = !strcmp(value, "calls")  ? SORT_BY_CALLS
					     : !strcmp(value, "name") ? SORT_BY_NAME
					     : statistic >= 0 ? SORT_BY_STATISTIC + statistic
							      : SORT_BY_TIME);
}

bool take_splits(void *field, const char *value)
{
	return splits_parse(field, value);
}

bool take_returns(void *field, const char *value)
{
	static const char *const names[] = { "auto", "uretprobe", "sites" };

	return (int)(*(enum return_mode *)field = choose(value, names, ARRAY_SIZE(names))) >= 0;
}

bool take_hardware(void *field, const char *value)
{
	return (int)(*(enum hardware *)field = choose(value ?: "lbr", hardware_names,
						      ARRAY_SIZE(hardware_names))) > 0;
}

bool take_feature(void *field, const char *value)
{
	(void)field;
	return feature_forgo(value);
}
