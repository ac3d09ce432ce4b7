#include "decode/elf/elf_file.h"

#include <elfutils/libdwelf.h>
#include <limits.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/file.h"
#include "base/memory.h"

static void choose_version(void)
{
	elf_version(EV_CURRENT);
}

bool elf_file_program_header(const struct elf_file *file, size_t index, GElf_Phdr *header)
{
	return index < INT_MAX && gelf_getphdr(file->elf, (int)index, header);
}

struct build_id build_id_of(const void *bytes, size_t size)
{
	struct build_id hex = { "" };
	for (size_t i = 0; i < size && size <= sizeof(hex.text) / 2; i++)
		snprintf(hex.text + 2 * i, 3, "%02x", ((const uint8_t *)bytes)[i]);
	return hex;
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
	const void *id;
	ssize_t size = dwelf_elf_gnu_build_id(file->elf, &id);
	if (size > 0)
		file->build_id = build_id_of(id, size);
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
		if (file->header.e_type != ET_CORE)
			memory_allow_binary(&status);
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

bool elf_file_is_go(const struct elf_file *file)
{
	GElf_Shdr header;
	return elf_file_section(file, ".go.buildinfo", &header) ||
	       elf_file_section(file, ".gopclntab", &header) ||
	       elf_file_section(file, ".note.go.buildid", &header);
}

Elf_Data *elf_file_bytes(const struct elf_file *file, const char *name, GElf_Shdr *header)
{
	Elf_Data *data = elf_rawdata(elf_file_section(file, name, header), NULL);
	return data && data->d_buf ? data : NULL;
}
