#include "record/sources/event/cpu_limit.h"

#include <inttypes.h>

#include "base/parse.h"

bool cpu_limit_is_term(const struct term *term)
{
	return !strcasecmp(term->name, "cpu");
}

static struct error *add_cpus(const struct sysfs *host, const char *value, u64_vec *cpus,
			      u64_vec *numbered)
{
	vec_for_each(pmu, &host->pmus) {
		if (strcasecmp(pmu->name, value) != 0)
			continue;
		vec_append(cpus, &pmu->cpus);
		return NULL;
	}
	vec_for_each(pmu, &host->offline)
		if (!strcasecmp(pmu->name, value))
			return sysfs_offline_error(pmu);
	SCOPED(u64_vec_deinit) u64_vec listed = { 0 };
	if (!parse_ranges(value, &listed) || !listed.len)
		return error_new(ERR_UNSUPPORTED,
				 "cpu=%s is no CPU (2), no range (0-3) and no PMU of this machine",
				 value);
	vec_for_each(cpu, &listed) {
		if (!u64_vec_has(&host->cpus, *cpu))
			return error_new(ERR_UNSUPPORTED, "cpu=%s: CPU %" PRIu64 " is not online",
					 value, *cpu);
		vec_push(cpus, *cpu);
		vec_push(numbered, *cpu);
	}
	return NULL;
}

static u64_vec keep_sorted(u64_vec *numbers, struct arena *arena)
{
	u64_vec_sort_unique(numbers);
	u64_vec kept = { .at = arena_alloc(arena, (numbers->len + 1) * sizeof(uint64_t)) };
	vec_for_each(number, numbers)
		kept.at[kept.len++] = *number;
	return kept;
}

struct error *cpu_limit_read(const struct sysfs *host, const term_vec *terms, struct arena *arena,
			     const struct cpu_limit **limit)
{
	SCOPED(u64_vec_deinit) u64_vec cpus = { 0 };
	SCOPED(u64_vec_deinit) u64_vec numbered = { 0 };
	const char *text = "";
	*limit = NULL;
	vec_for_each(term, terms) {
		if (!cpu_limit_is_term(term))
			continue;
		if (!term->value)
			return error_new(ERR_USAGE, "expected cpu=CPU, cpu=FIRST-LAST or cpu=PMU");
		TRY(add_cpus(host, term->value, &cpus, &numbered));
		const char *quote = strchr(term->value, ',') ? "'" : "";
		text = arena_printf(arena, "%s,cpu=%s%s%s", text, quote, term->value, quote);
	}
	if (!*text)
		return NULL;
	struct cpu_limit *made = arena_alloc(arena, sizeof(*made));
	*made = (struct cpu_limit){ keep_sorted(&cpus, arena), keep_sorted(&numbered, arena),
				    text };
	*limit = made;
	return NULL;
}

bool cpu_limit_allows(const struct cpu_limit *limit, uint64_t cpu)
{
	return !limit || u64_vec_has(&limit->cpus, cpu);
}

bool cpu_limit_equal(const struct cpu_limit *one, const struct cpu_limit *other)
{
	if (!one || !other)
		return one == other;
	return one->cpus.len == other->cpus.len &&
	       !memcmp(one->cpus.at, other->cpus.at, one->cpus.len * sizeof(uint64_t));
}

struct error *cpu_limit_check_group(const char *name, const struct cpu_limit *limit,
				    const char *other_name, const struct cpu_limit *other)
{
	return cpu_limit_equal(limit, other)
		       ? NULL
		       : error_new(ERR_USAGE,
				   "%s cannot be in a group with %s, which is on other CPUs: give "
				   "both the same cpu=",
				   name, other_name);
}
