/* Reads PMUs' types, formats and events from sysfs. */
#include "counter/pmu.h"

#include <ctype.h>
#include <errno.h>
#include <glob.h>
#include <string.h>

#include "runtime/machine.h"
#include "support/system.h"
#include "support/text.h"

const char *pmu_folder = "/sys/bus/event_source/devices";

/* The PMUs' files that match, without the folder. */
static struct strings list(const char *files)
{
	SCOPED char *pattern = concat(pmu_folder, "/*/", files, NULL);
	struct strings names = {};
	glob_t found;

	if (glob(pattern, 0, NULL, &found))
		return names;
	for (size_t i = 0; i < found.gl_pathc; i++)
		APPEND(names, xstrdup(found.gl_pathv[i] + strlen(pmu_folder) + 1));
	globfree(&found);
	return names;
}

/* 0 is no sysfs PMU's type. */
static unsigned type_of(const char *path)
{
	SCOPED char *type = read_line("%s/%.*s/type", pmu_folder, (int)strcspn(path, "/"), path);

	return type ? strtoul(type, NULL, 10) : 0;
}

static __u64 *config_named(const char *name, struct perf_event_attr *attr)
{
	if (!strcmp(name, "config"))
		return &attr->config;
	if (!strcmp(name, "config1"))
		return &attr->config1;
	return strcmp(name, "config2") ? NULL : &attr->config2;
}

/* Spreads the value over the bits of a format such as "config:0-7,32-35". */
static bool deposit(char *format, __u64 value, struct perf_event_attr *attr)
{
	__u64 *config = config_named(strsep(&format, ":"), attr);
	cpu_set_t bits;

	if (!config || !format || !parse_cpus(format, &bits))
		return false;
	for (int bit = 0; bit < 64; bit++) {
		if (CPU_ISSET(bit, &bits)) {
			*config = (*config & ~(1ULL << bit)) | (value & 1) << bit;
			value >>= 1;
		}
	}
	return !value;
}

static int apply_term(const char *pmu, char *term, struct perf_event_attr *attr)
{
	const char *name = strsep(&term, "="), *number = term ?: "1";
	SCOPED char *format = read_line("%s/%s/format/%s", pmu_folder, pmu, name);
	__u64 *whole = config_named(name, attr);
	char *end;

	if (!format && !whole)
		return fail("%s has no event or term '%s'. See funcstat list --events", pmu, name);
	errno = 0;
	__u64 value = strtoull(number, &end, 0);

	if (*end || errno || !isdigit((unsigned char)*number))
		return fail("the value of %s must be a number, not '%s'", name, number);
	if (whole)
		*whole = value;
	else if (!deposit(format, value, attr))
		return fail("%s is too large for the term %s of %s", number, name, pmu);
	return 0;
}

static int apply_terms(const char *pmu, char *terms, struct perf_event_attr *attr)
{
	for (char *term; (term = strsep(&terms, ","));)
		if (apply_term(pmu, term, attr))
			return -1;
	return 0;
}

int pmu_parse(const char *text, struct perf_event_attr *attr)
{
	SCOPED char *copy = xstrdup(text);
	char *rest = copy, *pmu = strsep(&rest, "/"), *terms = strsep(&rest, "/");

	if (!rest || *rest || !*terms)
		return fail("'%s' is not of the form pmu/event/ or pmu/term=value/", text);
	attr->type = type_of(pmu);
	if (!attr->type)
		return fail("this machine has no PMU named '%s'. See funcstat list --events", pmu);
	for (char *term; (term = strsep(&terms, ","));) {
		SCOPED char *event = read_line("%s/%s/events/%s", pmu_folder, pmu, term);

		if (apply_terms(pmu, event ?: term, attr))
			return -1;
	}
	return 0;
}

struct strings pmu_event_names(void)
{
	SCOPED_STRINGS files = list("events/*");
	struct strings names = {};

	/* Those with a dot hold an event's unit or scale. */
	EACH (file, files)
		if (!strchr(lbasename(*file), '.'))
			APPEND(names, formatted("%.*s/%s/", (int)strcspn(*file, "/"), *file,
						lbasename(*file)));
	return names;
}

bool pmu_find(const char *name, struct perf_event_attr *attr)
{
	SCOPED_STRINGS names = pmu_event_names();
	SCOPED char *ending = concat("/", name, "/", NULL);

	EACH (candidate, names)
		if (!strcmp(strchr(*candidate, '/'), ending))
			return !pmu_parse(*candidate, attr);
	return false;
}

struct core_kinds pmu_core_kinds(void)
{
	SCOPED_STRINGS files = list("cpus");
	struct core_kinds kinds = {};

	EACH (file, files) {
		SCOPED char *text = read_line("%s/%s", pmu_folder, *file);
		cpu_set_t cpus;

		if (files.count < 2 || kinds.count == CORE_KINDS || !text ||
		    !parse_cpus(text, &cpus))
			continue;
		kinds.at[kinds.count].pmu = type_of(*file);
		memcpy(kinds.at[kinds.count++].cpus, &cpus, sizeof(kinds.at->cpus));
	}
	return kinds;
}

bool pmu_is_of_cpu(unsigned type)
{
	SCOPED_STRINGS files = list("cpus");

	EACH (file, files)
		if (type_of(*file) == type)
			return true;
	return is_of_cpu(type);
}

unsigned pmu_of_hybrid_cpu(int cpu)
{
	SCOPED_STRINGS files = list("cpus");

	EACH (file, files) {
		SCOPED char *text = read_line("%s/%s", pmu_folder, *file);
		cpu_set_t cpus;

		if (files.count > 1 && text && parse_cpus(text, &cpus) && CPU_ISSET(cpu, &cpus))
			return type_of(*file);
	}
	return 0;
}

bool pmu_is_shared(unsigned type)
{
	SCOPED_STRINGS files = list("cpumask");

	EACH (file, files)
		if (type_of(*file) == type)
			return true;
	return false;
}
