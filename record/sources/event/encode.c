#include "record/sources/event/encode.h"

#include <inttypes.h>

#include "base/parse.h"
#include "record/sources/event/generic.h"
#include "record/sources/event/libpfm.h"
#include "record/sources/event/names.h"
#include "record/sources/event/power7.h"

/* Where a generic event's config names its PMU on a hybrid CPU. */
enum { PMU_TYPE_SHIFT = 32 };

struct encoder {
	const struct sysfs *host;
	const struct event_spec *spec;
	term_vec terms;
	struct arena *arena;
	draft_vec *drafts;
	struct error *libpfm_failure;	     /* why the last name was not a vendor's */
	const struct event_entry *elsewhere; /* an entry of that name, for whichever PMU */
	bool is_parameter; /* the catalogue has the name as one of perf's own "tool" events */
	const struct cpu_limit *limit;
};

static struct error *set_term(const struct term *term, struct draft *draft)
{
	struct perf_event_attr *attr = &draft->event.attr;
	if (!strcasecmp(term->name, "name")) {
		draft->event.name = term->value;
		return term->value && *term->value ? NULL
						   : error_new(ERR_USAGE, "expected name=NAME");
	}
	if (cpu_limit_is_term(term))
		return NULL;
	uint64_t value = 1;
	if (term->value && !parse_u64(term->value, &value))
		return error_new(ERR_USAGE, "the term '%s' needs a number, not '%s'", term->name,
				 term->value);
	bool cache = !strcasecmp(term->name, TERM_GENERIC_CACHE);
	if (cache || !strcasecmp(term->name, TERM_GENERIC_HARDWARE)) {
		attr->type = cache ? PERF_TYPE_HW_CACHE : PERF_TYPE_HARDWARE;
		attr->config = value;
		return NULL;
	}
	bool freq = !strcasecmp(term->name, "freq");
	if (!freq && strcasecmp(term->name, "period") != 0)
		return sysfs_set_term(draft->pmu, term->name, value, attr);
	if (!term->value || !value || value > INT64_MAX)
		return error_new(ERR_USAGE, "the term '%s' needs a number above 0 and below 2^63",
				 term->name);
	attr->freq = freq;
	attr->sample_period = value;
	return NULL;
}

static bool has_term(const term_vec *terms, const char *name)
{
	vec_for_each(term, terms)
		if (!strcasecmp(term->name, name))
			return true;
	return false;
}

/* An alias leaves a value to the user's terms with "?". */
static struct error *set_alias(const char *text, const term_vec *given, struct arena *arena,
			       struct draft *draft)
{
	SCOPED(vec_release) term_vec terms = { 0 };
	TRY(syntax_parse_terms(text, arena, &terms));
	vec_for_each(term, &terms)
		if (!has_term(given, term->name))
			TRY(error_wrap(set_term(term, draft), "it is defined as %s", text));
	return NULL;
}

bool encode_alias(const struct sysfs_pmu *pmu, const char *alias, struct perf_event_attr *attr)
{
	const char *text = sysfs_lookup(&pmu->aliases, alias);
	if (!text)
		return false;
	SCOPED(arena_deinit) struct arena arena = { 0 };
	struct draft draft = { .pmu = pmu, .event.attr.type = pmu->type };
	struct error *err = set_alias(text, &(term_vec){ 0 }, &arena, &draft);
	bool sound = !err;
	error_free(err);
	*attr = draft.event.attr;
	return sound;
}

bool encode_is_alias(const struct sysfs_pmu *pmu, const char *alias,
		     const struct perf_event_attr *attr)
{
	struct perf_event_attr own;
	return attr->type == pmu->type && encode_alias(pmu, alias, &own) &&
	       own.config == attr->config;
}

static bool is_software(const struct sysfs_pmu *pmu)
{
	return pmu && pmu->type == PERF_TYPE_SOFTWARE;
}

/* Each way to read a name returns whether it knew the name on the draft's PMU. */

