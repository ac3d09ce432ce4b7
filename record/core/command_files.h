/* The binaries that a command is likely to run, as far as can be told before it starts. */
#pragma once

#include "base/strset.h"

/* Adds each word that names an executable file, since the first may be a wrapper such as taskset.
 */
void command_list_programs(const str_vec *command, struct strset *paths);
/* Whether one of those has an ELF section of that name. */
bool command_has_section(const str_vec *command, const char *name);
/* Adds the libraries that this machine's loader would give a program. None of their code is run. */
void command_list_libraries(const char *program, struct strset *paths);
