/* What a seccomp filter may do to a system call. */
#include "harness.h"

#include <linux/seccomp.h>

#include "backend/hooks/ptrace/seccomp.h"

#define LOAD_FIELD(field) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, field))
#define IF(test, value, then, otherwise) BPF_JUMP(BPF_JMP | (test) | BPF_K, value, then, otherwise)
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, action)

enum {
	ARCH = 7
};

TEST(a_filter_is_followed_for_any_arguments)
{
	static const struct sock_filter filter[] = {
		LOAD_FIELD(arch),
		IF(BPF_JEQ, ARCH, 1, 0),
		RETURN(SECCOMP_RET_KILL_PROCESS),
		LOAD_FIELD(nr),
		IF(BPF_JGE, 100, 0, 1),
		RETURN(SECCOMP_RET_ERRNO | 38),
		IF(BPF_JEQ, 1, 0, 1),
		RETURN(SECCOMP_RET_TRAP),
		IF(BPF_JEQ, 2, 0, 1),
		RETURN(SECCOMP_RET_USER_NOTIF),
		IF(BPF_JEQ, 3, 0, 3),
		LOAD_FIELD(args[0]),
		IF(BPF_JEQ, 3, 1, 0),
		RETURN(SECCOMP_RET_KILL_THREAD),
		RETURN(SECCOMP_RET_ALLOW),
	};
	static const struct sock_filter computed[] = { LOAD_FIELD(nr),
						       BPF_STMT(BPF_RET | BPF_A, 0) };

	for (long call = 0; call < 200; call++) {
		assert_int_equal(filter_may_kill(filter, ARRAY_SIZE(filter), ARCH, call),
				 call >= 1 && call <= 3);
		assert_true(filter_may_kill(filter, ARRAY_SIZE(filter), ARCH + 1, call));
	}
	assert_true(filter_may_kill(computed, ARRAY_SIZE(computed), ARCH, 0));
}
