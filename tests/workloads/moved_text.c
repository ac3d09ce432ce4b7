/* Puts other memory in the place of some code, and runs what is there then.
 *
 *     moved_text WAY [LIBRARY]
 *
 * The code is its own, or that of itself built as a library. The WAYs mremap, fixed, memfd and file
 * are those of loaders that want huge pages. With jit the library is unloaded first, so that what
 * comes there only looks like its code. It says when it is ready, and waits for a line before it
 * runs the code and again before it ends. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <fcntl.h>
#include <link.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { PAGE = 64 << 10, PAGES = 64, RW = PROT_READ | PROT_WRITE, RX = PROT_READ | PROT_EXEC };

struct text {
	char *inside, *start;
	size_t size;
};

__attribute__((noinline)) void sweep(volatile char *area)
{
	for (long page = 0; page < PAGES; page++)
		area[page * PAGE] = 1;
}

#ifndef LIBRARY
static int find_text(struct dl_phdr_info *info, size_t size, void *context)
{
	struct text *text = context;
	size = sysconf(_SC_PAGESIZE);
	for (int i = 0; i < info->dlpi_phnum; i++) {
		size_t start = info->dlpi_addr + info->dlpi_phdr[i].p_vaddr;
		size_t end = start + info->dlpi_phdr[i].p_memsz;
		if (info->dlpi_phdr[i].p_type != PT_LOAD ||
		    (size_t)text->inside - start >= end - start)
			continue;
		text->start = (char *)(start & -size);
		text->size = ((end + size - 1) & -size) - (start & -size);
	}
	return 0;
}

static int move(const char *way, struct text text, void *library)
{
	int anonymous = MAP_PRIVATE | MAP_ANONYMOUS;
	char *copy = memcpy(mmap(NULL, text.size, RW, anonymous, -1, 0), text.start, text.size);
	if (!strcmp(way, "mremap"))
		return mprotect(copy, text.size, RX) ||
		       mremap(copy, text.size, text.size, MREMAP_MAYMOVE | MREMAP_FIXED,
			      text.start) == MAP_FAILED ||
		       mprotect(text.start, text.size, RX | RW);
	if (!strcmp(way, "memfd") || !strcmp(way, "file")) {
		int fd = *way == 'm' ? memfd_create("text", 0)
				     : open("text", O_RDWR | O_CREAT, 0600);
		return write(fd, copy, text.size) < 0 || (*way == 'f' && unlink("text")) ||
		       mmap(text.start, text.size, RX, MAP_PRIVATE | MAP_FIXED, fd, 0) ==
			       MAP_FAILED;
	}
	if (library && !strcmp(way, "jit"))
		dlclose(library);
	if (mmap(text.start, text.size, RW, anonymous | MAP_FIXED, -1, 0) == MAP_FAILED)
		return 1;
	memcpy(text.start, copy, text.size);
	return mprotect(text.start, text.size, RX);
}

int main(int argc, char **argv)
{
	void *library = argc > 2 ? dlopen(argv[2], RTLD_NOW) : NULL;
	struct text text = { .inside = library ? dlsym(library, "sweep") : (void *)sweep };
	char *area = mmap(NULL, (size_t)PAGES * PAGE, RW, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	madvise(area, (size_t)PAGES * PAGE, MADV_NOHUGEPAGE);
	dl_iterate_phdr(find_text, &text);
	if (move(argv[1], text, library))
		return 1;
	__builtin___clear_cache(text.start, text.start + text.size);
	printf("%p\n", text.inside);
	fflush(stdout);
	getchar();
	((void (*)(char *))text.inside)(area);
	getchar();
	return 0;
}
#endif
