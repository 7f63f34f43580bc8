/* Decoding, and the reading of damaged files. */
#include "harness.h"

#include <fcntl.h>
#include <sys/mman.h>
#include <unistd.h>

#include "decode/body.h"
#include "placer.h"
#include "support/diag.h"

static struct insn arm64(uint32_t word)
{
	struct insn insn;

	assert_true(insn_decode_arm64((const uint8_t *)&word, sizeof(word), 0x1000, &insn));
	return insn;
}

/* The words are those of aarch64-linux-gnu-as. */
TEST(arm64_branches_and_what_cannot_be_probed)
{
	assert_int_equal(arm64(0x17ffffff).to, 0xffc);		    /* b .-4 */
	assert_int_equal(arm64(0x94000004).flow, FLOW_CALL);	    /* bl .+16 */
	assert_int_equal(arm64(0x54000040).guard.mask, 0xf0f0);	    /* b.eq .+8 */
	assert_int_equal(arm64(0xb6080042).guard.mask, 1ULL << 33); /* tbz x2, 33, .+8 */
	assert_int_equal(arm64(0xd61f0200).guard.base, 16);	    /* br x16 */
	assert_true(arm64(0xd65f03c0).probeable);		    /* ret */
	assert_true(arm64(0xd503233f).probeable);		    /* paciasp */
	assert_true(arm64(0xd503245f).probeable);		    /* bti c */
	assert_int_equal(arm64(0xd65f0bff).flow, FLOW_RETURN);	    /* retaa */
	assert_false(arm64(0xd65f0bff).probeable);
	assert_true(arm64(0x885f7c20).locks);	   /* ldxr w0, [x1] */
	assert_false(arm64(0xd4000001).probeable); /* svc 0 */
	assert_true(arm64(0xd53bd040).probeable);  /* mrs x0, tpidr_el0 */
	assert_false(arm64(0xd53b4220).probeable); /* mrs x0, daif */
	assert_false(arm64(0x1d010440).probeable); /* cpyp [x0]!, [x1]!, x2! */
	assert_true(arm64(0x19c20420).repeats);	   /* setp [x0]!, x1!, x2 */
}

#ifdef __x86_64__
#define BYTES(literal) (const uint8_t *)(literal), sizeof(literal) - 1

static struct insn x86(const uint8_t *code, size_t size)
{
	struct insn insn;

	assert_true(insn_decode_x86(code, size, 0x1000, &insn));
	assert_int_equal(insn.length, size);
	return insn;
}

TEST(x86_instructions_that_are_never_sites)
{
	assert_true(x86(BYTES("\x41\x57")).emulated);			/* push %r15 */
	assert_true(x86(BYTES("\xf3\x0f\x1e\xfa")).harmless);		/* endbr64 */
	assert_true(x86(BYTES("\xf3\xc3")).probeable);			/* rep ret */
	assert_false(x86(BYTES("\x48\x8b\x07")).harmless);		/* mov (%rdi), %rax */
	assert_false(x86(BYTES("\x48\x83\xec\x08")).keeps_stack);	/* sub $8, %rsp */
	assert_false(x86(BYTES("\x0f\x1f\x44\x00\x00")).probeable);	/* nopl 0(%rax, %rax) */
	assert_false(x86(BYTES("\xc5\xf8\x77")).probeable);		/* vzeroupper */
	assert_false(x86(BYTES("\x62\xe2\x7d\x28\x7a\xc6")).probeable); /* vpbroadcastb */
	assert_false(x86(BYTES("\xf0\xff\x07")).probeable);		/* lock incl (%rdi) */
	assert_true(x86(BYTES("\x3e\xff\xe0")).in_switch);		/* notrack jmp *%rax */
}

