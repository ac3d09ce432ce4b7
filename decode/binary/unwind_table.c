#include "decode/binary/unwind_table.h"

#include <dwarf.h>

#include "base/cursor.h"
#include "decode/binary/binary_private.h"

/* Of an address: 32 signed bits, counted from where they lie. */
enum { USUAL_ENCODING = DW_EH_PE_pcrel | DW_EH_PE_sdata4 };

static uint64_t take_address(struct cursor *in, uint64_t vaddr)
{
	vaddr += in->pos;
	return vaddr + (int32_t)cursor_u32(in);
}

/* Section headers may be stripped too. Then .eh_frame_hdr says where .eh_frame starts: after a
 * version and three encodings, of which the first is that address's. */
static Elf_Data *find_by_segment(struct binary *binary, const struct elf_file *file,
				 uint64_t *vaddr)
{
	SCOPED(buffer_deinit) struct buffer head = { 0 };
	GElf_Phdr part;
	for (size_t i = 0; elf_file_program_header(file, i, &part); i++) {
		if (part.p_type != PT_GNU_EH_FRAME ||
		    !binary_read(binary, part.p_vaddr, 8, &head) || head.data[1] != USUAL_ENCODING)
			continue;
		struct cursor in = elf_file_cursor(file, head.data, head.len);
		cursor_u32(&in);
		*vaddr = take_address(&in, part.p_vaddr);
		vec_for_each(segment, &binary->segments.list) {
			uint64_t into = *vaddr - segment->vaddr;
			if (into < segment->file_size)
				return elf_getdata_rawchunk(file->elf, segment->offset + into,
							    segment->file_size - into, ELF_T_BYTE);
		}
	}
	return NULL;
}

/* The encoding is the data of the letter R, which compilers put after all others that have any. */
static bool has_usual_encoding(const Dwarf_CIE *common)
{
	const char *letter = strchr(common->augmentation, 'R');
	return letter && !strpbrk(letter, "LP") && common->augmentation_data_size &&
	       common->augmentation_data[common->augmentation_data_size - 1] == USUAL_ENCODING;
}

static void list_functions(struct binary *binary)
{
	SCOPED(elf_file_close) struct elf_file file = { 0 };
	error_free(binary_open_file(binary, &file));
	if (!file.elf)
		return;
	GElf_Shdr section = { 0 };
	Elf_Data *data = elf_file_bytes(&file, ".eh_frame", &section)
				 ?: find_by_segment(binary, &file, &section.sh_addr);
	const unsigned char *ident = file.header.e_ident;
	Dwarf_CFI_Entry entry, common;
	for (Dwarf_Off at = 0, end; data && !dwarf_next_cfi(ident, data, true, at, &at, &entry);) {
		if (dwarf_cfi_cie_p(&entry) || entry.fde.CIE_pointer >= at ||
		    dwarf_next_cfi(ident, data, true, entry.fde.CIE_pointer, &end, &common) ||
		    !dwarf_cfi_cie_p(&common) || !has_usual_encoding(&common.cie))
			continue;
		struct cursor in =
			elf_file_cursor(&file, entry.fde.start, entry.fde.end - entry.fde.start);
		uint64_t start = take_address(
			&in, section.sh_addr + (entry.fde.start - (const uint8_t *)data->d_buf));
		uint32_t size = cursor_u32(&in);
		if (size)
			vec_push(&binary->unwound, (struct span){ start, start + size - 1 });
	}
	vec_radix_sort(&binary->unwound);
}

/* How many functions start at or before the address. */
static size_t count_begun(struct binary *binary, uint64_t vaddr)
{
	pthread_mutex_lock(&binary->lock);
	if (!binary->unwind_sought)
		list_functions(binary);
	binary->unwind_sought = true;
	pthread_mutex_unlock(&binary->lock);
	return vec_count_up_to(&binary->unwound, vaddr);
}

bool unwind_table_find(struct binary *binary, uint64_t vaddr, struct span *function)
{
	size_t begun = count_begun(binary, vaddr);
	if (begun)
		*function = binary->unwound.at[begun - 1];
	return begun && vaddr <= function->last;
}

uint64_t unwind_table_end(struct binary *binary, uint64_t vaddr)
{
	struct span function;
	if (unwind_table_find(binary, vaddr, &function))
		return function.last;
	size_t begun = count_begun(binary, vaddr);
	return begun < binary->unwound.len ? binary->unwound.at[begun].first - 1 : UINT64_MAX;
}
