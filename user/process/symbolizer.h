/* Names the code at an address, even of a process that has ended since. For one thread's use. */
#pragma once

#include "process/program.h"

struct symbolizer;

struct location {
	struct object *object;	     /* NULL in the kernel, or if the file cannot be read */
	const struct symbol *symbol; /* or NULL */
	const char *object_name;
	uint64_t address; /* as linked */
	const char *jit_name;
};

struct symbolizer *symbolizer_new(void);
void symbolizer_free(struct symbolizer *symbolizer);

/* Notes what a running process has mapped. */
void symbolizer_know(struct symbolizer *symbolizer, pid_t pid);

/* Gives a name to memory of a process that has none. */
void symbolizer_label(struct symbolizer *symbolizer, pid_t pid, struct range range,
		      const char *name);

/* Has the kernel tell of new mappings: of a process and its children, or with -1 of all. */
void symbolizer_follow(struct symbolizer *symbolizer, pid_t pid);

/* Takes in what the kernel has told. To be called about every second. */
void symbolizer_poll(struct symbolizer *symbolizer);

/* From `at` on, a trampoline stands for that instruction, with the stack pointer so much lower. */
struct detour {
	uint32_t at, depth;
	uint64_t origin;
};

typedef ARRAY(struct detour) detours_t;

/* It takes the list. A process has those trampolines wherever a mapping ends with that size. */
void symbolizer_know_trampolines(struct symbolizer *symbolizer, const struct object *object,
				 size_t size, detours_t detours);

struct code_position {
	uint64_t ip, sp;
};

/* Where a thread would be with no hooks. */
struct code_position symbolizer_leave_trampoline(struct symbolizer *symbolizer, pid_t pid,
						 struct code_position position);

struct location symbolizer_find(struct symbolizer *symbolizer, pid_t pid, uint64_t address);

/* "parse" or "table+0x10", for a function or a variable; or NULL. The caller frees it. */
char *symbolizer_name(struct symbolizer *symbolizer, pid_t pid, uint64_t address);

/* The function's name, or the object's in brackets. The caller frees it. */
char *location_name(const struct location *place);

static inline bool is_kernel_address(uint64_t address)
{
	return (int64_t)address < 0;
}