static bool read_generic(const char *name, struct draft *draft)
{
	struct perf_event_attr found = { 0 };
	if (!generic_encode(name, &found) ||
	    (found.type == PERF_TYPE_SOFTWARE) != is_software(draft->pmu))
		return false;
	draft->event.attr.type = found.type;
	draft->event.attr.config = found.config;
	return true;
}

static bool read_power7(struct encoder *encoder, const char *name, struct draft *draft)
{
	uint64_t code =
		draft->pmu && power7_is_pmu(encoder->host, draft->pmu) ? power7_code_of(name) : 0;
	if (code)
		draft->event.attr.config = code;
	return code != 0;
}

static bool read_raw(struct encoder *encoder, const char *name, struct draft *draft)
{
	uint64_t code;
	if (name[0] != 'r' ||
	    !parse_u64(str_starts(name, "r0x") ? name + 1
					       : arena_printf(encoder->arena, "0x%s", name + 1),
		       &code))
		return false;
	draft->event.attr.config = code;
	return true;
}

static bool read_libpfm(struct encoder *encoder, const char *name, struct draft *draft)
{
	const struct sysfs *host = encoder->host;
	struct libpfm_event found;
	error_free(encoder->libpfm_failure);
	encoder->libpfm_failure = libpfm_encode(host->native ? NULL : &host->cpu, name, &found);
	struct perf_event_attr *attr = &draft->event.attr;
	/* Another kind of core, or an uncore PMU, would take the code for another event. */
	if (encoder->libpfm_failure ||
	    (found.type != attr->type && (host->cores > 1 || found.type != PERF_TYPE_RAW)))
		return false;
	attr->config = found.config;
	attr->config1 = found.config1;
	attr->config2 = found.config2;
	attr->precise_ip = found.precise_ip;
	attr->freq = found.freq;
	attr->sample_period = found.period;
	attr->exclude_user = found.exclude_user;
	attr->exclude_kernel = found.exclude_kernel;
	attr->exclude_hv = draft->event.modes_chosen = found.exclude_user || found.exclude_kernel;
	draft->latency_chosen = strcasestr(name, "ldlat=") || strcasestr(name, "_GT_");
	return true;
}

/* Of several entries, that of the latest layer counts. */
static struct error *read_catalog(struct encoder *encoder, const char *name, struct draft *draft)
{
	if (!draft->pmu || !sysfs_has_catalog(encoder->host))
		return NULL;
	const struct pmu_catalog *catalog;
	TRY(sysfs_catalog(encoder->host, &(str_vec){ .at = &name, .len = 1 }, NULL, &catalog));
	vec_for_each(entry, &catalog->events) {
		if (strcasecmp(entry->name, name) != 0)
			continue;
		encoder->is_parameter |=
			str_eq(entry->pmu, PMU_TOOL) && !str_ends(entry->name, "_time");
		if (!*entry->terms)
			continue;
		encoder->elsewhere = entry;
		if (sysfs_pmu_has_entry(draft->pmu, entry))
			draft->entry = entry;
	}
	if (!draft->entry)
		return NULL;
	draft->latency_chosen = strstr(draft->entry->terms, "ldlat=") != NULL;
	return set_alias(draft->entry->terms, &encoder->terms, encoder->arena, draft);
}

static struct error *read_name(struct encoder *encoder, const char *name, struct draft *draft,
			       bool *known)
{
	const struct sysfs_pmu *pmu = draft->pmu;
	const char *alias = pmu ? sysfs_lookup(&pmu->aliases, name) : NULL;
	bool core = !pmu || pmu->core;
	/* On its own, "instructions" is the generic event; between slashes it is the PMU's. */
	bool alone = name == encoder->spec->name;
	*known = true;
	if ((core || is_software(pmu)) && (alone || !alias) && read_generic(name, draft))
		return NULL;
	if (alias) {
		draft->alias = name;
		return set_alias(alias, &encoder->terms, encoder->arena, draft);
	}
	if (core && (read_power7(encoder, name, draft) || read_raw(encoder, name, draft)))
		return NULL;
	TRY(read_catalog(encoder, name, draft));
	/* What the catalogue gives to one PMU only, libpfm4 must not give to another. */
	*known = draft->entry || (core && !encoder->elsewhere && read_libpfm(encoder, name, draft));
	return NULL;
}

