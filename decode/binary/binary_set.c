/* The set of binaries: which of the traces' mappings mean the same one. */
#include "decode/binary/binary_private.h"
#include "decode/binary/debug_file.h"
#include "decode/binary/frame_table.h"
#include "decode/elf/elf_symbols.h"

/* Names that stand for no file. The first row whose prefix matches counts. */
static const struct {
	const char *prefix;
	enum binary_kind kind;
	const char *name; /* NULL keeps the recorded one */
} special_names[] = {
	{ "//anon", BINARY_ANONYMOUS, "anon" },
	{ "/anon_hugepage", BINARY_ANONYMOUS, "anon" },
	{ "/dev/zero", BINARY_ANONYMOUS, "anon" },
	{ "[heap]", BINARY_ANONYMOUS, NULL },
	{ JAVA_HEAP, BINARY_ANONYMOUS, NULL },
	{ V8_HEAP, BINARY_ANONYMOUS, NULL },
	{ GO_HEAP, BINARY_ANONYMOUS, NULL },
	{ "[anon:", BINARY_ANONYMOUS, NULL },
	{ "[stack", BINARY_SPECIAL, "[stack]" },
	{ "[kernel.kallsyms]", BINARY_KERNEL, "[kernel.kallsyms]" },
	{ "//", BINARY_SPECIAL, NULL }, /* "//toolong", "//enomem" */
};

static enum binary_kind classify(const char **path)
{
	if (!*path || !**path)
		*path = "//anon";
	for (size_t i = 0; i < ARRAY_LEN(special_names); i++) {
		if (!str_starts(*path, special_names[i].prefix))
			continue;
		if (special_names[i].name)
			*path = special_names[i].name;
		return special_names[i].kind;
	}
	return **path == '/' ? BINARY_FILE : BINARY_SPECIAL;
}

bool binary_is_managed_heap(const struct binary *binary)
{
	const char *path = binary->file.path;
	return str_eq(path, JAVA_HEAP) || str_eq(path, V8_HEAP) || str_eq(path, GO_HEAP);
}

/* Shared memory and devices have offsets as files do, but there is nothing to open. */
static bool can_be_opened(const char *path)
{
	return classify(&path) == BINARY_FILE && !str_starts(path, "/memfd:") &&
	       !str_starts(path, "/SYSV") &&
	       (!str_starts(path, "/dev/") || str_starts(path, "/dev/shm/"));
}

struct binary_set *binary_set_create(const struct binary_search *search, struct notes *notes)
{
	struct binary_set *set = xcalloc(1, sizeof(*set));
	set->search = *search;
	missing_init(&set->missing, notes);
	set->notes = notes;
	pthread_mutex_init(&set->reading.lock, NULL);
	return set;
}

void binary_set_destroy(struct binary_set *set)
{
	if (!set)
		return;
	vec_for_each(item, &set->binaries) {
		struct binary *binary = *item;
		vec_deinit(&binary->loaders);
		vec_deinit(&binary->other_paths);
		vec_deinit(&binary->segments.list);
		vec_deinit(&binary->unwound);
		symtab_deinit(&binary->symtab);
		debug_info_destroy(binary->debug_info);
		frame_table_destroy(binary->frames);
		arena_deinit(&binary->texts);
		pthread_mutex_destroy(&binary->lock);
	}
	vec_for_each(list, &set->kernel_lists) {
		kallsyms_deinit(&(*list)->symbols);
		error_free((*list)->failure);
		pthread_mutex_destroy(&(*list)->lock);
	}
	vec_deinit(&set->kernel_lists);
	vec_deinit(&set->binaries);
	strset_deinit(&set->saved_paths);
	strset_deinit(&set->keys);
	strset_deinit(&set->strings);
	buffer_deinit(&set->key);
	arena_deinit(&set->arena);
	strset_deinit(&set->unproven_paths);
	vec_deinit(&set->unproven);
	missing_deinit(&set->missing);
	elf_file_close(&set->reading.file);
	pthread_mutex_destroy(&set->reading.lock);
	free(set);
}

