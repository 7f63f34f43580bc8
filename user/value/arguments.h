/* The expressions that --args stands for. */
#pragma once

#include "value/signature.h"

struct argument {
	char *name, *text;
};

typedef ARRAY(struct argument) arguments_t;

arguments_t arguments_of(const struct signature *signature, const struct parameter *result);
size_t arguments_count_texts(const arguments_t *arguments);
void arguments_free(arguments_t *arguments);
