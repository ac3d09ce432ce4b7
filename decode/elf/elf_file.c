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

static struct cursor note_part(struct cursor *in, uint32_t size, size_t alignment)
{
	struct cursor part = cursor_slice(in, size);
	cursor_take(in, -in->pos % alignment);
	return part;
}

struct build_id build_id_in_notes(const void *notes, size_t len, size_t alignment)
{
	struct build_id hex = { "" };
	struct cursor in = cursor_make(notes, len, HOST_BIG_ENDIAN);
	while (cursor_left(&in) && !in.overrun && !*hex.text) {
		uint32_t owner_size = cursor_u32(&in), size = cursor_u32(&in),
			 type = cursor_u32(&in);
		struct cursor owner = note_part(&in, owner_size, alignment);
		struct cursor id = note_part(&in, size, alignment);
		if (type != NT_GNU_BUILD_ID || owner.size != sizeof(ELF_NOTE_GNU) ||
		    memcmp(owner.data, ELF_NOTE_GNU, owner.size) != 0 ||
		    size > sizeof(hex.text) / 2)
			continue;
		for (char *digits = hex.text; cursor_left(&id); digits += 2)
			snprintf(digits, 3, "%02x", cursor_u8(&id));
	}
	return hex;
}

static void find_build_id(const Elf_Data *notes, struct build_id *id)
{
	if (notes && notes->d_buf)
		*id = build_id_in_notes(notes->d_buf, notes->d_size,
					notes->d_type == ELF_T_NHDR8 ? 8 : 4);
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
		find_build_id(notes, &file->build_id);
	}
	/* Modules and dwz's files have no program headers, and a debug file's may be stale. */
	GElf_Shdr header;
	Elf_Scn *section =
		*file->build_id.text ? NULL : elf_file_section(file, ".note.gnu.build-id", &header);
	if (section && header.sh_type == SHT_NOTE)
		find_build_id(elf_getdata(section, NULL), &file->build_id);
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
