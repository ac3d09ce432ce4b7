#include "decode/elf/elf_symbols.h"

#include <limits.h>

#include "base/buffer.h"
#include "base/cursor.h"

struct reading {
	const struct elf_file *file;
	struct symtab *table;
	bool is_go; /* its names have dots of their own */
	/* ppc64's first ABI: a function's symbol is that of its descriptor in .opd. */
	const Elf_Data *descriptors;
	uint64_t descriptors_vaddr;
	struct buffer name;
};

void elf_read_segments(const struct elf_file *file, struct segments *segments)
{
	GElf_Phdr part;
	for (size_t i = 0; elf_file_program_header(file, i, &part); i++)
		if (part.p_type == PT_LOAD)
			segments_add(segments,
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

/* mold names each slot and stub after its target. elf_plt.c does that for all linkers alike. */
static bool is_linkage(const char *name)
{
	const char *suffix = strrchr(name, '$');
	if (!suffix)
		return str_eq(name, "_PROCEDURE_LINKAGE_TABLE_");
	return str_eq(suffix, "$plt") || str_eq(suffix, "$pltgot") || str_eq(suffix, "$got");
}

static size_t identifier_length(const char *text)
{
	return strcspn(text, ".@");
}

/* Compilers keep statics apart as "count.0" (gcc), "tally.count" (clang) or "count.lto_priv.0". */
static const char *plain_variable(struct reading *reading, const char *name)
{
	size_t len = identifier_length(name);
	if (!len || name[len] != '.' || reading->is_go)
		return name;
	const char *rest = name + len + 1;
	bool is_suffix = (*rest >= '0' && *rest <= '9') || str_starts(rest, "lto_priv.") ||
			 str_starts(rest, "llvm.") || str_starts(rest, "__uniq.");
	if (!is_suffix && identifier_length(rest)) {
		name = rest;
		len = identifier_length(rest);
	}
	reading->name.len = 0;
	buffer_put(&reading->name, name, len);
	return buffer_str(&reading->name);
}

/* bfd calls a stub "00000017.plt_call.puts@@GLIBC_2.3", and old compilers a function's code ".f".
 */
static const char *plain_ppc64_function(struct reading *reading, const char *name)
{
	static const char stub[] = ".plt_call.";
	const char *target = strstr(name, stub);
	if (!target)
		return name + (*name == '.');
	target += strlen(stub);
	reading->name.len = 0;
	buffer_printf(&reading->name, "%.*s@plt", (int)strcspn(target, "@"), target);
	return buffer_str(&reading->name);
}

/* Moves the symbol to its code, and gives the section that holds that. */
static bool follow_descriptor(const struct reading *reading, struct symbol *symbol,
			      GElf_Shdr *header)
{
	if (!reading->descriptors)
		return false;
	const struct elf_file *file = reading->file;
	struct cursor in =
		elf_file_cursor(file, reading->descriptors->d_buf, reading->descriptors->d_size);
	cursor_take(&in, symbol->vaddr - reading->descriptors_vaddr);
	symbol->vaddr = cursor_u64(&in);
	for (Elf_Scn *section = NULL; !in.overrun && (section = elf_nextscn(file->elf, section));)
		if (gelf_getshdr(section, header) && header->sh_flags & SHF_EXECINSTR &&
		    symbol->vaddr - header->sh_addr < header->sh_size)
			return true;
	return false;
}

static void add_symbol(struct reading *reading, const GElf_Sym *entry, const char *name)
{
	const struct elf_file *file = reading->file;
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
		if (file->header.e_machine == EM_PPC64 && !in_code &&
		    !follow_descriptor(reading, &symbol, &section))
			return;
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
	if (symbol.kind == SYMBOL_FUNCTION && file->header.e_machine == EM_PPC64)
		symbol.name = plain_ppc64_function(reading, name);
	else if (symbol.kind == SYMBOL_VARIABLE &&
		 (symbol.rank == RANK_LOCAL || GELF_ST_VISIBILITY(entry->st_other) == STV_HIDDEN))
		symbol.name = plain_variable(reading, name);
	uint64_t offset = symbol.vaddr - section.sh_addr;
	if (!symbol.size && symbol.kind == SYMBOL_FUNCTION && offset < section.sh_size) {
		symbol.size = section.sh_size - offset;
		symbol.open_ended = true;
	}
	symtab_add(reading->table, symbol);
}

void elf_read_symbols(const struct elf_file *file, const struct elf_file *binary,
		      struct symtab *table)
{
	GElf_Shdr header;
	Elf_Scn *section = find_section(file, SHT_SYMTAB, &header);
	if (!section)
		section = find_section(file, SHT_DYNSYM, &header);
	if (!section)
		return;
	GElf_Shdr other = { 0 };
	struct reading reading = { .file = file, .table = table };
	reading.is_go = elf_file_is_go(binary);
	reading.descriptors = elf_file_bytes(binary, ".opd", &other);
	reading.descriptors_vaddr = other.sh_addr;

	Elf_Data *data = elf_getdata(section, NULL);
	GElf_Sym entry;
	for (int i = 0; data && i < INT_MAX && gelf_getsym(data, i, &entry); i++) {
		const char *name = elf_strptr(file->elf, header.sh_link, entry.st_name);
		if (name && !is_linkage(name))
			add_symbol(&reading, &entry, name);
	}
	buffer_deinit(&reading.name);
}
