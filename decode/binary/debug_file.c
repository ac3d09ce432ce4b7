#include "decode/binary/debug_file.h"

#include <elfutils/libdwelf.h>
#include <sys/stat.h>
#include <zlib.h>

#include "base/file.h"
#include "decode/elf/elf_plt.h"
#include "decode/elf/elf_symbols.h"
#include "decode/elf/minidebug.h"

struct debug_lookup {
	const char *build_id; /* "" leaves the checksum to decide */
	GElf_Word checksum;
	enum debug_content content;
	struct elf_file *out;
};

bool debug_file_has(const struct elf_file *file, enum debug_content content)
{
	GElf_Shdr header;
	if (content == DEBUG_SYMBOLS)
		return elf_file_section(file, ".symtab", &header);
	if (content == DEBUG_FRAMES)
		return elf_file_section(file, ".debug_frame", &header) ||
		       elf_file_section(file, ".zdebug_frame", &header);
	return elf_file_section(file, ".debug_info", &header) ||
	       elf_file_section(file, ".zdebug_info", &header);
}

static bool has_checksum(int fd, uint32_t expected)
{
	/* Anyone can make a terabyte of holes, which would take hours to sum. */
	struct stat file;
	if (fstat(fd, &file) < 0 || file.st_size / 512 > 64 * file.st_blocks + (1 << 17))
		return false;
	SCOPED(buffer_deinit) struct buffer block = { 0 };
	uLong sum = 0;
	for (uint64_t at = 0; at < (uint64_t)file.st_size; at += block.len) {
		error_free(file_read_at(fd, at, 1 << 20, &block));
		if (!block.len)
			return false;
		sum = crc32(sum, block.data, block.len);
	}
	return sum == expected;
}

static bool keep_if_useful(const struct debug_lookup *lookup)
{
	if (lookup->out->elf && !debug_file_has(lookup->out, lookup->content))
		elf_file_close(lookup->out);
	return lookup->out->elf;
}

static bool try_path(const struct debug_lookup *lookup, const char *folder, const char *below,
		     const char *name)
{
	SCOPED(free_ptr) char *path = xasprintf("%s%s/%s", folder, below, name);
	if (*lookup->build_id)
		return locate_build(lookup->out, lookup->build_id, "%s", path) &&
		       keep_if_useful(lookup);
	error_free(elf_file_open(path, lookup->out));
	if (keep_if_useful(lookup) && !has_checksum(lookup->out->fd, lookup->checksum))
		elf_file_close(lookup->out);
	return lookup->out->elf;
}

static bool try_folder(const struct debug_lookup *lookup, const char *folder, const char *name)
{
	return try_path(lookup, folder, "", name) || try_path(lookup, folder, "/.debug", name);
}

static char *folder_of(const char *path)
{
	const char *slash = strrchr(path, '/');
	return slash ? xasprintf("%.*s", (int)(slash - path), path) : xstrdup(".");
}

static bool follow_link(const struct debug_lookup *lookup, const struct wanted *wanted,
			const struct elf_file *binary, const char *name)
{
	const char *root = search_root(wanted->search);
	SCOPED(free_ptr) char *recorded = folder_of(wanted->path);
	SCOPED(free_ptr) char *rooted = xasprintf("%s%s", root, recorded);
	SCOPED(free_ptr) char *global = xasprintf("%s/usr/lib/debug", root);
	SCOPED(free_ptr) char *found = binary->path ? folder_of(binary->path) : NULL;
	if (try_folder(lookup, rooted, name) || try_path(lookup, global, recorded, name))
		return true;
	if (found && !str_eq(found, rooted) && try_folder(lookup, found, name))
		return true;
	return wanted->recording->folder && try_folder(lookup, wanted->recording->folder, name);
}

