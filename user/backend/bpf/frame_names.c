/* Finds an address's function and inlined calls, and its line or else its block. */
#include "backend/bpf/frame_names.h"

#include <fnmatch.h>
#include <libiberty/hashtab.h>

#include "binary/cfi.h"
#include "binary/kernel_code.h"
#include "binary/names.h"
#include "binary/source_frames.h"
#include "decode/body.h"
#include "support/text.h"

struct named_place {
	const struct object *object;
	uint64_t address;
	char *label; /* with no object, its name, by which it is then known too */
	ARRAY(struct sampled_frame) frames;
};

struct indexed_object {
	struct object *object;
	struct source_index *index;
};

struct decoded {
	const struct symbol *symbol;
	struct body body;
};

struct frame_names {
	const struct plan *plan;
	htab_t places;
	ARRAY(struct indexed_object) objects;
	ARRAY(struct decoded) bodies; /* of the functions with no lines that were met last */
	struct object *kernel;	      /* with its debug information, or NULL */
};

enum {
	KEPT_BODIES = 64
};

static hashval_t hash_place(const void *pointer)
{
	const struct named_place *place = pointer;

	return (hashval_t)scramble(place->address ^ (uintptr_t)place->object) ^
	       htab_hash_string(place->label ?: "");
}

static int same_place(const void *left, const void *right)
{
	const struct named_place *a = left, *b = right;

	return a->object == b->object && a->address == b->address &&
	       !strcmp(a->label ?: "", b->label ?: "");
}

static void free_place(void *pointer)
{
	struct named_place *place = pointer;

	EACH (frame, place->frames) {
		free(frame->function.name);
		free(frame->function.object);
		free(frame->function.file);
		free(frame->line.file);
		free(frame->line.source);
	}
	free(place->frames.at);
	free(place->label);
	free(place);
}

struct frame_names *frame_names_new(const struct plan *plan)
{
	struct frame_names *names = xmalloc(sizeof(*names));

	*names = (struct frame_names){ plan, htab_create(0, hash_place, same_place, free_place),
				       .kernel = kernel_debug_object() };
	return names;
}

static void forget_bodies(struct frame_names *names)
{
	while (names->bodies.count)
		body_free(&names->bodies.at[--names->bodies.count].body);
}

void frame_names_free(struct frame_names *names)
{
	htab_delete(names->places);
	EACH (known, names->objects)
		source_index_free(known->index);
	forget_bodies(names);
	free(names->objects.at);
	free(names->bodies.at);
	free(names);
}

static struct source_index *index_of(struct frame_names *names, struct object *object)
{
	EACH (known, names->objects)
		if (known->object == object)
			return known->index;
	return APPEND(names->objects, { object, source_index_new(object) })->index;
}

/* It has no instructions if the function does not decode. */
static const struct body *body_of(struct frame_names *names, const struct object *object,
				  const struct symbol *symbol)
{
	EACH (known, names->bodies)
		if (known->symbol == symbol)
			return &known->body;
	if (names->bodies.count == KEPT_BODIES)
		forget_bodies(names);
	struct body *body = &APPEND(names->bodies, { symbol })->body;

	if (!body_read(body, object,
		       (struct range){ symbol->address, symbol->address + symbol->size }))
		body->insns.count = 0;
	return body;
}

/* A call is a block by itself. */
static bool begins_block(const struct insn *insn)
{
	return insn->jumped_to || insn_calls(insn) || insn[-1].flow != FLOW_NEXT;
}

static char *describe_call(struct object *object, const struct insn *call)
{
	const struct symbol *callee =
		call->flow == FLOW_CALL ? symbols_at(object_symbols(object), call->to) : NULL;
	SCOPED char *name = callee && callee->address == call->to
				    ? function_name(object_symbols(object), callee)
				    : NULL;

	if (name)
		return concat(PLAIN_CALL " ", name, NULL);
	return xstrdup(call->flow == FLOW_CALL || call->refers ? PLAIN_CALL
							       : "call through a pointer");
}

