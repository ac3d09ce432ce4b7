#include "fmt/perf_stat/row.h"

#include <ctype.h>
#include <math.h>
#include <strings.h>

#include "fmt/perf_stat/number.h"

static const struct stat_unit units[] = {
	{ "", 1 },     { "ns", 1 },   { "msec", 1e-6 }, { "Joules", NAN }, { "MiB", NAN },
	{ "MB", NAN }, { "KB", NAN }, { "Bytes", NAN }, { "mWatts", NAN },
};

/* How the kernel's generic events start. */
static const char *const generic_events[] = {
	"alignment-",	"branch",	"bus-cycles", "cache-",	     "cgroup-",	     "context-",
	"cpu-",		"cs",		"cycles",     "dTLB-",	     "emulation-",   "faults",
	"instructions", "iTLB-",	"L1-",	      "LLC-",	     "major-faults", "mem-",
	"migrations",	"minor-faults", "node-",      "page-faults", "ref-cycles",   "slots",
	"stalled-",	"task-clock",	"topdown-",
};

struct stat_row stat_row_empty(const char *form)
{
	struct stat_row row = { 0 };
	for (size_t i = 0; i < STAT_FIELDS; i++)
		row.field[i] = "";
	row.field[STAT_FORM] = form;
	return row;
}

/* S0, N1, S0-D0-C3, S0-D0-L3-ID0. */
static bool is_cpu_group(const char *word)
{
	if (!*word || !strchr("SsNn", *word) || !isdigit((uint8_t)word[1]))
		return false;
	for (;; word++) {
		const char *start = word;
		while (isalpha((uint8_t)*word))
			word++;
		if (word == start || !isdigit((uint8_t)*word))
			return false;
		word += strspn(word, STAT_DIGITS);
		if (*word != '-')
			return !*word;
	}
}

enum stat_place stat_place_kind(const char *word)
{
	if (!strncasecmp(word, "CPU", 3) && stat_is_digits(word + 3))
		return STAT_CPU;
	if (is_cpu_group(word))
		return STAT_CPU_GROUP;
	const char *dash = strrchr(word, '-');
	bool thread = dash && dash > word && stat_is_digits(dash + 1) && !stat_is_number(word);
	return thread ? STAT_THREAD : STAT_NO_PLACE;
}

const struct stat_unit *stat_unit_find(const char *word)
{
	for (size_t i = 0; i < ARRAY_LEN(units); i++)
		if (!strcasecmp(word, units[i].name))
			return &units[i];
	return NULL;
}

static bool starts_in_any_case(const char *text, const char *prefix)
{
	return !strncasecmp(text, prefix, strlen(prefix));
}

enum count_state stat_value_state(const char *text)
{
	if (starts_in_any_case(text, "<not counted>"))
		return COUNT_NOT_COUNTED;
	return starts_in_any_case(text, "<not supported>") ? COUNT_NOT_SUPPORTED : COUNT_OK;
}

bool stat_is_name(const char *word)
{
	/* Tracepoints such as 9p:9p_client_req start with a digit. */
	if (isdigit((uint8_t)*word))
		return isalpha((uint8_t)word[strspn(word, STAT_DIGITS)]) && strpbrk(word, ":_");
	return isalpha((uint8_t)*word) || *word == '_';
}

bool stat_is_event(const char *word)
{
	if (!stat_is_name(word))
		return false;
	for (size_t i = 0; i < ARRAY_LEN(generic_events); i++)
		if (starts_in_any_case(word, generic_events[i]))
			return true;
	const char *colon = strchr(word, ':');
	bool raw = *word == 'r' && strpbrk(word, STAT_DIGITS) &&
		   !word[1 + strspn(word + 1, STAT_DIGITS "abcdefABCDEF")];
	return raw || strchr(word, '_') || (colon && isalpha((uint8_t)colon[1])) ||
	       strchr(word, '/') != strrchr(word, '/');
}

char *stat_trim(const char *text, size_t len, struct arena *arena)
{
	for (; len && isblank((uint8_t)*text); len--)
		text++;
	while (len && isblank((uint8_t)text[len - 1]))
		len--;
	return arena_strndup(arena, text, len);
}
