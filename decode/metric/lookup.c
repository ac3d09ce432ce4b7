/* Finds a formula's event among the counts of one set. */
#include <ctype.h>

#include "base/buffer.h"
#include "base/parse.h"
#include "decode/metric/selection.h"
#include "fmt/perf_abi/generic.h"

/* perf prints these scaled and does not say by how much, but the kernel fixes it. */
static const struct {
	const char *unit, *event_prefix;
	double scale;
} usual_scales[] = {
	{ "", "", 1 },
	{ "ns", "", 1 },
	{ "us", "", 1e-3 },
	{ "ms", "", 1e-6 },
	{ "msec", "", 1e-6 },
	{ "s", "", 1e-9 },
	{ "seconds", "", 1e-9 },
	{ "cycles", "", 1 },
	{ "Joules", "energy-", 0x1p-32 },
	{ "MiB", "cas_count_", 0x1p-14 },
	{ "MiB", "unc_m_cas_count", 0x1p-14 },
	{ "MiB", "data_", 0x1p-14 },
};

const char *selection_text(struct metric_selection *s, const char *format, ...)
{
	SCOPED(free_ptr) char *text = FORMATTED(format);
	return strset_keep(&s->texts, text);
}

double selection_parameter(const struct metric_selection *s, const char *name)
{
	for (size_t i = s->parameters.len; i--;)
		if (strcasecmp(s->parameters.at[i].name, name) == 0)
			return s->parameters.at[i].value;
	return NAN;
}

/* The caller has put the event's text in `key`. */
static struct event_use *intern(struct metric_selection *s, struct buffer *key, const char *pmu,
				bool is_count)
{
	size_t len = key->len;
	buffer_printf(key, "\n%s\n%d", pmu, is_count);
	size_t id = strset_id(&s->spellings, buffer_str(key), key->len);
	if (id == s->events.len) {
		struct event_use *event = arena_alloc(&s->arena, sizeof(*event));
		key->len = len;
		event_name_parse(buffer_str(key), pmu, is_count, s->catalog, &s->arena,
				 &event->name);
		vec_push(&s->events, event);
	}
	return s->events.at[id];
}

struct event_use *selection_event(struct metric_selection *s, const char *text, const char *pmu)
{
	SCOPED(buffer_deinit) struct buffer key = { 0 };
	for (; *text; text++)
		if (*text == '?')
			buffer_put_decimal(&key, s->instance);
		else
			buffer_putc(&key, *text);
	return intern(s, &key, pmu, false);
}

static void add_grouped(struct metric_selection *s, const char *list)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec names = { 0 };
	parse_split(list, ",", &arena, &names);
	vec_for_each(name, &names)
		strset_caseless_id(&s->grouped, *name);
}

void selection_use_set(struct metric_selection *s, const struct count_set *set)
{
	SCOPED(buffer_deinit) struct buffer key = { 0 };
	s->set = set;
	s->subject = NULL;
	s->set_epoch++;
	s->epoch++;
	s->counted.len = 0;
	strset_deinit(&s->grouped);
	for (size_t i = 0; set && i < set->counts.len; i++) {
		const struct count *count = &set->counts.at[i];
		add_grouped(s, count->metrics ?: "");
		key.len = 0;
		buffer_puts(&key, count->event);
		if (count->is_latency && !strchr(count->event, '['))
			buffer_puts(&key, ":R");
		vec_push(&s->counted, &intern(s, &key, count->pmu ? count->pmu : "", true)->name);
	}
}

static bool is_counted_for(const struct count *count, const char *metric)
{
	return metric && count->metrics && parse_list_has(count->metrics, ',', metric);
}

void selection_use_group(struct metric_selection *s, const char *metric)
{
	const char *before = s->subject;
	s->subject = strset_caseless_find(&s->grouped, metric) == STRSET_ABSENT ? NULL : metric;
	s->set_epoch += s->subject != before;
	s->epoch += s->subject != before;
}

/* Events of one group were counted at the same moments, which matters more than for how long. */
static bool is_better(const struct metric_selection *s, const struct count *one,
		      const struct count *other)
{
	int own = is_counted_for(one, s->subject) - is_counted_for(other, s->subject);
	return own ? own > 0 : one->coverage > other->coverage;
}

