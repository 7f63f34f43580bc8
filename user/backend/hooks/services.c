/* Places the hooks that tell the runtime what a program does to its process. */
#include "backend/hooks/internal.h"
#include "binary/cfi.h"
#include "resolve/resolve.h"
#include "sites/raw_seccomp.h"
#include "support/text.h"

struct service {
	const char *name;
	enum hook_service at_entry, at_exits;
};

static const struct service of_libc[] = {
	{ "execve", SERVICE_EXECVE, SERVICE_RETURN },
	{ "execveat", SERVICE_EXECVEAT, SERVICE_RETURN },
	{ "fexecve", SERVICE_FEXECVE, SERVICE_RETURN },
	{ "prctl", SERVICE_PRCTL, SERVICE_RETURN },
	{ "syscall", SERVICE_SYSCALL, SERVICE_RETURN },
	{ "_Fork", .at_exits = SERVICE_FORKED },
	{ "sigaltstack", .at_exits = SERVICE_SIGNAL_STACK },
};

static const struct service of_loader = { "_dl_debug_state", SERVICE_LOADER },
			    of_unwinder = { "_dl_find_object", SERVICE_UNWINDER },
			    of_raw_seccomp = { "a function that sets a seccomp filter",
					       SERVICE_RAW_SECCOMP };

static const struct service of_regions[] = {
	{ "funcstat_begin", SERVICE_REGION_BEGIN },
	{ "funcstat_end", SERVICE_REGION_END },
};

struct placing {
	const struct hooked *hooked;
	served_t *served;
	struct object *object;
};

static int add_at(const struct placing *placing, uint64_t address, const struct service *service)
{
	struct function_code code = { .object = placing->object };
	struct target target = { .object = placing->object };

	code_add(&code, function_range(placing->object, address), true, false);
	code_complete(&code);
	const char *problem = patcher_place(placing->hooked->patcher, &target, &code);

	code_free(&code);
	APPEND(*placing->served, { target, service->at_entry, service->at_exits });
	return problem ? fail("hooks need one on %s of %s, and %s", service->name,
			      placing->object->path, problem)
		       : 0;
}

static int add_named(const struct placing *placing, const struct service *services, size_t count)
{
	int error = 0;

	for (const struct service *service = services; service < services + count; service++) {
		const struct symbol *symbol =
			symbols_named(object_symbols(placing->object), service->name);

		if (symbol && symbol->kind == SYMBOL_FUNCTION)
			error = error ?: add_at(placing, symbol->address, service);
	}
	return error;
}

static int add_raw_seccomp(const struct placing *placing)
{
	addresses_t functions = raw_seccomp_find(placing->object);
	int error = 0;

	EACH (address, functions)
		error = error ?: add_at(placing, *address, &of_raw_seccomp);
	free(functions.at);
	return error;
}

static bool is_libc(const struct object *object)
{
	return is_listed(
		lbasename(object->path),
		(const char *[]){ "libc.so*", "libc.musl*", "ld-linux*", "ld-musl*", NULL });
}

bool services_follow_loader(const struct hooked *hooked)
{
	EACH (target, *hooked->plan->targets)
		EACH (site, target->sites)
			if (!site_object(target, site)->interpreter &&
			    !object_is_static(site_object(target, site)) &&
			    !is_libc(site_object(target, site)))
				return true;
	return !hooked_attaches(hooked);
}

static int add_object(const struct placing *placing)
{
	const struct hooked *hooked = placing->hooked;
	int error = 0;

	if (is_libc(placing->object) || object_is_static(placing->object))
		error = add_named(placing, &of_loader, services_follow_loader(hooked))
				?: add_named(placing, &of_unwinder, hooked_attaches(hooked))
				?: add_named(placing, of_libc, ARRAY_SIZE(of_libc));
	else
		error = add_raw_seccomp(placing);
	return error
		       ?: add_named(placing, of_regions,
				    hooked->plan->regions->count ? ARRAY_SIZE(of_regions) : 0);
}

int services_place(const struct hooked *hooked, served_t *served)
{
	struct program seen = {};
	int error = 0;

	EACH (program, *hooked->plan->programs) {
		EACH (object, program->objects) {
			if ((*object)->go || program_has(&seen, *object) ||
			    !(program->objects.at[0]->interpreter || hooked_attaches(hooked)))
				continue;
			error = error ?: add_object(&(struct placing){ hooked, served, *object });
			APPEND(seen.objects, *object);
		}
	}
	free(seen.objects.at);
	return error;
}
