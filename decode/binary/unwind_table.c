#include "decode/binary/unwind_table.h"

#include <dwarf.h>

#include "base/cursor.h"
#include "base/file.h"
#include "decode/binary/binary_private.h"

/* .eh_frame_hdr: a version, three encodings, .eh_frame's address and a count; then for each
 * function, in order, its start and its description's address, both from the header's. */
static const uint8_t usual_header[] = { 1, DW_EH_PE_pcrel | DW_EH_PE_sdata4, DW_EH_PE_udata4,
					DW_EH_PE_datarel | DW_EH_PE_sdata4 };
enum { ENTRIES_AT = 12, ENTRY_SIZE = 8 };
/* A description: its length and its common part's place, then the function's start and size. */
enum { RANGE_AT = 8 };

struct pair {
	uint32_t first, second;
};

static bool read_pair(const struct elf_file *file, uint64_t offset, struct pair *pair)
{
	SCOPED(buffer_deinit) struct buffer bytes = { 0 };
	error_free(file_read_at(file->fd, offset, sizeof(*pair), &bytes));
	struct cursor in = cursor_le(bytes.data, bytes.len);
	pair->first = cursor_u32(&in);
	pair->second = cursor_u32(&in);
	return !in.overrun;
}

static uint64_t relative(uint64_t base, uint32_t distance)
{
	return base + (uint64_t)(int64_t)(int32_t)distance;
}

static uint32_t count_entries(const struct elf_file *file, GElf_Phdr *table)
{
	for (size_t i = 0; elf_file_program_header(file, i, table); i++) {
		struct pair head, count;
		struct cursor usual = cursor_le(usual_header, sizeof(usual_header));
		if (table->p_type == PT_GNU_EH_FRAME && read_pair(file, table->p_offset, &head) &&
		    head.first == cursor_u32(&usual) &&
		    read_pair(file, table->p_offset + sizeof(head), &count))
			return count.first;
	}
	return 0;
}

/* The last entry that starts at or before `vaddr`. */
static bool find_entry(const struct elf_file *file, const GElf_Phdr *table, uint32_t count,
		       uint64_t vaddr, uint64_t *start, uint64_t *description)
{
	uint64_t low = 0, high = count;
	while (low < high) {
		uint64_t middle = low + (high - low) / 2;
		struct pair entry;
		if (!read_pair(file, table->p_offset + ENTRIES_AT + middle * ENTRY_SIZE, &entry))
			return false;
		if (relative(table->p_vaddr, entry.first) > vaddr) {
			high = middle;
			continue;
		}
		low = middle + 1;
		*start = relative(table->p_vaddr, entry.first);
		*description = relative(table->p_vaddr, entry.second);
	}
	return low > 0;
}

/* gcc links static programs without the sorted table, which leaves a walk through .eh_frame. */
static bool scan_descriptions(const struct elf_file *file, uint64_t vaddr, struct span *function)
{
	GElf_Shdr section;
	Elf_Data *data = elf_file_bytes(file, ".eh_frame", &section);
	for (struct cursor in = cursor_le(data ? data->d_buf : NULL, data ? data->d_size : 0);
	     cursor_left(&in);) {
		uint64_t range_at = section.sh_addr + in.pos + RANGE_AT;
		struct cursor entry = cursor_slice(&in, cursor_u32(&in));
		bool is_common_part = !cursor_u32(&entry);
		uint64_t start = relative(range_at, cursor_u32(&entry)), size = cursor_u32(&entry);
		*function = (struct span){ start, start + size - 1 };
		if (!is_common_part && !entry.overrun && vaddr - start < size)
			return true;
	}
	return false;
}

bool unwind_table_find(const struct binary *binary, uint64_t vaddr, struct span *function)
{
	SCOPED(elf_file_close) struct elf_file file = { 0 };
	error_free(binary_open_file(binary, &file));
	if (!file.elf)
		return false;
	GElf_Phdr table;
	uint32_t count = count_entries(&file, &table);
	if (!count)
		return file.header.e_machine == EM_X86_64 &&
		       scan_descriptions(&file, vaddr, function);
	uint64_t start = 0, description = 0, offset;
	struct pair range;
	if (!find_entry(&file, &table, count, vaddr, &start, &description) ||
	    !segments_offset(&binary->segments, description + RANGE_AT, sizeof(range), &offset) ||
	    !read_pair(&file, offset, &range))
		return false;
	*function = (struct span){ start, start + range.second - 1 };
	/* The common part says how the range is encoded. Finding the start there proves as much. */
	return relative(description + RANGE_AT, range.first) == start &&
	       vaddr - start < range.second;
}
