#include "decode/symbol/binary.h"

#include <pthread.h>

#include "base/file.h"
#include "decode/symbol/absences.h"
#include "decode/symbol/debug_file.h"
#include "decode/symbol/debug_info.h"
#include "decode/symbol/elf_symbols.h"
#include "decode/symbol/locate.h"
#include "decode/symbol/supplier.h"

struct binary {
	struct binary_set *set;
	uint32_t id;
	enum binary_kind kind;
	const char *path, *build_id;
	str_vec other_paths; /* where else files with its build ID were mapped from */

	const struct origin *origin; /* of the first trace that mentions it */
	struct footprint *footprint; /* in that trace, if it ran it without a build ID */

	size_t saved_by; /* the last trace that saved its segments, counting from 1 */
	bool needs_file; /* a trace ran it and did not save it */
	struct layout layout;
	VEC(struct supplier *) suppliers;

	pthread_mutex_t lock; /* for what follows, until `loaded` */
	bool loaded;
	struct symtab symtab;
	bool examined, dwarf_sought;
	struct debug_info *debug_info;
	struct binary_status status;
	struct arena texts; /* of the status */
};

/* A path that the current trace ran without a build ID. */
struct unproven {
	struct footprint footprint;
	const char *identity; /* the file that it was matched with, or why there is none */
};

struct binary_set {
	struct binary_search search;
	struct notes *notes;
	VEC(struct binary *) binaries;
	struct strset keys; /* by ID */
	struct strset strings;
	struct buffer key;
	size_t traces;
	struct arena arena;
	const struct origin *origin; /* of the current trace */
	struct strset unproven_paths;
	VEC(struct unproven) unproven; /* by the path's ID */
	struct absences absences;
};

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
	if (search)
		set->search = *search;
	const char **paths[] = { &set->search.symfs, &set->search.buildid_dir, &set->search.vmlinux,
				 &set->search.kallsyms };
	for (size_t i = 0; i < ARRAY_LEN(paths); i++)
		if (*paths[i])
			*paths[i] = strset_keep(&set->strings, *paths[i]);
	absences_init(&set->absences, notes);
	set->notes = notes;
	return set;
}

void binary_set_destroy(struct binary_set *set)
{
	if (!set)
		return;
	vec_for_each(item, &set->binaries) {
		struct binary *binary = *item;
		vec_for_each(supplier, &binary->suppliers)
			(*supplier)->destroy(*supplier);
		vec_deinit(&binary->suppliers);
		vec_deinit(&binary->other_paths);
		vec_deinit(&binary->layout.segments);
		symtab_deinit(&binary->symtab);
		debug_info_destroy(binary->debug_info);
		arena_deinit(&binary->texts);
		pthread_mutex_destroy(&binary->lock);
		free(binary);
	}
	vec_deinit(&set->binaries);
	strset_deinit(&set->keys);
	strset_deinit(&set->strings);
	buffer_deinit(&set->key);
	arena_deinit(&set->arena);
	strset_deinit(&set->unproven_paths);
	vec_deinit(&set->unproven);
	absences_deinit(&set->absences);
	free(set);
}

