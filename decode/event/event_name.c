#include "decode/event/event_name.h"

#include <inttypes.h>
#include <linux/perf_event.h>

#include "base/buffer.h"
#include "base/parse.h"
#include "decode/event/syntax.h"
#include "fmt/perf_abi/generic.h"

enum { ONLY_USER = 1, ONLY_KERNEL = 2, ONLY_HYPERVISOR = 4, ONLY_GUEST = 8, NOT_IDLE = 16 };

/* The kernel's names for Intel's fixed counters. */
static const struct {
	const char *kernel, *vendor;
} synonyms[] = {
	{ "cycles", "cpu_clk_unhalted.thread" },
	{ "cycles", "cpu_clk_unhalted.core" },
	{ "instructions", "inst_retired.any" },
	{ "ref-cycles", "cpu_clk_unhalted.ref_tsc" },
	{ "slots", "topdown.slots" },
};

/* Where x86 cores keep their terms in a raw code. Other cores have only the first two. */
static const struct {
	const char *term;
	unsigned shift;
} raw_fields[] = {
	{ "config", 0 }, { "event", 0 }, { "umask", 8 },  { "edge", 18 },
	{ "any", 21 },	 { "inv", 23 },	 { "cmask", 24 },
};

static const char flag_terms[] = "edge;inv;any;pc;in_tx;in_tx_cp;percore";
static const char idle_terms[] = "period;freq;name;metric-id";
static const char times[] = "duration_time;user_time;system_time";
static const char sysfs_events[] = "slots;tsc;cycles-t;cycles-ct;tx-start;el-start";
static const char *const core_prefixes[] = { "topdown-", "l1-dcache-", "l1-icache-",  "llc-",
					     "dtlb-",	 "itlb-",      "branch-load", "node-" };

/* A term whose value is a number. Any other is all in the key. */
struct setting {
	const char *key;
	uint64_t value;
};

typedef VEC(struct setting) setting_vec;

bool pmu_is_hybrid(const char *pmu)
{
	return str_eq(pmu, "cpu_core") || str_eq(pmu, "cpu_atom") || str_eq(pmu, "cpu_lowpower");
}

static void set_term(setting_vec *terms, const char *key, uint64_t value)
{
	vec_for_each(term, terms)
		if (str_eq(term->key, key)) {
			term->value = value;
			return;
		}
	vec_push(terms, (struct setting){ key, value });
}

/* All the CPUs that cpu= gives by number make one term, however they were spelt. */
static void set_cpus(setting_vec *terms, u64_vec *cpus, struct arena *arena)
{
	SCOPED(buffer_deinit) struct buffer key = { 0 };
	u64_vec_sort_unique(cpus);
	for (size_t first = 0, last = 0; first < cpus->len; first = ++last) {
		while (last + 1 < cpus->len && cpus->at[last + 1] == cpus->at[last] + 1)
			last++;
		buffer_printf(&key, CPU_TERM "%" PRIu64 "-%" PRIu64, cpus->at[first],
			      cpus->at[last]);
	}
	if (key.len)
		set_term(terms, arena_strdup(arena, buffer_str(&key)), 1);
}

/* Returns the event's name, if that is among them. `label` gets the value of name=. */
static const char *read_terms(const char *text, struct arena *arena, setting_vec *terms,
			      const char **label)
{
	SCOPED(vec_release) term_vec written = { 0 };
	struct error *err = syntax_parse_terms(text = arena_lower(arena, text), arena, &written);
	if (err) /* they are then like no others */
		set_term(terms, text, 1);
	error_free(err);
	SCOPED(u64_vec_deinit) u64_vec cpus = { 0 };
	const char *name = "";
	vec_for_each(term, &written) {
		uint64_t value = 1;
		if (term->value && str_eq(term->name, "name"))
			*label = term->value;
		if (parse_list_has(idle_terms, ';', term->name) ||
		    (term->value && str_eq(term->name, "cpu") && parse_ranges(term->value, &cpus)))
			continue;
		if (term->value && !parse_u64(term->value, &value))
			set_term(terms, arena_printf(arena, "%s=%s", term->name, term->value), 1);
		else if (term->value || *name || parse_list_has(flag_terms, ';', term->name))
			set_term(terms, term->name, value);
		else
			name = term->name;
	}
	set_cpus(terms, &cpus, arena);
	return name;
}

/* Whether the terms say where to count, and nothing of what. */
static bool only_limits(const setting_vec *terms)
{
	vec_for_each(term, terms)
		if (!str_starts(term->key, CPU_TERM))
			return false;
	return terms->len > 0;
}

