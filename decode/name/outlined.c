#include "decode/name/outlined.h"

#define DIGITS "0123456789"

/* Intel's: "L_parent_LINE__par_loop0_2_1". */
static bool parse_intel(const char *name, struct outlined *out)
{
	const char *mark = strstr(name, "__par_loop") ?: strstr(name, "__par_region"), *line = mark;
	if (!mark || !str_starts(name, "L_"))
		return false;
	while (strchr(DIGITS, line[-1]))
		line--;
	if (line == mark || line < name + strlen("L_f_") || line[-1] != '_')
		return false;
	*out = (struct outlined){ name + 2, line - 1 - (name + 2), line, mark - line, "", false };
	return true;
}

bool outlined_parse(const char *name, struct outlined *out)
{
	/* gcc's, clang's, flang's, and those of Intel's compilers that are built on LLVM. */
	static const char *const marks[] = {
		"._omp_fn",  ".omp_outlined",	       ".omp_task_entry",
		"..omp_par", ".DIR.OMP.PARALLEL.LOOP", ".DIR.OMP.PARALLEL"
	};
	for (size_t i = 0; strchr(name, '.') && i < ARRAY_LEN(marks); i++) {
		const char *mark = strstr(name, marks[i]);
		if (!mark)
			continue;
		/* Without optimisation, clang has the body in a second function. */
		const char *at = mark + strlen(marks[i]);
		at += strspn(at, ".");
		at += str_starts(at, "_debug__") ? strlen("_debug__") : 0;
		at += strspn(at, ".");
		size_t digits = strspn(at, DIGITS);
		*out = (struct outlined){ name,	  mark - name, at,
					  digits, at + digits, strstr(marks[i], "task") };
		return true;
	}
	return parse_intel(name, out);
}

void outlined_put_suffix(const struct outlined *outlined, struct buffer *out)
{
	buffer_printf(out, OUTLINED_MARK "%s%s%.*s]%s%s", outlined->is_task ? "task" : "region",
		      outlined->number_len ? " " : "", (int)outlined->number_len, outlined->number,
		      *outlined->rest && *outlined->rest != '.' ? "." : "", outlined->rest);
}
