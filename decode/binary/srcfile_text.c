#include "decode/binary/srcfile_text.h"

#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "decode/binary/file_match.h"

enum { LARGEST_FILE = 64 << 20, TAB_WIDTH = 4 };

void srcfile_texts_deinit(struct srcfile_texts *texts)
{
	vec_for_each(lines, &texts->lines)
		vec_deinit(lines);
	vec_deinit(&texts->lines);
	strset_deinit(&texts->paths);
	arena_deinit(&texts->arena);
}

const char *srcfile_texts_path(struct srcfile_texts *texts, const struct srcline_frame *frame)
{
	if (!frame->file)
		return NULL;
	if (frame->file[0] == '/' || !frame->folder)
		return strset_keep(&texts->paths, frame->file);
	SCOPED(free_ptr) char *path = xasprintf("%s/%s", frame->folder, frame->file);
	return strset_keep(&texts->paths, path);
}

/* Of compiled languages and their generators. Scripts are left out: many hold passwords. */
static const char *const endings[] = {
	"c",   "h",   "i",   "cc",  "cp",  "cpp", "cxx",   "c++", "cppm", "ixx", "ii",	"hh",
	"hpp", "hxx", "h++", "tcc", "tpp", "txx", "ipp",   "inl", "inc",  "def", "s",	"sx",
	"asm", "m",   "mm",  "cu",  "cuh", "hip", "ispc",  "cl",  "rs",	  "go",	 "zig", "d",
	"di",  "f",   "for", "ftn", "fpp", "f77", "f90",   "f95", "f03",  "f08", "adb", "ads",
	"pas", "pp",  "ml",  "hs",  "nim", "cr",  "odin",  "jl",  "kt",	  "pyx", "pxd", "vala",
	"y",   "yy",  "l",   "ll",  "rl",  "re",  "swift",
};

static bool is_named_like_source(const char *path)
{
	const char *dot = strrchr(path_base(path), '.');
	if (!dot)
		return strstr(path, "/include/"); /* as <vector> is */
	for (size_t i = 0; i < ARRAY_LEN(endings); i++)
		if (strcasecmp(dot + 1, endings[i]) == 0)
			return true;
	return false;
}

static bool is_public(const char *path)
{
	SCOPED(free_ptr) char *rest = xstrdup(path);
	mode_t needed = S_IROTH;
	for (char *slash; (slash = strrchr(rest, '/')); *slash = 0, needed = S_IXOTH) {
		struct stat status;
		if (stat(rest, &status) < 0 || !(status.st_mode & needed))
			return false;
	}
	return true;
}

static bool is_below(const char *path, const char *folder)
{
	SCOPED(free_ptr) char *real = folder ? realpath(folder, NULL) : NULL;
	return real && str_starts(path, real) && (str_eq(real, "/") || path[strlen(real)] == '/');
}

static bool was_brought_here(struct binary *binary)
{
	if (host_of(binary_machine(binary)) == HOST_THIS)
		return false;
	const char *found = binary_status(binary).path;
	/* Resolved, since a trace could say /proc/self/cwd/program. */
	SCOPED(free_ptr) char *real = found ? realpath(found, NULL) : NULL;
	return !real || !str_eq(real, binary_path(binary));
}

/* A binary's DWARF can name any file, and a binary that came with a stranger's trace could name the
 * reader's keys. So a file must be named like source code, wherever links lead. And for a binary
 * that was brought here from another machine, it must be below a folder that the user named, or
 * readable by everyone. That folder is `root`, which may be NULL. */
static struct error *check_trust(struct binary *binary, const char *root, const char *path)
{
	SCOPED(free_ptr) char *real = realpath(path, NULL);
	if (!real)
		return error_system(errno, "%s", path);
	if (!is_named_like_source(real))
		return error_new(ERR_FORMAT, "%s is not named like a source file", real);
	if (is_public(real) || is_below(real, root) || !was_brought_here(binary))
		return NULL;
	return error_new(ERR_FORMAT,
			 "%s is private, and %s is from another machine: if you trust that binary, "
			 "put it and its sources below --symfs",
			 real, binary_path(binary));
}