TEST(x86_instructions_and_the_flags)
{
	assert_int_equal(x86(BYTES("\x5b")).flags_use, FLAGS_IGNORED);		/* pop %rbx */
	assert_int_equal(x86(BYTES("\xe8\0\0\0\0")).flags_use, FLAGS_IGNORED);	/* call */
	assert_int_equal(x86(BYTES("\x85\xc0")).flags_use, FLAGS_REPLACED);	/* test */
	assert_int_equal(x86(BYTES("\x48\x01\xc4")).flags_use, FLAGS_REPLACED); /* add %rax, %rsp */
	assert_int_equal(x86(BYTES("\x48\x83\xc4\x08")).flags_use, FLAGS_REPLACED);
	assert_int_equal(x86(BYTES("\x9c")).flags_use, FLAGS_NEEDED);		      /* pushf */
	assert_int_equal(x86(BYTES("\x9f")).flags_use, FLAGS_NEEDED);		      /* lahf */
	assert_int_equal(x86(BYTES("\x0f\x05")).flags_use, FLAGS_NEEDED);	      /* syscall */
	assert_int_equal(x86(BYTES("\x0f\x44\xc1")).flags_use, FLAGS_NEEDED);	      /* cmove */
	assert_int_equal(x86(BYTES("\xda\xc1")).flags_use, FLAGS_NEEDED);	      /* fcmovb */
	assert_int_equal(x86(BYTES("\x66\x0f\x38\xf6\xc1")).flags_use, FLAGS_NEEDED); /* adcx */
	assert_int_equal(x86(BYTES("\xff\xc0")).flags_use, FLAGS_NEEDED);	      /* inc */
}

TEST(x86_instructions_that_the_kernel_runs_wrongly)
{
	assert_false(x86(BYTES("\x9c")).probeable);	    /* pushf */
	assert_false(x86(BYTES("\x9d")).probeable);	    /* popf */
	assert_false(x86(BYTES("\xf3\xa4")).probeable);	    /* rep movsb */
	assert_false(x86(BYTES("\xf2\xae")).probeable);	    /* repne scasb */
	assert_true(x86(BYTES("\xa4")).probeable);	    /* movsb */
	assert_false(x86(BYTES("\x49\x90")).probeable);	    /* xchg %rax, %r8 */
	assert_true(x86(BYTES("\x90")).probeable);	    /* nop */
	assert_false(x86(BYTES("\x8e\xd0")).probeable);	    /* mov %eax, %ss */
	assert_false(x86(BYTES("\x48\xcf")).probeable);	    /* iretq */
	assert_false(x86(BYTES("\xcb")).probeable);	    /* lret */
	assert_false(x86(BYTES("\x0f\xa2")).probeable);	    /* cpuid */
	assert_false(x86(BYTES("\x0f\x01\xd5")).probeable); /* xend */
	assert_false(x86(BYTES("\x0f\x33")).probeable);	    /* rdpmc */
}

static bool decodes(const uint8_t *code, size_t size)
{
	struct body body;
	bool decoded = body_decode(&body, code, (struct range){ 0x1000, 0x1000 + size });

	body_free(&body);
	return decoded;
}

TEST(code_with_doubtful_boundaries_does_not_decode)
{
	assert_true(decodes(BYTES("\x74\x01\xf0\xff\x07\xc3")));	  /* over a lock prefix */
	assert_false(decodes(BYTES("\x74\x01\xb8\xc3\x00\x00\x00\xc3"))); /* into a mov */
	assert_false(decodes(BYTES("\xc3\x06")));			  /* invalid */
	assert_false(decodes(BYTES("\x90\xb8\x01")));			  /* cut short */
}
#endif

/* Anything may come of it, but not a memory error or silence. */
TEST(a_damaged_program_gives_targets_or_a_message)
{
	SCOPED char *path = concat(getenv("WORKLOADS"), "/names", NULL);
	static char bytes[1 << 17], damaged[sizeof(bytes)];
	int original = open(path, O_RDONLY), resolved = 0;
	size_t size = read(original, bytes, sizeof(bytes));

	assert_in_range(size, 1000, sizeof(bytes) - 1);
	for (uint64_t seed = 4, round = 0; round < 400; round++) {
		int fd = memfd_create("damaged", 0);
		SCOPED char *text = formatted("/proc/self/fd/%d:*", fd);
		struct resolver resolver = {
			plain_placer,
		};
		struct targets targets = {};

		memcpy(damaged, bytes, size);
		for (uint64_t i = 0; i < round; i++)
			damaged[next_random(&seed) % size] = (char)next_random(&seed);
		assert_int_equal(write(fd, damaged, size), size);
		diag_hold(true);
		int error = resolver_add(&resolver, &(struct strings){ &text, 1, 1 }, &targets);

		assert_true(error ? strlen(diag_last()) : targets.count);
		resolved += !error;
		targets_free(&targets);
		resolver_free(&resolver);
		close(fd);
	}
	assert_in_range(resolved, 100, 399);
	close(original);
}