/* Returns whether the path is new. */
static bool add_path(struct binary *binary, const char *path)
{
	enum { MAX_OTHER_PATHS = 16 };
	if (str_eq(binary->file.path, path) || binary->other_paths.len == MAX_OTHER_PATHS)
		return false;
	vec_for_each(other, &binary->other_paths)
		if (str_eq(*other, path))
			return false;
	vec_push(&binary->other_paths, strset_keep(&binary->set->strings, path));
	return true;
}

static struct unproven *find_unproven(const struct binary_set *set, const char *path)
{
	size_t id = strset_find(&set->unproven_paths, path);
	return id == STRSET_ABSENT ? NULL : &set->unproven.at[id];
}

static bool is_build_id(const char *text)
{
	return text && text[strspn(text, "0")];
}

/* Without a build ID, what one trace saved of a path says nothing of that path in another, and
 * traces share a path only if they were matched with the same file. */
static size_t id_for(struct binary_set *set, const char *path, const char *build_id, bool saved)
{
	struct buffer *key = &set->key;
	key->len = 0;
	if (*build_id) {
		buffer_printf(key, "build %s", build_id);
	} else {
		buffer_printf(key, "trace %zu %s", set->traces, path);
		if (!saved && strset_find(&set->keys, buffer_str(key)) == STRSET_ABSENT) {
			const struct unproven *unproven = find_unproven(set, path);
			key->len = 0;
			buffer_printf(key, "path %s\n%s", path, unproven ? unproven->identity : "");
		}
	}
	return strset_id(&set->keys, buffer_str(key), key->len);
}

/* Its key is the last in the set. */
static struct binary *add_binary(struct binary_set *set, const char *path, const char *build_id,
				 enum binary_kind kind)
{
	struct binary *binary = arena_alloc(&set->arena, sizeof(*binary));
	*binary = (struct binary){ .set = set, .id = set->binaries.len, .kind = kind };
	binary->file =
		(struct wanted){ &set->search, set->recording, strset_keep(&set->strings, path),
				 strset_keep(&set->strings, build_id), NULL };
	const struct unproven *unproven = *build_id ? NULL : find_unproven(set, path);
	if (unproven) {
		struct code_mappings *mapped = arena_alloc(&set->arena, sizeof(*mapped));
		*mapped = unproven->mapped;
		binary->file.mapped = mapped;
	}
	pthread_mutex_init(&binary->lock, NULL);
	vec_push(&set->binaries, binary);
	return binary;
}

static struct binary *intern(struct binary_set *set, const char *path, const char *build_id,
			     bool saved)
{
	enum binary_kind kind = classify(&path);
	if (!is_build_id(build_id))
		build_id = "";
	size_t id = id_for(set, path, build_id, saved);
	return id < set->binaries.len ? set->binaries.at[id]
				      : add_binary(set, path, build_id, kind);
}

struct binary *binary_set_succeed(struct binary *first)
{
	struct binary_set *set = first->set;
	SCOPED(free_ptr) char *key = xasprintf("successor %zu", set->binaries.len);
	strset_add(&set->keys, key);
	(first->successor ?: first)->outdated = true;
	return first->successor = add_binary(set, first->file.path, "", first->kind);
}

void binary_set_follow(struct binary_set *set)
{
	set->follows = true;
}

void binary_set_drop_outdated(struct binary_set *set)
{
	vec_for_each(binary, &set->binaries) {
		if (!(*binary)->outdated)
			continue;
		symtab_deinit(&(*binary)->symtab);
		(*binary)->symtab = (struct symtab){ 0 };
	}
}

