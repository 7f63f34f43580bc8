/* The kinds of value that options take. Each has the form of `take` in struct flag. */
#pragma once

#include <stdbool.h>

/* A switch is given its own name. */
bool take_switch(void *field, const char *value);
bool take_format(void *field, const char *value);
bool take_verbose(void *field, const char *value);

bool take_text(void *field, const char *value);
bool take_another(void *field, const char *value);
bool take_ids(void *field, const char *value);
bool take_cpus(void *field, const char *value);
bool take_seconds(void *field, const char *value);
bool take_delay(void *field, const char *value);
bool take_interval(void *field, const char *value);
bool take_number(void *field, const char *value);
bool take_positive(void *field, const char *value);
bool take_depth(void *field, const char *value);
bool take_repeats(void *field, const char *value);
bool take_gate(void *field, const char *value);
bool take_share(void *field, const char *value);
bool take_splits(void *field, const char *value);
bool take_returns(void *field, const char *value);
bool take_hardware(void *field, const char *value);
bool take_feature(void *field, const char *value);
bool take_percent(void *field, const char *value);
bool take_column(void *field, const char *value);
