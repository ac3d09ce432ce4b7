#include "decode/symbol/locate.h"

/* perf.data holds 20 bytes of a build ID. It cuts longer ones, and used to pad shorter ones. */
enum { PERF_ID_DIGITS = 40 };

static bool same_build(const char *recorded, const char *found)
{
	if (strlen(recorded) != PERF_ID_DIGITS || !*found)
		return str_eq(recorded, found);
	size_t len = strnlen(found, PERF_ID_DIGITS);
	return strncmp(recorded, found, len) == 0 &&
	       len + strspn(recorded + len, "0") == PERF_ID_DIGITS;
}

struct error *locate_binary(const struct binary_search *search, const char *path,
			    const char *build_id, struct elf_file *file)
{
	static const char deleted[] = " (deleted)";
	SCOPED(free_ptr) char *local = xasprintf("%s%s", search->symfs ? search->symfs : "", path);
	/* Only a build ID can tell that what replaced a deleted file is the same. */
	if (*build_id && str_ends(local, deleted))
		local[strlen(local) - strlen(deleted)] = 0;
	TRY(elf_file_open(local, file));
	if (!*build_id || same_build(build_id, file->build_id.text))
		return NULL;
	elf_file_close(file);
	return error_new(ERR_FORMAT,
			 "%s has changed since the recording: its build ID is %s, not %s", local,
			 *file->build_id.text ? file->build_id.text : "missing", build_id);
}
