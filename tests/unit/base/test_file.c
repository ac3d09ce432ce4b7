/* Opening and making files on a machine that lacks /proc or O_TMPFILE, or while a path changes.
 * This program's own open() and openat() stand in for those conditions. */
#undef _FORTIFY_SOURCE /* which would call the C library's by other names */
#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "base/destination.h"
#include "base/file.h"
#include "tests/unit/unit.h"

static struct {
	bool lacks_proc, lacks_tmpfile;
	int swap_at; /* at this call from now, "other" is renamed to "file"; 0 is never */
	bool opened_device;
} world;

static int open_in_world(int folder, const char *path, int flags, va_list args)
{
	bool nameless = (flags & O_TMPFILE) == O_TMPFILE;
	mode_t mode = nameless || flags & O_CREAT ? va_arg(args, mode_t) : 0;
	if (world.swap_at && !--world.swap_at)
		assert_return_code(rename("other", "file"), errno);
	if (nameless ? world.lacks_tmpfile : world.lacks_proc && str_starts(path, "/proc/")) {
		errno = nameless ? EOPNOTSUPP : ENOENT;
		return -1;
	}
	int fd = (int)syscall(SYS_openat, folder, path, flags, mode);
	struct stat status;
	world.opened_device |=
		fd >= 0 && !(flags & O_PATH) && fstat(fd, &status) == 0 && S_ISCHR(status.st_mode);
	return fd;
}

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name)
int open(const char *path, int flags, ...)
{
	va_list args;
	va_start(args, flags);
	int fd = open_in_world(AT_FDCWD, path, flags, args);
	va_end(args);
	return fd;
}

int openat(int folder, const char *path, int flags, ...)
{
	va_list args;
	va_start(args, flags);
	int fd = open_in_world(folder, path, flags, args);
	va_end(args);
	return fd;
}
// NOLINTEND(readability-inconsistent-declaration-parameter-name)

static size_t count_names(void)
{
	DIR *dir = opendir(".");
	assert_present(dir);
	size_t count = 0;
	while (readdir(dir))
		count++;
	closedir(dir);
	return count - 2;
}

static void write_file(const char *text)
{
	unlink("file");
	SCOPED(close_fd) int fd = open("file", O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
	assert_ok(file_write(fd, text, strlen(text)));
}

static void assert_file_holds(const char *expected)
{
	SCOPED(free_ptr) char *text = file_read_text("file");
	assert_present(text);
	assert_string_equal(text, expected);
}

/* False once the swap comes too late to happen. */
static bool open_during_swap(bool to_fifo, int moment)
{
	write_file("sound");
	assert_return_code(to_fifo ? mkfifo("other", S_IRUSR) : symlink("/dev/null", "other"),
			   errno);
	world.swap_at = moment;
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	struct error *err = file_read("file", &text);
	bool swapped = !world.swap_at;
	world.swap_at = 0;
	assert_true(err ? swapped : str_eq(buffer_str(&text), "sound"));
	assert_false(world.opened_device);
	error_free(err);
	unlink("other");
	unlink("file");
	return swapped;
}

TEST(test_a_file_that_is_swapped_at_any_moment_is_read_or_refused)
{
	for (int variant = 0; variant < 4; variant++) {
		world.lacks_proc = variant & 1;
		int moment = 1;
		while (open_during_swap(variant & 2, moment))
			moment++;
		assert_true(moment > (world.lacks_proc ? 4 : 2));
	}
	world.lacks_proc = false;
}

TEST(test_without_tmpfile_a_new_file_has_a_name_only_while_it_lasts)
{
	world.lacks_tmpfile = true;
	write_file("old");
	for (int publish = 0; publish < 2; publish++) {
		struct destination to = DESTINATION_NONE;
		SCOPED(close_fd) int fd = -1;
		assert_ok(destination_find(&to, "file"));
		assert_ok(destination_create_temp(&to, &fd));
		assert_ok(file_write(fd, "new", 3));
		struct stat status;
		assert_return_code(stat(to.temp_name, &status), errno);
		assert_int_equal(status.st_mode, S_IFREG | S_IRUSR | S_IWUSR);
		assert_file_holds("old");
		if (publish)
			assert_ok(destination_publish(&to, fd, NULL));
		destination_deinit(&to);
		assert_file_holds(publish ? "new" : "old");
		assert_int_equal(count_names(), 1);
	}
	unlink("file");

	setenv("TMPDIR", ".", true);
	SCOPED(close_fd) int fd = -1;
	assert_ok(file_create_temp(&fd));
	assert_ok(file_write(fd, "kept", 4));
	assert_int_equal(count_names(), 0);
	world.lacks_tmpfile = false;
}

enum { MORE_THAN_A_PIPE_HOLDS = 1 << 22 };

static void *fill_pipe(void *fd)
{
	SCOPED(free_ptr) char *bytes = xcalloc(MORE_THAN_A_PIPE_HOLDS, 1);
	struct error *err = file_write(*(int *)fd, bytes, MORE_THAN_A_PIPE_HOLDS);
	close_fd(fd);
	return err;
}

TEST(test_a_pipe_that_does_not_block_is_waited_for)
{
	int ends[2];
	assert_return_code(pipe2(ends, O_NONBLOCK | O_CLOEXEC), errno);
	pthread_t writer;
	assert_int_equal(pthread_create(&writer, NULL, fill_pipe, &ends[1]), 0);
	SCOPED(buffer_deinit) struct buffer bytes = { 0 };
	assert_ok(file_read_stream(ends[0], SIZE_MAX, &bytes));
	void *err;
	pthread_join(writer, &err);
	assert_ok(err);
	assert_int_equal(bytes.len, MORE_THAN_A_PIPE_HOLDS);
	close_fd(&ends[0]);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_a_file_that_is_swapped_at_any_moment_is_read_or_refused),
		cmocka_unit_test(test_without_tmpfile_a_new_file_has_a_name_only_while_it_lasts),
		cmocka_unit_test(test_a_pipe_that_does_not_block_is_waited_for),
	};
	SCOPED(free_ptr) char *folder = xasprintf("%s/memrec-test-XXXXXX", file_temp_dir());
	if (!mkdtemp(folder) || chdir(folder) < 0)
		return 1;
	int failed = cmocka_run_group_tests(tests, NULL, NULL);
	rmdir(folder);
	return failed;
}