static const char *spell_terms(setting_vec *terms, struct arena *arena)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	vec_sort(terms, compare_texts); /* by the first field, the key */
	vec_for_each(term, terms)
		if (term->value)
			buffer_printf(&text, "%s=%" PRIx64 ",", term->key, term->value);
	return arena_strdup(arena, buffer_str(&text));
}

static void pack_raw_code(setting_vec *terms, bool is_amd)
{
	uint64_t config = 0;
	vec_for_each(term, terms) {
		/* AMD's event and Intel's umask go on 32 bits above their first byte. */
		if (str_eq(term->key, is_amd ? "event" : "umask"))
			term->value = (term->value & 0xff) | (term->value >> 8 << 32);
		for (size_t i = 0; i < ARRAY_LEN(raw_fields); i++)
			if (str_eq(term->key, raw_fields[i].term)) {
				config |= term->value << raw_fields[i].shift;
				term->value = 0;
			}
	}
	set_term(terms, "config", config);
}

static unsigned read_privileges(const char *modifiers)
{
	static const char letters[] = "ukhGI";
	unsigned set = 0;
	for (unsigned i = 0; letters[i]; i++)
		set |= strchr(modifiers, letters[i]) ? 1U << i : 0;
	if ((set & ONLY_USER) && (set & ONLY_KERNEL))
		set &= ~(ONLY_USER | ONLY_KERNEL | ONLY_HYPERVISOR);
	return strchr(modifiers, 'H') ? set & ~ONLY_GUEST : set;
}

static bool is_raw(const char *name)
{
	const char *digits = name + (str_starts(name, "r0x") ? 3 : 1);
	return *name == 'r' && *digits && !digits[strspn(digits, "0123456789abcdef")];
}

/* Finds out which event the name means, and returns the PMU that counts it. */
static const char *identify(struct event_name *event, const char *context,
			    const struct pmu_catalog *catalog, struct arena *arena)
{
	const char *name = event->name, *pmu = event->pmu;
	const struct generic_event *generic = generic_event_named(name);
	if (generic && (!*pmu || pmu_is_core(pmu) || generic->type == PERF_TYPE_SOFTWARE)) {
		event->name = generic->name;
		event->is_known = true;
		return generic->type == PERF_TYPE_SOFTWARE ? "software" : "cpu";
	}
	event->is_time = parse_list_has(times, ';', name);
	event->is_known = event->is_time || !*name || parse_list_has(sysfs_events, ';', name) ||
			  strchr(name, ':') || (*pmu && !pmu_is_core(pmu));
	for (size_t i = 0; i < ARRAY_LEN(core_prefixes); i++)
		if (str_starts(name, core_prefixes[i])) {
			event->is_known = true;
			return "cpu";
		}
	if (!*name || event->is_time)
		return "";

	if (*pmu || *context)
		event->entry = pmu_catalog_event(catalog, *pmu ? pmu : context, name);
	if (!event->entry && (!*pmu || str_eq(pmu, "cpu")))
		event->entry = pmu_catalog_event(catalog, NULL, name);
	const struct event_entry *entry = event->entry;
	if (!entry)
		return str_eq(name, "slots") ? "cpu" : "";
	event->is_known = true;
	event->alias = arena_lower(arena, entry->alias);
	return !*entry->pmu || pmu_is_core(entry->pmu) ? "cpu" : arena_lower(arena, entry->pmu);
}

static void encode(struct event_name *event, const setting_vec *extra,
		   const struct pmu_catalog *catalog, struct arena *arena)
{
	if (*event->name && (!event->entry || !*event->entry->terms))
		return;
	setting_vec terms = { 0 };
	if (event->entry)
		read_terms(event->entry->terms, arena, &terms, &(const char *){ NULL });
	vec_for_each(term, extra)
		set_term(&terms, term->key, term->value);
	if (pmu_is_core(event->home))
		pack_raw_code(&terms, catalog->model && str_starts(catalog->model, "amd"));
	event->code = arena_printf(arena, "/%s", spell_terms(&terms, arena));
	vec_deinit(&terms);
}

void event_name_parse(const char *text, const char *pmu, bool is_count,
		      const struct pmu_catalog *catalog, struct arena *arena,
		      struct event_name *out)
{
	*out = (struct event_name){ .pmu = "", .alias = "", .label = "", .code = "" };
	const char *bracket = strstr(text, " [");
	if (bracket && str_ends(bracket, "]")) {
		pmu = arena_strndup(arena, bracket + 2, strlen(bracket) - 3);
		text = arena_strndup(arena, text, bracket - text);
	}
	pmu = out->context = arena_lower(arena, pmu);
	struct event_spec spec = syntax_parse_name(text, arena);
	const char *head = spec.name, *body = spec.terms;
	char *modifiers = arena_strdup(arena, spec.modifiers);
	for (char *letter; (letter = strchr(modifiers, 'R')); out->is_latency = true)
		memmove(letter, letter + 1, strlen(letter));
	out->privileges = read_privileges(modifiers);
	out->text = body ? arena_printf(arena, "%s/%s/%s", head, body, modifiers)
			 : arena_printf(arena, "%s%s%s", head, *modifiers ? ":" : "", modifiers);

