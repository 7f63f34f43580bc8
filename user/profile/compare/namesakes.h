/*
 * Functions of one name are told apart by a suffix, such as " (parse.c)". One that comes from a
 * hash or an address differs from build to build.
 */
#pragma once

#include "profile/saved/saved.h"

/* In each of two runs, makes one function of the namesakes whose suffix the other run lacks. */
void namesakes_fold(struct saved *old, struct saved *new);
