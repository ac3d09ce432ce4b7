#include "decode/binary/srcfile_text.h"

#include <sys/stat.h>

#include "base/file.h"
#include "decode/binary/srcfile_trust.h"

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

static bool newer_than_binary(struct binary *binary, const struct stat *source)
{
	const char *path = binary_status(binary).path;
	struct stat built;
	return path && stat(path, &built) == 0 && source->st_mtime > built.st_mtime;
}

/* `root` is a folder that the user has named, or NULL. */
static struct error *read_source(struct srcfile_texts *texts, const char *root, const char *path,
				 struct buffer *out)
{
	SCOPED(close_fd) int fd = -1;
	TRY(srcfile_trust_check(texts->binary, root, path));
	TRY(file_open_regular(path, &fd));
	struct stat status;
	if (fstat(fd, &status) != 0 || status.st_size > LARGEST_FILE)
		return error_new(ERR_FORMAT, "%s is too large", path);
	if (newer_than_binary(texts->binary, &status))
		notes_add(texts->notes,
			  "%s is newer than %s, so its lines may not be those that ran", path,
			  binary_path(texts->binary));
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
