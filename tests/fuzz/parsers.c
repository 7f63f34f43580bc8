/* The first byte picks a parser, and the rest is its input. */
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "binary/names.h"
#include "counter/event.h"
#include "counter/pmu.h"
#include "decode/body.h"
#include "placer.h"
#include "resolve/spec.h"
#include "support/numbers.h"
#include "support/system.h"
#include "view/data/data.h"
#include "view/html/html.h"
#include "view/text/text.h"

static void fuzz_object(const uint8_t *data, size_t size)
{
	int fd = memfd_create("fuzzed", 0);
	SCOPED char *text = formatted("/proc/self/fd/%d:*", fd);
	struct resolver resolver = {
		plain_placer,
	};
	struct targets targets = {};

	if (write(fd, data, size) == (ssize_t)size)
		resolver_add(&resolver, &(struct strings){ &text, 1, 1 }, &targets);
	targets_free(&targets);
	resolver_free(&resolver);
	close(fd);
}

static void fuzz_run(const uint8_t *data, size_t size)
{
	int fd = memfd_create("fuzzed", 0);
	SCOPED char *path = formatted("/proc/self/fd/%d", fd);
	SCOPED_FILE *nowhere = fopen("/dev/null", "we");
	struct saved saved = {};

	if (write(fd, data, size) == (ssize_t)size &&
	    !saved_read(&saved, &(struct strings){ &path, 1, 1 })) {
		print_table(nowhere, &saved.total, &(struct style){ 80 });
		print_histograms(nowhere, &saved.total, &(struct style){ 80 });
		print_json(nowhere, &saved.total);
		print_html(nowhere, &saved, NULL);
	}
	saved_free(&saved);
	close(fd);
}

static void fuzz_code(const uint8_t *data, size_t size)
{
	struct insn insn;
	struct body body;

	insn_decode_arm64(data, size, 0, &insn);
	body_decode(&body, data, (struct range){ 0x1000, 0x1000 + size });
	body_free(&body);
}

static void fuzz_text(const char *text)
{
	SCOPED char *fitted = text_fit(text, 12);
	struct events events = {};
	struct pattern pattern;
	struct spec spec;
	uint64_t number;
	cpu_set_t cpus;

	if (text_width(fitted) > 12 || strchr(fitted, '\033'))
		abort();
	spec_parse(&spec, text);
	spec_free(&spec);
	events_add(&events, text);
	events_free(&events);
	pattern_init(&pattern, text);
	if (pattern_match(&pattern, text) != MATCH_EXACT && !starts_with(text, "_"))
		abort();
	pattern_free(&pattern);
	name_split(text);
	parse_duration(text, SECOND, &number);
	parse_cpus(text, &cpus);
}

static bool read_nothing(const void *context, struct given *given,
			 const struct operation *operation, __u64 a, __u64 *b)
{
	(void)context, (void)given, (void)a;
	if (operation->code == OP_TEXT && operation->at + operation->size > TEXT_POOL)
		abort();
	*b += operation->at;
	return true;
}

/* It is compiled for functions with many kinds of types, and then worked out. */
static void fuzz_expression(char *text)
{
	static char *names[] = { "build/workloads/given-O2:handle",
				 "build/workloads/given-O2:records",
				 "build/workloads/given-O2:scalars" };
	static struct resolver resolver;
	static struct targets targets;
	struct query query = {};

	if (!targets.count &&
	    resolver_add(&resolver, &(struct strings){ names, ARRAY_SIZE(names) }, &targets))
		abort();
	bool parsed = !query_parse(&query, &(struct query_words){ .shown = { &text, 1 } },
				   &(struct splits){});

	for (size_t i = 0; parsed && i < targets.count; i++) {
		struct signature signature = signature_of_user(&query.types, targets.at[i].object,
							       targets.at[i].address);
		struct traced_call call = {};
		struct given given = {};
		struct flaw flaw = {};

		given_begin(&given, query_bind(&query, (struct name_scope){ &signature }, &flaw));
		const struct formula *formula =
			given.formula ? &query.bindings.at[given.formula - 1].formula : NULL;

		for (unsigned slot = 1; formula && slot < formula->count; slot++)
			operate(&given, &formula->operations[slot], slot, read_nothing, NULL);
		query_show(&query, &given, &call);
		traced_call_free(&call);
		free(flaw.mistake.message);
		signature_free(&signature);
	}
	query_free(&query);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
	if (size < 2)
		return 0;
	SCOPED char *text = xmemdup(data + 1, size - 1, size);

	diag_hold(true);
	pmu_folder = "tests/unit/pmus";
	if (data[0] == 0)
		fuzz_object(data + 1, size - 1);
	else if (data[0] == 2)
		fuzz_run(data + 1, size - 1);
	else if (data[0] == 4)
		fuzz_expression(text);
	else if (data[0] % 2)
		fuzz_code(data + 1, size - 1);
	else if (size < 256)
		fuzz_text(text);
	return 0;
}
