#include "record/core/text_watch.h"

#include <inttypes.h>

#include "base/file.h"
#include "decode/binary/jit.h"
#include "decode/binary/mapped_file.h"
#include "decode/elf/elf_symbols.h"
#include "decode/process/moved_text.h"
#include "record/os/proc.h"

enum { HUGE_PAGE = 2 << 20, WORD_BYTES = 64 * SMALLEST_PAGE, WORDS = HUGE_PAGE / WORD_BYTES };
/* Bounds the memory where short processes come and go for hours. */
enum { MOST_REGIONS = 1 << 17 };
#define LARGEST_TEXT (UINT64_C(4) << 30)

void text_watch_init(struct text_watch *watch)
{
	rowmap_init(&watch->pages, 1, WORDS);
}

void text_watch_deinit(struct text_watch *watch)
{
	rowmap_deinit(&watch->pages);
}

static bool is_code(const struct mapping *mapping)
{
	return mapping->flags & MAPPING_EXEC && !(mapping->flags & MAPPING_KERNEL) &&
	       mapping->size <= LARGEST_TEXT && mapping->path;
}

/* A file of hugetlbfs may have any name, but has whole huge pages. */
static bool may_be_copy(const struct mapping *mapping)
{
	return jit_may_fill(mapping) || str_ends(mapping->path, " (deleted)") ||
	       !((mapping->start | mapping->size) % HUGE_PAGE);
}

/* Returns whether any of its pages was marked before. */
static bool visit_pages(struct text_watch *watch, const struct mapping *mapping, bool mark)
{
	bool marked = false;
	for (uint64_t done = 0, step; done < mapping->size; done += step) {
		uint64_t at = mapping->start + done, region = at / HUGE_PAGE;
		step = MIN(WORD_BYTES - at % WORD_BYTES, mapping->size - done);
		uint64_t *words = mark ? rowmap_at(&watch->pages, &region)
				       : rowmap_get(&watch->pages, &region);
		if (!words)
			continue;
		uint64_t bits = UINT64_MAX >> (64 - MAX(step / SMALLEST_PAGE, 1))
						      << at % WORD_BYTES / SMALLEST_PAGE;
		uint64_t *word = &words[at % HUGE_PAGE / WORD_BYTES];
		marked |= (*word & bits) != 0;
		*word |= mark ? bits : 0;
	}
	return marked;
}

/* One process's mappings as they are now. */
struct listing {
	uint64_t pid;
	struct sideband rows;
	struct mapping file;	  /* the last whose segments were asked for */
	struct segments segments; /* and those */
};

static void listing_deinit(struct listing *listing)
{
	sideband_deinit(&listing->rows);
	vec_deinit(&listing->segments.list);
	*listing = (struct listing){ 0 };
}

static const struct segments *read_segments(void *context, const struct mapping *file)
{
	struct listing *listing = context;
	if (file->inode == listing->file.inode && file->device == listing->file.device)
		return &listing->segments;
	listing->file = *file;
	vec_deinit(&listing->segments.list);
	listing->segments = (struct segments){ 0 };
	static const struct mount_roots no_roots;
	SCOPED(close_fd)
	int fd = mapped_file_open(&no_roots, file, UINT64_MAX, &(struct stat){ 0 });
	SCOPED(free_ptr) char *path = xasprintf("/proc/self/fd/%d", fd);
	SCOPED(elf_file_close) struct elf_file elf = { 0 };
	if (fd >= 0)
		error_free(elf_file_open(path, &elf));
	if (elf.elf)
		elf_read_segments(&elf, &listing->segments);
	return &listing->segments;
}

static void add_if_moved(struct listing *listing, size_t row, struct sideband *sideband)
{
	const struct mapping copy = sideband->mappings.at[row];
	if (listing->pid != copy.pid) {
		listing_deinit(listing);
		listing->pid = copy.pid;
		SCOPED(free_ptr) char *maps = file_read_text("/proc/%" PRIu64 "/maps", copy.pid);
		proc_add_mappings(copy.pid, maps ?: "", &listing->rows);
	}
	const struct mapping *rows = listing->rows.mappings.at;
	size_t count = listing->rows.mappings.len;
	for (size_t i = 0; i < count; i++) {
		struct mapping text;
		if (rows[i].start >= copy.start + copy.size ||
		    rows[i].start + rows[i].size <= copy.start || !is_code(&rows[i]) ||
		    !may_be_copy(&rows[i]) ||
		    !moved_text_in_listing(rows, count, i, read_segments, listing, &text) ||
		    (text.inode == copy.inode && text.device == copy.device))
			continue;
		text.time = copy.time;
		text.path = sideband_keep(sideband, text.path);
		vec_push(&sideband->mappings, text);
		/* A file with the copy may begin as the binary does, build ID and all. */
		if (!jit_may_fill(&copy))
			sideband->mappings.at[row].flags &= ~MAPPING_EXEC;
	}
}

void text_watch_add(struct text_watch *watch, struct sideband *sideband, size_t first)
{
	size_t end = sideband->mappings.len;
	if (watch->pages.len > MOST_REGIONS)
		rowmap_clear(&watch->pages);
	/* Rows from several CPUs are not in order of time, so the files all come first. */
	for (size_t row = first; row < end; row++) {
		const struct mapping *mapping = &sideband->mappings.at[row];
		if (is_code(mapping) && !jit_may_fill(mapping))
			visit_pages(watch, mapping, true);
	}
	SCOPED(listing_deinit) struct listing listing = { 0 };
	for (size_t row = first; row < end; row++) {
		const struct mapping *mapping = &sideband->mappings.at[row];
		/* Of a process that was running already, we did not see what was there before. */
		if (is_code(mapping) && may_be_copy(mapping) &&
		    (!mapping->time || visit_pages(watch, mapping, false)))
			add_if_moved(&listing, row, sideband);
	}
}
