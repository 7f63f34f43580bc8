/* Writes what the runtime needs to hook each object. */
#include <sys/param.h>
#include <unistd.h>

#include "backend/hooks/internal.h"
#include "binary/cfi.h"
#include "counter/counter.h"
#include "resolve/resolve.h"

struct layout {
	struct hooked *hooked;
	served_t served;
	hook_sites_t table;
	struct trampoline_options options;
};

/* Their hooks come after those of a target at the same place, as an exec does not return. */
static void gather_services(const struct layout *layout, const struct object *object,
			    placed_sites_t *sites)
{
	EACH (served, layout->served) {
		EACH (site, served->target.sites) {
			enum hook_service service =
				site->site.flags & SITE_ENTER ? served->at_entry : served->at_exits;

			if (served->target.object == object && service)
				APPEND(*sites, { site, UINT32_MAX,
						 site->site.flags | (service < SERVICE_REGION_BEGIN
									     ? SITE_SERVICE
									     : 0),
						 service });
		}
	}
}

static splay_tree entered_functions(const struct targets *targets)
{
	splay_tree functions = splay_tree_new(splay_tree_compare_ints, NULL, NULL);

	EACH (target, *targets)
		EACH (site, target->sites)
			if ((site->site.flags & (SITE_ENTER | SITE_SPAN)) == SITE_ENTER)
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

/* A trampoline cannot tell the entries that are no new call from those that are. */
static bool needs_frames(const struct target *target)
{
	EACH (site, target->sites)
		if (site->site.flags & SITE_PART || (site->site.flags & SITE_AGAIN && !site->to))
			return true;
	return false;
}

/* A probe does all that a span needs at one instruction, and a hook does one thing. */
static void add_span_hooks(placed_sites_t *sites, struct placed_site whole)
{
	static const uint32_t actions[] = { SITE_FORGET, SITE_CLOSE | SITE_PAIRED,
					    SITE_ENTER | SITE_AGAIN | SITE_ON_EDGE,
					    SITE_LEAVE | SITE_CUT | SITE_TAIL };

	for (size_t i = 0; i < ARRAY_SIZE(actions); i++)
		if (whole.flags & actions[i])
			APPEND(*sites, whole)->flags &=
				actions[i] | SITE_SPAN | SITE_GATED | SITE_CALLEE;
}

static placed_sites_t gather_sites(const struct layout *layout, const struct object *object)
{
	const struct targets *targets = layout->hooked->plan->targets;
	splay_tree entered = entered_functions(targets),
		   foreign = jumped_to_from_outside(targets, object);
	placed_sites_t sites = {};

	EACH (target, *targets) {
		uint32_t flags = target_flags(target) |
				 (!layout->options.tallies ||
						  (needs_frames(target) && !layout->options.records)
					  ? SITE_GATED
					  : 0);

		EACH (site, target->sites) {
			struct placed_site placed = { site, target - targets->at,
						      site->site.flags | flags };

			if (site_object(target, site) != object)
				continue;
			if (placed.flags & SITE_SPAN) {
				add_span_hooks(&sites, placed);
				continue;
			}
			placed.flags &= ~SITE_AFTER_JUMP;
			placed.flags |= splay_tree_lookup(entered, site->site.function)
						? 0
						: SITE_AFTER_JUMP;
			placed.compares = site->may_compare &&
					  (placed.flags & SITE_ENTER ||
					   !splay_tree_lookup(foreign, site->site.function));
			APPEND(sites, placed);
		}
	}
	splay_tree_delete(entered);
	splay_tree_delete(foreign);
	gather_services(layout, object, &sites);
	return sites;
}

/* A marker's note is only data, so its semaphore has to be where the program may write. */
static void share_semaphores(struct hooked *hooked, const struct patched_object *patched,
			     const placed_sites_t *sites, struct hook_object *shared)
{
	ARRAY(uint32_t) places = {};
	GElf_Phdr segment;

	for (int i = 0; gelf_getphdr(patched->object->elf, i, &segment); i++) {
		EACH (placed, *sites) {
			uint64_t offset = placed->site->semaphore - segment.p_offset;

			if (placed->site->semaphore && segment.p_type == PT_LOAD &&
			    segment.p_flags & PF_W && offset < segment.p_filesz && !(offset % 2))
				APPEND(places, segment.p_vaddr + offset - patched->range.start);
		}
	}
	shared->semaphores = DRAFT_ADD(hooked, places);
	shared->semaphore_count = places.count;
	free(places.at);
}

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
			if (target->object == patched->object && !target->span)
				APPEND(functions, { *entry - patched->range.start,
						    target->sites.at[0].site.function });
	SORT(functions, compare_functions);
	shared->functions = DRAFT_ADD(layout->hooked, functions);
	shared->function_count = functions.count;
	free(functions.at);
}