static size_t count_letter(const char *letters, char letter)
{
	size_t count = 0;
	for (; *letters; letters++)
		count += *letters == letter;
	return count;
}

static struct error *apply_modifiers(const char *letters, struct planned_event *event)
{
	struct perf_event_attr *attr = &event->attr;
	if (strpbrk(letters, "ukh")) {
		attr->exclude_user = !strchr(letters, 'u');
		attr->exclude_kernel = !strchr(letters, 'k');
		attr->exclude_hv = !strchr(letters, 'h');
		event->modes_chosen = true;
	}
	if (strpbrk(letters, "GH")) {
		attr->exclude_guest = !strchr(letters, 'G');
		attr->exclude_host = !strchr(letters, 'H');
	}
	attr->exclude_idle = strchr(letters, 'I') != NULL;
	attr->pinned = strchr(letters, 'D') != NULL;
	attr->exclusive = strchr(letters, 'e') != NULL;
	size_t precise = count_letter(letters, 'p');
	if (precise > MOST_PRECISE)
		return error_new(ERR_USAGE, "the modifier p can be given three times at most");
	event->precise_ladder = strchr(letters, 'P') != NULL;
	if (precise || event->precise_ladder)
		attr->precise_ip = event->precise_ladder ? MOST_PRECISE : precise;
	return NULL;
}

static bool is_setting(const struct sysfs_pmu *pmu, const struct term *term)
{
	return term->value || sysfs_has_term(pmu, term->name);
}

static struct draft new_draft(const struct sysfs_pmu *pmu)
{
	return (struct draft){ .pmu = pmu, .event.attr.type = pmu ? pmu->type : PERF_TYPE_RAW };
}

/* Terms replace what the name set, wherever they stand among the others. */
static struct error *finish_draft(struct encoder *encoder, struct draft *draft)
{
	vec_for_each(term, &encoder->terms)
		if (is_setting(draft->pmu, term))
			TRY(set_term(term, draft));
	draft->latency_chosen |=
		has_term(&encoder->terms, "ldlat") || has_term(&encoder->terms, "min_latency");
	draft->unit_chosen =
		has_term(&encoder->terms, "cnt_ctl") || has_term(&encoder->terms, "config");
	draft->limit = encoder->limit;
	struct planned_event *event = &draft->event;
	if (draft->pmu && encoder->host->cores > 1 &&
	    (event->attr.type == PERF_TYPE_HARDWARE || event->attr.type == PERF_TYPE_HW_CACHE))
		event->attr.config |= (uint64_t)draft->pmu->type << PMU_TYPE_SHIFT;
	TRY(apply_modifiers(encoder->spec->modifiers, event));
	event->whole_core = draft->pmu && sysfs_get_term(draft->pmu, "any", &event->attr);
	bool software =
		event->attr.type == PERF_TYPE_SOFTWARE || event->attr.type == PERF_TYPE_TRACEPOINT;
	event->provenance = software ? FROM_SOFTWARE : FROM_HARDWARE;
	event->pmu = draft->pmu ? arena_strdup(encoder->arena, draft->pmu->name)
		     : software ? "software"
				: "cpu";
	if (software)
		draft->pmu = NULL;
	vec_push(encoder->drafts, *draft);
	return NULL;
}

/* NAME, or NAME/terms/. */
static struct error *encode_name_on(struct encoder *encoder, const struct sysfs_pmu *pmu)
{
	struct draft draft = new_draft(pmu);
	bool known;
	TRY(read_name(encoder, encoder->spec->name, &draft, &known));
	if (!known)
		return NULL;
	vec_for_each(term, &encoder->terms)
		if (!is_setting(pmu, term))
			TRY(set_term(term, &draft));
	return finish_draft(encoder, &draft);
}