/* Returns whether the path is new. */
static bool add_path(struct binary *binary, const char *path)
{
	enum { MAX_OTHER_PATHS = 16 };
	if (str_eq(binary->path, path) || binary->other_paths.len == MAX_OTHER_PATHS)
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

static struct binary *intern(struct binary_set *set, const char *path, const char *build_id,
			     bool saved)
{
	enum binary_kind kind = classify(&path);
	if (!is_build_id(build_id))
		build_id = "";
	size_t id = id_for(set, path, build_id, saved);
	if (id < set->binaries.len)
		return set->binaries.at[id];

	struct binary *binary = xmalloc(sizeof(*binary));
	*binary = (struct binary){ .set = set,
				   .id = id,
				   .kind = kind,
				   .origin = set->origin,
				   .path = strset_keep(&set->strings, path),
				   .build_id = strset_keep(&set->strings, build_id) };
	const struct unproven *unproven = *build_id ? NULL : find_unproven(set, path);
	if (unproven) {
		binary->footprint = arena_alloc(&set->arena, sizeof(*binary->footprint));
		*binary->footprint = unproven->footprint;
	}
	pthread_mutex_init(&binary->lock, NULL);
	vec_push(&set->binaries, binary);
	return binary;
}

static struct wanted wanted_for(const struct binary *binary)
{
	return (struct wanted){ &binary->set->search, binary->origin, binary->path,
				binary->build_id, binary->footprint };
}

/* A failure is that of the first path. */
static struct error *open_file(const struct binary *binary, struct elf_file *file)
{
	struct wanted wanted = wanted_for(binary);
	struct error *err = locate_binary(&wanted, file);
	for (size_t i = 0; !file->elf && i < binary->other_paths.len; i++) {
		wanted.path = binary->other_paths.at[i];
		error_free(locate_binary(&wanted, file));
	}
	if (!file->elf)
		return err;
	error_free(err);
	return NULL;
}

static void match_unproven(struct binary_set *set, const struct sideband *sideband)
{
	strset_deinit(&set->unproven_paths);
	set->unproven_paths = (struct strset){ 0 };
	set->unproven.len = 0;
	vec_for_each(mapping, &sideband->mappings) {
		if (!(mapping->flags & MAPPING_EXEC) || mapping->flags & MAPPING_KERNEL ||
		    is_build_id(mapping->build_id) || !can_be_opened(mapping->path))
			continue;
		size_t id = strset_id(&set->unproven_paths, mapping->path, strlen(mapping->path));
		if (id == set->unproven.len)
			vec_push(&set->unproven, (struct unproven){ 0 });
		footprint_add(&set->unproven.at[id].footprint, mapping);
	}
	for (size_t id = 0; id < set->unproven.len; id++) {
		struct unproven *unproven = &set->unproven.at[id];
		struct wanted wanted = { &set->search, set->origin,
					 set->unproven_paths.strings.at[id], "",
					 &unproven->footprint };
		SCOPED(elf_file_close) struct elf_file file = { 0 };
		struct error *err = locate_binary(&wanted, &file);
		unproven->identity = strset_keep(&set->strings, err ? err->message : file.path);
		error_free(err);
	}
}

void binary_set_add_saved(struct binary_set *set, const struct sideband *sideband)
{
	set->traces++;
	struct origin *origin = arena_alloc(&set->arena, sizeof(*origin));
	*origin = origin_of(sideband, &set->strings);
	set->origin = origin;
	match_unproven(set, sideband);

	vec_for_each(row, &sideband->segments) {
		struct binary *binary = intern(set, row->path, row->build_id, true);
		if (binary->saved_by != set->traces) {
			vec_deinit(&binary->layout.segments);
			binary->layout = (struct layout){ 0 };
			binary->saved_by = set->traces;
		}
		layout_add(&binary->layout,
			   (struct segment){ row->offset, row->vaddr, row->file_size,
					     row->memory_size, row->flags });
	}
	vec_for_each(row, &sideband->symbols) {
		struct binary *binary = intern(set, row->path, row->build_id, true);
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
	    !can_be_opened(binary->path) || binary->saved_by == set->traces)
		return binary;

	bool new_path = mapping->path && add_path(binary, mapping->path);
	if ((new_path || !binary->needs_file) && !binary->layout.segments.len) {
		/* A failure matters only if a sample falls here, and is noted then. */
		SCOPED(elf_file_close) struct elf_file file = { 0 };
		struct wanted wanted = wanted_for(binary);
		error_free(open_file(binary, &file));
		if (file.elf)
			elf_read_layout(&file, &binary->layout);
		else
			debug_file_read_layout(&wanted, mapping, &binary->layout);
	}
	binary->needs_file = true;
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

void binary_supply(struct binary *binary, struct supplier *supplier)
{
	vec_push(&binary->suppliers, supplier);
}

static void ask_suppliers(struct binary *binary)
{
	struct error *first = NULL;
	vec_for_each(supplier, &binary->suppliers) {
		struct error *err = (*supplier)->load(*supplier, &binary->symtab);
		if (!err) {
			error_free(first);
			return;
		}
		first = error_first(first, err);
	}
	if (first)
		notes_add(binary->set->notes, "no symbols: %s", first->message);
	error_free(first);
}

static void load_symbols(struct binary *binary)
{
	ask_suppliers(binary);
	if (binary->needs_file) {
		SCOPED(elf_file_close) struct elf_file file = { 0 };
		struct error *err = open_file(binary, &file);
		struct wanted wanted = wanted_for(binary);
		/* Without its segments, a debug file's addresses cannot be told from offsets. */
		if (!err || binary->layout.segments.len)
			debug_file_read_symbols(&wanted, &file, binary->set->notes,
						&binary->symtab);
		if (err && (binary->saved_by || !binary->layout.segments.len))
			absences_add(&binary->set->absences,
				     err->code == ERR_FORMAT ? ABSENT_BUILD : ABSENT_FILE, binary,
				     err->message);
		error_free(err);
	}
	symtab_index(&binary->symtab);
}

const struct symtab *binary_symtab(struct binary *binary)
{
	if (!__atomic_load_n(&binary->loaded, __ATOMIC_ACQUIRE)) {
		pthread_mutex_lock(&binary->lock);
		if (!binary->loaded) {
			load_symbols(binary);
			__atomic_store_n(&binary->loaded, true, __ATOMIC_RELEASE);
		}
		pthread_mutex_unlock(&binary->lock);
	}
	return &binary->symtab;
}

const struct symbol *binary_symbol(struct binary *binary, uint32_t index)
{
	return &binary_symtab(binary)->symbols.at[index];
}

/* `file` is closed if the binary is not to be had. Gives it, `separate` or NULL. */
static const struct elf_file *find_dwarf(const struct binary *binary, const struct elf_file *file,
					 struct elf_file *separate)
{
	if (file->elf && debug_file_has(file, DEBUG_DWARF))
		return file;
	struct wanted wanted = wanted_for(binary);
	return debug_file_open(&wanted, file, DEBUG_DWARF, separate) ? separate : NULL;
}

static struct error *open_debug_info(struct binary *binary)
{
	SCOPED(elf_file_close) struct elf_file file = { 0 };
	SCOPED(elf_file_close) struct elf_file separate = { 0 };
	struct error *err = open_file(binary, &file);
	const struct elf_file *found = find_dwarf(binary, &file, &separate);
	if (!found)
		return err ? err : error_new(ERR_FORMAT, "%s has no DWARF", file.path);
	error_free(err);
	return debug_info_create(found, &binary->set->search, &binary->debug_info);
}

struct debug_info *binary_debug_info(struct binary *binary)
{
	/* Without segments, sites do not have the binary's own addresses. */
	if (binary->kind != BINARY_FILE || !binary->layout.segments.len)
		return NULL;
	pthread_mutex_lock(&binary->lock);
	struct error *err = binary->dwarf_sought ? NULL : open_debug_info(binary);
	binary->dwarf_sought = true;
	pthread_mutex_unlock(&binary->lock);
	if (err)
		absences_add(&binary->set->absences, ABSENT_DWARF, binary, err->message);
	error_free(err);
	return binary->debug_info;
}

static void examine(struct binary *binary)
{
	struct binary_status *status = &binary->status;
	bool saved = binary->saved_by || binary->symtab.symbols.len;
	if (!binary->needs_file && !binary->saved_by) {
		status->state = saved ? BINARY_SAVED : BINARY_UNUSED;
		return;
	}
	SCOPED(elf_file_close) struct elf_file file = { 0 };
	struct error *err = open_file(binary, &file);
	if (err) {
		status->state = err->code == ERR_FORMAT ? BINARY_CHANGED : BINARY_MISSING;
		status->problem = arena_strdup(&binary->texts, err->message);
	} else {
		status->state = BINARY_FOUND;
		status->path = arena_strdup(&binary->texts, file.path);
	}
	SCOPED(elf_file_close) struct elf_file separate = { 0 };
	const struct elf_file *dwarf = find_dwarf(binary, &file, &separate);
	if (dwarf)
		status->dwarf_path = arena_strdup(&binary->texts, dwarf->path);
	if (!binary->needs_file) {
		status->state = BINARY_SAVED;
	} else if (err && dwarf && binary->layout.segments.len) {
		status->state = BINARY_FOUND; /* its debug file stands in for it */
		status->path = status->dwarf_path;
		status->problem = NULL;
	}
	error_free(err);
}

struct binary_status binary_status(struct binary *binary)
{
	pthread_mutex_lock(&binary->lock);
	if (!binary->examined)
		examine(binary);
	binary->examined = true;
	pthread_mutex_unlock(&binary->lock);
	return binary->status;
}

const struct machine *binary_machine(const struct binary *binary)
{
	return &binary->origin->machine;
}

bool binary_read(struct binary *binary, uint64_t vaddr, size_t size, struct buffer *out)
{
	out->len = 0;
	vec_for_each(segment, &binary->layout.segments) {
		if (vaddr - segment->vaddr >= segment->file_size ||
		    size > segment->file_size - (vaddr - segment->vaddr))
			continue;
		SCOPED(elf_file_close) struct elf_file file = { 0 };
		struct error *err = open_file(binary, &file);
		if (err && !binary->needs_file)
			notes_add(binary->set->notes, "no instructions: %s", err->message);
		if (!err)
			err = file_read_at(file.fd, segment->offset + vaddr - segment->vaddr, size,
					   out);
		error_free(err);
		break;
	}
	return out->len == size;
}

size_t binary_set_count(const struct binary_set *set)
{
	return set->binaries.len;
}

struct binary *binary_set_get(const struct binary_set *set, uint32_t id)
{
	return set->binaries.at[id];
}

uint32_t binary_id(const struct binary *binary)
{
	return binary->id;
}

const char *binary_path(const struct binary *binary)
{
	return binary->path;
}

const char *binary_build_id(const struct binary *binary)
{
	return binary->build_id;
}

enum binary_kind binary_kind(const struct binary *binary)
{
	return binary->kind;
}

const struct layout *binary_layout(const struct binary *binary)
{
	return &binary->layout;
}
