#include "record/core/kept_binaries.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <signal.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sendfile.h>
#include <unistd.h>

#include "base/file.h"
#include "base/rowmap.h"
#include "decode/binary/jit.h"
#include "decode/binary/mapped_file.h"
#include "decode/binary/vdso.h"
#include "decode/elf/elf_file.h"
#include "record/os/descriptors.h"
#include "record/os/proc.h"

enum {
	MAX_DESCRIPTORS = 4096,
	/* Copying holds up the rings, for some milliseconds at this size. */
	MAX_COPY_BYTES = 8 << 20,
	MAX_COPIED_BYTES = 128 << 20,
};

struct kept_file {
	const char *path, *build_id; /* as the trace has them */
	int fd;			     /* -1 if there were too many */
	bool is_copy;
	struct stat status; /* of the original, when it was first seen */
	uint64_t mapped_at; /* by the process that it was found through */
};

/* Where a process that has made code of its own would write its JIT map. */
struct jit_place {
	int folder; /* its /tmp */
	uint64_t inner_pid;
	uint64_t uid; /* of the files that it makes, or VALUE_UNKNOWN if it had ended */
	int map;      /* an O_PATH descriptor, from kept_binaries_finish() on */
};

struct name_use {
	size_t file;	    /* an index in `files` */
	size_t last_number; /* given to a later file at the same path */
};

struct kept_binaries {
	uint64_t since; /* CLOCK_MONOTONIC */
	struct mount_roots roots;
	uint64_t last_visited; /* a pid */
	VEC(struct kept_file) files;
	struct rowmap versions; /* device, inode, time of writing, size; its rows are `files`' */
	struct rowmap pinned;	/* device, inode -> index in `files`, of originals that are open */
	struct rowmap in_use;	/* pid, device, inode -> 1 + index in `files`, or 0 if missed */
	size_t forget_at;	/* a length of `in_use` */
	struct strset names;	/* "BUILD-ID PATH" */
	VEC(struct name_use) name_uses; /* by ID in `names` */
	bool with_jit_maps;
	struct rowmap jit_pids; /* its rows are `jit_places`' */
	VEC(struct jit_place) jit_places;
	struct strset strings, missed;
	size_t descriptors, copied_bytes;
	struct build_id vdso;
	struct binary_set *set;
};

static char *stand_in(void *context, const char *path, const char *build_id);

struct kept_binaries *kept_binaries_create(bool with_jit_maps)
{
	struct kept_binaries *kept = xcalloc(1, sizeof(*kept));
	kept->with_jit_maps = with_jit_maps;
	kept->since = monotonic_ns();
	kept->vdso = vdso_own_build_id();
	rowmap_init(&kept->versions, 4, 0);
	rowmap_init(&kept->pinned, 2, 1);
	rowmap_init(&kept->in_use, 3, 1);
	rowmap_init(&kept->jit_pids, 1, 0);
	kept->set = binary_set_create(
		&(struct binary_search){ .stand_in = stand_in, .context = kept }, NULL);
	return kept;
}

struct binary_set *kept_binaries_set(const struct kept_binaries *kept)
{
	return kept->set;
}

void kept_binaries_destroy(struct kept_binaries *kept)
{
	if (!kept)
		return;
	binary_set_destroy(kept->set);
	vec_for_each(file, &kept->files)
		close_fd(&file->fd);
	vec_for_each(place, &kept->jit_places) {
		close_fd(&place->folder);
		close_fd(&place->map);
	}
	vec_deinit(&kept->files);
	vec_deinit(&kept->jit_places);
	mount_roots_deinit(&kept->roots);
	rowmap_deinit(&kept->versions);
	rowmap_deinit(&kept->pinned);
	rowmap_deinit(&kept->in_use);
	vec_deinit(&kept->name_uses);
	rowmap_deinit(&kept->jit_pids);
	strset_deinit(&kept->names);
	strset_deinit(&kept->strings);
	strset_deinit(&kept->missed);
	free(kept);
}

static bool may_keep(struct kept_binaries *kept, int fd)
{
	if (kept->descriptors == MAX_DESCRIPTORS || !descriptors_to_spare(fd))
		return false;
	kept->descriptors++;
	return true;
}