static unsigned match_of(const struct metric_selection *s, const struct event_name *wanted,
			 size_t index)
{
	const struct event_name *counted = s->counted.at[index];
	unsigned match = event_name_match(wanted, counted);
	if (match != MATCH_NONE && wanted->entry && *wanted->entry->compat)
		vec_for_each(pmu, &s->pmus)
			if (str_eq(pmu->name, counted->pmu) &&
			    !pmu_identifier_matches(wanted->entry->compat, pmu->identifier))
				return MATCH_NONE;
	return match;
}

/* perf prints a latency of 0 when it has no samples. */
static bool has_value(const struct count *count, const struct event_name *name)
{
	return count->state == COUNT_OK && !isnan(count->value) &&
	       (!name->is_latency || count->value > 0 || count->samples > 0);
}

/* The sum over a PMU's instances may have been counted beside one of them. */
static void drop_parts_of_sums(const struct metric_selection *s, u64_vec *chosen)
{
	SCOPED(u64_vec_deinit) u64_vec all = *chosen;
	*chosen = (u64_vec){ 0 };
	vec_for_each(i, &all) {
		const char *own = s->counted.at[*i]->home;
		bool is_part = false;
		vec_for_each(other, &all) {
			const char *sum = s->counted.at[*other]->home;
			is_part |=
				*sum && pmu_name_matches(sum, own) && !pmu_name_matches(own, sum);
		}
		if (!is_part)
			vec_push(chosen, *i);
	}
}

/* Chooses a count for each PMU that has the event, and returns how well they match. perf repeats an
 * event in every group that needs it, and the repeats must not be added up. */
static unsigned choose_counts(const struct metric_selection *s, const struct event_name *wanted,
			      u64_vec *chosen)
{
	const struct count *counts = s->set->counts.at;
	SCOPED(u64_vec_deinit) u64_vec found = { 0 };
	unsigned best = MATCH_NONE, best_counted = MATCH_NONE;
	for (size_t i = 0; i < s->counted.len; i++) {
		unsigned match = match_of(s, wanted, i);
		if (match == MATCH_NONE)
			continue;
		vec_push(&found, i);
		best = MIN(best, match);
		if (has_value(&counts[i], wanted))
			best_counted = MIN(best_counted, match);
	}
	if (best_counted != MATCH_NONE)
		best = best_counted;
	vec_for_each(i, &found) {
		if (match_of(s, wanted, *i) != best)
			continue;
		uint64_t *rival = NULL;
		vec_for_each(other, chosen)
			if (wanted->is_latency || wanted->is_time ||
			    str_eq(s->counted.at[*other]->home, s->counted.at[*i]->home))
				rival = other;
		if (!rival)
			vec_push(chosen, *i);
		else if (has_value(&counts[*i], wanted) &&
			 (!has_value(&counts[*rival], wanted) ||
			  is_better(s, &counts[*i], &counts[*rival])))
			*rival = *i;
	}
	drop_parts_of_sums(s, chosen);
	return best;
}

static double scale_of(const struct count *count, const struct event_name *name)
{
	if (name->is_latency)
		return 1;
	if (count->scale > 0)
		return count->scale;
	for (size_t i = 0; i < ARRAY_LEN(usual_scales); i++)
		if (strcasecmp(count->unit, usual_scales[i].unit) == 0 &&
		    str_starts(name->name, usual_scales[i].event_prefix))
			return usual_scales[i].scale;
	const struct event_entry *entry = name->entry;
	return entry && strcasecmp(entry->unit, count->unit) == 0 ? entry->scale : NAN;
}

static double sources_of(const struct count *count, const struct event_name *name)
{
	if (count->sources > 0)
		return count->sources;
	size_t len = strlen(name->pmu);
	bool is_instance = len && isdigit((unsigned char)name->pmu[len - 1]);
	bool is_single = str_starts(name->home, "cpu") || str_eq(name->home, "software");
	return is_instance || is_single ? 1 : NAN;
}