static struct error *encode_name(struct encoder *encoder)
{
	struct draft draft = { 0 };
	if (generic_encode(encoder->spec->name, &draft.event.attr) &&
	    draft.event.attr.type == PERF_TYPE_SOFTWARE) {
		vec_for_each(term, &encoder->terms)
			TRY(set_term(term, &draft));
		return finish_draft(encoder, &draft);
	}
	size_t first = encoder->drafts->len;
	if (!encoder->host->cores)
		TRY(encode_name_on(encoder, NULL));
	vec_for_each(pmu, &encoder->host->pmus)
		if (pmu->core)
			TRY(encode_name_on(encoder, pmu));
	/* Other PMUs have aliases such as "cycles" too, which mean something else. */
	if (encoder->drafts->len == first)
		vec_for_each(pmu, &encoder->host->pmus)
			if (!pmu->core)
				TRY(encode_name_on(encoder, pmu));
	return NULL;
}

/* PMU/terms/, where one term may be an event's name. */
static struct error *encode_terms_on(struct encoder *encoder, const struct sysfs_pmu *pmu)
{
	struct draft draft = new_draft(pmu);
	const char *named = NULL;
	vec_for_each(term, &encoder->terms) {
		if (is_setting(pmu, term))
			continue;
		bool known;
		TRY(read_name(encoder, term->name, &draft, &known));
		/* cpu/NAME/ is for those kinds of core that have NAME. */
		if (!known && encoder->elsewhere && strcasecmp(encoder->spec->name, pmu->name) != 0)
			return NULL;
		if (!known)
			TRY(set_term(term, &draft));
		if (named)
			return error_new(ERR_USAGE,
					 "'%s' and '%s' are both events: give each its own "
					 "%s/.../",
					 named, term->name, pmu->name);
		named = term->name;
	}
	return finish_draft(encoder, &draft);
}

/* "cpu" stands for every kind of core, arm_spe for arm_spe_0, arm_spe_1 and so on, and cha for
 * uncore_cha. */
static bool names_pmu(const char *name, const struct sysfs_pmu *pmu)
{
	size_t len = strlen(name);
	if (!strcasecmp(name, "cpu"))
		return pmu->core;
	const char *own = pmu->name;
	if (str_starts(own, "uncore_") && strncasecmp(own, name, len) != 0)
		own += strlen("uncore_");
	if (strncasecmp(own, name, len) != 0)
		return false;
	const char *number = own + len + (own[len] == '_');
	bool ends_in_digit = strchr("0123456789", name[len - 1]);
	return !own[len] || (!ends_in_digit && *number && !number[strspn(number, "0123456789")]);
}

static struct error *unknown_event(const struct encoder *encoder)
{
	const struct event_spec *spec = encoder->spec;
	vec_for_each(pmu, &encoder->host->offline)
		if ((spec->terms && names_pmu(spec->name, pmu)) ||
		    sysfs_lookup(&pmu->aliases, spec->name) ||
		    (encoder->elsewhere && sysfs_pmu_has_entry(pmu, encoder->elsewhere)))
			return sysfs_offline_error(pmu);
	if (spec->terms && !encoder->elsewhere) {
		SCOPED(words_deinit) struct words pmus = { 0 };
		vec_for_each(pmu, &encoder->host->pmus)
			words_add(&pmus, pmu->name, NULL);
		return error_new(ERR_UNSUPPORTED, "this machine has no PMU named '%s'%s; it has %s",
				 spec->name, suggest_word(spec->name, &pmus),
				 pmus.list.len ? words_join(&pmus) : "none");
	}
	const struct event_entry *entry = encoder->elsewhere;
	if (entry)
		return error_new(ERR_UNSUPPORTED,
				 "it is an event of the PMU %s%s%s, which this machine lacks",
				 *entry->pmu ? entry->pmu : "cpu",
				 *entry->compat ? " with the identifier " : "", entry->compat);
	if (encoder->is_parameter)
		return error_new(ERR_USAGE,
				 "no PMU here counts it; a formula has the machine's as #%s",
				 spec->name);
	size_t len = strcspn(spec->name, ":");
	const char *stem = arena_strndup(encoder->arena, spec->name, len);
	bool known = generic_encode(stem, &(struct perf_event_attr){ 0 });
	vec_for_each(pmu, &encoder->host->pmus)
		known |= sysfs_lookup(&pmu->aliases, stem) != NULL;
	if (known && spec->name[len])
		return error_new(ERR_USAGE, "expected " MODIFIER_HELP " after ':', not '%s'",
				 spec->name + len + 1);
	return error_new(
		ERR_USAGE,
		"unknown event%s; --list shows this machine's, such as "
		"page-faults, minor-faults and cpu-clock, and --catalog adds the vendor's (%s)",
		names_suggest_event(encoder->host, stem),
		encoder->libpfm_failure ? encoder->libpfm_failure->message : "no core PMU has it");
}