/* An open file can still be overwritten, as by cp, and keeps its file system from being unmounted.
 * Neither happens to what a package manager installed. */
static void prefer_copy(struct kept_binaries *kept, struct kept_file *file)
{
	size_t size = file->status.st_size;
	struct rlimit limit; /* exceeding it would raise SIGXFSZ */
	if (str_starts(file->path, "/usr/") || str_starts(file->path, "/lib") ||
	    size > MAX_COPY_BYTES || kept->copied_bytes + size > MAX_COPIED_BYTES ||
	    getrlimit(RLIMIT_FSIZE, &limit) < 0 || size > limit.rlim_cur)
		return;
	SCOPED(close_fd) int spare = memfd_create("memrec", MFD_CLOEXEC);
	off_t offset = 0;
	struct stat after;
	if (spare < 0 || sendfile(spare, file->fd, &offset, size) != (ssize_t)size ||
	    fstat(file->fd, &after) < 0 ||
	    nanoseconds(after.st_mtim) != nanoseconds(file->status.st_mtim))
		return;
	file->is_copy = dup3(spare, file->fd, O_CLOEXEC) >= 0;
	kept->copied_bytes += size;
}

/* Without a build ID only the path can tell files apart, so later ones get a number. Returns
 * whether the file is new: one with a known build ID need not be kept twice. */
static bool give_name(struct kept_binaries *kept, struct kept_file *file, const char *path)
{
	SCOPED(buffer_deinit) struct buffer name = { 0 };
	buffer_printf(&name, "%s %s", file->build_id, path);
	size_t plain_len = name.len, first = strset_find(&kept->names, buffer_str(&name));
	while (!*file->build_id && strset_find(&kept->names, buffer_str(&name)) != STRSET_ABSENT) {
		name.len = plain_len;
		buffer_printf(&name, " (%zu)", ++kept->name_uses.at[first].last_number);
	}
	file->path = strset_keep(&kept->names, buffer_str(&name)) + strlen(file->build_id) + 1;
	bool is_new = kept->names.strings.len > kept->name_uses.len;
	if (is_new)
		vec_push(&kept->name_uses, (struct name_use){ kept->files.len, 1 });
	return is_new;
}

/* While a file is open no other gets its inode, so the libraries that every process maps need not
 * be sought again unless they have changed. Returns 1 + the index in `files`, or 0. */
static size_t find_pinned(const struct kept_binaries *kept, const struct mapping *mapping)
{
	const uint64_t *index =
		rowmap_get(&kept->pinned, (uint64_t[]){ mapping->device, mapping->inode });
	const struct kept_file *file = index ? &kept->files.at[*index] : NULL;
	struct stat now;
	if (!file || mapping->time < file->mapped_at || fstat(file->fd, &now) < 0 ||
	    nanoseconds(now.st_ctim) != nanoseconds(file->status.st_ctim) ||
	    now.st_size != file->status.st_size)
		return 0;
	return 1 + *index;
}

/* Returns 1 + its index in `files`, or 0. */
static size_t take_file(struct kept_binaries *kept, const struct mapping *mapping)
{
	struct kept_file file = { .mapped_at = mapping->time };
	file.fd = mapped_file_open(&kept->roots, mapping, kept->since, &file.status);
	if (file.fd < 0) {
		strset_keep(&kept->missed, mapping->path);
		return 0;
	}
	uint64_t version[] = { file.status.st_dev, file.status.st_ino,
			       nanoseconds(file.status.st_mtim), file.status.st_size };
	size_t index = rowmap_intern(&kept->versions, version);
	if (index < kept->files.len) {
		close(file.fd);
		return 1 + index;
	}
	struct build_id id = elf_file_build_id(file.fd);
	file.build_id = strset_keep(&kept->strings, id.text);
	if (give_name(kept, &file, mapping->path) && may_keep(kept, file.fd))
		prefer_copy(kept, &file);
	else
		close_fd(&file.fd);
	uint64_t inode[] = { mapped_file_device(&file.status), file.status.st_ino };
	if (file.fd >= 0 && !file.is_copy)
		*rowmap_at(&kept->pinned, inode) = index;
	vec_push(&kept->files, file);
	return 1 + index;
}