/* Whether the program hardly ran on a kind of core, going by the events that were counted both
 * there and on another kind. A sum can then do without that kind. */
static bool is_idle_kind(const struct metric_selection *s, const char *pmu)
{
	const double negligible = 0.01;
	const struct count *counts = s->set->counts.at;
	bool has_counts = false, is_compared = false;
	for (size_t i = 0; i < s->counted.len; i++) {
		const struct event_name *own = s->counted.at[i];
		if (!str_eq(own->pmu, pmu) || own->is_latency || !(counts[i].value > 0))
			continue;
		has_counts = true;
		for (size_t j = 0; j < s->counted.len; j++) {
			const struct event_name *other = s->counted.at[j];
			if (str_eq(other->pmu, pmu) || !pmu_is_core(other->pmu) ||
			    other->is_latency || !str_eq(other->name, own->name) ||
			    isnan(counts[j].value))
				continue;
			if (counts[i].value > negligible * counts[j].value)
				return false;
			is_compared = true;
		}
	}
	return is_compared || !has_counts;
}

static void add_up(struct metric_selection *s, const struct event_name *wanted,
		   const u64_vec *chosen, struct reading *out)
{
	double sum = 0;
	size_t added = 0;
	bool is_whole = true;
	vec_for_each(i, chosen) {
		const struct count *count = &s->set->counts.at[*i];
		const struct event_name *name = s->counted.at[*i];
		bool is_refused = count->state == COUNT_NOT_SUPPORTED;
		out->presence = MAX(out->presence, is_refused ? READING_REFUSED : READING_PRESENT);
		if (!has_value(count, wanted)) {
			out->note = selection_text(s, "%s was not %s", count->event,
						   is_refused ? "supported" : "counted");
			is_whole &= pmu_is_core(name->pmu) && is_idle_kind(s, name->pmu);
			continue;
		}
		double scale = scale_of(count, name);
		if (!(scale > 0)) {
			out->note = selection_text(s, "%s is in %s, and its raw count is not known",
						   count->event, count->unit);
			is_whole = false;
		}
		if (count->partial) {
			out->is_partial = true;
			out->note = selection_text(s, "%s", count->partial);
		}
		sum += count->value / scale;
		added++;
		out->sources += sources_of(count, name);
		if (!wanted->is_time && !wanted->is_latency)
			out->coverage = fmin(out->coverage, count->coverage);
	}
	if (added && is_whole)
		out->value = range_of(wanted->is_time ? sum / 1e9 : sum);
}

static void assume_latency(struct metric_selection *s, const struct event_name *wanted,
			   struct reading *out)
{
	double mean = wanted->entry ? wanted->entry->latency_mean : NAN;
	out->is_default = !isnan(mean);
	out->value = out->is_default ? range_of(mean) : (struct range){ 0, INFINITY };
	out->note = selection_text(
		s, "the retire latency of %s was not measured%s", wanted->text,
		out->is_default ? selection_text(s, ", so its default of %g cycles is used", mean)
				: "");
}

const struct reading *selection_read(struct metric_selection *s, struct event_use *event)
{
	struct reading *out = &event->reading;
	if (event->read_in == s->set_epoch)
		return out;
	event->read_in = s->set_epoch;
	*out = (struct reading){ .value = RANGE_MISSING, .coverage = NAN };
	if (!s->set)
		return out;

	const struct event_name *wanted = &event->name;
	SCOPED(u64_vec_deinit) u64_vec chosen = { 0 };
	unsigned match = choose_counts(s, wanted, &chosen);
	add_up(s, wanted, &chosen, out);
	if (wanted->is_latency && range_is_missing(out->value))
		assume_latency(s, wanted, out);
	else if (!chosen.len)
		out->note = selection_text(s, "%s is not among the counts", wanted->text);
	else if (!out->note && (match & MATCH_USER_ONLY))
		out->note = "counted in user space only (:u)";
	else if (!out->note && (match & MATCH_OTHER_PLACE) && pmu_is_hybrid(wanted->home))
		out->note = "the counts do not say which kind of core they are from";
	return out;
}
