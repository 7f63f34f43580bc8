/* Encodes vendors' event names, through libpfm4. */
#include "counter/vendor.h"

#include <perfmon/pfmlib_perf_event.h>

/* Newer versions give no perf encoding unless sysfs has the name that they expect for the PMU. */
static bool encode_raw(const char *name, struct vendor_code *code)
{
	uint64_t codes[4] = {};
	pfm_pmu_encode_arg_t request = { .codes = codes,
					 .count = ARRAY_SIZE(codes),
					 .size = sizeof(request) };
	pfm_event_info_t event = { .size = sizeof(event) };
	pfm_pmu_info_t pmu = { .size = sizeof(pmu) };

	if (pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_NONE, &request) ||
	    pfm_get_event_info(request.idx, PFM_OS_NONE, &event) ||
	    pfm_get_pmu_info(event.pmu, &pmu))
		return false;
		/* The kernel ignores these bits of a raw code, and goes by the event's own. */
#ifdef __x86_64__
	*code = (struct vendor_code){ PERF_TYPE_RAW, codes[0], codes[1], !(codes[0] >> 16 & 1),
				      !(codes[0] >> 17 & 1) };
#else
	*code = (struct vendor_code){ PERF_TYPE_RAW, codes[0], codes[1], codes[0] >> 30 & 1,
				      codes[0] >> 31 & 1 };
#endif
	return pmu.type == PFM_PMU_TYPE_CORE;
}

bool vendor_encode(const char *name, struct vendor_code *code)
{
	struct perf_event_attr attr = { .size = sizeof(attr) };
	pfm_perf_encode_arg_t request = { .attr = &attr, .size = sizeof(request) };

	if (pfm_initialize() ||
	    pfm_get_os_event_encoding(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request))
		return encode_raw(name, code);
	*code = (struct vendor_code){ attr.type, attr.config, attr.config1, attr.exclude_user,
				      attr.exclude_kernel };
	return true;
}

static void add_event(struct strings *names, int index)
{
	pfm_event_info_t event = { .size = sizeof(event) };
	size_t before = names->count;

	if (pfm_get_event_info(index, PFM_OS_NONE, &event))
		return;
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };

		if (!pfm_get_event_attr_info(index, i, PFM_OS_NONE, &mask) &&
		    mask.type == PFM_ATTR_UMASK)
			APPEND(*names, concat(event.name, ".", mask.name, NULL));
	}
	if (names->count == before)
		APPEND(*names, xstrdup(event.name));
}

struct strings vendor_event_names(void)
{
	struct strings names = {};

	if (pfm_initialize())
		return names;
	for (pfm_pmu_t id = PFM_PMU_NONE; id < PFM_PMU_MAX; id++) {
		pfm_pmu_info_t pmu = { .size = sizeof(pmu) };

		if (pfm_get_pmu_info(id, &pmu) || !pmu.is_present || pmu.type != PFM_PMU_TYPE_CORE)
			continue;
		for (int i = pmu.first_event; i >= 0; i = pfm_get_event_next(i))
			add_event(&names, i);
	}
	return names;
}
