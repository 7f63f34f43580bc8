/* Tries each kernel feature once, and caches the answer. */
#include "backend/bpf/features.h"

#include <bpf/bpf.h>
#include <bpf/libbpf.h>
#include <errno.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/user.h>
#include <unistd.h>

#include "backend/bpf/links.h"
#include "binary/kernel_btf.h"
#include "sites/kernel_stubs.h"
#include "support/array.h"
#include "support/diag.h"

#define RETURN_ZERO                                                                                \
	{ .code = BPF_ALU64 | BPF_MOV | BPF_K },                                                   \
	{                                                                                          \
		.code = BPF_JMP | BPF_EXIT                                                         \
	}

static const struct bpf_insn empty[] = { RETURN_ZERO };

static int print_libbpf(enum libbpf_print_level level, const char *format, va_list arguments)
{
	return diag_verbose && level != LIBBPF_DEBUG ? vfprintf(stderr, format, arguments) : 0;
}

static bool opened(int fd)
{
	return fd >= 0 && !close(fd);
}

static int load_empty(enum bpf_prog_type type, int attach_type, int btf_id)
{
	LIBBPF_OPTS(bpf_prog_load_opts, options, .expected_attach_type = attach_type,
		    .attach_btf_id = btf_id);

	return bpf_prog_load(type, NULL, "GPL", empty, ARRAY_SIZE(empty), &options);
}

static bool try_bpf(void)
{
	libbpf_set_print(print_libbpf);
	return opened(load_empty(BPF_PROG_TYPE_KPROBE, 0, 0));
}

static bool try_btf(void)
{
	return !access("/sys/kernel/btf/vmlinux", R_OK);
}

static bool try_perf_events(void)
{
	return !access("/proc/sys/kernel/perf_event_paranoid", F_OK) &&
	       libbpf_probe_bpf_prog_type(BPF_PROG_TYPE_RAW_TRACEPOINT, NULL) > 0;
}

static bool try_ring_buffer(void)
{
	return libbpf_probe_bpf_map_type(BPF_MAP_TYPE_RINGBUF, NULL) > 0;
}

static bool try_registers(void)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, BPF_FUNC_task_pt_regs, NULL) > 0;
}

static bool try_cookies(void)
{
	return libbpf_probe_bpf_helper(BPF_PROG_TYPE_KPROBE, BPF_FUNC_get_attach_cookie, NULL) > 0;
}

static bool try_uprobes(void)
{
	return probe_pmu("uprobe");
}

static bool try_kprobes(void)
{
	return probe_pmu("kprobe");
}

/* The kernels whose pid filter matched one thread only also took a negative pid for ESRCH. */
static bool try_uprobe_multi(void)
{
	int program = load_empty(BPF_PROG_TYPE_KPROBE, ATTACH_UPROBE_MULTI, 0);
	struct spots spots = { .count = 1, .addresses = &(uint64_t){ 0 } };
	bool known = link_uprobes(program, "/", 0, &spots) < 0 && errno == EBADF;
	bool fixed = link_uprobes(program, "/", -1, &spots) < 0 && errno == EINVAL;

	return opened(program) && known && fixed;
}

#ifdef __x86_64__
/* A probe moves on past an instruction, which the kernel must then not run after all. */
static bool is_skipped(int program)
{
	/* xor %eax, %eax; inc %eax; ret */
	static const uint8_t code[] = { 0x31, 0xc0, 0xff, 0xc0, 0xc3 };
	int file = memfd_create("funcstat-trial", MFD_CLOEXEC);
	SCOPED char *path = formatted("/proc/self/fd/%d", file);
	int (*function)(void) =
		write(file, code, sizeof(code)) == sizeof(code)
			? mmap(NULL, sizeof(code), PROT_READ | PROT_EXEC, MAP_PRIVATE, file, 0)
			: MAP_FAILED;
	int link = link_uprobes(program, path, getpid(),
				&(struct spots){ &(uint64_t){ 2 }, .count = 1 });
	bool skipped = link >= 0 && function != MAP_FAILED && !function();

	close(link);
	munmap(function, sizeof(code));
	close(file);
	return skipped;
}

static bool try_uprobe_skip(void)
{
	const struct bpf_insn move_on[] = { { BPF_LDX | BPF_MEM | BPF_DW, BPF_REG_2, BPF_REG_1,
					      offsetof(struct user_regs_struct, rip) },
					    { BPF_ALU64 | BPF_ADD, BPF_REG_2, .imm = 2 },
					    { BPF_STX | BPF_MEM | BPF_DW, BPF_REG_1, BPF_REG_2,
					      offsetof(struct user_regs_struct, rip) },
					    RETURN_ZERO };
	LIBBPF_OPTS(bpf_prog_load_opts, options,
		    .expected_attach_type = (enum bpf_attach_type)ATTACH_UPROBE_MULTI);
	int program = bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", move_on, ARRAY_SIZE(move_on),
				    &options);
	bool skipped = program >= 0 && is_skipped(program);

	return opened(program) && skipped;
}
#else
/* The kernel emulates a return there. */
static bool try_uprobe_skip(void)
{
	return false;
}
#endif

/* With nothing to attach to, a kernel that has it gets as far as looking the name up. */
static bool try_kprobe_multi(void)
{
	int program = load_empty(BPF_PROG_TYPE_KPROBE, BPF_TRACE_KPROBE_MULTI, 0);
	const char *names[] = { "no such function" };
	LIBBPF_OPTS(bpf_link_create_opts, options, .kprobe_multi = { .cnt = 1, .syms = names });
	int link = bpf_link_create(program, 0, BPF_TRACE_KPROBE_MULTI, &options);

	return opened(program) && link == -ESRCH;
}