static bool is_newer(const struct stat *source, struct timespec time)
{
	return (COMPARE(source->st_mtim.tv_sec, time.tv_sec)
			?: COMPARE(source->st_mtim.tv_nsec, time.tv_nsec)) > 0;
}

/* What the source is newer than, or NULL. */
static const char *outdated_by(const struct srcfile_texts *texts, const struct stat *source)
{
	struct binary_status status = binary_status(texts->binary);
	const char *path = status.path ?: status.dwarf_path;
	struct stat built;
	if (path && stat(path, &built) == 0 && is_newer(source, built.st_mtim))
		return binary_path(texts->binary);
	return texts->recorded.tv_sec && is_newer(source, texts->recorded) ? "the recording" : NULL;
}

static struct error *read_source(struct srcfile_texts *texts, const char *root, const char *path,
				 struct buffer *out)
{
	SCOPED(close_fd) int fd = -1;
	TRY(check_trust(texts->binary, root, path));
	TRY(file_open_regular(path, &fd));
	struct stat status;
	if (fstat(fd, &status) != 0 || status.st_size > LARGEST_FILE)
		return error_new(ERR_FORMAT, "%s is too large", path);
	const char *outdated = outdated_by(texts, &status);
	if (outdated) {
		texts->any_outdated = true;
		struct error *doubt = error_new(
			ERR_FORMAT, "%s is newer than %s, so its lines may not be those that ran",
			path, outdated);
		if (texts->only_unchanged)
			return doubt;
		notes_add(texts->notes, "%s", doubt->message);
		error_free(doubt);
	}
	return file_read_at(fd, 0, status.st_size, out);
}

static void split_lines(const struct buffer *text, struct arena *arena, str_vec *lines)
{
	SCOPED(buffer_deinit) struct buffer line = { 0 };
	for (size_t i = 0; i < text->len; i++) {
		uint8_t byte = text->data[i];
		if (byte == '\t')
			buffer_fill(&line, ' ', TAB_WIDTH - line.len % TAB_WIDTH);
		else if (byte != '\n' && byte != '\r')
			buffer_putc(&line, byte);
		if (byte == '\n' || i + 1 == text->len) {
			vec_push(lines, arena_strdup(arena, buffer_str(&line)));
			line.len = 0;
		}
	}
}

static struct error *find_source(struct srcfile_texts *texts, const char *path, struct buffer *out)
{
	vec_for_each(map, &texts->search->source_maps) {
		size_t len = strcspn(*map, "=");
		const char *root = *map + len + 1;
		while (len && (*map)[len - 1] == '/')
			len--;
		if (strncmp(path, *map, len) == 0 && path[len] == '/')
			return read_source(texts, root,
					   arena_printf(&texts->arena, "%s%s", root, path + len),
					   out);
	}
	const char *symfs = texts->search->symfs;
	if (symfs && file_exists("%s/%s", symfs, path))
		path = arena_printf(&texts->arena, "%s/%s", symfs, path);
	else if (!file_exists("%s", path))
		return error_new(ERR_FORMAT,
				 "%s is not here: --source-map OLD=NEW says where it went", path);
	return read_source(texts, symfs, path, out);
}

static void load(struct srcfile_texts *texts, const char *path, str_vec *lines)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	struct error *err = find_source(texts, path, &text);
	if (err)
		notes_add(texts->notes, "no source text: %s", err->message);
	error_free(err);
	vec_push(lines, NULL); /* line 0, which also marks the file as tried */
	split_lines(&text, &texts->arena, lines);
}

const char *srcfile_texts_line(struct srcfile_texts *texts, const char *path, uint64_t line)
{
	if (!path)
		return NULL;
	size_t id = strset_id(&texts->paths, path, strlen(path));
	while (texts->lines.len <= id)
		vec_push(&texts->lines, (str_vec){ 0 });
	str_vec *lines = &texts->lines.at[id];
	if (!lines->len)
		load(texts, path, lines);
	return line < lines->len ? lines->at[line] : NULL;
}
