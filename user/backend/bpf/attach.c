/* Groups sites into links, and attaches them. */
#include "backend/bpf/attach.h"

#include <errno.h>
#include <unistd.h>

#include "backend/bpf/detach.h"
#include "backend/bpf/features.h"
#include "backend/bpf/links.h"
#include "backend/bpf/targets.h"
#include "backend/bpf/tracepoints.h"
#include "support/progress.h"
#include "support/system.h"

/* Sites that can share a link. */
struct batch {
	struct probes *probes;
	struct object *object;
	pid_t pid;
	enum {
		ENTRIES,
		RETURNS,
		INSIDE_KERNEL
	} kind;
	ARRAY(uint64_t) addresses, cookies, semaphores;
	ARRAY(const char *) symbols;
	fds_t *links, *user_links; /* the second, if set, receives the links of uprobes */
	indexes_t *firsts;	   /* set for the sites where tail calls lead */
	int *error;		   /* if the sites are in another object than their targets */
	bool only_user;
	struct progress progress;
};

static int link_spots(const struct batch *batch, size_t first, size_t count)
{
	const struct probes *probes = batch->probes;
	struct spots spots = { batch->addresses.at + first, batch->cookies.at + first, count,
			       batch->kind == RETURNS, batch->semaphores.at + first };

	if (batch->kind == INSIDE_KERNEL)
		return link_kprobe(bpf_program__fd(probes->bpf->progs.on_kernel_site), NULL,
				   &spots);

	if (!batch->object) {
		int program = bpf_program__fd(probes->bpf->progs.on_kprobe);

		return probes->kprobe_multi
			       ? link_kprobes(program, &spots)
			       : link_kprobe(program, batch->symbols.at[first], &spots);
	}
	SCOPED char *path = formatted("/proc/self/fd/%d", batch->object->fd);

	return (probes->uprobe_multi ? link_uprobes : link_uprobe)(
		bpf_program__fd(probes->bpf->progs.on_uprobe), path, batch->pid, &spots);
}

static struct probed *owner_of(const struct batch *batch, size_t index)
{
	const struct probes *probes = batch->probes;

	return &probes->probed[probes->arrays.sites[(uint32_t)batch->cookies.at[index]].target];
}

/* One bad site fails a whole link, so halve until it is alone. */
// NOLINTNEXTLINE(misc-no-recursion): logarithmic
static void link_range(struct batch *batch, size_t first, size_t count)
{
	bool multi = batch->object ? batch->probes->uprobe_multi
				   : batch->probes->kprobe_multi && batch->kind != INSIDE_KERNEL;

	if (!count || (count == 1 && owner_of(batch, first)->error) ||
	    (!batch->error && is_interrupted()))
		return;
	if (!batch->error)
		progress_show(&batch->progress, first, batch->cookies.count);
	int link = multi || count == 1 ? link_spots(batch, first, count) : -1;

	if (link >= 0) {
		APPEND(*(batch->object && batch->user_links ? batch->user_links : batch->links),
		       link);
		if (batch->firsts)
			APPEND(*batch->firsts, batch->cookies.at[first]);
	} else if (count == 1) {
		*(batch->error ?: &owner_of(batch, first)->error) = errno;
	} else {
		link_range(batch, first, count / 2);
		link_range(batch, first + count / 2, count - count / 2);
	}
}

static unsigned kind_of(const struct site *site)
{
	if (site->trap == TRAP_KERNEL_SITE)
		return INSIDE_KERNEL;
	return site->trap == TRAP_URETPROBE ||
			       (site->flags & SITE_KERNEL && site->flags & SITE_LEAVE)
		       ? RETURNS
		       : ENTRIES;
}

static bool is_wanted(const struct batch *batch, uint32_t index)
{
	const struct probes *probes = batch->probes;
	uint32_t flags = probes->arrays.sites[index].flags;

	return flags && (flags & SITE_AFTER_JUMP && !probes->settings->budget) == !!batch->firsts;
}

static void fill_batch(struct batch *batch, const struct probed *probed)
{
	const struct target *target = &probed->placed;
	uint64_t generation = batch->object ? batch->probes->generation : 0;

	if (probed->error || probed->at_tracepoints)
		return;
	for (uint32_t i = probed->fentry_slot >= 0 ? probed->kernel_pairs * 2 : 0;
	     i < probed->sites; i++) {
		const struct probe_site *site = &target->sites.at[i];

		if (site_object(target, site) != batch->object ||
		    kind_of(&site->site) != batch->kind ||
		    !is_wanted(batch, probed->first_site + i))
			continue;
		APPEND(batch->addresses,
		       batch->object ? object_offset(batch->object, site->address) : site->address);
		APPEND(batch->cookies, generation << 32 | (probed->first_site + i));
		APPEND(batch->symbols, site->symbol);
		APPEND(batch->semaphores, site->semaphore);
	}
}

