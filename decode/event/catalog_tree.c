#include "decode/event/catalog_tree.h"

#include <dirent.h>
#include <errno.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/parse.h"
#include "fmt/text_file.h"

/* How far below --catalog a mapfile.csv may lie, and a file below its mapfile.csv. */
enum { ARCH_DEPTH = 3, FILE_DEPTH = 4 };

static bool is_below(const char *path, const char *directory)
{
	return str_starts(path, directory) && path[strlen(directory)] == '/';
}

bool catalog_file_is_in(const struct catalog_file *file, const char *directory)
{
	return is_below(file->path, directory) && !strchr(file->path + strlen(directory) + 1, '/');
}

bool catalog_folder_holds(const struct catalog_folder *folder, const struct catalog_file *file)
{
	return is_below(file->path, folder->path) &&
	       !strstr(file->path + strlen(folder->path), "/sys/");
}

struct error *catalog_file_read(const struct catalog_file *file, struct buffer *out)
{
	out->len = 0;
	if (!file->text)
		return text_file_read(file->path, out);
	buffer_puts(out, file->text);
	return NULL;
}

static const char *parent_of(const char *path, struct arena *arena)
{
	const char *slash = strrchr(path, '/');
	return arena_strndup(arena, path, slash ? slash - path : 0);
}

static bool is_json(const char *path)
{
	return !strcasecmp(strrchr(path, '.') ?: "", ".json");
}

static str_vec list_paths(const char *directory, struct arena *arena)
{
	str_vec paths = { 0 };
	struct dirent **entries = NULL;
	int count = scandir(directory, &entries, NULL, alphasort);
	for (int i = 0; i < count; i++) {
		if (entries[i]->d_name[0] != '.')
			vec_push(&paths,
				 arena_printf(arena, "%s/%s", directory, entries[i]->d_name));
		free(entries[i]);
	}
	free((void *)entries);
	return paths;
}

static void find_files(struct catalog_tree *tree, const char *directory, unsigned depth)
{
	SCOPED(str_vec_deinit) str_vec paths = list_paths(directory, &tree->arena);
	vec_for_each(path, &paths)
		if (is_json(*path))
			vec_push(&tree->files, (struct catalog_file){ .path = *path });
		else if (depth)
			find_files(tree, *path, depth - 1);
}

static void find_arches(const char *directory, unsigned depth, struct arena *arena, str_vec *arches)
{
	if (file_exists("%s/mapfile.csv", directory)) {
		vec_push(arches, directory);
	} else if (depth) {
		SCOPED(str_vec_deinit) str_vec paths = list_paths(directory, arena);
		vec_for_each(path, &paths)
			find_arches(*path, depth - 1, arena, arches);
	}
}

/* A mapfile.csv may name models that a partial copy lacks. */
static bool add_folder(struct catalog_tree *tree, struct catalog_folder folder)
{
	vec_for_each(known, &tree->folders)
		if (str_eq(known->path, folder.path))
			return true;
	vec_for_each(file, &tree->files) {
		if (catalog_folder_holds(&folder, file)) {
			folder.builtin = file->text != NULL;
			vec_push(&tree->folders, folder);
			return true;
		}
	}
	return false;
}

static void add_system_folders(struct catalog_tree *tree, const char *arch)
{
	vec_for_each(file, &tree->files) {
		const char *base = path_base(file->path);
		if (is_below(file->path, arch) && base - file->path >= 5 &&
		    str_starts(base - 5, "/sys/"))
			add_folder(tree, (struct catalog_folder){
						 .path = parent_of(file->path, &tree->arena),
						 .arch = arch });
	}
}

/* The columns are the pattern, a version, the directory and a type. A title has fewer, and a
 * heading names no directory. */
static struct error *read_mapfile(struct catalog_tree *tree, const struct catalog_file *mapfile)
{
	struct arena *arena = &tree->arena;
	const char *arch = parent_of(mapfile->path, arena);
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	TRY(catalog_file_read(mapfile, &text));
	SCOPED(str_vec_deinit) str_vec lines = { 0 };
	parse_split(buffer_str(&text), "\n", arena, &lines);
	vec_for_each(line, &lines) {
		SCOPED(str_vec_deinit) str_vec cells = { 0 };
		parse_split(*line, ",;\t\"", arena, &cells);
		if (**line == '#' || cells.len < 3)
			continue;
		struct catalog_folder folder = {
			.model = path_base(cells.at[2]),
			.path = arena_printf(arena, "%s/%s", arch, cells.at[2]),
			.arch = arch,
		};
		add_folder(tree, folder);
		vec_push(&tree->rows, (struct catalog_row){ cells.at[0], folder.model });
	}
	add_system_folders(tree, arch);
	return NULL;
}

