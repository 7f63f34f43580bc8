/* Sees through env, nice, shells and scripts to the programs that a command will run. */
#pragma once

#include "process/program.h"

/*
 * Adds them, and last the command's own. Of a shell's it can only guess, from each word that names
 * a program.
 */
void programs_of_command(programs_t *programs, struct catalog *catalog, const char *path,
			 char *const *words);
