#include <errno.h>
#include <fcntl.h>
#include <ftw.h>
#include <unistd.h>

#include "base/file.h"
#include "base/parse.h"
#include "report/views.h"
#include "tests/fuzz/fuzz.h"

static char *scratch;

/* A failure of the harness must not pass for an input that was refused. */
static void require(struct error *err)
{
	if (!err)
		return;
	fprintf(stderr, "fuzz: %s\n", err->message);
	abort();
}

static bool is_outside(const char *path)
{
	return scratch && (*path == '/' || strstr(path, ".."));
}

/* The linker sends here the two calls by which memrep opens what a trace names. --symfs is not
 * enough, as a path can climb out of it. */
struct error *real_open(const char *path, int *fd) __asm__("__real_file_open_regular");
struct error *confined_open(const char *path, int *fd) __asm__("__wrap_file_open_regular");
struct error *real_read(const char *path, struct buffer *out) __asm__("__real_file_read");
struct error *confined_read(const char *path, struct buffer *out) __asm__("__wrap_file_read");

struct error *confined_open(const char *path, int *fd)
{
	*fd = -1;
	return is_outside(path) ? error_system(ENOENT, "%s", path) : real_open(path, fd);
}

struct error *confined_read(const char *path, struct buffer *out)
{
	return is_outside(path) ? error_system(ENOENT, "%s", path) : real_read(path, out);
}

static int remove_entry(const char *path, const struct stat *status UNUSED, int kind UNUSED,
			struct FTW *place UNUSED)
{
	return remove(path);
}

static void remove_scratch(void)
{
	nftw(scratch, remove_entry, 8, FTW_DEPTH | FTW_PHYS);
}

void fuzz_start(void)
{
	SCOPED(free_ptr) char *folder = xasprintf("%s/memrep-fuzz-XXXXXX", file_temp_dir());
	if (!mkdtemp(folder) || !(scratch = realpath(folder, NULL)) || chdir(scratch) < 0 ||
	    mkdir("empty", S_IRWXU) < 0 || !freopen("/dev/null", "w", stdout))
		require(error_system(errno, "cannot prepare %s", folder));
	atexit(remove_scratch);
}

size_t fuzz_fixed_size(const struct fuzz_target *target, const uint8_t *data, size_t size)
{
	struct cursor in = cursor_le(data, size);
	uint64_t fixed = target->has_fixed_part ? sizeof(uint32_t) + cursor_u32(&in) : 0;
	return MIN(fixed, size);
}

bool fuzz_picks(const struct fuzz_input *input, size_t index, size_t count)
{
	return input->thorough || (input->size + input->data[input->size - 1]) % count == index;
}

void fuzz_run(const struct fuzz_target *target, const uint8_t *data, size_t size, bool thorough)
{
	size_t skip = fuzz_fixed_size(target, data, size), head = MIN(skip, sizeof(uint32_t));
	if (!data || size == skip)
		return;
	struct cursor fixed = cursor_le(data + head, skip - head);
	data += skip;
	size -= skip;
	SCOPED(free_ptr) char *text = xcalloc(size + 1, 1);
	memcpy(text, data, size);
	target->run(&(struct fuzz_input){ data, size, text, thorough, fixed });
}

void fuzz_write(const char *path, const void *bytes, size_t size)
{
	for (const char *slash = path; (slash = strchr(slash + 1, '/'));) {
		SCOPED(free_ptr) char *folder = xasprintf("%.*s", (int)(slash - path), path);
		mkdir(folder, S_IRWXU);
	}
	/* Some file systems flush a file that is truncated and written again. */
	unlink(path);
	SCOPED(close_fd) int fd = open(path, O_WRONLY | O_CREAT | O_CLOEXEC, S_IRUSR | S_IWUSR);
	require(fd < 0 ? error_system(errno, "cannot write %s", path)
		       : file_write(fd, bytes, size));
}

void fuzz_write_text(const char *path, const char *text)
{
	fuzz_write(path, text, strlen(text));
}

void fuzz_memrep(const char *command)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec words = { 0 };
	vec_push(&words, "memrep");
	parse_split(command, " ", &arena, &words);
	parse_split("-j1 --no-pager --symfs empty --buildid-dir empty", " ", &arena, &words);

	SCOPED(settings_deinit) struct settings settings = { 0 };
	require(options_parse(&settings_table, (int)words.len, (char **)words.at, &settings,
			      &settings.operands));
	SCOPED(notes_deinit) struct notes notes = { 0 };
	const struct view *view;
	require(view_choose(&settings, &notes, &view));
	struct app app = { .settings = &settings, .notes = &notes };
	error_free(view_run(view, &app));
	app_close(&app);
}