/* What Linux defines for every CPU lies beside the architectures, and no mapfile.csv names it. It
 * comes before their folders, so that a model's own definitions replace it. */
static void add_common_folder(struct catalog_tree *tree, const char *arch)
{
	SCOPED(free_ptr) char *beside = xasprintf("%s/../common/common", arch);
	SCOPED(free_ptr) char *real = realpath(beside, NULL);
	if (!real || tree->has_common)
		return;
	const char *path = arena_strdup(&tree->arena, real);
	find_files(tree, path, 0);
	tree->has_common = add_folder(tree, (struct catalog_folder){ .path = path, .arch = path });
}

static struct error *read_arch(struct catalog_tree *tree, const char *arch)
{
	add_common_folder(tree, arch);
	return read_mapfile(tree,
			    &(struct catalog_file){
				    .path = arena_printf(&tree->arena, "%s/mapfile.csv", arch) });
}

/* A directory below an architecture's, or a copy of one that stands alone. */
static struct error *open_part(struct catalog_tree *tree, const char *given)
{
	SCOPED(free_ptr) char *real = realpath(given, NULL);
	const char *directory = arena_strdup(&tree->arena, real ?: given), *arch = directory;
	if (str_eq(path_base(directory), "common")) {
		add_common_folder(tree, str_ends(directory, "/common/common")
						? parent_of(directory, &tree->arena)
						: directory);
		if (tree->has_common)
			return NULL;
	}
	for (unsigned i = 0; i < ARCH_DEPTH && !file_exists("%s/mapfile.csv", arch); i++)
		arch = parent_of(arch, &tree->arena);
	size_t first = tree->files.len;
	bool mapped = file_exists("%s/mapfile.csv", arch);
	find_files(tree, directory, 2);
	bool is_model = false;
	for (size_t i = first; i < tree->files.len; i++)
		is_model |= catalog_file_is_in(&tree->files.at[i], directory);
	if (mapped) {
		find_files(tree, arch, 0);
		TRY(read_arch(tree, arch));
	} else {
		arch = parent_of(directory, &tree->arena);
		add_system_folders(tree, arch);
		arch = BUILTIN_ROOT;
	}
	if (is_model && !str_eq(path_base(directory), "sys")) {
		tree->only_model = path_base(directory);
		add_folder(tree,
			   (struct catalog_folder){ tree->only_model, directory, .arch = arch });
	}
	return NULL;
}

static struct error *open_directory(struct catalog_tree *tree, const char *directory)
{
	struct stat status;
	if (stat(directory, &status) != 0)
		return error_system(errno, "%s", directory);
	if (!S_ISDIR(status.st_mode))
		return error_new(ERR_FORMAT,
				 "%s is not a directory: unpack an archive first, and "
				 "give one JSON file with --metrics",
				 directory);
	static const char *const shortcuts[] = { "tools/perf/pmu-events", "perf/pmu-events" };
	for (size_t i = 0; i < ARRAY_LEN(shortcuts); i++)
		if (file_exists("%s/%s", directory, shortcuts[i]))
			directory = arena_printf(&tree->arena, "%s/%s", directory, shortcuts[i]);

	size_t before = tree->folders.len;
	SCOPED(str_vec_deinit) str_vec arches = { 0 };
	find_arches(directory, ARCH_DEPTH, &tree->arena, &arches);
	vec_for_each(arch, &arches) {
		find_files(tree, *arch, FILE_DEPTH);
		TRY(read_arch(tree, *arch));
	}
	if (!arches.len)
		TRY(open_part(tree, directory));
	if (tree->folders.len == before)
		return error_new(ERR_FORMAT,
				 "%s holds no catalogue: expected a mapfile.csv with the "
				 "directories that it names, or one model's JSON files",
				 directory);
	return NULL;
}

struct error *catalog_tree_open(const char *directory, struct catalog_tree *tree)
{
	struct catalog_file mapfile = { .path = BUILTIN_ROOT "/mapfile.csv" };
	for (const struct catalog_file *file = builtin_catalog; file->path; file++) {
		const char *path = arena_printf(&tree->arena, BUILTIN_ROOT "/%s", file->path);
		if (is_json(path))
			vec_push(&tree->files, (struct catalog_file){ path, file->text });
		else
			mapfile.text = file->text;
	}
	add_folder(tree, (struct catalog_folder){ .path = CATALOG_PORTABLE, .arch = BUILTIN_ROOT });
	if (directory)
		TRY(error_wrap(open_directory(tree, directory), "--catalog"));
	return read_mapfile(tree, &mapfile);
}

void catalog_tree_deinit(struct catalog_tree *tree)
{
	vec_deinit(&tree->files);
	vec_deinit(&tree->folders);
	vec_deinit(&tree->rows);
	arena_deinit(&tree->arena);
}