/* Its size leaves out a jump that ends it, so that it makes a span that every pass completes. */
static struct sampled_line block_at(struct frame_names *names, const struct location *place)
{
	struct object *object = place->object ?: kernel_object();
	const struct body *body = body_of(names, object, place->symbol);
	const struct insn *first = body->insns.at, *end = first + body->insns.count, *last = first;

	if (!body->insns.count)
		return (struct sampled_line){};
	while (last + 1 < end && (last[1].address <= place->address || !begins_block(last + 1)))
		first = begins_block(++last) ? last : first;
	uint64_t size =
		(insn_calls(last) || last->flow == FLOW_NEXT ? insn_end(last) : last->address) -
		first->address;

	return (struct sampled_line){
		xstrdup(place->symbol->name), 0, first->address - place->symbol->address, size,
		insn_calls(first)
			? describe_call(object, first)
			: formatted("%td instruction%s", last + 1 - first, plural(last + 1 - first))
	};
}

static bool is_annotated(const struct plan *plan, const struct location *place, const char *name)
{
	EACH (wanted, plan->annotated)
		if (!strcmp(wanted->name, name) &&
		    wanted->inode == (place->object ? place->object->inode : 0))
			return true;
	return false;
}

static void name_place(struct frame_names *names, struct location place, struct named_place *named)
{
	bool kernel = !place.object && is_kernel_address(place.address);
	struct object *object = kernel ? names->kernel : place.object;
	source_frames_t frames =
		object ? source_frames_at(index_of(names, object), place.address - object->shift)
		       : (source_frames_t){};

	if (place.object && !place.symbol)
		place.symbol = function_at(place.object, place.address);
	bool has_lines = frames.count;

	if (!has_lines)
		APPEND(frames, {});
	EACH (frame, frames) {
		char *name =
			frame->symbol ? name_with_parameters(frame->symbol) : location_name(&place);
		bool annotated = is_annotated(names->plan, &place, name);

		APPEND(named->frames,
		       { { name, xstrdup(place.object_name), frame->declared.file,
			   frame->declared.line,
			   frame->symbol && !annotated && names->plan->stream == STREAM_STACKS,
			   kernel, annotated, .handle = place.object,
			   .address = place.symbol && !frame->symbol ? place.symbol->address : 0 },
			 !has_lines && place.symbol
				 ? block_at(names, &place)
				 : (struct sampled_line){ frame->at.file, frame->at.line } });
	}
	free(frames.at);
}

static void add_frames(struct frame_names *names, const struct location *place,
		       sampled_frames_t *frames)
{
	struct named_place key = { place->object, place->address };

	if (!place->object && !place->symbol)
		key = (struct named_place){ .label = (char *)(place->jit_name
								      ?: place->object_name) };
	void **slot = htab_find_slot(names->places, &key, INSERT);

	if (!*slot) {
		key.label = key.label ? xstrdup(key.label) : NULL;
		name_place(names, *place, &key);
		*slot = xmemdup(&key, sizeof(key), sizeof(key));
	}
	EACH (frame, ((const struct named_place *)*slot)->frames)
		APPEND(*frames, frame);
}

void frame_names_of(struct frame_names *names, const struct unwound *stack,
		    sampled_frames_t *frames)
{
	frames->count = 0;
	EACH (place, stack->frames) {
		if (!fnmatch(HOOK_RUNTIME_FILES, place->object_name, 0)) {
			add_frames(names, &(struct location){ .object_name = HOOK_RUNTIME },
				   frames);
			return;
		}
	}
	EACH (place, stack->frames)
		add_frames(names, place, frames);
	if (stack->cut || !frames->count)
		add_frames(names,
			   &(struct location){ .object_name =
						       stack->cut ? "[deeper stack]" : "unknown" },
			   frames);
}
