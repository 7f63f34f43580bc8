/*
 * The runtime gets in by LD_PRELOAD. Its file outlasts funcstat, as the loader would complain in
 * each program that the command starts later.
 */
#include <libgen.h>

#include "backend/hooks/internal.h"
#include "support/carried.h"
#include "support/system.h"

extern const unsigned char hook_runtime[], hook_runtime_end[];

static char *set(struct hooked *hooked, enum hook_setting kind, const char *name, const char *value)
{
	SCOPED char *setting = concat(name, "=", value, NULL);
	const char *rest = kind == SETTING_SOCKET ? NULL : getenv(name);

	hooked->settings.settings[kind] = draft_add_text(hooked, setting);
	return concat(setting, rest ? ":" : "", rest ?: "", NULL);
}

int preload_prepare(struct hooked *hooked, struct strings *environment)
{
	SCOPED char *path =
		carried_place("hooks", ".so", hook_runtime, hook_runtime_end - hook_runtime);

	if (!path)
		return -1;
	APPEND(*environment, set(hooked, SETTING_PRELOAD, "LD_PRELOAD", path));
	/* AddressSanitizer insists on coming first, for the sake of libraries that replace malloc.
	 */
	APPEND(*environment,
	       set(hooked, SETTING_SANITIZER, "ASAN_OPTIONS", "verify_asan_link_order=0"));
	const struct control_address *address =
		control_address(hooked->control = control_new(dirname(path)));
	SCOPED char *filters = read_field("Seccomp_filters", "/proc/self/status"),
		    *value = concat(filters ?: "0", ":", address->token, ":", address->path, NULL);

	APPEND(*environment, set(hooked, SETTING_SOCKET, HOOKS_VARIABLE, value));
	return 0;
}
