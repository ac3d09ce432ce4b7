#include "decode/event/pmu_match.h"

#include <ctype.h>
#include <regex.h>

#include "decode/event/catalog.h"
#include "fmt/perf_abi/generic.h"

#define UNCORE "uncore_"

static const struct {
	const char *unit, *pmu;
} renamed[] = {
	{ "", "" },
	{ "cpu", "" },
	{ "core", "" },
	{ "software", "software" },
	{ PMU_TOOL, PMU_TOOL },
	{ "CBO", "uncore_cbox" },
	{ "SBO", "uncore_sbox" },
	{ "QPI LL", "uncore_qpi" },
	{ "UPI LL", "uncore_upi" },
	{ "iMPH-U", "uncore_arb" },
	{ "L3PMC", "amd_l3" },
	{ "DFPMC", "amd_df" },
	{ "UMCPMC", "amd_umc" },
	{ "CPU-M-CF", "cpum_cf" },
	{ "CPU-M-SF", "cpum_sf" },
	{ "PAI-CRYPTO", "pai_crypto" },
	{ "PAI-EXT", "pai_ext" },
};

const char *pmu_of_unit(const char *unit, struct arena *arena)
{
	static const char *const kept[] = { "cpu_", "imx", "arm", "ali_", "hisi_", "amd_", UNCORE };
	for (size_t i = 0; i < ARRAY_LEN(renamed); i++)
		if (!strcasecmp(unit, renamed[i].unit))
			return renamed[i].pmu;
	const char *pmu = arena_lower(arena, arena_printf(arena, UNCORE "%s", unit));
	for (size_t i = 0; i < ARRAY_LEN(kept); i++)
		if (str_starts(pmu + strlen(UNCORE), kept[i]))
			return pmu + strlen(UNCORE);
	return pmu;
}

/* Nothing, a number, or an address of three or more hex digits. */
static bool is_instance(const char *suffix)
{
	suffix += *suffix == '_';
	size_t len = strlen(suffix);
	return strspn(suffix, "0123456789") == len ||
	       (len >= 3 && strspn(suffix, "0123456789abcdef") == len);
}

static const char *without_uncore(const char *name)
{
	return str_starts(name, UNCORE) ? name + strlen(UNCORE) : name;
}

bool pmu_name_matches(const char *pattern, const char *name)
{
	if (!*pattern)
		return !*name || pmu_is_core(name);
	pattern = without_uncore(pattern);
	name = without_uncore(name);
	size_t len = strcspn(pattern, ",");
	if (strncasecmp(pattern, name, len) != 0)
		return false;
	name += len;
	/* hisi_sccl,ddrc stands for hisi_sccl3_ddrc1. */
	while (pattern[len]) {
		pattern += len + 1;
		len = strcspn(pattern, ",");
		name = memmem(name, strlen(name), pattern, len);
		if (!name)
			return false;
		name += len;
	}
	bool numbered = len && isdigit((uint8_t)pattern[len - 1]);
	return !(numbered && isdigit((uint8_t)*name)) && is_instance(name);
}

/* A pattern may come in a trace. The library copies what is repeated, so nested repetition takes
 * exponential time and memory, as do back-references. */
static bool is_tame(const char *pattern)
{
	enum { MOST_BYTES = 512, MOST_COPIES = 256 };
	if (strlen(pattern) > MOST_BYTES)
		return false;
	uint64_t copies = 1;
	for (const char *at = pattern; *at && copies <= MOST_COPIES; at++) {
		if (*at == '\\' && isdigit((uint8_t)at[1]))
			return false;
		if (*at == '{') {
			char *rest;
			uint64_t least = strtoull(at + 1, &rest, 10);
			uint64_t most = *rest == ',' ? strtoull(rest + 1, NULL, 10) : 0;
			copies *= MIN(MAX(least, most), MOST_COPIES) + 1;
		} else if (at > pattern && strchr("*+?", *at) && strchr(")}*+?", at[-1])) {
			copies *= 2;
		}
	}
	return copies <= MOST_COPIES;
}

static bool compile(const char *pattern, bool any_case, regex_t *compiled)
{
	return is_tame(pattern) &&
	       regcomp(compiled, pattern, REG_EXTENDED | (any_case ? REG_ICASE : 0)) == 0;
}

bool pattern_is_valid(const char *pattern)
{
	regex_t compiled;
	if (!compile(pattern, false, &compiled))
		return false;
	regfree(&compiled);
	return true;
}

bool pattern_matches(const char *pattern, const char *text, bool any_case)
{
	regex_t compiled;
	if (!compile(pattern, any_case, &compiled))
		return false;
	regmatch_t found;
	bool whole = !regexec(&compiled, text, 1, &found, 0) && !found.rm_so && !text[found.rm_eo];
	regfree(&compiled);
	return whole;
}

bool pmu_identifier_matches(const char *compat, const char *identifier)
{
	return !*compat || (identifier && pattern_matches(compat, identifier, false));
}

bool midr_matches(uint64_t least, uint64_t midr)
{
	const uint64_t variant_and_revision = 0xf0000f;
	return !((midr ^ least) & ~variant_and_revision) && midr >= least;
}
