#include "decode/binary/locate.h"

#include <stdarg.h>
#include <sys/stat.h>

#include "base/file.h"

/* perf.data holds 20 bytes of a build ID. It cuts longer ones, and used to pad shorter ones. */
enum { PERF_ID_DIGITS = 40 };

bool locate_same_build(const char *recorded, const char *found)
{
	if (strlen(recorded) != PERF_ID_DIGITS || !*found)
		return str_eq(recorded, found);
	size_t len = strnlen(found, PERF_ID_DIGITS);
	return strncmp(recorded, found, len) == 0 &&
	       len + strspn(recorded + len, "0") == PERF_ID_DIGITS;
}

bool locate_build(struct elf_file *file, const char *build_id, const char *path_format, ...)
{
	SCOPED(free_ptr) char *path = FORMATTED(path_format);
	error_free(elf_file_open(path, file));
	if (file->elf && !locate_same_build(build_id, file->build_id.text))
		elf_file_close(file);
	return file->elf;
}

/* Where the directories that are indexed by build ID would have it, without an ending. The build ID
 * tells which file it is, so this machine's own copy serves as well as one below --symfs. */
static void list_entries(const struct binary_search *search, const char *build_id,
			 struct strset *entries)
{
	if (strlen(build_id) < 3 || build_id[strspn(build_id, "0123456789abcdef")])
		return;
	const char *symfs = search->symfs, *given = search->buildid_dir;
	const char *home = given ? NULL : getenv("HOME");
	SCOPED(free_ptr) char *own = home ? xasprintf("%s/.debug", home) : NULL;
	const char *places[][2] = {
		{ "", given }, { symfs, given ?: own },	    { symfs, "/.debug" },
		{ "", own },   { symfs, "/usr/lib/debug" }, { "", "/usr/lib/debug" }
	};
	for (size_t i = 0; i < ARRAY_LEN(places); i++) {
		if (!places[i][0] || !places[i][1])
			continue;
		SCOPED(free_ptr)
		char *entry = xasprintf("%s%s/.build-id/%.2s/%s", places[i][0], places[i][1],
					build_id, build_id + 2);
		strset_keep(entries, entry);
	}
}

/* Distributions and old versions of perf link to a file; later ones to a directory. */
bool locate_by_build_id(const struct binary_search *search, const char *build_id,
			enum locate_part part, struct elf_file *file)
{
	SCOPED(strset_deinit) struct strset entries = { 0 };
	list_entries(search, build_id, &entries);
	bool debug = part == LOCATE_DEBUG;
	vec_for_each(entry, &entries.strings)
		if (locate_build(file, build_id, "%s%s", *entry, debug ? "/debug" : "/elf") ||
		    locate_build(file, build_id, "%s%s", *entry, debug ? ".debug" : ""))
			return true;
	return false;
}

char *locate_in_cache(const struct binary_search *search, const char *build_id, const char *name)
{
	SCOPED(strset_deinit) struct strset entries = { 0 };
	list_entries(search, build_id, &entries);
	vec_for_each(entry, &entries.strings)
		if (file_exists("%s/%s", *entry, name))
			return xasprintf("%s/%s", *entry, name);
	return NULL;
}

static struct error *check(const struct wanted *wanted, const struct elf_file *file, bool moved)
{
	const char *found = file->build_id.text;
	if (*wanted->build_id)
		return locate_same_build(wanted->build_id, found)
			       ? NULL
			       : error_new(ERR_FORMAT,
					   "%s has changed since the recording: its build ID is "
					   "%s, not %s",
					   file->path, *found ? found : "missing",
					   wanted->build_id);
	if (wanted->search->symfs || !wanted->mapped)
		return NULL;
	const char *objection = file_mismatch(wanted->recording, wanted->mapped, file, moved);
	return objection ? error_new(ERR_FORMAT, "%s %s", file->path, objection) : NULL;
}

static struct error *open_checked(const struct wanted *wanted, const char *path, bool moved,
				  struct elf_file *file)
{
	TRY(elf_file_open(path, file));
	struct error *err = check(wanted, file, moved);
	if (err)
		elf_file_close(file);
	return err;
}

static bool same_file(const char *a, const char *b)
{
	struct stat first, second;
	return stat(a, &first) == 0 && stat(b, &second) == 0 && file_is_same(&first, &second);
}

/* By its base name: at the top of --symfs, beside the trace, or in the current directory. */
static bool look_where_moved(const struct wanted *wanted, const char *tried, struct elf_file *file)
{
	bool provable = *wanted->build_id;
	const char *symfs = wanted->search->symfs;
	const char *folders[] = { symfs, provable || !symfs ? wanted->recording->folder : NULL,
				  provable ? "." : NULL };
	for (size_t i = 0; i < ARRAY_LEN(folders) && !file->elf; i++) {
		if (!folders[i])
			continue;
		SCOPED(free_ptr) char *path = xasprintf("%s/%s", folders[i], path_base(tried));
		if (!same_file(path, tried))
			error_free(open_checked(wanted, path, true, file));
	}
	return file->elf;
}

struct error *locate_binary(const struct wanted *wanted, struct elf_file *file)
{
	static const char deleted[] = " (deleted)";
	const struct binary_search *search = wanted->search;
	SCOPED(free_ptr)
	char *held = search->stand_in
			     ? search->stand_in(search->context, wanted->path, wanted->build_id)
			     : NULL;
	if (held)
		return elf_file_open(held, file);
	bool provable = *wanted->build_id;
	SCOPED(free_ptr) char *path = xasprintf("%s%s", search_root(search), wanted->path);
	/* Only a build ID or the user can tell that what replaced a deleted file is the same. */
	if ((provable || search->symfs) && str_ends(path, deleted))
		path[strlen(path) - strlen(deleted)] = 0;
	struct error *err = open_checked(wanted, path, false, file);
	if (!err)
		return NULL;
	if (!locate_by_build_id(search, wanted->build_id, LOCATE_BINARY, file) &&
	    !look_where_moved(wanted, path, file))
		return err;
	error_free(err);
	return NULL;
}
