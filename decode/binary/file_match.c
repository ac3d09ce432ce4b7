#include "decode/binary/file_match.h"

#include <fcntl.h>
#include <sys/stat.h>
#include <sys/utsname.h>

#include "decode/arch/arch.h"
#include "decode/elf/elf_symbols.h"
#include "decode/range/extent.h"

#define SECOND INT64_C(1000000000)
/* How far apart two files may arrive and count as copied together. On the recording's own host a
 * rebuild is the likelier story. */
#define TOGETHER_HERE (2 * SECOND)
#define TOGETHER_ELSEWHERE (600 * SECOND)
/* Files' times advance in steps of up to this. No run of perf is shorter. */
#define TICK (SECOND / 100)
/* Times from a trace are cut to this, so that sums of them cannot overflow. */
#define LATEST (INT64_MAX / 4)

static const char *const system_prefixes[] = { "/usr/", "/lib/",  "/lib32/", "/lib64/",
					       "/bin/", "/sbin/", "/system/" };

bool is_system_path(const char *path)
{
	if (str_starts(path, "/usr/local/") || str_starts(path, "/usr/src/"))
		return false;
	for (size_t i = 0; i < ARRAY_LEN(system_prefixes); i++)
		if (str_starts(path, system_prefixes[i]))
			return true;
	return false;
}

static int64_t nanoseconds(uint64_t seconds, uint32_t fraction)
{
	return (int64_t)MIN(seconds, (uint64_t)(LATEST / SECOND)) * SECOND + fraction;
}

static void widen(struct span *span, uint64_t time)
{
	if (!time || time == VALUE_UNKNOWN)
		return;
	span->first = MIN(span->first, time);
	span->last = MAX(span->last, time);
}

/* The recording took at least this long. */
static int64_t least_duration(const struct sideband *sideband)
{
	struct span span = { UINT64_MAX, 0 };
	vec_for_each(mapping, &sideband->mappings)
		widen(&span, mapping->time);
	vec_for_each(task, &sideband->tasks)
		widen(&span, task->time);
	return span.last ? (int64_t)MIN(span.last - span.first, (uint64_t)LATEST) : 0;
}

static const char *folder_of(const char *path, struct strset *strings)
{
	SCOPED(free_ptr) char *real = realpath(path, NULL);
	return real ? strset_keep_n(strings, real, path_base(real) - 1 - real) : NULL;
}

static void date_by_file(struct recording *recording, const char *path, int64_t duration,
			 struct strset *strings)
{
	struct statx file;
	if (statx(AT_FDCWD, path, 0, STATX_BASIC_STATS | STATX_BTIME, &file) < 0 ||
	    !(S_ISREG(file.stx_mode) || S_ISDIR(file.stx_mode)))
		return;
	recording->folder = folder_of(path, strings);
	int64_t written = nanoseconds(file.stx_mtime.tv_sec, file.stx_mtime.tv_nsec);
	int64_t born = nanoseconds(file.stx_btime.tv_sec, file.stx_btime.tv_nsec);
	/* A recorder has its file open for as long as it records; a copy is made faster. */
	bool is_copy = (file.stx_mask & STATX_BTIME) && S_ISREG(file.stx_mode) &&
		       written - born <= duration / 2 + TICK;
	if (is_copy || recording->host == HOST_OTHER)
		recording->arrived = nanoseconds(file.stx_ctime.tv_sec, file.stx_ctime.tv_nsec);
	recording->ended = recording->ended ? MIN(recording->ended, written) : written;
}

enum recording_host host_of(const struct machine *machine)
{
	struct utsname here;
	if (!machine->hostname || !*machine->hostname || uname(&here) < 0)
		return HOST_UNKNOWN;
	return str_eq(machine->hostname, here.nodename) ? HOST_THIS : HOST_OTHER;
}

struct recording recording_of(const struct sideband *sideband, struct strset *strings)
{
	struct recording recording = { .machine = sideband->machine };
	struct machine *machine = &recording.machine;
	const char **texts[] = { &machine->hostname, &machine->arch,	 &machine->release,
				 &machine->cpuid,    &machine->cpu_name, &machine->command,
				 &machine->recorder, &machine->program };
	for (size_t i = 0; i < ARRAY_LEN(texts); i++)
		*texts[i] = strset_keep(strings, *texts[i] ? *texts[i] : "");

