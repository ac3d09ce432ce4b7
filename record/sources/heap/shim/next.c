/* Questions to the dynamic loader. */
#include <dlfcn.h>
#include <errno.h>
#include <link.h>

#include "record/sources/heap/shim/shim.h"

void *next_definition(const char *name)
{
	int errnum = errno;
	shim_depth++;
	void *definition = dlsym(RTLD_NEXT, name);
	if (!definition)
		dlerror(); /* or the program would take the failure for its own */
	shim_depth--;
	errno = errnum;
	return definition;
}

bool is_overridden(const char *name)
{
	Dl_info first, own;
	const ElfW(Sym) *symbol = NULL;
	/* A program that only takes the address has an undefined symbol there, in its PLT. */
	return dladdr1(dlsym(RTLD_DEFAULT, name), &first, (void **)&symbol, RTLD_DL_SYMENT) &&
	       symbol && symbol->st_shndx != SHN_UNDEF && dladdr((void *)is_overridden, &own) &&
	       first.dli_fbase != own.dli_fbase;
}

static int widen_to_segment(struct dl_phdr_info *object, size_t size, void *context)
{
	(void)size;
	struct code_range *range = context;
	for (int i = 0; i < object->dlpi_phnum; i++) {
		const ElfW(Phdr) *header = &object->dlpi_phdr[i];
		struct code_range segment = { object->dlpi_addr + header->p_vaddr,
					      header->p_memsz };
		if (header->p_type == PT_LOAD && code_range_has(segment, range->start)) {
			*range = segment;
			return 1;
		}
	}
	return 0;
}

struct code_range code_range_around(uintptr_t address)
{
	struct code_range range = { .start = address };
	dl_iterate_phdr(widen_to_segment, &range);
	return range;
}
