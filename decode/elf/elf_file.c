#include "decode/elf/elf_file.h"

#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"

enum { MAX_NOTE_BYTES = 1 << 20 };

static void choose_version(void)
{
	elf_version(EV_CURRENT);
}

bool elf_file_program_header(const struct elf_file *file, size_t index, GElf_Phdr *header)
{
	return index < INT_MAX && gelf_getphdr(file->elf, (int)index, header);
}

static void find_build_id(Elf_Data *notes, struct build_id *id)
{
	GElf_Nhdr note;
	size_t name, desc;
	for (size_t at = 0; (at = gelf_getnote(notes, at, &note, &name, &desc));) {
		const uint8_t *bytes = notes->d_buf;
		if (note.n_type != NT_GNU_BUILD_ID || note.n_namesz != sizeof(ELF_NOTE_GNU) ||
		    memcmp(bytes + name, ELF_NOTE_GNU, sizeof(ELF_NOTE_GNU)) != 0 ||
		    note.n_descsz > sizeof(id->text) / 2)
			continue;
		for (size_t i = 0; i < note.n_descsz; i++)
			snprintf(id->text + 2 * i, 3, "%02x", bytes[desc + i]);
		return;
	}
}

/* Modules and dwz's files have no program headers, and those of a debug file may be stale. */
static void find_build_id_in_section(struct elf_file *file)
{
	GElf_Shdr header;
	Elf_Scn *section = elf_file_section(file, ".note.gnu.build-id", &header);
	Elf_Data *notes = section && header.sh_type == SHT_NOTE ? elf_getdata(section, NULL) : NULL;
	if (notes)
		find_build_id(notes, &file->build_id);
}

static bool begin(int fd, struct elf_file *file)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, choose_version);

	/* Not mapped: a file that is rewritten meanwhile would raise SIGBUS. */
	*file = (struct elf_file){ .elf = elf_begin(fd, ELF_C_READ, NULL), .fd = fd };
	if (elf_kind(file->elf) != ELF_K_ELF || !gelf_getehdr(file->elf, &file->header)) {
		elf_end(file->elf);
		file->elf = NULL;
		return false;
	}
	GElf_Phdr part;
	for (size_t i = 0; !*file->build_id.text && elf_file_program_header(file, i, &part); i++) {
		if (part.p_type != PT_NOTE || part.p_filesz > MAX_NOTE_BYTES)
			continue;
		Elf_Data *notes =
			elf_getdata_rawchunk(file->elf, part.p_offset, part.p_filesz,
					     part.p_align == 8 ? ELF_T_NHDR8 : ELF_T_NHDR);
		if (notes)
			find_build_id(notes, &file->build_id);
	}
	if (!*file->build_id.text)
		find_build_id_in_section(file);
	return true;
}

struct build_id elf_file_build_id(int fd)
{
	struct elf_file file;
	if (begin(fd, &file))
		elf_end(file.elf);
	return file.build_id;
}

struct error *elf_file_open(const char *path, struct elf_file *file)
{
	int fd;
	*file = (struct elf_file){ 0 };
	TRY(file_open_regular(path, &fd));
	/* The kernel's streams, such as /proc/kmsg, pass for empty files, and reading drains them.
	 */
	struct stat status;
	if (fstat(fd, &status) == 0 && status.st_size && begin(fd, file)) {
		file->path = xstrdup(path);
		return NULL;
	}
	close(fd);
	return error_new(ERR_FORMAT, "%s is not an ELF file", path);
}

void elf_file_close(struct elf_file *file)
{
	if (!file->elf)
		return;
	elf_end(file->elf);
	close_fd(&file->fd);
	free(file->path);
	file->path = NULL;
	file->elf = NULL;
}

Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	size_t names;
	if (elf_getshdrstrndx(file->elf, &names) != 0)
		return NULL;
	for (Elf_Scn *section = NULL; (section = elf_nextscn(file->elf, section));) {
		if (!gelf_getshdr(section, header) || header->sh_type == SHT_NOBITS)
			continue;
		const char *found = elf_strptr(file->elf, names, header->sh_name);
		if (found && str_eq(found, name))
			return section;
	}
	return NULL;
}

Elf_Data *elf_file_bytes(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	Elf_Data *data = elf_rawdata(elf_file_section(file, name, header), NULL);
	return data && data->d_buf ? data : NULL;
}