static int load_fexit(const char *function)
{
	const struct btf *types = kernel_btf(NULL);
	int id = types ? btf__find_by_name_kind(types, function, BTF_KIND_FUNC) : -1;

	return id < 0 ? -1 : load_empty(BPF_PROG_TYPE_TRACING, BPF_TRACE_FEXIT, id);
}

bool fentry_accepts(const char *function)
{
	return opened(load_fexit(function));
}

/* Some kernels load such a program and only then cannot attach it. */
static bool try_fentry(void)
{
	int program = load_fexit(kernel_stub_name(TRAP_FENTRY));
	bool attached = program >= 0 && opened(bpf_raw_tracepoint_open(NULL, program));

	return opened(program) && attached;
}

static bool try_read_value(void)
{
	const struct bpf_insn call[] = {
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_perf_event_read_value }, RETURN_ZERO
	};
	char log[1024] = "";
	LIBBPF_OPTS(bpf_prog_load_opts, options, .log_buf = log, .log_size = sizeof(log),
		    .log_level = 1);

	/* It fails either way: for its arguments only if the helper is allowed. */
	opened(bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", call, ARRAY_SIZE(call), &options));
	return strstr(log, "R1 type=");
}

static bool try_atomics(void)
{
	const struct bpf_insn add[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = BPF_REG_1 },
		{ BPF_STX | BPF_MEM | BPF_DW, BPF_REG_10, BPF_REG_1, -8, 0 },
		{ BPF_STX | BPF_ATOMIC | BPF_DW, BPF_REG_10, BPF_REG_1, -8, BPF_ADD | BPF_FETCH },
		RETURN_ZERO
	};

	return opened(bpf_prog_load(BPF_PROG_TYPE_KPROBE, NULL, "GPL", add, ARRAY_SIZE(add), NULL));
}

static struct {
	bool (*try)(void);
	struct feature_text text;
	bool tried, present;
} features[FEATURES] = {
	[FEATURE_BPF] = { try_bpf,
			  { "privileges", "permission to load BPF programs",
			    "Run funcstat as root, with sudo. A container needs --privileged",
			    true } },
	[FEATURE_BTF] = { try_btf,
			  { "btf", "the kernel's type information",
			    "Mount /sys, and use a kernel built with CONFIG_DEBUG_INFO_BTF",
			    true } },
	[FEATURE_PERF_EVENTS] = { try_perf_events,
				  { "perf-events", "perf events and tracepoints for BPF",
				    "Use a kernel built with CONFIG_BPF_EVENTS", true } },
	[FEATURE_RING_BUFFER] = { try_ring_buffer,
				  { "ring-buffer", "BPF ring buffers", "Use Linux 5.15 or later",
				    true } },
	[FEATURE_REGISTERS] = { try_registers,
				{ "registers", "BPF's access to a thread's registers",
				  "Use Linux 5.15 or later", true } },
	[FEATURE_COOKIES] = { try_cookies,
			      { "cookies", "BPF attach cookies", "Use Linux 5.15 or later",
				true } },
	[FEATURE_UPROBES] = { try_uprobes,
			      { "uprobes", "probes on user functions",
				"Use a kernel built with CONFIG_UPROBE_EVENTS" } },
	[FEATURE_UPROBE_MULTI] = { try_uprobe_multi,
				   { "uprobe-multi", "many user functions in one link",
				     "Large globs are slow to attach and detach before Linux "
				     "6.6" } },
	[FEATURE_UPROBE_SKIP] = { try_uprobe_skip,
				  { "uprobe-skip", "returns with no single step",
				    "On x86-64 a probed return costs more without Linux 6.18, and "
				    "a policy that lets BPF write registers" } },
	[FEATURE_KPROBES] = { try_kprobes,
			      { "kprobes", "probes on kernel functions",
				"Use a kernel built with CONFIG_KPROBE_EVENTS" } },
	[FEATURE_KPROBE_MULTI] = { try_kprobe_multi,
				   { "kprobe-multi", "many kernel functions in one link",
				     "Large globs are slow without Linux 5.18 and "
				     "CONFIG_FPROBE" } },
	[FEATURE_FENTRY] = { try_fentry,
			     { "fentry", "the cheapest probes on kernel functions",
			       "kprobes stand in. It takes CONFIG_FUNCTION_TRACER, a policy that "
			       "allows it, and on arm64 Linux 6.4" } },
	[FEATURE_READ_VALUE] = { try_read_value,
				 { "read-value", "reading counters with their running time",
				   "Nothing to do: an older helper reads them" } },
	[FEATURE_ATOMICS] = { try_atomics,
			      { "atomics", "atomic fetch instructions in BPF",
				"Nothing to do: a lock stands in" } },
};

const struct feature_text *feature_text(enum feature feature)
{
	return &features[feature].text;
}

bool has_feature(enum feature feature)
{
	if (!features[feature].tried) {
		features[feature].tried = true;
		features[feature].present = features[feature].try();
		debug("%s: %s", features[feature].text.name,
		      features[feature].present ? "yes" : "no");
	}
	return features[feature].present;
}

bool feature_forgo(const char *name)
{
	for (int i = 0; i < FEATURES; i++)
		if (!strcmp(name, features[i].text.name))
			return features[i].tried = true;
	return false;
}

int features_require(void)
{
	for (int i = 0; i < FEATURES; i++)
		if (features[i].text.essential && !has_feature(i))
			return fail("this needs %s. %s", features[i].text.purpose,
				    features[i].text.remedy);
	return 0;
}