/* Entries go last: the newest probe runs first, and so sees the real return address. */
static void attach_object(struct batch model, const struct probed *first, size_t count)
{
	for (int kind = INSIDE_KERNEL; kind >= ENTRIES; kind--) {
		struct batch batch = model;

		batch.kind = kind;
		batch.progress.what = kind == RETURNS ? "placing return probes" : "placing probes";
		for (size_t i = 0; i < count; i++)
			fill_batch(&batch, &first[i]);
		link_range(&batch, 0, batch.cookies.count);
		progress_end(&batch.progress);
		free(batch.addresses.at);
		free(batch.cookies.at);
		free(batch.symbols.at);
		free(batch.semaphores.at);
	}
}

static void attach_in_processes(struct batch model, const struct probed *first, size_t count)
{
	pids_t own = { &(pid_t){ getpid() }, 1, 1 }, everyone = { &(pid_t){ 0 }, 1, 1 };
	pids_t pids = model.probes->plan->confined_to;

	if (!model.object || !pids.count)
		pids = everyone;
	else if (first->internal && !model.firsts)
		pids = own;
	EACH (pid, pids) {
		model.pid = *pid;
		attach_object(model, first, count);
	}
}

static void attach_in_objects(struct batch model, const struct probed *first, size_t count)
{
	ARRAY(struct object *) done = {};

	for (const struct probed *probed = first; probed < first + count; probed++) {
		EACH (site, probed->placed.sites) {
			model.object = site_object(&probed->placed, site);
			bool seen = model.only_user && !model.object;

			EACH (known, done)
				seen |= *known == model.object;
			if (seen)
				continue;
			APPEND(done, model.object);
			attach_in_processes(model, first, count);
		}
	}
	free(done.at);
}

static bool attach_trampolines(struct probes *probes, const struct probed *probed, fds_t *links)
{
	size_t before = links->count;

	for (int i = (int)probed->kernel_pairs * 2 - 1; i >= 0; i--) {
		const struct bpf_program *program =
			trampoline_program(probes, probed->fentry_slot + i / 2, i % 2);
		int link = bpf_raw_tracepoint_open(NULL, bpf_program__fd(program));

		if (link < 0) {
			links_close(links->at + before, links->count - before);
			links->count = before;
			return false;
		}
		APPEND(*links, link);
	}
	return true;
}

static void prepare(struct probes *probes, struct probed *probed, const struct target *target,
		    fds_t *links)
{
	if (probed->fentry_slot >= 0 && !attach_trampolines(probes, probed, links))
		probed->fentry_slot = -1;
	probed_write_sites(probes, probed, target);
	if (probed->at_tracepoints)
		probed->error = tracepoints_attach(probes, probed, target, links);
	else if ((probed->fentry_slot < 0 || probed->sites > probed->kernel_pairs * 2) &&
		 !has_feature(target->object ? FEATURE_UPROBES : FEATURE_KPROBES))
		probed->error = ENOSYS;
}

/* Half of a function's probes would give wrong results. */
static void disarm_failed(struct probes *probes, const struct probed *first, size_t count)
{
	for (const struct probed *probed = first; probed < first + count; probed++)
		for (uint32_t i = 0; probed->error && i < probed->sites; i++)
			probes->arrays.sites[probed->first_site + i].flags = 0;
}

void attach_targets(struct probes *probes, struct probed *first, const struct target *targets,
		    size_t count, fds_t *links)
{
	fds_t *user_links =
		first == probes->planned && links == &probes->links ? &probes->user_links : NULL;

	for (size_t i = 0; i < count; i++)
		prepare(probes, &first[i], &targets[i], links);
	attach_in_objects((struct batch){ probes, .links = links, user_links }, first, count);
	disarm_failed(probes, first, count);
}

void attach_tail_probes(struct probes *probes, struct probed *first, size_t count, bool again,
			fds_t *links, indexes_t *firsts)
{
	attach_in_objects((struct batch){ probes, .links = links, .firsts = firsts,
					  .error = again ? &(int){ 0 } : NULL },
			  first, count);
	disarm_failed(probes, first, count);
}

bool attach_again(struct probes *probes, struct probed *first, size_t count, fds_t *links)
{
	bool of_batch = links == &probes->user_links;
	int error = 0;

	if (!of_batch && first->fentry_slot >= 0)
		return attach_trampolines(probes, first, links);
	attach_in_objects(
		(struct batch){ probes, .links = links, .error = &error, .only_user = of_batch },
		first, count);
	return !error || error == ESRCH;
}
