/* Which programs Valgrind cannot run. memrec asks about the command, and the tool about whatever is
 * executed later, each with its own means of reading files. Uses no libc. */
#pragma once

#include <stdbool.h>
#include <stddef.h>

enum { SIM_PROGRAM_HEAD = 256 }; /* as much as the kernel reads to tell a file's kind */

/* Precedes "PATH: why" in Valgrind's log when the tool lets a program run natively. */
#define SIM_NATIVE_SIGN "memrec runs natively: "

struct sim_program {
	bool privileged; /* by its setuid or setgid bit, or by capabilities */
	bool readable;
	char head[SIM_PROGRAM_HEAD + 1]; /* zeros follow what was read */
};

/* Fills a zeroed `program`. Returns 0, or the errno that executing the file would give. */
typedef int sim_program_reader(const char *path, struct sim_program *program);

struct sim_program_verdict {
	int errnum;	      /* the kernel could not run it either; or 0 */
	const char *obstacle; /* such as "is a 32-bit program"; or NULL */
	bool interpreted;     /* this is about the interpreter that its #! line leads to */
};

struct sim_program_verdict sim_program_judge(const char *path, sim_program_reader *read_program);
