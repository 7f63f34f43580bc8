/* The results of profile and annotate, and of a compare with no target, as people read them. */
#pragma once

#include "profile/compare/shifts.h"
#include "view/format.h"

void print_sampling(FILE *file, const struct profile *profile, const struct style *style);
void print_annotations(FILE *file, const struct profile *profile, const struct style *style);
void print_shifts(FILE *file, const struct shifts *shifts, const struct style *style);
/* markdown.c */
void print_shifts_markdown(FILE *file, const struct shifts *shifts);

/* sampled_words.c. The caller frees all texts. */
/* "app input, sampled for 1.20s: running 1.10s, blocked 100ms" */
char *sampling_summary(const struct profile *profile);
enum state sampling_leading_state(const struct profile *profile);
char *sampling_finding(const struct profile *profile);
/* The function to look into, or NULL. */
const struct sampled_function *sampling_suspect(const struct profile *profile);
/* The commands to run next, or NULL. */
char *sampling_next_step(const struct profile *profile);
char *annotation_next_step(const struct sampling *sampling,
			   const struct sampled_function *function);
char *annotation_finding(const struct sampling *sampling, const struct sampled_function *function);

/* The line with the most time, or NULL. */
const struct sampled_line *hottest_line(const struct sampled_function *function);
/* "parse.c:132" or "parse+0x10..parse+0x4c", or NULL if no span can measure the line. */
char *line_span(const struct sampled_function *function, const struct sampled_line *line);
/* "132" in the function's own file, and else "other.h:7" or "+0x10". */
char *line_label(const struct sampled_function *function, const struct sampled_line *line);
/* "parse", "scan (inlined)", "memcpy [libc.so.6]" */
char *function_title(const struct sampled_function *function);
/* "12.5%", or "" of nothing. */
struct figure format_share(uint64_t part, uint64_t whole);
/* The line with its shares, and with spaces for its tabs. */
char *annotated_line(const struct sampling *sampling, const struct sampled_function *function,
		     const struct sampled_line *line);

char *shift_sentence(const struct shifts *shifts, const struct shift *shift);
/* The sentences of those that have changed most, one on the whole, and one that counts the rest. */
struct strings shifts_findings(const struct shifts *shifts);
