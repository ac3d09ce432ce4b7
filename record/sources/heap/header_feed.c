#include "record/sources/heap/header_feed.h"

#include "record/sources/heap/range_name.h"
#include <inttypes.h>

#include "decode/elf/elf_file.h"
#include "record/core/command_files.h"

struct header_feed {
	struct heap_feed feed;
	struct link *link;
	bool takes_blocks;
	struct backlog *backlog;
	struct sideband *out; /* during a drain */
	uint64_t drained_until, lost;
	u64_vec namers; /* in the last drain */
	bool has_unguarded_names;
};

static void take_request(void *context, const struct link_request *request)
{
	struct header_feed *header = context;
	struct heap_event event = { request->kind == MEMREC_ALLOC_ ? HEAP_CARVE : HEAP_UNCARVE,
				    request->pid, request->time, request->start,
				    .size = request->size };
	if (request->kind == MEMREC_NAME_ && request->size) {
		struct range_name row = { backlog_time(header->backlog, request->time),
					  request->pid, request->start, request->size,
					  request->name };
		range_name_add(row, header->out);
		backlog_touch(header->backlog, row.time, row.pid, row.start);
		backlog_touch(header->backlog, row.time, row.pid, row.start + row.size - 1);
		if (!u64_vec_has(&header->namers, row.pid))
			vec_push(&header->namers, row.pid);
	} else if (request->kind == MEMREC_ALLOC_ && header->takes_blocks) {
		event.pool = request->site;
		backlog_add(header->backlog, event, (uint64_t[]){ request->site, request->caller },
			    2);
	} else if (request->kind == MEMREC_FREE_ && header->takes_blocks) {
		backlog_add(header->backlog, event, NULL, 0);
	}
}

/* Whether a process has the shim is known once the backlog has been applied. */
static bool any_lacks_shim(const struct header_feed *header)
{
	vec_for_each(pid, &header->namers)
		if (!backlog_has_shim(header->backlog, *pid))
			return true;
	return false;
}

static void drain(struct heap_feed *feed, uint64_t until, struct backlog *backlog,
		  struct sink *sink)
{
	struct header_feed *header = (struct header_feed *)feed;
	header->has_unguarded_names |= any_lacks_shim(header);
	header->namers.len = 0;
	header->backlog = backlog;
	header->out = sink_sideband(sink);
	uint64_t lost = link_read(header->link, take_request, header);
	if (lost)
		backlog_end_all(backlog, header->drained_until);
	header->lost += lost;
	header->drained_until = until;
}

static bool is_active(const struct heap_feed *feed)
{
	return link_has_ring(((const struct header_feed *)feed)->link);
}

static void explain(const struct heap_feed *feed, struct notes *notes)
{
	const struct header_feed *header = (const struct header_feed *)feed;
	if (header->lost)
		notes_add(notes,
			  "uses of <memrec.h> missed, because a process was stopped, killed or out "
			  "of descriptors: %" PRIu64
			  "; the blocks that lived then lost their sites",
			  header->lost);
	if (header->has_unguarded_names || any_lacks_shim(header))
		notes_add(notes,
			  "free() and munmap() were not followed, so a name from MEMREC_NAME() "
			  "lasts until the program takes it back; --heap follows them in a "
			  "dynamically linked command");
}

static void destroy(struct heap_feed *feed)
{
	vec_deinit(&((struct header_feed *)feed)->namers);
	free(feed);
}

struct heap_feed *header_feed_create(struct link *link, bool takes_blocks)
{
	struct header_feed *header = xcalloc(1, sizeof(*header));
	*header = (struct header_feed){ { NULL, is_active, drain, explain, destroy },
					link,
					.takes_blocks = takes_blocks };
	link_claim(link);
	return &header->feed;
}

/* AddressSanitizer will not start unless it is the first library. */
static bool wants_shim(const char *path)
{
	static const char sanitizer[] = "__asan_init";
	SCOPED(elf_file_close) struct elf_file file = { 0 };
	error_free(elf_file_open(path, &file));
	GElf_Shdr section;
	if (!file.elf || !elf_file_section(&file, MEMREC_USES_BLOCKS_, &section) ||
	    !elf_file_section(&file, ".interp", &section))
		return false;
	const Elf_Data *names = elf_file_bytes(&file, ".dynstr", &section);
	return names && !memmem(names->d_buf, names->d_size, sanitizer, sizeof(sanitizer));
}

bool header_wants_shim(const str_vec *command)
{
	SCOPED(strset_deinit) struct strset programs = { 0 };
	command_list_programs(command, &programs);
	vec_for_each(path, &programs.strings)
		if (wants_shim(*path))
			return true;
	return false;
}
