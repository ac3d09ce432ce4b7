#include "record/sources/sim/log.h"

#include "base/parse.h"
#include "fmt/trace/outcome.h"
#include "record/sources/sim/program.h"
#include "record/sources/sim/wire.h"

#define TROUBLE "%s (Valgrind: %s); " SIM_NATIVE_HINT

/* The text quotes the line from `sign` on. */
static const struct trouble {
	const char *sign, *meaning;
	enum outcome_kind kind;
	bool is_often_harmless;
} troubles[] = {
	{ "unhandled instruction",
	  "the simulator raised SIGILL at an instruction that it does not "
	  "know, such as those of AVX-512, SHA-NI or SVE",
	  OUTCOME_DISTURBED, false },
	{ "Stack overflow in thread #1:",
	  "a stack overflowed; under the simulator it is bounded "
	  "by `ulimit -s` at exec, and by 1 GiB",
	  OUTCOME_DISTURBED, false },
	{ "unhandled " VALGRIND_PLATFORM " syscall",
	  "the simulator refused a system call that it does not know", OUTCOME_DISTURBED, true },
	{ "EXEC FAILED", "the simulator ended a process in which exec failed",
	  OUTCOME_SIMULATOR_FAILED, false },
	{ "the 'impossible' happened", "the simulator failed", OUTCOME_SIMULATOR_FAILED, false },
	{ "Assertion '", "the simulator failed", OUTCOME_SIMULATOR_FAILED, false },
	{ "Valgrind's memory management: out of memory", "the simulator ran out of memory",
	  OUTCOME_SIMULATOR_FAILED, false },
	{ WIRE_NO_MEMORY_SIGN, "the simulator ran out of memory", OUTCOME_SIMULATOR_FAILED, false },
	{ WIRE_NO_SEGMENTS_SIGN, "a process has too many mappings to simulate",
	  OUTCOME_SIMULATOR_FAILED, false },
	{ "Max number of threads is too low", "the command has too many threads to simulate",
	  OUTCOME_SIMULATOR_FAILED, false },
};

static void explain_line(const char *line, bool has_failed, struct sideband *outcome,
			 struct notes *notes)
{
	const char *native = strstr(line, SIM_NATIVE_SIGN);
	if (native) {
		outcome_add_gap(
			outcome, OUTCOME_UNSAMPLED,
			"%s, so it ran outside the simulator, and neither it nor its children "
			"were sampled; " SIM_NATIVE_HINT,
			native + strlen(SIM_NATIVE_SIGN));
		return;
	}
	for (const struct trouble *trouble = troubles; trouble < troubles + ARRAY_LEN(troubles);
	     trouble++) {
		const char *quote = strstr(line, trouble->sign);
		if (quote && trouble->is_often_harmless && !has_failed)
			notes_add(notes, TROUBLE, trouble->meaning, quote);
		else if (quote)
			outcome_add_gap(outcome, trouble->kind, TROUBLE, trouble->meaning, quote);
	}
}

void sim_log_explain(const char *log, bool has_failed, struct sideband *outcome,
		     struct notes *notes)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec lines = { 0 };
	parse_split(log, "\n", &arena, &lines);
	vec_for_each(line, &lines)
		explain_line(*line, has_failed, outcome, notes);
}