static void match_unproven(struct binary_set *set, const struct sideband *sideband)
{
	strset_deinit(&set->unproven_paths);
	set->unproven.len = 0;
	vec_for_each(mapping, &sideband->mappings) {
		if (!(mapping->flags & MAPPING_EXEC) || mapping->flags & MAPPING_KERNEL ||
		    is_build_id(mapping->build_id) || !can_be_opened(mapping->path))
			continue;
		size_t id = strset_id(&set->unproven_paths, mapping->path, strlen(mapping->path));
		if (id == set->unproven.len)
			vec_push(&set->unproven, (struct unproven){ 0 });
		code_mappings_add(&set->unproven.at[id].mapped, mapping);
	}
	for (size_t id = 0; id < set->unproven.len; id++) {
		struct unproven *unproven = &set->unproven.at[id];
		struct wanted wanted = { &set->search, set->recording,
					 set->unproven_paths.strings.at[id], "",
					 &unproven->mapped };
		SCOPED(elf_file_close) struct elf_file file = { 0 };
		struct error *err = locate_binary(&wanted, &file);
		unproven->identity = strset_keep(&set->strings, err ? err->message : file.path);
		error_free(err);
	}
}

void binary_set_add_saved(struct binary_set *set, const struct sideband *sideband)
{
	if (!set->follows || !set->traces) {
		set->traces++;
		set->recording = arena_alloc(&set->arena, sizeof(*set->recording));
		set->kernel = NULL;
	}
	*set->recording = recording_of(sideband, &set->strings);
	match_unproven(set, sideband);

	vec_for_each(row, &sideband->segments) {
		struct binary *binary = intern(set, row->path, row->build_id, true);
		if (binary->saved_by != set->traces) {
			vec_deinit(&binary->segments.list);
			binary->segments = (struct segments){ 0 };
			binary->saved_by = set->traces;
		}
		segments_add(&binary->segments,
			     (struct segment){ row->offset, row->vaddr, row->file_size,
					       row->memory_size, row->flags });
	}
	strset_deinit(&set->saved_paths);
	vec_for_each(row, &sideband->symbols) {
		strset_keep(&set->saved_paths, row->path ?: "");
		struct binary *binary = intern(set, row->path, row->build_id, true);
		binary->has_saved_symbols = true;
		if (row->kind <= SYMBOL_VARIABLE && row->name && !binary->loaded)
			symtab_add(&binary->symtab, (struct symbol){ .vaddr = row->vaddr,
								     .size = row->size,
								     .name = row->name,
								     .kind = row->kind,
								     .rank = RANK_SAVED,
								     .verbatim = true });
	}
}

struct binary *binary_set_add(struct binary_set *set, const struct mapping *mapping)
{
	struct binary *binary = intern(set, mapping->path, mapping->build_id, false);
	if (mapping->flags & MAPPING_KERNEL)
		binary->kind = BINARY_KERNEL;
	if (!(mapping->flags & MAPPING_EXEC) || binary->kind != BINARY_FILE ||
	    !can_be_opened(binary->file.path) || binary->saved_by == set->traces)
		return binary;

	bool new_path = mapping->path && add_path(binary, mapping->path);
	if ((new_path || !binary->needs_file) && !binary->segments.list.len) {
		/* A failure matters only if a sample falls here, and is noted then. */
		SCOPED(elf_file_close) struct elf_file file = { 0 };
		error_free(binary_open_file(binary, &file));
		if (file.elf)
			elf_read_segments(&file, &binary->segments);
		else
			debug_file_read_segments(&binary->file, mapping, &binary->segments);
	}
	binary->needs_file = true;
	return binary;
}

static struct error *load_marker(void *binary, struct symtab *table)
{
	symtab_add(table, (struct symbol){ .size = 1, .name = binary_path(binary) });
	return NULL;
}

struct binary *binary_set_add_marker(struct binary_set *set, const char *name)
{
	struct binary *binary = intern(set, name, "", false);
	if (!binary->loaders.len)
		vec_push(&binary->loaders, (struct symbol_loader){ load_marker, binary });
	return binary;
}

struct binary *binary_set_add_private(struct binary_set *set, const char *path)
{
	return intern(set, path, "", true);
}

const struct binary_search *binary_set_search(const struct binary_set *set)
{
	return &set->search;
}

size_t binary_set_count(const struct binary_set *set)
{
	return set->binaries.len;
}

struct binary *binary_set_get(const struct binary_set *set, uint32_t id)
{
	return set->binaries.at[id];
}