/* Where one text made several events, or left the PMU open on a hybrid CPU, names tell the PMU. */
static const char *name_for(const struct encoder *encoder, const struct draft *draft, bool several)
{
	const struct event_spec *spec = encoder->spec;
	if (!draft->pmu || !(several || encoder->host->cores > 1) ||
	    !strcasecmp(spec->name, draft->pmu->name))
		return spec->text;
	bool by_pmu = spec->terms && names_pmu(spec->name, draft->pmu);
	return arena_printf(encoder->arena, "%s/%s%s%s/%s", draft->pmu->name,
			    by_pmu ? "" : spec->name, !by_pmu && encoder->terms.len ? "," : "",
			    spec->terms ?: "", spec->modifiers);
}

/* Drops the drafts from `first` on whose PMU has none of the limit's CPUs. A system PMU counts for
 * many CPUs on one of them, so to pass over a CPU that was named might leave out a whole package.
 */
static struct error *apply_limit(const struct encoder *encoder, size_t first)
{
	draft_vec *drafts = encoder->drafts;
	const struct sysfs_pmu *named = drafts->at[first].pmu;
	SCOPED(u64_vec_deinit) u64_vec served = { 0 };
	size_t kept = first;
	for (size_t i = first; i < drafts->len; i++) {
		const struct sysfs_pmu *pmu = drafts->at[i].pmu;
		size_t before = served.len;
		vec_for_each(cpu, pmu ? &pmu->cpus : &encoder->host->cpus)
			if (cpu_limit_allows(encoder->limit, *cpu))
				vec_push(&served, *cpu);
		if (served.len > before)
			drafts->at[kept++] = drafts->at[i];
	}
	drafts->len = kept;
	u64_vec_sort_unique(&served);
	vec_for_each(cpu, &encoder->limit->numbered)
		if (named && !named->core && !u64_vec_has(&served, *cpu))
			return error_new(ERR_UNSUPPORTED,
					 "%s does not count on CPU %" PRIu64
					 ": cpu= takes the CPUs in %s/cpumask",
					 named->name, *cpu, named->dir);
	return served.len ? NULL
			  : error_new(ERR_UNSUPPORTED, "none of the CPUs that cpu= gives has it");
}

static struct error *encode(struct encoder *encoder)
{
	const struct event_spec *spec = encoder->spec;
	draft_vec *drafts = encoder->drafts;
	size_t first = drafts->len;
	if (spec->terms) {
		TRY(syntax_parse_terms(spec->terms, encoder->arena, &encoder->terms));
		TRY(cpu_limit_read(encoder->host, &encoder->terms, encoder->arena,
				   &encoder->limit));
		vec_for_each(pmu, &encoder->host->pmus)
			if (names_pmu(spec->name, pmu))
				TRY(encode_terms_on(encoder, pmu));
	}
	if (drafts->len == first)
		TRY(encode_name(encoder));
	if (drafts->len == first)
		return unknown_event(encoder);
	for (struct draft *draft = drafts->at + first; draft < drafts->at + drafts->len; draft++)
		if (!draft->event.name)
			draft->event.name = name_for(encoder, draft, drafts->len - first > 1);
	return encoder->limit ? apply_limit(encoder, first) : NULL;
}

struct error *encode_event(const struct sysfs *host, const struct event_spec *spec,
			   struct arena *arena, draft_vec *drafts)
{
	struct encoder encoder = { .host = host, .spec = spec, .arena = arena, .drafts = drafts };
	struct error *err = encode(&encoder);
	error_free(encoder.libpfm_failure);
	vec_deinit(&encoder.terms);
	return err;
}
