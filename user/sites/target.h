/* One thing to measure, and the probes that measure it. */
#pragma once

#include "binary/object.h"
#include "decode/insn.h"
#include "site.h"

struct probe_site {
	uint64_t address;   /* as the object or the kernel is linked */
	const char *symbol; /* of a kernel function that it is enough to find, or where a tail call
			       leads */
	struct site site;
	uint64_t semaphore;    /* of a USDT marker: its offset in the file */
	struct object *object; /* if a tail call has led out of the target's own */
	uint64_t to, slot;     /* where a jump goes, or the word that it jumps through; or 0 */
	const char *arguments; /* of a marker */
	uint64_t begins_at;    /* the pass that a SITE_ON_EDGE leads to */
	Dwarf_Die inlined;     /* the inlined call that begins here, if any */
	uint64_t function; /* the entry of the one that a span's site is in, or 0 if not known */
	uint8_t copy;	   /* tells the inlined copies of a span in one function apart */
	bool may_compare;  /* a hook need not keep the flags there */
	bool comes_late;   /* an entry, after an instruction that may change the arguments */
};

/* A conditional branch, or an indirect jump or call. */
struct branch_place {
	struct insn insn;
	int site; /* or -1 */
	bool unseen;
	const char *file, *folder;
	int line;
};

/* A call, or a jump to another function. */
struct call_place {
	struct insn insn;
	struct insn
		after; /* where an indirect call can be seen to return, if that has an address */
};

struct target {
	char *name;
	const char *symbol, *file;
	struct strings aliases;
	struct object *object;	       /* NULL in the kernel */
	const struct backend *backend; /* that has taken it, or NULL for probes */
	const char *module;	       /* NULL in the kernel proper */
	uint64_t address;
	ARRAY(uint64_t) entries; /* of the function and its clones */
	ARRAY(struct probe_site) sites;
	ARRAY(struct branch_place) branches;
	ARRAY(struct call_place) calls; /* if its callees are wanted */
	struct strings tracepoints;	/* one for each site, as "block:block_rq_issue"; or none */
	unsigned level;	   /* of a callee: how many calls lie between it and a target */
	bool named;	   /* not by a glob, so it is an error if it cannot be probed */
	bool exact;	   /* a name has led to it, which may have had other matches too */
	const char *asked; /* that name or glob, or NULL */
	bool optional;	   /* an old version of a function, not worth a row unless it is called */
	bool span;	   /* not a whole function */
	bool uretprobe;	   /* rather than probes on its exits */
	bool ifunc;
	bool callee;	      /* counts only inside another target */
	bool leaf;	      /* a callee whose own callees are not measured */
	bool indirect;	      /* it is one indirect call, with a row for each destination */
	bool tail_calls;      /* it has exits that are jumps */
	bool may_be_unrolled; /* inlined in a loop, so that one pass may be several calls */
	bool starts_late;     /* after a string instruction, which no probe can go on */
};

struct targets {
	struct target *at;
	size_t count, capacity;
};

enum return_mode {
	RETURN_AUTO,
	RETURN_URETPROBE,
	RETURN_SITES,
};

static inline const char *target_object(const struct target *target)
{
	return target->object ? target->object->known_as ?: target->object->path : target->module ?: "kernel";
}

static inline bool target_is_in_kernel(const struct target *target)
{
	return !target->object || target->object->kernel;
}

/* Those that all its sites get. */
static inline uint32_t target_flags(const struct target *target)
{
	return (target->callee ? SITE_CALLEE : 0) | (target->leaf ? SITE_LEAF : 0);
}

static inline struct object *site_object(const struct target *target, const struct probe_site *site)
{
	return site->object ?: target->object;
}

/* How many pairs of entry and exit a kernel function has. They come first among its sites. */
static inline size_t target_kernel_pairs(const struct target *target)
{
	size_t pairs = 0;

	EACH (site, target->sites)
		pairs += !target->object &&
			 (site->site.flags & (SITE_HIJACKED | SITE_INDIRECT)) == SITE_HIJACKED;
	return pairs;
}

/* Whether any of its probes go into the object. */
bool target_touches(const struct target *target, const struct object *object);

/* Leaves one target for each address, and one name for each target. */
void targets_make_distinct(struct targets *targets);

void target_free(struct target *target);
void targets_free(struct targets *targets);
