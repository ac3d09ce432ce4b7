#include "record/sources/heap/known_functions.h"

#include <fnmatch.h>

enum family {
	PLAIN = 1,
	JEMALLOC = 2,
	MIMALLOC = 4,
	TCMALLOC = 8,
	MIMALLOC_HEAP = 16, /* the heap goes before the other arguments */
	MI = MIMALLOC | MIMALLOC_HEAP,
	ALL = PLAIN | JEMALLOC | MI | TCMALLOC,
};

/* A prefix shows itself by the endings that follow it. */
// clang-format off
static const char *const endings[] = {
	"malloc", "free", "malloc_aligned", /* the others are jemalloc's alone */
	"mallocx", "dallocx", "sdallocx", "rallocx", "nallocx", "mallctl", "malloc_conf", "malloc_message",
};
// clang-format on
enum { ENDS_IN_MALLOC = 1 | 4, ENDS_IN_FREE = 2 };
enum { COMMON_ENDINGS = 3, LEAST_JEMALLOC_ENDINGS = 2, MOST_PREFIXES = 4096 };

struct name_prefix {
	const char *text;
	size_t len;
	unsigned endings; /* a bit for each */
	unsigned families;
};

static const struct {
	const char *text;
	enum family family;
} usual_prefixes[] = {
	{ "", PLAIN },		{ "__libc_", PLAIN },	       { "tc_", TCMALLOC },
	{ "mi_", MIMALLOC },	{ "mi_heap_", MIMALLOC_HEAP }, { "je_", JEMALLOC },
	{ "_rjem_", JEMALLOC },
};

/* The names are shell patterns, and follow the prefix. The first that fits counts. */
// clang-format off
static const struct {
	const char *name;
	unsigned families;
	struct known_function function;
} functions[] = {
	{ "malloc",			ALL,		{ WATCH_ALLOC, .size = 1 } },
	{ "valloc",			ALL,		{ WATCH_ALLOC, .size = 1 } },
	{ "pvalloc",			ALL,		{ WATCH_ALLOC, .size = 1 } },
	{ "mallocx",			JEMALLOC,	{ WATCH_ALLOC, .size = 1 } },
	{ "zalloc",			MI,		{ WATCH_ALLOC, .size = 1 } },
	{ "[mz]alloc_small",		MI,		{ WATCH_ALLOC, .size = 1 } },
	{ "[mz]alloc_aligned",		MI,		{ WATCH_ALLOC, .size = 1 } },
	{ "[mz]alloc_aligned_at",	MI,		{ WATCH_ALLOC, .size = 1 } },
	{ "malloc_skip_new_handler",	TCMALLOC,	{ WATCH_ALLOC, .size = 1 } },
	{ "new",			MIMALLOC | TCMALLOC, { WATCH_ALLOC, .size = 1 } },
	{ "new_nothrow",		MIMALLOC | TCMALLOC, { WATCH_ALLOC, .size = 1 } },
	{ "new_aligned*",		MIMALLOC | TCMALLOC, { WATCH_ALLOC, .size = 1 } },
	{ "newarray*",			TCMALLOC,	{ WATCH_ALLOC, .size = 1 } },
	{ "calloc",			ALL,		{ WATCH_ALLOC, .size = 2, .count = 1 } },
	{ "calloc_aligned*",		MI,		{ WATCH_ALLOC, .size = 2, .count = 1 } },
	{ "mallocn",			MI,		{ WATCH_ALLOC, .size = 2, .count = 1 } },
	{ "new_n",			MIMALLOC,	{ WATCH_ALLOC, .size = 2, .count = 1 } },
	{ "memalign",			ALL,		{ WATCH_ALLOC, .size = 2 } },
	{ "aligned_alloc",		ALL,		{ WATCH_ALLOC, .size = 2 } },
	{ "posix_memalign",		ALL,		{ WATCH_ALLOC_INTO, .size = 3, .pointer = 1 } },
	{ "realloc",			ALL,		{ WATCH_REALLOC, .size = 2, .pointer = 1 } },
	{ "rallocx",			JEMALLOC,	{ WATCH_REALLOC, .size = 2, .pointer = 1 } },
	{ "reallocf",			MI,		{ WATCH_REALLOC, .size = 2, .pointer = 1 } },
	{ "rezalloc*",			MI,		{ WATCH_REALLOC, .size = 2, .pointer = 1 } },
	{ "realloc_aligned*",		MI,		{ WATCH_REALLOC, .size = 2, .pointer = 1 } },
	{ "new_realloc",		MIMALLOC,	{ WATCH_REALLOC, .size = 2, .pointer = 1 } },
	{ "reallocarray",		ALL,		{ WATCH_REALLOC, 3, 2, .pointer = 1 } },
	{ "reallocn",			MI,		{ WATCH_REALLOC, 3, 2, .pointer = 1 } },
	{ "recalloc*",			MI,		{ WATCH_REALLOC, 3, 2, .pointer = 1 } },
	{ "new_reallocn",		MIMALLOC,	{ WATCH_REALLOC, 3, 2, .pointer = 1 } },
	{ "xallocx",			JEMALLOC,	{ WATCH_RESIZE, .pointer = 1 } },
	{ "free",			ALL & ~MIMALLOC_HEAP, { WATCH_FREE, .pointer = 1 } },
	{ "cfree",			MIMALLOC | TCMALLOC, { WATCH_FREE, .pointer = 1 } },
	{ "free_sized",			ALL,		{ WATCH_FREE, .pointer = 1 } },
	{ "free_aligned_sized",		ALL,		{ WATCH_FREE, .pointer = 1 } },
	{ "free_size*",			MIMALLOC,	{ WATCH_FREE, .pointer = 1 } },
	{ "free_aligned",		MIMALLOC,	{ WATCH_FREE, .pointer = 1 } },
	{ "dallocx",			JEMALLOC,	{ WATCH_FREE, .pointer = 1 } },
	{ "sdallocx",			JEMALLOC,	{ WATCH_FREE, .pointer = 1 } },
	{ "delete*",			TCMALLOC,	{ WATCH_FREE, .pointer = 1 } },
	{ "destroy",			MIMALLOC_HEAP,	{ .action = WATCH_FREE_SOME } },
	{ "mallctl",			JEMALLOC,	{ .action = WATCH_FREE_SOME } },
	{ "mallctlbymib",		JEMALLOC,	{ .action = WATCH_FREE_SOME } },
};

