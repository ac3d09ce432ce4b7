/* One binary: its symbols, DWARF and bytes, each read when first asked for. */
#include "base/file.h"
#include "decode/binary/binary_private.h"
#include "decode/binary/debug_file.h"
#include "decode/binary/frame_table.h"
#include "decode/binary/vdso.h"

/* A failure is that of the first path. */
struct error *binary_open_file(const struct binary *binary, struct elf_file *file)
{
	if (binary_is_vdso(binary))
		return vdso_open(&binary->file, file);
	struct wanted wanted = binary->file;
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

static void run_loaders(struct binary *binary)
{
	struct error *first = NULL;
	vec_for_each(loader, &binary->loaders) {
		struct error *err = loader->load(loader->context, &binary->symtab);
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
	run_loaders(binary);
	if (binary->needs_file) {
		SCOPED(elf_file_close) struct elf_file file = { 0 };
		struct error *err = binary_open_file(binary, &file);
		/* Without its segments, a debug file's addresses cannot be told from offsets. */
		if (!err || binary->segments.list.len)
			debug_file_read_symbols(&binary->file, &file, binary->set->notes,
						&binary->symtab);
		if (err && (binary->saved_by || !binary->segments.list.len))
			missing_update(&binary->set->missing,
				       err->code == ERR_FORMAT ? MISSING_BUILD : MISSING_FILE,
				       binary, err->message, 0);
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

void binary_unload(struct binary *binary)
{
	frame_table_destroy(binary->frames);
	binary->frames = NULL;
	if (binary->has_saved_symbols || binary->loaders.len)
		return;
	symtab_deinit(&binary->symtab);
	binary->symtab = (struct symtab){ 0 };
	vec_deinit(&binary->unwound);
	binary->loaded = binary->unwind_sought = false;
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
	return debug_file_open(&binary->file, file, DEBUG_DWARF, separate) ? separate : NULL;
}

static struct error *open_debug_info(struct binary *binary)
{
	SCOPED(elf_file_close) struct elf_file file = { 0 };
	SCOPED(elf_file_close) struct elf_file separate = { 0 };
	struct error *err = binary_open_file(binary, &file);
	const struct elf_file *found = find_dwarf(binary, &file, &separate);
	if (!found)
		return err ? err : error_new(ERR_FORMAT, "%s has no DWARF", file.path);
	error_free(err);
	return debug_info_create(found, &binary->set->search, &binary->debug_info);
}

struct debug_info *binary_debug_info(struct binary *binary)
{
	/* Without segments, sites do not have the binary's own addresses. */
	if (binary->kind != BINARY_FILE || !binary->segments.list.len)
		return NULL;
	pthread_mutex_lock(&binary->lock);
	struct error *err = binary->dwarf_sought ? NULL : open_debug_info(binary);
	binary->dwarf_sought = true;
	pthread_mutex_unlock(&binary->lock);
	if (err)
		missing_update(&binary->set->missing, MISSING_DWARF, binary, err->message, 0);
	error_free(err);
	return binary->debug_info;
}

void binary_count_unexplained(struct binary *binary, uint64_t samples)
{
	missing_update(&binary->set->missing, MISSING_DWARF, binary, NULL, samples);
}

static void examine(struct binary *binary)
{
	struct binary_status *status = &binary->status;
	bool saved = binary->saved_by || binary->has_saved_symbols;
	if (!binary->needs_file && !binary->saved_by) {
		status->state = saved ? BINARY_SAVED : BINARY_UNUSED;
		return;
	}
	SCOPED(elf_file_close) struct elf_file file = { 0 };
	struct error *err = binary_open_file(binary, &file);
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
	} else if (err && dwarf && binary->segments.list.len) {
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
	return &binary->file.recording->machine;
}

bool binary_read(struct binary *binary, uint64_t vaddr, size_t size, struct buffer *out)
{
	out->len = 0;
	uint64_t offset = vaddr;
	if (!binary_is_vdso(binary) && !segments_offset(&binary->segments, vaddr, size, &offset))
		return !size;
	struct binary_set *set = binary->set;
	struct error *err = NULL;
	pthread_mutex_lock(&set->reading.lock);
	if (set->reading.binary != binary || !set->reading.file.elf) {
		elf_file_close(&set->reading.file);
		set->reading.binary = binary;
		err = binary_open_file(binary, &set->reading.file);
	}
	if (err && !binary->needs_file)
		notes_add(set->notes, "no instructions: %s", err->message);
	error_free(err ?: file_read_at(set->reading.file.fd, offset, size, out));
	pthread_mutex_unlock(&set->reading.lock);
	return out->len == size;
}

uint32_t binary_id(const struct binary *binary)
{
	return binary->id;
}

const char *binary_path(const struct binary *binary)
{
	return binary->file.path;
}

const char *binary_build_id(const struct binary *binary)
{
	return binary->file.build_id;
}

enum binary_kind binary_kind(const struct binary *binary)
{
	return binary->kind;
}

const struct segments *binary_segments(const struct binary *binary)
{
	return &binary->segments;
}