	recording.host = host_of(machine);
	int64_t duration = least_duration(sideband);
	if (machine->started) /* in whole seconds, and a little before the first record */
		recording.ended = nanoseconds(machine->started, 0) + duration + 2 * SECOND;
	if (sideband->file)
		date_by_file(&recording, sideband->file, duration, strings);
	return recording;
}

void code_mappings_add(struct code_mappings *mapped, const struct mapping *mapping)
{
	struct code_mapping part = { mapping->offset, mapping->size, mapping->inode };
	for (size_t i = 0; i < mapped->len; i++)
		if (memcmp(&mapped->parts[i], &part, sizeof(part)) == 0)
			return;
	if (mapped->len < ARRAY_LEN(mapped->parts))
		mapped->parts[mapped->len++] = part;
}

static bool runs_on(const struct machine *machine, const struct elf_file *file)
{
	const uint16_t *known = arch_of(machine)->elf_machines;
	return !known[0] || file->header.e_machine == known[0] ||
	       file->header.e_machine == known[1];
}

/* A loader maps exactly a segment's pages, or else the whole image from its first segment. */
static bool part_fits(struct code_mapping part, const struct segments *segments, uint64_t page)
{
	vec_for_each(segment, &segments->list) {
		if (!(segment->flags & PF_X) || part.offset != (segment->offset & -page))
			continue;
		uint64_t start = segment->vaddr & -page;
		uint64_t end = (segment->vaddr + segment->file_size + page - 1) & -page;
		uint64_t image_end = (segments->end + page - 1) & -page;
		if (part.size == end - start || part.size == image_end - start)
			return true;
	}
	return false;
}

/* One part is enough: the others may be what mprotect() made of it. */
static bool fits(const struct code_mappings *mapped, const struct elf_file *file)
{
	struct segments segments = { 0 };
	elf_read_segments(file, &segments);
	bool fit = !mapped->len;
	for (size_t i = 0; i < mapped->len; i++)
		for (uint64_t page = SMALLEST_PAGE; page <= LARGEST_PAGE; page *= 4)
			fit |= part_fits(mapped->parts[i], &segments, page);
	vec_deinit(&segments.list);
	return fit;
}

static bool came_with_trace(const struct recording *recording, const char *path, int64_t changed)
{
	if (!recording->arrived)
		return false;
	int64_t apart = llabs(changed - recording->arrived);
	if (recording->host == HOST_OTHER)
		return apart < TOGETHER_ELSEWHERE;
	return apart < TOGETHER_HERE && recording->folder && str_starts(path, recording->folder) &&
	       path + strlen(recording->folder) + 1 == path_base(path);
}

const char *file_mismatch(const struct recording *recording, const struct code_mappings *mapped,
			  const struct elf_file *file, bool moved)
{
	struct stat status;
	if (fstat(file->fd, &status) < 0)
		return "cannot be examined";
	bool has_inode = false, other_inode = false;
	for (size_t i = 0; i < mapped->len; i++) {
		uint64_t inode = mapped->parts[i].inode;
		has_inode |= inode != 0;
		other_inode |= inode && inode != status.st_ino;
	}
	bool same_inode = has_inode && !other_inode;
	bool newer = recording->ended &&
		     nanoseconds(status.st_mtim.tv_sec, status.st_mtim.tv_nsec) > recording->ended;
	if (same_inode && recording->ended && !newer)
		return NULL;

	/* Converters and generators give neither of these, and make up machine and mappings. */
	if (has_inode || *recording->machine.command) {
		if (!runs_on(&recording->machine, file))
			return "is for another architecture";
		if (!fits(mapped, file))
			return "does not fit what was mapped";
		if (!moved && !same_inode && recording->host == HOST_OTHER &&
		    is_system_path(file->path))
			return "is this machine's, and the trace is from another";
	}
	int64_t changed = nanoseconds(status.st_ctim.tv_sec, status.st_ctim.tv_nsec);
	if (came_with_trace(recording, file->path, changed))
		return NULL;
	if (newer)
		return "is newer than the recording";
	bool inodes_compare = recording->host == HOST_THIS ||
			      (recording->host == HOST_UNKNOWN && is_system_path(file->path));
	return other_inode && inodes_compare && !moved ? "is not the file that was mapped" : NULL;
}
