#include "decode/binary/jit.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/rowmap.h"
#include "decode/binary/binary_private.h"
#include "decode/range/layer.h"

#define MAP_PREFIX "/tmp/perf-"

struct jit_map {
	struct span code;
	bool is_older;	 /* than the process */
	bool is_private; /* not everyone may read it */
	bool is_foreign; /* the trace is from another machine than the map's folder */
	const char *path;
	struct stat file;
	uint64_t found_at; /* by monotonic_ns() */
};

bool jit_may_fill(const struct mapping *mapping)
{
	static const char *const prefixes[] = { "//anon", "/anon_hugepage", "/dev/zero", "/memfd:",
						"/SYSV",  "[anon",	    "[heap]" };
	if (!(mapping->flags & MAPPING_EXEC) || mapping->flags & MAPPING_KERNEL)
		return false;
	if (!mapping->path || !*mapping->path)
		return true;
	for (size_t i = 0; i < ARRAY_LEN(prefixes); i++)
		if (str_starts(mapping->path, prefixes[i]))
			return true;
	return false;
}

uint64_t jit_map_pid(const char *path)
{
	if (!str_starts(path, MAP_PREFIX))
		return VALUE_UNKNOWN;
	char *rest;
	uint64_t pid = strtoull(path + strlen(MAP_PREFIX), &rest, 10);
	return str_eq(rest, ".map") ? pid : VALUE_UNKNOWN;
}

/* Takes a number and the blanks that must follow it. */
static bool take_hex(char **text, uint64_t *value)
{
	if (!isxdigit((unsigned char)**text))
		return false;
	*value = strtoull(*text, text, 16);
	size_t blanks = strspn(*text, " \t");
	*text += blanks;
	return blanks && *value != UINT64_MAX;
}

static void add_line(char *line, struct layer *entries)
{
	uint64_t start, size;
	line += strspn(line, " \t");
	for (size_t len = strlen(line); len && isspace((unsigned char)line[len - 1]);)
		line[--len] = 0;
	if (take_hex(&line, &start) && take_hex(&line, &size) && size && size <= UINT64_MAX - start)
		vec_push(&entries->ranges, (struct layer_range){ 0, start, start + size, line });
}

/* Drops repeated entries, and gives each of the others its number as its time. */
static void number_entries(struct layer *entries, struct strset *names)
{
	SCOPED(rowmap_deinit) struct rowmap seen;
	rowmap_init(&seen, 3, 0);
	size_t kept = 0;
	vec_for_each(entry, &entries->ranges) {
		const char *name = strset_keep(names, entry->value);
		if (rowmap_intern(&seen,
				  (uint64_t[]){ entry->start, entry->end, (uintptr_t)name }) < kept)
			continue;
		entries->ranges.at[kept] =
			(struct layer_range){ kept + 1, entry->start, entry->end, name };
		kept++;
	}
	entries->ranges.len = kept;
}

/* Code is freed and its place used again, and a map does not say when. So an address that entries
 * of several names have is called by them all, the latest first: "{new|old}". NULL if none has it.
 */
static const char *name_at(const struct layer *entries, uint64_t addr, struct strset *names)
{
	enum { MOST_NAMES = 3, MOST_ENTRIES = 256 };
	const char *found[MOST_NAMES], *name;
	size_t count = 0, steps = 0;
	for (uint64_t time = entries->ranges.len;; steps++) {
		struct extent valid = EXTENT_ALL;
		name = layer_find(entries, time, addr, &valid);
		size_t at = 0;
		while (at < count && found[at] != name)
			at++;
		if (!name || at == MOST_NAMES || steps == MOST_ENTRIES)
			break;
		found[at] = name;
		count += at == count;
		time = valid.time.first - 1;
	}
	if (!name && count < 2)
		return count ? found[0] : NULL;
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	for (size_t i = 0; i < count; i++)
		buffer_printf(&text, "%c%s", i ? '|' : '{', found[i]);
	buffer_puts(&text, name ? "|...}" : "}");
	return strset_keep(names, buffer_str(&text));
}

