/* Searches code for raw calls of seccomp(). */
#include "sites/raw_seccomp.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

#include "binary/cfi.h"
#include "decode/body.h"

/* Returns the next place in those bytes where an instruction may load the constant, or NULL. */
static const uint8_t *find_load(const uint8_t *from, const uint8_t *end, uint32_t constant)
{
#ifdef __x86_64__
	enum {
		BEFORE = 4 /* the most bytes of the instruction that are looked at */
	};

	/* mov to a register, or to a place on the stack. */
	for (const uint8_t *at = from + 1;
	     at < end && (at = memmem(at, end - at, &constant, sizeof(constant))); at++)
		if ((at[-1] & 0xf8) == 0xb8 ||
		    (at - from >= BEFORE && memchr(at - BEFORE, 0xc7, BEFORE - 1)))
			return at;
#else
	/* movz, to any register. */
	for (const uint32_t *at = (const uint32_t *)from; at + 1 <= (const uint32_t *)end; at++)
		if ((*at & 0x7fffffe0) == (0x52800000 | constant << 5))
			return (const uint8_t *)at;
#endif
	return NULL;
}

static bool loads(const struct object *object, struct range range, uint32_t constant)
{
	const uint8_t *code = object_code(object, range);

	return code && find_load(code, code + (range.end - range.start), constant);
}

// NOLINTNEXTLINE(misc-no-recursion): only once
static bool makes_system_call(struct object *object, struct range range, bool or_calls_one)
{
	struct body body;
	bool found = false;

	body_read(&body, object, range);
	EACH (insn, body.insns) {
		bool calls = or_calls_one && !range_holds(range, insn->to) &&
			     (insn->flow == FLOW_CALL || insn->flow == FLOW_JUMP);

		found = found || insn->system_call ||
			(calls &&
			 makes_system_call(object, function_range(object, insn->to), false));
	}
	body_free(&body);
	return found;
}

static void add_once(addresses_t *found, uint64_t address)
{
	EACH (known, *found)
		if (*known == address)
			return;
	APPEND(*found, address);
}

static void search(struct object *object, const GElf_Phdr *segment, uint32_t number,
		   addresses_t *found)
{
	const uint8_t *code = object->bytes + segment->p_offset, *end = code + segment->p_filesz;

	for (const uint8_t *at = code; (at = find_load(at, end, number)); at += sizeof(number)) {
		struct range range = function_range(object, segment->p_vaddr + (at - code));

		if (range.end > range.start &&
		    (number == SYS_seccomp || loads(object, range, PR_SET_SECCOMP)) &&
		    makes_system_call(object, range, true))
			add_once(found, range.start);
	}
}

addresses_t raw_seccomp_find(struct object *object)
{
	addresses_t found = {};

	EACH (segment, object->code) {
		search(object, segment, SYS_seccomp, &found);
		search(object, segment, SYS_prctl, &found);
	}
	return found;
}
