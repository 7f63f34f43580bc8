/* Writes what the runtime needs to hook each object. */
#include <sys/param.h>
#include <unistd.h>

#include "binary/cfi.h"
#include "counter/counter.h"
#include "hook/internal.h"
#include "resolve/resolve.h"
#include "support/text.h"

/* A function that the runtime hooks for its own ends. */
struct service {
	const char *name;
	enum hook_service at_entry, at_exits;
};

struct served {
	const struct service *service;
	struct target target;
};

struct layout {
	struct hooked *hooked;
	ARRAY(struct served) served;
	hook_sites_t table;
	bool counted, full;
};

static const struct service of_libc[] = {
	{ "execve", SERVICE_EXEC, SERVICE_EXEC_FAILED },
	{ "prctl", SERVICE_PRCTL },
	{ "syscall", SERVICE_SYSCALL },
	{ "sigaltstack", .at_exits = SERVICE_SIGNAL_STACK },
};

static const struct service of_command = { "_dl_debug_state", SERVICE_LOADER },
			    of_running = { "_dl_find_object", SERVICE_UNWINDER };

static const struct service of_regions[] = {
	{ "funcstat_begin", SERVICE_REGION_BEGIN },
	{ "funcstat_end", SERVICE_REGION_END },
};

static int add_service(struct layout *layout, struct object *object, const struct service *service)
{
	const struct symbol *symbol = symbols_named(object_symbols(object), service->name);
	struct function_code code = { .object = object };
	struct target target = { .object = object };

	EACH (known, layout->served)
		if (known->service == service && known->target.object == object)
			return 0;
	if (!symbol || symbol->kind != SYMBOL_FUNCTION || object->go)
		return 0;
	code_add(&code, function_range(object, symbol->address), true, false);
	code_complete(&code);
	const char *problem = patcher_place(layout->hooked->plan->patcher, &target, &code);

	code_free(&code);
	APPEND(layout->served, { service, target });
	return problem ? fail("hooks need one on %s of %s, and %s", service->name, object->path,
			      problem)
		       : 0;
}

static int add_services(struct layout *layout, struct object *object)
{
	static const char *const libc[] = { "libc.so*", "libc.musl*", "ld-linux*", "ld-musl*",
					    NULL };
	bool is_libc = is_listed(lbasename(object->path), libc) || object_is_static(object);
	int error =
		is_libc ? add_service(layout, object,
				      hooked_attaches(layout->hooked) ? &of_running : &of_command)
			: 0;

	for (size_t i = 0; is_libc && i < ARRAY_SIZE(of_libc); i++)
		error = error ?: add_service(layout, object, &of_libc[i]);
	for (size_t i = 0; layout->hooked->plan->hooks_regions && i < ARRAY_SIZE(of_regions); i++)
		error = error ?: add_service(layout, object, &of_regions[i]);
	return error;
}

static void gather_services(const struct layout *layout, const struct object *object,
			    placed_sites_t *sites)
{
	EACH (served, layout->served) {
		EACH (site, served->target.sites) {
			enum hook_service service = site->site.flags & SITE_ENTER
							    ? served->service->at_entry
							    : served->service->at_exits;

			if (served->target.object == object && service)
				APPEND(*sites,
				       { site, 0, service < SERVICE_REGION_BEGIN ? SITE_SERVICE : 0,
					 service });
		}
	}
}

static splay_tree entered_functions(const struct targets *targets)
{
	splay_tree functions = splay_tree_new(splay_tree_compare_ints, NULL, NULL);

	EACH (target, *targets)
		EACH (site, target->sites)
			if (site->site.flags & SITE_ENTER)
				splay_tree_insert(functions, site->site.function, 0);
	return functions;
}

/* A jump tells only the trampolines of its own object how deep it was. */
static splay_tree jumped_to_from_outside(const struct targets *targets, const struct object *object)
{
	splay_tree functions = splay_tree_new(splay_tree_compare_ints, NULL, NULL);

	EACH (target, *targets)
		EACH (site, target->sites)
			if (site->site.goes_to && site_object(target, site) != object)
				splay_tree_insert(functions, site->site.goes_to, 0);
	return functions;
}

static placed_sites_t gather_sites(const struct layout *layout, const struct object *object)
{
	const struct targets *targets = layout->hooked->plan->targets;
	splay_tree entered = entered_functions(targets),
		   foreign = jumped_to_from_outside(targets, object);
	placed_sites_t sites = {};

	EACH (target, *targets)
		EACH (site, target->sites) {
			uint32_t flags = target->callee ? SITE_CALLEE : 0;

			if (!splay_tree_lookup(entered, site->site.function))
				flags |= SITE_AFTER_JUMP;
			if (site_object(target, site) == object)
				APPEND(sites,
				       { site, target - targets->at, flags,
					 .compares = site->may_compare &&
						     !splay_tree_lookup(foreign,
									site->site.function) });
		}
	splay_tree_delete(entered);
	splay_tree_delete(foreign);
	gather_services(layout, object, &sites);
	return sites;
}

static hook_ref share(struct layout *layout, const void *data, size_t size)
{
	hook_ref ref = hooks_take(layout->hooked->memory, size);

	layout->full |= !ref;
	if (ref && size)
		memcpy(hooks_at(layout->hooked->memory, ref), data, size);
	return ref;
}

