#include "session/subjects.h"

static char *copy(const char *text)
{
	return text ? xstrdup(text) : NULL;
}

struct subject subject_of_target(const struct target *target, uint32_t order)
{
	struct subject subject = {
		.name = copy(target->name),
		.object = copy(target_object(target)),
		.symbol = copy(target->symbol),
		.file = copy(target->file),
		.build_id = copy(target->object ? target->object->build_id : NULL),
		.order = order,
		.named = target->exact,
		.optional = target->optional,
		.may_be_unrolled = target->may_be_unrolled,
		.tail_calls = target->tail_calls ? TAIL_CALLS_INCLUDED : TAIL_CALLS_NONE,
	};

	EACH (alias, target->aliases)
		APPEND(subject.aliases, xstrdup(*alias));
	return subject;
}
