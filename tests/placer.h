/* Gives functions the sites that probes would have, with no back end. */
#pragma once

#include "resolve/resolve.h"
#include "sites/function_sites.h"

static const char *place_plainly(void *context, struct target *target,
				 const struct function_code *code)
{
	(void)context;
	return code ? sites_place(target, code, false) : NULL;
}

static const char *place_exits_plainly(void *context, struct target *target,
				       const struct function_code *code)
{
	(void)context;
	return sites_place_exits(target, code);
}

static const char *place_span_plainly(__attribute__((unused)) void *context,
				      __attribute__((unused)) struct target *target)
{
	return NULL;
}

static const struct placer plain_placer = {
	place_plainly, place_exits_plainly,	place_span_plainly, NULL, "probe",
	"probed",      .follows_indirect = true
};
