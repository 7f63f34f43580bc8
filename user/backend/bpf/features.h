/* What the kernel can do, found by trying each thing once. */
#pragma once

#include <stdbool.h>

enum feature {
	FEATURE_BPF,
	FEATURE_BTF,
	FEATURE_PERF_EVENTS,
	FEATURE_RING_BUFFER,
	FEATURE_COOKIES,
	FEATURE_REGISTERS,
	FEATURE_UPROBES,
	FEATURE_UPROBE_MULTI,
	FEATURE_UPROBE_SKIP,
	FEATURE_KPROBES,
	FEATURE_KPROBE_MULTI,
	FEATURE_FENTRY,
	FEATURE_READ_VALUE,
	FEATURE_ATOMICS,
	FEATURES,
};

struct feature_text {
	const char *name, *purpose, *remedy;
	bool essential;
};

const struct feature_text *feature_text(enum feature feature);
bool has_feature(enum feature feature);

/* Has funcstat do without one. Returns false if there is none of that name. */
bool feature_forgo(const char *name);

/* Reports the first essential one that is missing. */
int features_require(void);

/* Whether the kernel takes fentry and fexit programs for this function. */
bool fentry_accepts(const char *function);
