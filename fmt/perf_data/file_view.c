#include "fmt/perf_data/file_view.h"

#include <sys/mman.h>

#include "base/file.h"

enum { HUGE_PAGE = 2 << 20 }; /* the page cache may map as much in one step */

static void unmap(struct file_view *view)
{
	if (view->mapped)
		munmap(view->mapped, view->size);
	view->mapped = NULL;
}

void file_view_deinit(struct file_view *view)
{
	unmap(view);
	buffer_deinit(&view->copy);
}

static bool is_mapped(const struct file_view *view, int fd, uint64_t offset, size_t size)
{
	return view->mapped && view->fd == fd && offset - view->start <= view->size &&
	       size <= view->size - (offset - view->start);
}

static void map_round(struct file_view *view, int fd, uint64_t offset)
{
	struct stat file;
	unmap(view);
	if (fstat(fd, &file) < 0 || offset >= (uint64_t)file.st_size)
		return;
	view->fd = fd;
	view->start = offset & -(uint64_t)HUGE_PAGE;
	view->size = MIN(file.st_size - view->start, 4 * HUGE_PAGE);
	void *mapped = mmap(NULL, view->size, PROT_READ, MAP_PRIVATE, fd, (off_t)view->start);
	view->mapped = mapped == MAP_FAILED ? NULL : mapped;
}

struct error *file_view_move(struct file_view *view, int fd, uint64_t offset, size_t size)
{
	if (view->maps && !is_mapped(view, fd, offset, size))
		map_round(view, fd, offset);
	if (is_mapped(view, fd, offset, size)) {
		view->data = view->mapped + (offset - view->start);
		view->len = size;
		return NULL;
	}
	struct error *err = file_read_at(fd, offset, size, &view->copy);
	view->data = view->copy.data;
	view->len = view->copy.len;
	return err;
}