#define SHARE(layout, array) share(layout, (array).at, (array).count * sizeof(*(array).at))

static int compare_functions(const void *left, const void *right)
{
	return COMPARE(((const struct hook_function *)left)->at,
		       ((const struct hook_function *)right)->at);
}

/* An indirect tail call is followed if it turns out to lead to one of these. */
static void share_functions(struct layout *layout, const struct patched_object *patched,
			    struct hook_object *shared)
{
	ARRAY(struct hook_function) functions = {};

	EACH (target, *layout->hooked->plan->targets)
		EACH (entry, target->entries)
			if (target->object == patched->object)
				APPEND(functions, { *entry - patched->range.start,
						    target->sites.at[0].site.function });
	SORT(functions, compare_functions);
	shared->functions = SHARE(layout, functions);
	shared->function_count = functions.count;
	free(functions.at);
}

/* Past the end of the file, a page has zeros. */
void layout_page(const struct hooked_object *object, uint32_t at, void *page)
{
	const struct object *file = object->object;
	uint64_t size = getpagesize(), address = object->low + at;

	memset(page, 0, size);
	EACH (code, file->code) {
		uint64_t offset = code->p_offset + (address - code->p_vaddr);

		if (address + size > code->p_vaddr && address < code->p_vaddr + code->p_filesz &&
		    offset < file->size)
			memcpy(page, file->bytes + offset, MIN(size, file->size - offset));
	}
}

static void share_pages(struct layout *layout, const struct trampolines *made,
			struct hooked_object *own, struct hook_object *shared)
{
	size_t size = getpagesize();

	EACH (patch, made->patches) {
		uint32_t page = patch->at - (own->low + patch->at) % size;

		if (!own->pages.count || own->pages.at[own->pages.count - 1] != page)
			APPEND(own->pages, page);
	}
	shared->pages = SHARE(layout, own->pages);
	shared->page_count = own->pages.count;
	shared->page_bytes = hooks_take(layout->hooked->memory, own->pages.count * size);
	layout->full |= !shared->page_bytes;
	for (size_t i = 0; !layout->full && i < own->pages.count; i++)
		layout_page(own, own->pages.at[i],
			    (char *)hooks_at(layout->hooked->memory, shared->page_bytes) +
				    i * size);
}

static void share_object(struct layout *layout, struct patched_object *patched)
{
	struct hooked *hooked = layout->hooked;
	placed_sites_t sites = gather_sites(layout, patched->object);
	size_t index = hooked->objects.count, first_site = layout->table.count;

	layout->full |= index == HOOK_OBJECTS;
	if (!sites.count || layout->full) {
		free(sites.at);
		return;
	}
	struct trampolines made =
		trampolines_make(patched, &sites, &layout->table, layout->counted);

	hooked->memory->objects[index] = (struct hook_object){
		.device = patched->object->device,
		.inode = patched->object->inode,
		.dynamic = patched->dynamic,
		.low = patched->range.start,
		.high = patched->range.end,
		.code = SHARE(layout, made.emitter.code),
		.fixups = SHARE(layout, made.emitter.fixups),
		.patches = SHARE(layout, made.patches),
		.code_size = made.emitter.code.count,
		.fixup_count = made.emitter.fixups.count,
		.patch_count = made.patches.count,
		.unwind_at = made.unwind_at,
	};
	share_functions(layout, patched, &hooked->memory->objects[index]);
	for (size_t i = first_site; i < layout->table.count; i++) {
		layout->table.at[i].object = index;
		layout->table.at[i].parent_mask = hooked->plan->tree ? UINT32_MAX : 0;
	}
	struct hooked_object *own =
		APPEND(hooked->objects, { patched->object, patched->range.start, made.moves });

	made.moves = (moves_t){};
	if (hooked_attaches(hooked))
		share_pages(layout, &made, own, &hooked->memory->objects[index]);
	trampolines_free(&made);
	free(sites.at);
}

int layout_write(struct hooked *hooked)
{
	const struct plan *plan = hooked->plan;
	struct layout layout = { hooked, .counted = counters_see_each_step(plan->events) };
	uint32_t own = hooked->settings.targets;
	int error = 0;

	APPEND(layout.table, { SITE_ENTER | SITE_CALIBRATION, own, FUNCTION_OF_TARGET });
	APPEND(layout.table, { SITE_LEAVE | SITE_CALIBRATION, own, FUNCTION_OF_TARGET });
	APPEND(layout.table,
	       { SITE_TAIL | SITE_CALIBRATION, own, FUNCTION_OF_TARGET, FUNCTION_OF_TARGET });
	EACH (program, *plan->programs)
		EACH (object, program->objects)
			if (program->objects.at[0]->interpreter || hooked_attaches(hooked))
				error = error ?: add_services(&layout, *object);
	EACH (patched, plan->patcher->objects)
		if (!error)
			share_object(&layout, *patched);
	hooked->settings.objects = hooked->objects.count;
	hooked->settings.sites = SHARE(&layout, layout.table);
	EACH (served, layout.served)
		target_free(&served->target);
	free(layout.served.at);
	free(layout.table.at);
	return !error && layout.full ? fail("there are too many functions or files to hook")
				     : error;
}
