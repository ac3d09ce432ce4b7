/* replay FOLDER: runs each target on the files FOLDER/TARGET/NAME, without libFuzzer. */
#include <glob.h>
#include <stdio.h>
#include <unistd.h>

#include "tests/fuzz/fuzz.h"

/* Only so that a hang fails the run. */
enum { PATIENCE_SECONDS = 120 };

static bool replay(const struct fuzz_target *target, const char *path)
{
	fprintf(stderr, "replaying %s/%s\n", target->name, path_base(path));
	FILE *file = fopen(path, "re");
	if (!file)
		return false;
	SCOPED(buffer_deinit) struct buffer bytes = { 0 };
	for (int byte; (byte = getc(file)) != EOF;)
		buffer_putc(&bytes, byte);
	fclose(file);
	alarm(PATIENCE_SECONDS);
	fuzz_run(target, bytes.data, bytes.len, true);
	return true;
}

int main(int argc, char **argv)
{
	SCOPED(free_ptr) char *folder = argc == 2 ? realpath(argv[1], NULL) : NULL;
	if (!folder) {
		fprintf(stderr, "usage: replay FOLDER\n");
		return EXIT_FAILURE;
	}
	fuzz_start();
	for (const struct fuzz_target *target = fuzz_targets; target->name; target++) {
		SCOPED(free_ptr) char *pattern = xasprintf("%s/%s/*", folder, target->name);
		glob_t found;
		bool read = glob(pattern, 0, NULL, &found) == 0;
		for (size_t i = 0; read && i < found.gl_pathc; i++)
			read = replay(target, found.gl_pathv[i]);
		globfree(&found);
		if (!read) {
			fprintf(stderr, "cannot read %s\n", pattern);
			return EXIT_FAILURE;
		}
	}
	return EXIT_SUCCESS;
}
