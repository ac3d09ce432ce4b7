#include "decode/symbol/dwarf_file.h"

#include <zstd.h>

enum { COMPRESSED_WITH_ZSTD = 2 }; /* ELFCOMPRESS_ZSTD, which older headers lack */

/* libelf reads zlib, but zstd only from 0.189 on and only if it was built to. */
static void decompress_zstd(struct dwarf_file *file, Elf_Scn *section)
{
	GElf_Shdr header;
	GElf_Chdr packing;
	if (!gelf_getshdr(section, &header) || !(header.sh_flags & SHF_COMPRESSED) ||
	    !gelf_getchdr(section, &packing) || packing.ch_type != COMPRESSED_WITH_ZSTD)
		return;
	Elf_Data *data = elf_getdata(section, NULL);
	size_t skip = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
	if (!data || data->d_size < skip || packing.ch_size > UINT32_MAX)
		return;
	void *plain = malloc(packing.ch_size); /* the size may be damaged, so this may fail */
	if (!plain)
		return;
	vec_push(&file->sections, plain);
	if (ZSTD_decompress(plain, packing.ch_size, (const char *)data->d_buf + skip,
			    data->d_size - skip) != packing.ch_size)
		return;
	header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
	header.sh_size = packing.ch_size;
	if (!gelf_update_shdr(section, &header))
		return;
	data->d_buf = plain;
	data->d_size = packing.ch_size;
	data->d_type = ELF_T_BYTE;
}

struct error *dwarf_file_open(const struct elf_file *file, struct dwarf_file *out)
{
	*out = (struct dwarf_file){ .elf = elf_begin(file->fd, ELF_C_READ_MMAP_PRIVATE, NULL) };
	if (!out->elf)
		return error_new(ERR_FORMAT, "%s", elf_errmsg(-1));
	for (Elf_Scn *section = NULL; (section = elf_nextscn(out->elf, section));)
		decompress_zstd(out, section);
	out->dwarf = dwarf_begin_elf(out->elf, DWARF_C_READ, NULL);
	elf_cntl(out->elf, ELF_C_FDDONE);
	return out->dwarf ? NULL : error_new(ERR_FORMAT, "%s", dwarf_errmsg(-1));
}

void dwarf_file_close(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	elf_end(file->elf);
	vec_for_each(section, &file->sections)
		free(*section);
	vec_deinit(&file->sections);
	*file = (struct dwarf_file){ 0 };
}