	setting_vec terms = { 0 };
	out->name = arena_lower(arena, head);
	const char *inner = read_terms(body ?: "", arena, &terms, &out->label);
	/* Before the slash comes a PMU, or an event that the terms refine. */
	if (body && !strchr(head, '.') && !generic_event_named(out->name) &&
	    !pmu_catalog_event(catalog, NULL, head) && (*inner || !only_limits(&terms))) {
		out->pmu = out->name;
		out->name = inner;
	}
	/* A count's own PMU is more exact than its name's, which may stand for many instances. */
	if (is_count && *pmu)
		out->pmu = pmu;

	const char *home = identify(out, pmu, catalog, arena);
	if (!out->entry && is_raw(out->name)) {
		set_term(&terms, "config", strtoull(out->name + 1, NULL, 16));
		out->name = "";
		out->is_known = true;
		home = "cpu";
	}
	out->home = *out->pmu && !str_eq(home, "software") ? out->pmu : home;
	if (!is_count && pmu_is_hybrid(pmu) && str_eq(out->home, "cpu")) {
		out->home = pmu;
		if (!body || *out->pmu)
			out->text =
				arena_printf(arena, "%s/%s/%s", pmu, body ? body : head, modifiers);
		else
			out->text = arena_printf(arena, "%s/%s,%s/%s", pmu, head, body, modifiers);
	}
	out->terms = spell_terms(&terms, arena);
	encode(out, &terms, catalog, arena);
	vec_deinit(&terms);
}

static bool same_home(const char *wanted, const char *counted)
{
	if (!*wanted || !*counted || str_eq(wanted, counted))
		return true;
	if (pmu_is_core(wanted) || pmu_is_core(counted))
		return pmu_is_core(wanted) && pmu_is_core(counted) &&
		       (str_eq(wanted, "cpu") || str_eq(counted, "cpu"));
	return pmu_name_matches(wanted, counted);
}

static bool goes_by(const struct event_name *a, const struct event_name *b)
{
	if (*a->alias && str_eq(a->alias, b->name) && (*b->pmu || b->entry))
		return true;
	for (size_t i = 0; i < ARRAY_LEN(synonyms); i++)
		if (str_eq(a->name, synonyms[i].kernel) && str_eq(b->name, synonyms[i].vendor))
			return true;
	return false;
}

unsigned event_name_match(const struct event_name *wanted, const struct event_name *counted)
{
	unsigned match = 0;
	if (*wanted->label && str_eq(wanted->label, counted->name) && !*counted->terms) {
		match = str_eq(wanted->name, counted->name) ? 0 : MATCH_OTHER_NAME;
	} else if (!*wanted->name || !*counted->name) {
		if (!*wanted->code || !str_eq(wanted->code, counted->code))
			return MATCH_NONE;
		match = *wanted->name || *counted->name ? MATCH_OTHER_NAME : 0;
	} else if (!str_eq(wanted->terms, counted->terms)) {
		return MATCH_NONE;
	} else if (!str_eq(wanted->name, counted->name)) {
		if (!goes_by(wanted, counted) && !goes_by(counted, wanted))
			return MATCH_NONE;
		match = MATCH_OTHER_NAME;
	}
	if (wanted->is_time)
		return match;
	if (wanted->is_latency != counted->is_latency || !same_home(wanted->home, counted->home))
		return MATCH_NONE;
	if (!*wanted->home && pmu_is_hybrid(wanted->context) && pmu_is_hybrid(counted->home) &&
	    !str_eq(wanted->context, counted->home))
		return MATCH_NONE;
	if (wanted->privileges != counted->privileges) {
		if (wanted->privileges || counted->privileges != ONLY_USER)
			return MATCH_NONE;
		match |= MATCH_USER_ONLY;
	}
	/* A count without a PMU is the sum over all of them, which suits all but a hybrid's half.
	 */
	bool is_sum = !*counted->pmu || str_eq(counted->pmu, "cpu");
	return is_sum == pmu_is_hybrid(wanted->home) ? match | MATCH_OTHER_PLACE : match;
}