/* Past the end of the file, a page has zeros. */
void layout_page(const struct hooked_object *object, uint32_t at, void *page)
{
	const struct object *file = object->object;
	uint64_t size = getpagesize(), address = object->shared.low + at;

	memset(page, 0, size);
	EACH (code, file->code) {
		uint64_t offset = code->p_offset + (address - code->p_vaddr);

		if (address + size > code->p_vaddr && address < code->p_vaddr + code->p_filesz &&
		    offset < file->size)
			memcpy(page, file->bytes + offset, MIN(size, file->size - offset));
	}
}

static void share_pages(struct hooked *hooked, const struct trampolines *made,
			struct hooked_object *own)
{
	size_t size = getpagesize();

	EACH (patch, made->patches) {
		uint32_t page = patch->at - (own->shared.low + patch->at) % size;

		if (!own->pages.count || own->pages.at[own->pages.count - 1] != page)
			APPEND(own->pages, page);
	}
	SCOPED char *bytes = xmalloc(own->pages.count * size);

	for (size_t i = 0; i < own->pages.count; i++)
		layout_page(own, own->pages.at[i], bytes + i * size);
	own->shared.pages = DRAFT_ADD(hooked, own->pages);
	own->shared.page_count = own->pages.count;
	own->shared.page_bytes = draft_add(hooked, bytes, own->pages.count * size);
}

/* The sampler knows them by their size, so no two objects' are within a page of each other. */
static void describe_to_sampler(const struct layout *layout, struct trampolines *made)
{
	const struct hooked *hooked = layout->hooked;
	size_t page = getpagesize(), size = roundup(made->emitter.code.count, page);

	for (size_t i = 0; i < hooked->objects.count; i++) {
		if (hooked->objects.at[i].shared.code_size + page - size <= 2 * page) {
			size += page;
			i = -1;
		}
	}
	while (made->emitter.code.count < size)
		ADD_BYTES(&made->emitter.code, 0);
	symbolizer_know_trampolines(hooked->plan->symbolizer, made->emitter.patched->object, size,
				    made->emitter.detours);
	made->emitter.detours = (detours_t){};
}

static void share_object(struct layout *layout, struct patched_object *patched)
{
	struct hooked *hooked = layout->hooked;
	placed_sites_t sites = gather_sites(layout, patched->object);
	size_t index = hooked->objects.count, first_site = layout->table.count;

	if (!sites.count)
		return;
	struct trampolines made =
		trampolines_make(patched, &sites, &layout->table, layout->options);
	if (hooked->plan->sampled)
		describe_to_sampler(layout, &made);
	struct hooked_object *own =
		APPEND(hooked->objects, { patched->object, .moves = made.moves });

	own->shared = (struct hook_object){
		.device = patched->object->device,
		.inode = patched->object->inode,
		.dynamic = patched->dynamic,
		.low = patched->range.start,
		.high = patched->range.end,
		.code = DRAFT_ADD(hooked, made.emitter.code),
		.fixups = DRAFT_ADD(hooked, made.emitter.fixups),
		.patches = DRAFT_ADD(hooked, made.patches),
		.code_size = made.emitter.code.count,
		.fixup_count = made.emitter.fixups.count,
		.patch_count = made.patches.count,
		.unwind_at = made.unwind_at,
	};
	share_functions(layout, patched, &own->shared);
	share_semaphores(hooked, patched, &sites, &own->shared);
	for (size_t i = first_site; i < layout->table.count; i++) {
		layout->table.at[i].object = index;
		layout->table.at[i].parent_mask = hooked->settings.tree ? UINT32_MAX : 0;
	}
	made.moves = (moves_t){};
	if (hooked_attaches(hooked))
		share_pages(hooked, &made, own);
	trampolines_free(&made);
	free(sites.at);
}

int layout_write(struct hooked *hooked)
{
	const struct plan *plan = hooked->plan;
	uint32_t own = hooked->settings.targets;
	struct layout layout = { hooked,
				 .options = { !hooked->settings.budget &&
						      counters_see_each_step(plan->events),
					      hooked->settings.tallies, hooked_attaches(hooked),
					      hooked->settings.recorder, own } };
	int error = services_place(hooked, &layout.served);

	APPEND(layout.table, { SITE_ENTER | SITE_CALIBRATION, own, FUNCTION_OF_TARGET });
	APPEND(layout.table, { SITE_LEAVE | SITE_CALIBRATION, own, FUNCTION_OF_TARGET });
	APPEND(layout.table,
	       { SITE_TAIL | SITE_CALIBRATION, own, FUNCTION_OF_TARGET, FUNCTION_OF_TARGET });
	APPEND(layout.table, { SITE_ENTER | SITE_CALIBRATION | SITE_GATED | SITE_UNTIMED, own,
			       FUNCTION_OF_TARGET });
	EACH (patched, hooked->patcher->objects)
		if (!error)
			share_object(&layout, *patched);
	hooked->settings.objects = hooked->objects.count;
	hooked->settings.site_count = layout.table.count;
	hooked->settings.sites = DRAFT_ADD(hooked, layout.table);
	EACH (served, layout.served)
		target_free(&served->target);
	free(layout.served.at);
	free(layout.table.at);
	return hooked->objects.count > HOOK_OBJECTS ? fail("there are too many files to hook")
						    : error;
}
