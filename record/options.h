/* memrec's command line. */
#pragma once

#include "base/cli/habits.h"
#include "base/cli/usage.h"
#include "record/request.h"

struct command_line {
	struct request request;
	str_vec events;	   /* of -e, lent to the sampling or the counting */
	char *output_path; /* owns request.output, once its % sequences are filled in */
	struct translation words;
	bool help, version;
	bool served; /* it was a script's request, and has been answered */
	bool check, list, dry_run, calibrate;
	bool implied; /* set by the options that only ask for what is always done */
};

extern const struct usage memrec_usage;

/* Deinitialize `line` whether or not this fails. */
struct error *command_line_parse(int argc, char **argv, struct command_line *line);
void command_line_deinit(struct command_line *line);
void command_line_print_help(FILE *out);