static void add_visible(struct layer *entries, struct symtab *table)
{
	SCOPED(strset_deinit) struct strset names = { 0 };
	number_entries(entries, &names);
	layer_index(entries);
	struct symbol run = { .kind = SYMBOL_FUNCTION, .rank = RANK_GLOBAL, .verbatim = true };
	uint64_t last_entry = 0;
	vec_for_each(edge, &entries->edges) {
		const char *name = name_at(entries, *edge, &names);
		struct extent valid = EXTENT_ALL;
		layer_find(entries, entries->ranges.len, *edge, &valid);
		/* Neighbours of one name are two functions. */
		if (name == run.name && valid.time.first == last_entry)
			continue;
		last_entry = valid.time.first;
		run.size = *edge - run.vaddr;
		if (run.name)
			symtab_add(table, run);
		run.vaddr = *edge;
		run.name = name;
	}
}

static struct error *load(void *context, struct symtab *table)
{
	const struct jit_map *map = context;
	if (map->is_older)
		return error_new(ERR_FORMAT,
				 "%s was last written before the recorded process began",
				 map->path);
	if (map->is_foreign && map->is_private)
		return error_new(ERR_FORMAT,
				 "%s is private, and the process ran on another machine: put that "
				 "machine's map below --symfs",
				 map->path);
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	TRY(file_read(map->path, &text));
	for (size_t i = 0; i < text.len; i++)
		text.data[i] = text.data[i] ?: '\n';
	SCOPED(layer_deinit) struct layer entries = { 0 };
	for (char *rest = (char *)buffer_str(&text), *line; (line = strsep(&rest, "\n"));)
		add_line(line, &entries);
	/* It may have been copied here with the trace. Then its addresses are the process's. */
	vec_for_each(entry, &entries.ranges)
		if (map->is_foreign && !span_has(map->code, entry->start))
			return error_new(ERR_FORMAT,
					 "%s does not fit the process, which ran on another "
					 "machine: put that machine's map below --symfs",
					 map->path);
	add_visible(&entries, table);
	return NULL;
}

/* A map that keeps growing is read no faster than this on average, however large it gets. */
static bool is_worth_reading_again(const struct jit_map *map, const struct stat *file)
{
	enum { NS_PER_BYTE = 1000 };
	return (file->st_size != map->file.st_size || file->st_mtime != map->file.st_mtime) &&
	       (monotonic_ns() - map->found_at) / NS_PER_BYTE >= (uint64_t)map->file.st_size;
}

struct binary *jit_add(struct binary_set *set, const struct jit_process *process)
{
	SCOPED(free_ptr) char *name = xasprintf(MAP_PREFIX "%" PRIu64 ".map", process->pid);
	if (binary_set_has_saved(set, name))
		return binary_set_add_private(set, name);

	const struct binary_search *search = &set->search;
	SCOPED(free_ptr)
	char *path = search->stand_in ? search->stand_in(search->context, name, "") : NULL;
	bool is_held = path; /* so it is a link in /proc to a file that has been checked */
	if (!path)
		path = xasprintf("%s%s", search->symfs ?: "", name);
	struct stat file;
	if (fstatat(AT_FDCWD, path, &file, is_held ? 0 : AT_SYMLINK_NOFOLLOW) < 0 ||
	    !S_ISREG(file.st_mode))
		return NULL;
	struct binary *first = binary_set_add_private(set, name),
		      *binary = first->successor ?: first;
	if (!binary_takes_loader(binary)) {
		if (!is_worth_reading_again(binary->loaders.at[0].context, &file))
			return binary;
		binary = binary_set_succeed(first);
	}
	struct jit_map *map = arena_alloc(&set->arena, sizeof(*map));
	*map = (struct jit_map){
		.path = arena_strdup(&set->arena, path),
		.file = file,
		.found_at = monotonic_ns(),
		.code = process->code,
		/* The clock that stamps files lags a little. */
		.is_older = process->is_new &&
			    (uint64_t)file.st_mtime + 1 < set->recording->machine.started,
		.is_private = !(file.st_mode & S_IROTH),
		.is_foreign = !search->symfs && set->recording->host == HOST_OTHER,
	};
	vec_push(&binary->loaders, (struct symbol_loader){ load, map });
	return binary;
}
