#include "record/sim/log.h"

#include "base/parse.h"
#include "record/sim/program.h"
#include "record/sim/wire.h"

#define NATIVE_HINT "--source software runs the command natively"

/* The note quotes the line from `sign` on. */
static const struct {
	const char *sign, *meaning;
	bool is_own_failure;
} troubles[] = {
	{ "unhandled instruction",
	  "the simulator raised SIGILL at an instruction that it does not "
	  "know, such as those of AVX-512, SHA-NI or SVE",
	  false },
	{ "EXEC FAILED", "the simulator ended a process in which exec failed", false },
	{ "Stack overflow in thread #1:",
	  "a stack overflowed; under the simulator it is bounded "
	  "by `ulimit -s` at exec, and by 1 GiB",
	  false },
	{ "unhandled " VALGRIND_PLATFORM " syscall",
	  "the simulator refused a system call that it does not know", false },
	{ "the 'impossible' happened", "the simulator failed", true },
	{ "Assertion '", "the simulator failed", true },
	{ "Valgrind's memory management: out of memory", "the simulator ran out of memory", true },
	{ WIRE_NO_MEMORY_SIGN, "the simulator ran out of memory", true },
	{ "Max number of threads is too low", "the command has too many threads to simulate",
	  true },
};

static void explain_line(const char *line, struct notes *notes)
{
	const char *native = strstr(line, SIM_NATIVE_SIGN);
	if (native) {
		notes_add(notes,
			  "%s, so it ran outside the simulator, and neither it nor its children "
			  "were sampled; " NATIVE_HINT,
			  native + strlen(SIM_NATIVE_SIGN));
		return;
	}
	for (size_t i = 0; i < ARRAY_LEN(troubles); i++) {
		const char *quote = strstr(line, troubles[i].sign);
		if (quote)
			notes_add(notes, "%s (Valgrind: %s); " NATIVE_HINT, troubles[i].meaning,
				  quote);
	}
}

void sim_log_explain(const char *log, struct notes *notes)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec lines = { 0 };
	parse_split(log, "\n", &arena, &lines);
	vec_for_each(line, &lines)
		explain_line(*line, notes);
}

bool sim_log_tells_of_failure(const char *log)
{
	for (size_t i = 0; i < ARRAY_LEN(troubles); i++)
		if (troubles[i].is_own_failure && strstr(log, troubles[i].sign))
			return true;
	return false;
}
