#include "tests/unit/fake_sysfs.h"

#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parse.h"
#include "tests/unit/unit.h"

/* Makes the file and its directories, and appends those that are new to `made`. */
static void put_file(char *path, const char *text, struct arena *arena, str_vec *made)
{
	for (char *slash = path; (slash = strchr(slash + 1, '/'));) {
		const char *dir = arena_strndup(arena, path, slash - path);
		if (mkdir(dir, 0700) == 0)
			vec_push(made, dir);
	}
	FILE *file = fopen(path, "w");
	assert_true(file && fputs(text, file) >= 0 && fclose(file) == 0);
	vec_push(made, path);
}

struct error *run_on(const char *tree, struct request request, planner *make, void *plan)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec files = { 0 };
	SCOPED(str_vec_deinit) str_vec made = { 0 };
	request.machine.sysfs = mkdtemp(arena_printf(&arena, "%s/sysfs.XXXXXX", file_temp_dir()));
	assert_present(request.machine.sysfs);
	vec_push(&made, request.machine.sysfs);
	parse_split(tree, ";", &arena, &files);
	vec_for_each(file, &files) {
		int len = (int)strcspn(*file, " ");
		put_file(arena_printf(&arena, "%s/bus/event_source/devices/%.*s",
				      request.machine.sysfs, len, *file),
			 *file + len + 1, &arena, &made);
	}
	struct error *err = make(&request, plan);
	while (made.len)
		assert_int_equal(remove(made.at[--made.len]), 0);
	return err;
}
