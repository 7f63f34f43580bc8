/* Regions that programs mark with libfuncstat. They are counted in the program, with no probe. */
#pragma once

#include "session/session.h"

struct regions *regions_new(const struct strings *patterns);
int regions_add_process(struct regions *regions, pid_t pid, const char *object);
/* To be called before the command is forked. */
int regions_add_command(struct regions *regions, const char *object);
void regions_free(struct regions *regions);

/* The session calls these. All take NULL for a run that has no regions. */
void regions_start(struct regions *regions, const struct plan *options);
void regions_stop(struct regions *regions);
bool regions_reached_limit(const struct regions *regions);
void regions_collect(struct regions *regions, struct profile *profile);
/* Gives the number of rows read. */
int regions_read_stream(struct regions *regions, const struct stream_reader *reader);
uint64_t regions_lost(const struct regions *regions);