static uint64_t last_number(const char *numbers, uint64_t otherwise)
{
	uint64_t last = otherwise;
	for (char *end; *numbers >= '0' && *numbers <= '9'; numbers = end + (*end == '\t'))
		last = strtoull(numbers, &end, 10);
	return last;
}

/* A process in a PID namespace names its map after the last number of "NSpid:". */
static void take_jit_place(struct kept_binaries *kept, uint64_t pid)
{
	if (!kept->with_jit_maps || rowmap_intern(&kept->jit_pids, &pid) < kept->jit_places.len)
		return;
	SCOPED(free_ptr) char *status = file_read_text("/proc/%" PRIu64 "/status", pid);
	SCOPED(free_ptr) char *folder = xasprintf("/proc/%" PRIu64 "/root/tmp", pid);
	struct jit_place place = {
		.folder = open(folder, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC),
		.inner_pid = last_number(proc_field(status, "NSpid"), pid),
		.uid = last_number(proc_field(status, "Uid"), VALUE_UNKNOWN),
		.map = -1,
	};
	if (place.folder >= 0 && !may_keep(kept, place.folder))
		close_fd(&place.folder);
	vec_push(&kept->jit_places, place);
}

/* Anyone can put something at a map's name, and memrec may be able to read more than they can. A
 * process that began as root may have changed its user since. */
static bool is_own_map(const struct jit_place *place, const struct stat *map)
{
	if (!S_ISREG(map->st_mode) || map->st_nlink > 1)
		return false;
	return place->uid == VALUE_UNKNOWN || place->uid == 0 || map->st_uid == place->uid ||
	       (map->st_uid == 0 && map->st_mode & S_IROTH);
}

static void take_jit_map(struct jit_place *place, uint64_t pid, struct sideband *sideband)
{
	SCOPED(free_ptr)
	char *name = place->folder < 0 ? xasprintf("/tmp/perf-%" PRIu64 ".map", pid)
				       : xasprintf("perf-%" PRIu64 ".map", place->inner_pid);
	place->map = openat(place->folder < 0 ? AT_FDCWD : place->folder, name,
			    O_PATH | O_NOFOLLOW | O_CLOEXEC);
	close_fd(&place->folder);
	struct stat map;
	if (place->map < 0 || (fstat(place->map, &map) == 0 && is_own_map(place, &map)))
		return;
	close_fd(&place->map);
	SCOPED(free_ptr)
	char *text =
		xasprintf("the JIT map of process %" PRIu64
			  " was not saved: it is a link, not a regular file, or another user's",
			  pid);
	vec_push(&sideband->remarks, (struct remark){ sideband_keep(sideband, text) });
}

static bool maps_file(const struct mapping *mapping)
{
	return mapping->path && mapping->path[0] == '/' && mapping->inode &&
	       !(mapping->flags & MAPPING_KERNEL) && !jit_may_fill(mapping) &&
	       !(mapping->build_id && *mapping->build_id);
}

static void label(const struct kept_binaries *kept, size_t number, struct mapping *mapping,
		  struct sideband *sideband)
{
	static const char deleted[] = " (deleted)";
	if (number) {
		const struct kept_file *file = &kept->files.at[number - 1];
		mapping->build_id = sideband_keep(sideband, file->build_id);
		if (!*file->build_id)
			mapping->path = sideband_keep(sideband, file->path);
	} else if (!str_ends(mapping->path, deleted)) {
		SCOPED(free_ptr) char *marked = xasprintf("%s%s", mapping->path, deleted);
		mapping->path = sideband_keep(sideband, marked);
	}
}

static void take_code(struct kept_binaries *kept, struct mapping *mapping,
		      struct sideband *sideband)
{
	if (jit_may_fill(mapping)) {
		take_jit_place(kept, mapping->pid);
	} else if (maps_file(mapping)) {
		uint64_t key[] = { mapping->pid, mapping->device, mapping->inode };
		size_t number = find_pinned(kept, mapping) ?: take_file(kept, mapping);
		*rowmap_at(&kept->in_use, key) = number;
		label(kept, number, mapping, sideband);
	} else if (vdso_is_like_own(mapping)) {
		mapping->build_id = sideband_keep(sideband, kept->vdso.text);
	}
}

/* Or a recording of all CPUs would grow with every process. The latest may have ended with mappings
 * still to come. */
