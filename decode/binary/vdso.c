#include "decode/binary/vdso.h"

#include <link.h>
#include <sys/auxv.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "decode/binary/binary_private.h"
#include "decode/elf/elf_symbols.h"

/* Puts this process's vDSO in a file without a name. Returns its descriptor, or -1. */
static int copy_own(void)
{
	// NOLINTNEXTLINE(performance-no-int-to-ptr): the kernel passes the address as a number
	const ElfW(Ehdr) *header = (const void *)getauxval(AT_SYSINFO_EHDR);
	if (!header)
		return -1;
	size_t size = header->e_shoff + (size_t)header->e_shnum * header->e_shentsize;
	struct rlimit limit; /* exceeding it would raise SIGXFSZ */
	if (getrlimit(RLIMIT_FSIZE, &limit) < 0 || size > limit.rlim_cur)
		return -1;
	int fd = memfd_create("vdso", MFD_CLOEXEC);
	struct error *err = fd < 0 ? NULL : file_write(fd, header, size);
	if (err)
		close_fd(&fd);
	error_free(err);
	return fd;
}

struct build_id vdso_own_build_id(void)
{
	SCOPED(close_fd) int fd = copy_own();
	return fd < 0 ? (struct build_id){ "" } : elf_file_build_id(fd);
}

bool vdso_is_like_own(const struct mapping *mapping)
{
	return mapping->path && str_eq(mapping->path, "[vdso]") &&
	       (mapping->start > UINT32_MAX) == ((uint64_t)getauxval(AT_SYSINFO_EHDR) > UINT32_MAX);
}

bool vdso_is_of_own_kernel(const struct recording *recording)
{
	struct utsname own;
	return recording->host == HOST_THIS && uname(&own) == 0 &&
	       str_eq(own.release, recording->machine.release);
}

bool binary_is_vdso(const struct binary *binary)
{
	return str_eq(binary->file.path, "[vdso]");
}

struct error *vdso_open(const struct wanted *vdso, struct elf_file *file)
{
	const char *id = vdso->build_id;
	if (!*id)
		return error_new(ERR_FORMAT, "the [vdso] was recorded without its build ID");
	SCOPED(close_fd) int own = copy_own();
	SCOPED(free_ptr) char *cached = locate_in_cache(vdso->search, id, "vdso");
	if (!(own >= 0 && locate_build(file, id, "/proc/self/fd/%d", own)) &&
	    !(cached && locate_build(file, id, "%s", cached)) &&
	    !locate_by_build_id(vdso->search, id, LOCATE_BINARY, file))
		return error_new(ERR_FORMAT,
				 "the [vdso] is another kernel's, and no cache has its build ID %s",
				 id);
	return NULL;
}

static struct error *load(void *wanted, struct symtab *table)
{
	const struct wanted *vdso = wanted;
	SCOPED(elf_file_close) struct elf_file file = { 0 };
	TRY(vdso_open(vdso, &file));
	/* A separate debug file has the functions that are not exported. */
	SCOPED(elf_file_close) struct elf_file debug = { 0 };
	if (locate_by_build_id(vdso->search, vdso->build_id, LOCATE_DEBUG, &debug))
		elf_read_symbols(&debug, &debug, table);
	if (!table->symbols.len)
		elf_read_symbols(&file, &file, table);
	struct segments segments = { 0 };
	elf_read_segments(&file, &segments);
	vec_for_each(symbol, &table->symbols)
		symbol->vaddr -= segments.start;
	vec_deinit(&segments.list);
	return NULL;
}

void vdso_set_loader(struct binary *binary)
{
	if (*binary->file.build_id && !binary->loaders.len &&
	    !binary_set_has_saved(binary->set, binary->file.path))
		vec_push(&binary->loaders, (struct symbol_loader){ load, &binary->file });
}
