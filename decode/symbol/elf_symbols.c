#include "decode/symbol/elf_symbols.h"

#include <limits.h>

void elf_read_layout(const struct elf_file *file, struct layout *layout)
{
	GElf_Phdr part;
	for (size_t i = 0; elf_file_program_header(file, i, &part); i++)
		if (part.p_type == PT_LOAD)
			layout_add(layout,
				   (struct segment){ part.p_offset, part.p_vaddr, part.p_filesz,
						     part.p_memsz, part.p_flags });
}

static Elf_Scn *find_section(const struct elf_file *file, GElf_Word type, GElf_Shdr *header)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, header) && header->sh_type == type)
			return section;
	return NULL;
}

static enum symbol_rank rank_of(const GElf_Sym *entry)
{
	if (GELF_ST_TYPE(entry->st_info) == STT_NOTYPE)
		return RANK_LABEL;
	switch (GELF_ST_BIND(entry->st_info)) {
	case STB_LOCAL:
		return RANK_LOCAL;
	case STB_WEAK:
		return RANK_WEAK;
	default:
		return RANK_GLOBAL;
	}
}

/* Assemblers mark where code and data alternate ($x, $d), and leave notes for other tools. */
static bool is_marker(const char *name)
{
	return *name == '$' || str_starts(name, ".L") || str_starts(name, ".annobin");
}

static void add_symbol(const struct elf_file *file, const GElf_Sym *entry, const char *name,
		       struct symtab *table)
{
	GElf_Shdr section;
	if (entry->st_shndx == SHN_UNDEF || entry->st_shndx >= SHN_LORESERVE ||
	    !gelf_getshdr(elf_getscn(file->elf, entry->st_shndx), &section) ||
	    !(section.sh_flags & SHF_ALLOC))
		return;
	bool in_code = section.sh_flags & SHF_EXECINSTR;
	struct symbol symbol = { .vaddr = entry->st_value,
				 .size = entry->st_size,
				 .name = name,
				 .rank = rank_of(entry) };
	switch (GELF_ST_TYPE(entry->st_info)) {
	case STT_FUNC:
	case STT_GNU_IFUNC:
		symbol.kind = SYMBOL_FUNCTION;
		if (file->header.e_machine == EM_ARM)
			symbol.vaddr &= ~UINT64_C(1); /* it stands for Thumb */
		break;
	case STT_OBJECT:
		symbol.kind = SYMBOL_VARIABLE;
		break;
	case STT_NOTYPE:
		if (is_marker(name))
			return;
		symbol.kind = in_code ? SYMBOL_FUNCTION : SYMBOL_VARIABLE;
		break;
	default:
		return;
	}
	uint64_t offset = symbol.vaddr - section.sh_addr;
	if (!symbol.size && symbol.kind == SYMBOL_FUNCTION && offset < section.sh_size) {
		symbol.size = section.sh_size - offset;
		symbol.open_ended = true;
	}
	symtab_add(table, symbol);
}

void elf_read_symbols(const struct elf_file *file, struct symtab *table)
{
	GElf_Shdr header;
	Elf_Scn *section = find_section(file, SHT_SYMTAB, &header);
	if (!section)
		section = find_section(file, SHT_DYNSYM, &header);
	if (!section)
		return;
	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym entry;
	for (int i = 0; data && i < INT_MAX && gelf_getsym(data, i, &entry); i++) {
		const char *name = elf_strptr(file->elf, header.sh_link, entry.st_name);
		if (name)
			add_symbol(file, &entry, name, table);
	}
}