/* The global operators, without the forms that place an object. */
static const char *const operator_endings[] = {
	"", "RKSt9nothrow_t", "St11align_val_t", "St11align_val_tRKSt9nothrow_t", "m", "mSt11align_val_t",
};
// clang-format on

void known_allocators_deinit(struct known_allocators *known)
{
	vec_deinit(&known->prefixes);
}

static struct name_prefix *prefix_of(struct known_allocators *known, const char *name, size_t len)
{
	vec_for_each(prefix, &known->prefixes)
		if (prefix->len == len && !memcmp(prefix->text, name, len))
			return prefix;
	if (known->prefixes.len == MOST_PREFIXES)
		return NULL;
	vec_push(&known->prefixes, (struct name_prefix){ name, .len = len });
	return vec_last(&known->prefixes);
}

static enum family usual_family(const char *text, size_t len)
{
	for (size_t i = 0; i < ARRAY_LEN(usual_prefixes); i++)
		if (strlen(usual_prefixes[i].text) == len &&
		    !memcmp(usual_prefixes[i].text, text, len))
			return usual_prefixes[i].family;
	return 0;
}

static bool allocates_and_frees(unsigned seen)
{
	return seen & ENDS_IN_MALLOC && seen & ENDS_IN_FREE;
}

void known_allocators_see(struct known_allocators *known, const char *name)
{
	size_t len = strlen(name);
	for (size_t i = 0; i < ARRAY_LEN(endings); i++) {
		size_t start = len - strlen(endings[i]);
		if (start > len || !str_eq(name + start, endings[i]))
			continue;
		enum family usual = usual_family(name, start);
		struct name_prefix *prefix =
			usual || i >= COMMON_ENDINGS ? prefix_of(known, name, start) : NULL;
		if (!prefix)
			continue;
		prefix->endings |= BIT(i);
		if (__builtin_popcount(prefix->endings >> COMMON_ENDINGS) >= LEAST_JEMALLOC_ENDINGS)
			prefix->families |= JEMALLOC;
		if (allocates_and_frees(prefix->endings))
			prefix->families |= usual;
	}
}

/* mimalloc may be linked without its plain functions, or without those of its heaps. */
static bool has_mimalloc(const struct known_allocators *known)
{
	unsigned seen = 0;
	vec_for_each(prefix, &known->prefixes)
		if (usual_family(prefix->text, prefix->len) & MI)
			seen |= prefix->endings;
	return allocates_and_frees(seen);
}

bool known_allocators_any(const struct known_allocators *known)
{
	vec_for_each(prefix, &known->prefixes)
		if (prefix->families)
			return true;
	return has_mimalloc(known);
}

static bool find_function(const char *name, unsigned families, struct known_function *out)
{
	for (size_t i = 0; i < ARRAY_LEN(functions); i++) {
		if (!(functions[i].families & families) || fnmatch(functions[i].name, name, 0))
			continue;
		*out = functions[i].function;
		unsigned *arguments[] = { &out->size, &out->count, &out->pointer };
		for (size_t j = 0; families == MIMALLOC_HEAP && j < ARRAY_LEN(arguments); j++)
			*arguments[j] += *arguments[j] > 0;
		return true;
	}
	return false;
}

static bool find_operator(const char *name, struct known_function *out)
{
	bool is_new = str_starts(name, "_Znwm") || str_starts(name, "_Znam");
	if (!is_new && !str_starts(name, "_ZdlPv") && !str_starts(name, "_ZdaPv"))
		return false;
	*out = is_new ? (struct known_function){ WATCH_ALLOC, .size = 1 }
		      : (struct known_function){ WATCH_FREE, .pointer = 1 };
	for (size_t i = 0; i < ARRAY_LEN(operator_endings); i++)
		if (str_eq(name + strlen(is_new ? "_Znwm" : "_ZdlPv"), operator_endings[i]))
			return true;
	return false;
}

bool known_function_find(const struct known_allocators *known, const char *name,
			 struct known_function *out)
{
	bool found = find_operator(name, out);
	if (!found && str_starts(name, "mi_") && has_mimalloc(known))
		found = str_starts(name, "mi_heap_")
				? find_function(name + strlen("mi_heap_"), MIMALLOC_HEAP, out)
				: find_function(name + strlen("mi_"), MIMALLOC, out);
	out->shim_knows = found;
	vec_for_each(prefix, &known->prefixes) {
		if (found || !prefix->families || strncmp(name, prefix->text, prefix->len) != 0)
			continue;
		found = find_function(name + prefix->len, prefix->families, out);
		out->shim_knows = usual_family(prefix->text, prefix->len) & ~JEMALLOC;
	}
	return found;
}
