/*
 * empty_probes FILE OFFSET PID: an entry and a return probe that do nothing, until a signal.
 * With no arguments, such a program on sched_switch.
 */
#include <bpf/bpf.h>
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "backend/bpf/links.h"

int main(int argc, char **argv)
{
	const struct bpf_insn nothing[] = { { .code = BPF_ALU64 | BPF_MOV | BPF_K },
					    { .code = BPF_JMP | BPF_EXIT } };
	int program = bpf_prog_load(argc > 1 ? BPF_PROG_TYPE_KPROBE : BPF_PROG_TYPE_RAW_TRACEPOINT,
				    NULL, "GPL", nothing, 2, NULL);

	if (argc == 1)
		return bpf_raw_tracepoint_open("sched_switch", program) < 0 || pause();
	if (argc != 4)
		return 2;
	uint64_t offset = strtoull(argv[2], NULL, 16);

	for (int on_return = 0; on_return <= 1; on_return++) {
		struct spots spots = { &offset, &offset, 1, on_return };

		if (link_uprobe(program, argv[1], (pid_t)strtol(argv[3], NULL, 10), &spots) < 0) {
			perror("empty_probes");
			return 1;
		}
	}
	pause();
}
