#include "decode/elf/dwarf_file.h"

#include <dwarf.h>
#include <elfutils/libdwelf.h>
#include <sys/stat.h>
#include <zstd.h>

#include "decode/elf/die_walk.h"
#include "fmt/trace/limits.h"

enum { COMPRESSED_WITH_ZSTD = 2 }; /* ELFCOMPRESS_ZSTD, which older headers lack */

/* Its size when decompressed, or 0 if zstd did not compress it. */
static uint64_t zstd_size(Elf_Scn *section)
{
	GElf_Chdr packing;
	return gelf_getchdr(section, &packing) && packing.ch_type == COMPRESSED_WITH_ZSTD
		       ? packing.ch_size
		       : 0;
}

static struct error *check_expansion(Elf *elf, int fd)
{
	struct stat status;
	size_t stored = fstat(fd, &status) == 0 ? status.st_size : 0;
	uint64_t total = 0;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(elf, section));)
		total += MIN(zstd_size(section), UINT64_MAX - total);
	return limit_check_expansion("its sections", stored, total);
}

/* libelf reads zlib, but zstd only from 0.189 on and only if it was built to. Where it does, libdw
 * may not look at a buffer of ours. */
static void decompress_zstd(struct dwarf_file *file, Elf_Scn *section)
{
	GElf_Shdr header;
	uint64_t size = zstd_size(section);
	if (!size || elf_compress(section, 0, 0) >= 0 || !gelf_getshdr(section, &header))
		return;
	Elf_Data *data = elf_getdata(section, NULL);
	size_t skip = gelf_fsize(file->elf, ELF_T_CHDR, 1, EV_CURRENT);
	if (!data || data->d_size < skip || size > UINT32_MAX)
		return;
	void *plain = malloc(size); /* the size may be damaged, so this may fail */
	if (!plain)
		return;
	vec_push(&file->sections, plain);
	if (ZSTD_decompress(plain, size, (const char *)data->d_buf + skip, data->d_size - skip) !=
	    size)
		return;
	header.sh_flags &= ~(GElf_Xword)SHF_COMPRESSED;
	header.sh_size = size;
	if (!gelf_update_shdr(section, &header))
		return;
	data->d_buf = plain;
	data->d_size = size;
	data->d_type = ELF_T_BYTE;
}

static struct error *begin_dwarf(struct dwarf_file *out)
{
	for (Elf_Scn *section = NULL; (section = elf_nextscn(out->elf, section));)
		decompress_zstd(out, section);
	out->dwarf = dwarf_begin_elf(out->elf, DWARF_C_READ, NULL);
	elf_cntl(out->elf, ELF_C_FDDONE);
	return out->dwarf ? NULL : error_new(ERR_FORMAT, "%s", dwarf_errmsg(-1));
}

struct error *dwarf_file_open(const struct elf_file *file, struct dwarf_file *out)
{
	*out = (struct dwarf_file){ .elf = elf_begin(file->fd, ELF_C_READ_MMAP_PRIVATE, NULL) };
	if (!out->elf)
		return error_new(ERR_FORMAT, "%s", elf_errmsg(-1));
	SCOPED(free_ptr) char *descriptor = xasprintf("/proc/self/fd/%d", file->fd);
	out->path = realpath(descriptor, NULL); /* as libdw finds it */
	TRY(check_expansion(out->elf, file->fd));
	return begin_dwarf(out);
}

/* libdw passes over a section that has no contents. */
struct error *dwarf_file_open_frames(const struct elf_file *file, struct dwarf_file *out)
{
	*out = (struct dwarf_file){ .elf = elf_begin(file->fd, ELF_C_READ, NULL) };
	size_t names;
	if (!out->elf || elf_getshdrstrndx(out->elf, &names) != 0)
		return error_new(ERR_FORMAT, "%s", elf_errmsg(-1));
	GElf_Shdr header;
	for (Elf_Scn *section = NULL;
	     gelf_getshdr(section = elf_nextscn(out->elf, section), &header);) {
		const char *name = elf_strptr(out->elf, names, header.sh_name);
		if (!name || !strstr(name, "debug_") || str_ends(name, "debug_frame"))
			continue;
		header.sh_type = SHT_NOBITS;
		header.sh_flags = 0;
		gelf_update_shdr(section, &header);
	}
	TRY(check_expansion(out->elf, file->fd));
	return begin_dwarf(out);
}

void dwarf_file_close(struct dwarf_file *file)
{
	dwarf_end(file->dwarf);
	elf_end(file->elf);
	free(file->path);
	vec_for_each(section, &file->sections)
		free(*section);
	vec_deinit(&file->sections);
	*file = (struct dwarf_file){ 0 };
}

bool dwarf_links_on(Dwarf *dwarf)
{
	const char *name;
	const void *id;
	return dwelf_dwarf_gnu_debugaltlink(dwarf, &name, &id) > 0;
}

/* Frees `path`. An empty file may be one of the kernel's streams. */
static bool is_harmless(char *path)
{
	struct stat status;
	bool harmless = stat(path, &status) < 0 || (S_ISREG(status.st_mode) && status.st_size);
	free(path);
	return harmless;
}

/* libdw tries FILE.dwp, then the unit's .dwo beside FILE, then where it was compiled. */
static bool may_seek_split(const struct dwarf_file *file, Dwarf_Die *unit)
{
	const char *own = file->path ?: "/", *folder = die_text(unit, DW_AT_comp_dir) ?: "";
	const char *name = die_text(unit, DW_AT_dwo_name) ?: die_text(unit, DW_AT_GNU_dwo_name);
	if (!name || !is_harmless(xasprintf("%s.dwp", own)))
		return false;
	if (*name == '/')
		return is_harmless(xstrdup(name));
	int beside = (int)(path_base(own) - own);
	return is_harmless(xasprintf("%.*s%s", beside, own, name)) &&
	       is_harmless(xasprintf("%.*s%s/%s", *folder == '/' ? 0 : beside, own, folder, name));
}

Dwarf_Die dwarf_file_entries(const struct dwarf_file *file, Dwarf_Die unit)
{
	uint8_t type;
	Dwarf_Die split;
	if (dwarf_cu_info(unit.cu, NULL, &type, NULL, NULL, NULL, NULL, NULL) != 0 ||
	    type != DW_UT_skeleton || !may_seek_split(file, &unit) ||
	    dwarf_cu_info(unit.cu, NULL, NULL, NULL, &split, NULL, NULL, NULL) != 0)
		return unit;
	return split.addr && !dwarf_links_on(dwarf_cu_getdwarf(split.cu)) ? split : unit;
}
