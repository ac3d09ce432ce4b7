#include "report/provenance/redact.h"

const char *redact_command(const struct sideband *sideband)
{
	const struct machine *machine = &sideband->machine;
	if (*machine->program)
		return machine->program;
	/* Only a recorder's own table of options could tell where in its line the command starts.
	 * The first exec names the program, unless it attached to one that was running. */
	const struct task *first = NULL;
	vec_for_each(task, &sideband->tasks)
		if (task->change == TASK_EXEC && strstr(machine->command, task->comm) &&
		    (!first || task->time < first->time))
			first = task;
	return first ? first->comm : "";
}

static bool names_targets(const char *subject)
{
	static const char *const starts[] = { "process ", "thread ", "CPU ", "CPU(s) ",
					      "all CPUs" };
	for (size_t i = 0; i < ARRAY_LEN(starts); i++)
		if (str_starts(subject, starts[i]))
			return true;
	return false;
}

void redact_counts(struct counts *counts, const struct sideband *sideband)
{
	const char *subject = counts->command;
	if (names_targets(subject)) {
		const char *end = strstr(subject, ", during") ?: strchr(subject, 0);
		counts->command = arena_strndup(&counts->arena, subject, end - subject);
	} else if (sideband &&
		   (*redact_command(sideband) || str_eq(subject, sideband->machine.command))) {
		counts->command = arena_strdup(&counts->arena, redact_command(sideband));
	} else {
		subject += *subject == '\'';
		counts->command = path_base(
			arena_strndup(&counts->arena, subject, strcspn(subject, " \t\n'")));
	}
}
