#include "decode/binary/srcfile_trust.h"

#include <errno.h>
#include <strings.h>
#include <sys/stat.h>

#include "decode/binary/file_match.h"

/* Of compiled languages and their generators. Scripts are left out: many hold passwords. */
static const char *const endings[] = {
	"c",   "h",   "i",   "cc",  "cp",  "cpp", "cxx",   "c++", "cppm", "ixx", "ii",	"hh",
	"hpp", "hxx", "h++", "tcc", "tpp", "txx", "ipp",   "inl", "inc",  "def", "s",	"sx",
	"asm", "m",   "mm",  "cu",  "cuh", "hip", "ispc",  "cl",  "rs",	  "go",	 "zig", "d",
	"di",  "f",   "for", "ftn", "fpp", "f77", "f90",   "f95", "f03",  "f08", "adb", "ads",
	"pas", "pp",  "ml",  "hs",  "nim", "cr",  "odin",  "jl",  "kt",	  "pyx", "pxd", "vala",
	"y",   "yy",  "l",   "ll",  "rl",  "re",  "swift",
};

static bool is_named_like_source(const char *path)
{
	const char *dot = strrchr(path_base(path), '.');
	if (!dot)
		return strstr(path, "/include/"); /* as <vector> is */
	for (size_t i = 0; i < ARRAY_LEN(endings); i++)
		if (strcasecmp(dot + 1, endings[i]) == 0)
			return true;
	return false;
}

static bool is_public(const char *path)
{
	SCOPED(free_ptr) char *rest = xstrdup(path);
	mode_t needed = S_IROTH;
	for (char *slash; (slash = strrchr(rest, '/')); *slash = 0, needed = S_IXOTH) {
		struct stat status;
		if (stat(rest, &status) < 0 || !(status.st_mode & needed))
			return false;
	}
	return true;
}

static bool is_below(const char *path, const char *folder)
{
	SCOPED(free_ptr) char *real = folder ? realpath(folder, NULL) : NULL;
	return real && str_starts(path, real) && (str_eq(real, "/") || path[strlen(real)] == '/');
}

static bool was_brought_here(struct binary *binary)
{
	if (host_of(binary_machine(binary)) == HOST_THIS)
		return false;
	const char *found = binary_status(binary).path;
	/* Resolved, since a trace could say /proc/self/cwd/program. */
	SCOPED(free_ptr) char *real = found ? realpath(found, NULL) : NULL;
	return !real || !str_eq(real, binary_path(binary));
}

struct error *srcfile_trust_check(struct binary *binary, const char *root, const char *path)
{
	SCOPED(free_ptr) char *real = realpath(path, NULL);
	if (!real)
		return error_system(errno, "%s", path);
	if (!is_named_like_source(real))
		return error_new(ERR_FORMAT, "%s is not named like a source file", real);
	if (is_public(real) || is_below(real, root) || !was_brought_here(binary))
		return NULL;
	return error_new(ERR_FORMAT,
			 "%s is private, and %s is from another machine: if you trust that binary, "
			 "put it and its sources below --symfs",
			 real, binary_path(binary));
}