bool debug_file_open(const struct wanted *wanted, const struct elf_file *binary,
		     enum debug_content content, struct elf_file *out)
{
	struct debug_lookup lookup = { .build_id = binary->elf ? binary->build_id.text
							       : wanted->build_id,
				       .content = content,
				       .out = out };
	/* perf's cache may have the binary as it was before it was stripped. */
	static const enum locate_part parts[] = { LOCATE_DEBUG, LOCATE_BINARY };
	for (size_t i = 0; i < ARRAY_LEN(parts); i++)
		if (locate_by_build_id(wanted->search, lookup.build_id, parts[i], out) &&
		    keep_if_useful(&lookup))
			return true;
	const char *link =
		binary->elf ? dwelf_elf_gnu_debuglink(binary->elf, &lookup.checksum) : NULL;
	if (link)
		return follow_link(&lookup, wanted, binary, link);
	SCOPED(free_ptr) char *usual = xasprintf("%s.debug", path_base(wanted->path));
	return *lookup.build_id && follow_link(&lookup, wanted, binary, usual);
}

bool debug_file_open_shared(const struct binary_search *search, const struct elf_file *file,
			    const char *name, const char *build_id, struct elf_file *out)
{
	if (*name == '/' && locate_build(out, build_id, "%s%s", search_root(search), name))
		return true;
	/* A relative name starts from the file itself, not from a link to it. */
	SCOPED(free_ptr) char *real = file->path ? realpath(file->path, NULL) : NULL;
	SCOPED(free_ptr) char *folder = folder_of(real ? real : "");
	return locate_build(out, build_id, "%s/%s", folder,
			    *name == '/' ? path_base(name) : name) ||
	       locate_by_build_id(search, build_id, LOCATE_DEBUG, out) ||
	       (*name == '/' && locate_build(out, build_id, "%s", name));
}

void debug_file_read_symbols(const struct wanted *wanted, const struct elf_file *binary,
			     struct notes *notes, struct symtab *table)
{
	/* A binary that has lost its DWARF may have lost its local symbols too. */
	bool whole = binary->elf && debug_file_has(binary, DEBUG_SYMBOLS) &&
		     debug_file_has(binary, DEBUG_DWARF);
	SCOPED(elf_file_close) struct elf_file debug = { 0 };
	if (!whole && debug_file_open(wanted, binary, DEBUG_SYMBOLS, &debug))
		elf_read_symbols(&debug, binary->elf ? binary : &debug, table);
	if (!binary->elf)
		return;
	elf_read_symbols(binary, binary, table);
	struct error *err = whole || debug.elf ? NULL : minidebug_read_symbols(binary, table);
	if (err)
		notes_add(notes, "%s", err->message);
	error_free(err);
	elf_read_plt(binary, table);
}

/* objcopy leaves a segment its addresses, but not its place in the file. The mapping tells that, if
 * it has just the segment's size. */
static bool restore_offset(struct segment *segment, const struct mapping *code)
{
	for (uint64_t page = SMALLEST_PAGE; page <= LARGEST_PAGE; page *= 4) {
		uint64_t lead = segment->vaddr & (page - 1);
		if (code->size != ((lead + segment->memory_size + page - 1) & -page))
			continue;
		segment->offset = code->offset + lead;
		segment->file_size = segment->memory_size;
		return true;
	}
	return false;
}

void debug_file_read_segments(const struct wanted *wanted, const struct mapping *code,
			      struct segments *segments)
{
	SCOPED(elf_file_close) struct elf_file debug = { 0 };
	if (!debug_file_open(wanted, &(struct elf_file){ 0 }, DEBUG_SYMBOLS, &debug))
		return;
	elf_read_segments(&debug, segments);
	size_t code_segments = 0, usable = 0;
	vec_for_each(segment, &segments->list) {
		if (!(segment->flags & PF_X))
			continue;
		code_segments++;
		usable +=
			segment->file_size == segment->memory_size || restore_offset(segment, code);
	}
	if (code_segments != 1 || !usable) {
		vec_deinit(&segments->list);
		*segments = (struct segments){ 0 };
	}
}
