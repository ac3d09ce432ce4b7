#include "record/sim/log.h"

#include "base/parse.h"

/* The note quotes the line from `sign` on. */
static const struct {
	const char *sign, *meaning;
} troubles[] = {
	{ "unhandled instruction", "the simulator cannot run one of the command's instructions" },
	{ "Can't execute setuid", "the simulator cannot start a privileged program" },
	{ "unhandled " VALGRIND_PLATFORM " syscall",
	  "the simulator refused a system call that it does not know" },
	{ "the 'impossible' happened", "the simulator failed" },
	{ "Assertion '", "the simulator failed" },
	{ "Valgrind's memory management: out of memory", "the simulator ran out of memory" },
	{ "Max number of threads is too low", "the command has too many threads to simulate" },
};

void sim_log_explain(const char *log, struct notes *notes)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec lines = { 0 };
	parse_split(log, "\n", &arena, &lines);
	vec_for_each(line, &lines) {
		for (size_t i = 0; i < ARRAY_LEN(troubles); i++) {
			const char *quote = strstr(*line, troubles[i].sign);
			if (quote)
				notes_add(notes,
					  "%s (Valgrind: %s); --source software runs the command "
					  "natively",
					  troubles[i].meaning, quote);
		}
	}
}
