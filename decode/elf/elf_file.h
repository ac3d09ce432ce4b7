/* An ELF file of either class and byte order, open for reading through libelf.
 *
 * Only what is asked for is read. A file is for one thread at a time. */
#pragma once

#include <gelf.h>

#include "base/cursor.h"
#include "base/error.h"

/* Lower-case hex; "" if there is none. */
struct build_id {
	char text[129];
};

struct build_id build_id_of(const void *bytes, size_t size);
/* The build ID of an open file, which stays open; none if it is no ELF file. This reads only the
 * headers and the notes. Any thread may call it. */
struct build_id elf_file_build_id(int fd);

struct elf_file {
	Elf *elf; /* NULL while closed, as in the zero value */
	int fd;
	char *path; /* where it was opened, or NULL */
	GElf_Ehdr header;
	struct build_id build_id;
};

/* Fails with ERR_FORMAT if the file is there but is no ELF file. */
struct error *elf_file_open(const char *path, struct elf_file *file);
void elf_file_close(struct elf_file *file);

/* False past the last program header. */
bool elf_file_program_header(const struct elf_file *file, size_t index, GElf_Phdr *header);

/* The section of that name, unless its contents were stripped; or NULL. */
Elf_Scn *elf_file_section(const struct elf_file *file, const char *name, GElf_Shdr *header);
/* The same section's bytes as they are in the file, or NULL. */
Elf_Data *elf_file_bytes(const struct elf_file *file, const char *name, GElf_Shdr *header);
/* It may have C's functions too. */
bool elf_file_is_go(const struct elf_file *file);

/* Over bytes of the file, in its byte order. */
static inline struct cursor elf_file_cursor(const struct elf_file *file, const void *bytes,
					    size_t size)
{
	return cursor_make(bytes, size, file->header.e_ident[EI_DATA] == ELFDATA2MSB);
}