static void forget_ended(struct kept_binaries *kept)
{
	enum { LATEST = 4096 };
	struct rowmap *old = &kept->in_use, rest;
	if (old->len < kept->forget_at)
		return;
	rowmap_init(&rest, 3, 1);
	for (size_t i = 0; i < old->len; i++)
		if (i + LATEST >= old->len || kill((pid_t)*rowmap_key(old, i), 0) == 0 ||
		    errno != ESRCH)
			*rowmap_at(&rest, rowmap_key(old, i)) = *rowmap_values(old, i);
	rowmap_deinit(old);
	*old = rest;
	kept->forget_at = 2 * rest.len + LATEST;
}

void kept_binaries_add(struct kept_binaries *kept, struct sideband *sideband, size_t first)
{
	forget_ended(kept);
	/* The roots come first: they are the quickest to take, and lead to the rest. */
	uint64_t visited = VALUE_UNKNOWN;
	for (size_t row = first; row < sideband->mappings.len; row++) {
		const struct mapping *mapping = &sideband->mappings.at[row];
		if (!(mapping->flags & MAPPING_EXEC) || mapping->pid == visited)
			continue;
		/* A process that is starting wakes us for each library. */
		if (mapping->pid != kept->last_visited ||
		    (maps_file(mapping) && !find_pinned(kept, mapping)))
			mount_roots_visit(&kept->roots,
					  kept->last_visited = visited = mapping->pid);
	}
	for (size_t row = first; row < sideband->mappings.len; row++)
		if (sideband->mappings.at[row].flags & MAPPING_EXEC)
			take_code(kept, &sideband->mappings.at[row], sideband);
	/* A binary's data goes by the same name as its code. */
	for (size_t row = first; row < sideband->mappings.len; row++) {
		struct mapping *mapping = &sideband->mappings.at[row];
		uint64_t key[] = { mapping->pid, mapping->device, mapping->inode };
		const uint64_t *number = rowmap_get(&kept->in_use, key);
		if (number && !(mapping->flags & MAPPING_EXEC) && maps_file(mapping))
			label(kept, *number, mapping, sideband);
	}
}

void kept_binaries_finish(struct kept_binaries *kept, struct sideband *sideband)
{
	for (size_t i = 0; i < kept->jit_places.len; i++)
		take_jit_map(&kept->jit_places.at[i], *rowmap_key(&kept->jit_pids, i), sideband);
	const str_vec *missed = &kept->missed.strings;
	if (!missed->len)
		return;
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	buffer_printf(&text, "%s", missed->at[0]);
	if (missed->len > 1)
		buffer_printf(&text, " and %zu more", missed->len - 1);
	buffer_puts(&text, " ran, but memrec came too late to open the file or was not allowed to: "
			   "samples there have no names");
	vec_push(&sideband->remarks, (struct remark){ sideband_keep(sideband, buffer_str(&text)) });
}

static char *jit_stand_in(const struct kept_binaries *kept, const char *path)
{
	uint64_t pid = jit_map_pid(path);
	size_t index = rowmap_find(&kept->jit_pids, &pid);
	const struct jit_place *place = index == ROWMAP_ABSENT ? NULL : &kept->jit_places.at[index];
	if (!place)
		return NULL;
	return place->map < 0 ? xstrdup("") : xasprintf("/proc/self/fd/%d", place->map);
}

static char *stand_in(void *context, const char *path, const char *build_id)
{
	const struct kept_binaries *kept = context;
	SCOPED(free_ptr) char *name = xasprintf("%s %s", build_id, path);
	uint64_t id = strset_find(&kept->names, name);
	if (id == STRSET_ABSENT)
		return jit_stand_in(kept, path);
	const struct kept_file *file = &kept->files.at[kept->name_uses.at[id].file];
	char *way = file->fd < 0 ? xstrdup(path) : xasprintf("/proc/self/fd/%d", file->fd);
	struct stat now;
	if (file->is_copy || (stat(way, &now) == 0 && file_is_same(&now, &file->status) &&
			      nanoseconds(now.st_mtim) == nanoseconds(file->status.st_mtim)))
		return way;
	free(way);
	/* A build ID can vouch for a file that is found elsewhere. Without one, nothing may be. */
	return *build_id ? NULL : xstrdup("");
}
