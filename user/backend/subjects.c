/* Describes a target as plain data, for its rows. */
#include "backend/subjects.h"

static char *copy(const char *text)
{
	return text ? xstrdup(text) : NULL;
}

struct subject subject_copy(const struct subject *from, uint32_t order)
{
	struct subject subject = *from;

	subject.name = copy(from->name);
	subject.object = copy(from->object);
	subject.symbol = copy(from->symbol);
	subject.file = copy(from->file);
	subject.build_id = copy(from->build_id);
	subject.order = order;
	subject.aliases = (struct strings){};
	EACH (alias, from->aliases)
		APPEND(subject.aliases, xstrdup(*alias));
	return subject;
}

struct subject subject_of_target(const struct target *target, uint32_t order)
{
	struct subject borrowed = {
		.name = target->name,
		.object = (char *)target_object(target),
		.symbol = (char *)target->symbol,
		.file = (char *)target->file,
		.build_id = target->object ? target->object->build_id : NULL,
		.aliases = target->aliases,
		.named = target->exact,
		.optional = target->optional,
		.may_be_unrolled = target->may_be_unrolled,
		.tail_calls = target->tail_calls ? TAIL_CALLS_INCLUDED : TAIL_CALLS_NONE,
	};

	return subject_copy(&borrowed, order);
}
