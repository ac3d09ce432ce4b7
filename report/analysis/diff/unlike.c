#include "report/analysis/diff/unlike.h"

#include <inttypes.h>

#include "decode/level/data_src.h"
#include "fmt/trace/outcome.h"
#include "fmt/trace/windows.h"
#include "report/analysis/diff/stable_names.h"
#include "report/query/sweep.h"

/* As a share of the samples that pass the filters. */
#define MOST_LOST 0.01

static const struct sideband *sideband_of(const struct dataset *dataset)
{
	return &dataset->inputs.at[0].trace->sideband;
}

static bool explain_ends(struct dataset *const datasets[SIDES], struct buffer *out)
{
	const struct sideband *old = sideband_of(datasets[OLD]), *new = sideband_of(datasets[NEW]);
	if (outcomes_differ(old, new))
		buffer_printf(out, "the runs ended differently (%s, then %s)",
			      outcome_describe(old).text, outcome_describe(new).text);
	return out->len;
}

static bool is_of_a_part(const struct sideband *sideband)
{
	return sideband->windows.len || outcome_has(sideband, OUTCOME_DETACHED);
}

static bool explain_windows(struct dataset *const datasets[SIDES], struct buffer *out)
{
	const struct sideband *old = sideband_of(datasets[OLD]), *new = sideband_of(datasets[NEW]);
	bool old_marked = windows_total(old).causes & WINDOW_CAUSE_PROGRAM;
	bool new_marked = windows_total(new).causes & WINDOW_CAUSE_PROGRAM;
	if (old_marked != new_marked)
		buffer_printf(out, "only the %s trace is of a window that the program marked",
			      side_name(old_marked ? OLD : NEW));
	else if (old->windows.len ? !is_of_a_part(new) : new->windows.len && !is_of_a_part(old))
		buffer_printf(out, "only the %s trace is of a window",
			      side_name(old->windows.len ? OLD : NEW));
	return out->len;
}

/* Where the losses are not counted, any number of them may be too many. */
static const char *why_samples_are_missing(const struct dataset *dataset, uint64_t samples)
{
	if ((double)dataset_lost_samples(dataset) > MOST_LOST * (double)samples)
		return "it lost too many samples, so record with a larger -m or -c";
	if (dataset_losses(dataset, LOSS_THROTTLE))
		return "the kernel throttled its sampling, so record with a larger -c or a lower "
		       "-F";
	if (dataset_losses(dataset, LOSS_TRUNCATED))
		return "its AUX data was truncated, so record with a larger -m or -c";
	if (dataset_losses(dataset, LOSS_COLLISION))
		return "its samples collided, so record with a larger -c";
	return NULL;
}

static bool explain_gaps(const struct comparison *comparison, const struct dataset *dataset,
			 enum side side, struct buffer *out)
{
	const struct sideband *sideband = sideband_of(dataset);
	const struct outcome *end = outcome_ending(sideband);
	struct outcome_text ending = outcome_describe(sideband);
	const char *why = outcome_why_incomplete(sideband);
	/* Two runs that died alike need not have got equally far. */
	if (!why && end && (end->kind == OUTCOME_KILLED || end->kind == OUTCOME_ABORTED))
		why = ending.text;
	why = why ?: why_samples_are_missing(dataset, comparison->total.samples[side]);
	if (why)
		buffer_printf(out, "the %s trace is incomplete: %s", side_name(side), why);
	return why;
}

static bool is_chosen(const struct event *event, const struct filter_options *options)
{
	vec_for_each(name, &options->events)
		if (str_eq(*name, event->name))
			return true;
	return !options->events.len && !event_is_dummy(event);
}

enum kind { CLOCKS, OTHERS, KINDS };

/* The first chosen event of each kind on each side; NULL where there is none. */
struct firsts {
	const struct event *of[KINDS][SIDES];
};

static struct firsts find_firsts(struct dataset *const datasets[SIDES],
				 const struct filter_options *options)
{
	struct firsts firsts = { 0 };
	for (enum side side = 0; side < SIDES; side++) {
		vec_for_each(event, &datasets[side]->events) {
			const struct event **first =
				&firsts.of[event_has(event, CAP_CLOCK) ? CLOCKS : OTHERS][side];
			if (!*first && is_chosen(event, options))
				*first = event;
		}
	}
	return firsts;
}

/* The settings that two models do not share, or all of `model` if they are spelt too differently.
 */
static void put_own_settings(const char *model, const char *other, struct buffer *out)
{
	SCOPED(free_ptr) char *others = xasprintf(",%s,", other);
	size_t start = out->len;
	for (const char *at = model; *at; at += *at == ',') {
		int len = (int)strcspn(at, ",");
		SCOPED(free_ptr) char *setting = xasprintf(",%.*s,", len, at);
		if (!strstr(others, setting))
			buffer_printf(out, "%s%.*s", out->len > start ? "," : "", len, at);
		at += len;
	}
	if (out->len == start)
		buffer_puts(out, model);
}

static bool is_untimed_simulation(const struct event *event)
{
	return event->provenance == FROM_SIMULATOR && !event_has(event, CAP_MODELLED_TIME);
}

/* Release 0.1 had fewer settings. Of those that it lacked, only huge pages for all change costs. */
static bool extends_model(const struct event *earlier, const struct event *later)
{
	return is_untimed_simulation(earlier) && event_has(later, CAP_MODELLED_TIME) &&
	       str_starts(later->model, earlier->model) &&
	       later->model[strlen(earlier->model)] == ',' && !strstr(later->model, ",thp=always");
}

static bool explain_machines(struct dataset *const datasets[SIDES], const struct event *old,
			     const struct event *new, struct buffer *out)
{
	const char *old_cpu = sideband_of(datasets[OLD])->machine.cpuid;
	const char *new_cpu = sideband_of(datasets[NEW])->machine.cpuid;
	if (!old || !new)
		return false;
	if (old->provenance != new->provenance) {
		buffer_printf(out, "the traces' sources differ (%s, then %s)",
			      provenance_name(old->provenance), provenance_name(new->provenance));
	} else if (!str_eq(old->model, new->model) && !extends_model(old, new) &&
		   !extends_model(new, old)) {
		buffer_puts(out, "the traces' simulated models differ (");
		put_own_settings(old->model, new->model, out);
		buffer_puts(out, ", then ");
		put_own_settings(new->model, old->model, out);
		buffer_puts(out,
			    is_untimed_simulation(old) == is_untimed_simulation(new)
				    ? "), so record both with the same --cache"
				    : "), so record both with this release and the same --cache");
	} else if ((old->provenance == FROM_HARDWARE || event_has(old, CAP_CLOCK)) && *old_cpu &&
		   *new_cpu && !str_eq(old_cpu, new_cpu)) {
		buffer_printf(out, "the traces' CPUs differ (%s, then %s)", old_cpu, new_cpu);
	}
	return out->len;
}

/* What an event leaves out, and how much of it. */
static void put_selection(const struct dataset *dataset, const struct event *event,
			  struct buffer *out)
{
	uint64_t filters = dataset_sampling(dataset, event).filters;
	uint64_t latency = event->min_latency;
	buffer_puts(out, event->name);
	if (latency)
		buffer_printf(out, " above %" PRIu64 " cycles", latency);
	bits_for_each(filter, filters & ~(BIT(SAMPLED_SLOW_LOADS) | BIT(SAMPLED_SLOW_OPERATIONS)))
		buffer_printf(out, " (%s)", sample_filter_name(filter));
}

static void put_config(const struct dataset *dataset UNUSED, const struct event *event,
		       struct buffer *out)
{
	buffer_printf(out, "%s with config=%#" PRIx64 ",config1=%#" PRIx64 ",config2=%#" PRIx64,
		      event->name, event->config, event->config1, event->config2);
}

typedef void event_writer(const struct dataset *dataset, const struct event *event,
			  struct buffer *out);

static bool explain_event(struct dataset *const datasets[SIDES], const struct event *old,
			  const struct event *new, event_writer *put, struct buffer *out)
{
	SCOPED(buffer_deinit) struct buffer was = { 0 };
	SCOPED(buffer_deinit) struct buffer is = { 0 };
	put(datasets[OLD], old, &was);
	put(datasets[NEW], new, &is);
	if (!str_eq(buffer_str(&was), buffer_str(&is)))
		buffer_printf(out, "the traces' events differ (%s, then %s)", buffer_str(&was),
			      buffer_str(&is));
	return out->len;
}

/* `old` and `new` are the first events of the kind that the comparison goes by. */
static bool explain_events(struct dataset *const datasets[SIDES], const struct event *old,
			   const struct event *new, const struct filter_options *options,
			   struct buffer *out)
{
	bool any_shared = false;
	vec_for_each(was, &datasets[OLD]->events) {
		vec_for_each(is, &datasets[NEW]->events) {
			if (!str_eq(was->name, is->name) || !is_chosen(was, options))
				continue;
			any_shared |= event_has(was, CAP_CLOCK) == event_has(old, CAP_CLOCK);
			if (explain_event(datasets, was, is, put_selection, out) ||
			    explain_event(datasets, was, is, put_config, out))
				return true;
		}
	}
	return !any_shared && explain_event(datasets, old, new, put_selection, out);
}

static const char *kind_of_time(const struct comparison *comparison, const struct event *clock,
				enum side side)
{
	return !comparison->known[MEASURE_TIME][side] ? "no" : clock ? "measured" : "modelled";
}

static bool explain_sources(const struct comparison *comparison,
			    struct dataset *const datasets[SIDES],
			    const struct filter_options *options, struct buffer *out)
{
	struct firsts firsts = find_firsts(datasets, options);
	const struct event **clocks = firsts.of[CLOCKS], **others = firsts.of[OTHERS];
	bool both_clocks = clocks[OLD] && clocks[NEW], both_others = others[OLD] && others[NEW];
	const struct event *old = clocks[OLD] ?: others[OLD], *new = clocks[NEW] ?: others[NEW];
	if (both_others && explain_machines(datasets, others[OLD], others[NEW], out))
		return true;
	if (both_others && !both_clocks) {
		old = others[OLD];
		new = others[NEW];
	}
	if (!old || !new)
		return false;
	if (explain_machines(datasets, old, new, out) ||
	    explain_events(datasets, old, new, options, out))
		return true;
	const char *was = kind_of_time(comparison, clocks[OLD], OLD);
	const char *is = kind_of_time(comparison, clocks[NEW], NEW);
	if (!str_eq(was, is) && (clocks[OLD] || clocks[NEW]) &&
	    compared_is_in(&comparison->total, OLD) && compared_is_in(&comparison->total, NEW))
		buffer_printf(out,
			      "the old trace has %s time and the new one has %s time, so record "
			      "both in the same way",
			      was, is);
	return out->len;
}

/* Release 0.1 placed pages in order, so that steps of whole pages met in a few sets of L2 and L3.
 */
static struct error *explain_simulators(struct dataset *const datasets[SIDES], struct buffer *out)
{
	enum { TWO_PAGES = 8192, MOST_PERCENT = 1 };
	bool timed[SIDES] = { dataset_models_time(datasets[OLD]),
			      dataset_models_time(datasets[NEW]) };
	if (timed[OLD] == timed[NEW])
		return NULL;
	enum side earlier = timed[OLD] ? NEW : OLD;
	struct query query = { .keys = { &keys[KEY_STRIDE], &keys[KEY_MEM] }, .key_count = 2 };
	SCOPED(result_release) struct result *result = NULL;
	TRY(aggregate(datasets[earlier], &query, &result));
	struct tally affected = { 0 };
	for (size_t row = 0; row < result_rows(result); row++) {
		int64_t stride = stride_of_value(*result_key(result, row, 0));
		if (stride && stride % TWO_PAGES == 0 &&
		    place_tier(*result_key(result, row, 1)) > TIER_L2)
			tally_add(&affected, result_tally(result, row));
	}
	double share = tally_overhead(affected, result_total(result));
	if (share > MOST_PERCENT)
		buffer_printf(out,
			      "%.0f%% of the %s trace's cost is in steps of whole pages, which the "
			      "simulator of release 0.1 priced differently, so record it again",
			      share, side_name(earlier));
	else
		notes_add(datasets[earlier]->notes,
			  "the %s trace has no modelled time, so the verdicts go by cost; "
			  "record it again if the program uses software prefetch, non-temporal "
			  "stores or huge pages, which its simulator did not see",
			  side_name(earlier));
	return NULL;
}

struct search {
	filter_values values;
	_Atomic bool *matched; /* by value */
};

static struct error *try_values(void *context, size_t worker UNUSED, struct slice *slice)
{
	const struct search *search = context;
	SCOPED(batch_deinit) struct batch kept = { 0 };
	for (size_t i = 0; i < search->values.len; i++) {
		if (search->matched[i])
			continue;
		filter_apply(&search->values.at[i].filter, slice, &kept);
		if (kept.rows)
			search->matched[i] = true;
	}
	return NULL;
}

/* Appends the first option and value that select nothing, as in "--comms make", which the other
 * values of its list would hide. Each is tried alone: on the totals if `exact`, and on the
 * samples where the totals do not stand for all of them. */
static struct error *find_unmatched(const struct filter_options *options, struct dataset *dataset,
				    bool exact, struct buffer *out)
{
	if (!dataset->filter)
		return NULL;
	struct search search = { 0 };
	struct error *err = filter_parse_values(options, &search.values);
	search.matched = xcalloc(search.values.len + 1, sizeof(*search.matched));
	vec_for_each(value, &search.values)
		filter_accept_clones(&value->filter);
	struct sweep sweep = { .columns = filter_columns(dataset->filter),
			       .unfiltered = true,
			       .of_totals = exact,
			       .visit = try_values,
			       .context = &search };
	err = err ?: sweep_run(dataset, &sweep, 1);
	sweep.of_totals = false;
	if (exact && dataset_has(dataset, CAP_CLOCK))
		err = err ?: sweep_run(dataset, &sweep, 1);
	for (size_t i = 0; !err && !out->len && i < search.values.len; i++) {
		const struct filter_value *value = &search.values.at[i];
		if (!search.matched[i] && !value->is_list && !search.matched[value->list])
			buffer_puts(out, (const char *)value->filter.description.data);
	}
	vec_for_each(value, &search.values)
		filter_deinit(&value->filter);
	vec_deinit(&search.values);
	free(search.matched);
	return err;
}

static struct error *explain_filters(const struct comparison *comparison, struct dataset *new,
				     const struct filter_options *options, struct buffer *out)
{
	SCOPED(buffer_deinit) struct buffer value = { 0 };
	TRY(find_unmatched(options, new, comparison->exact, &value));
	const struct compared *total = &comparison->total;
	if (value.len)
		buffer_printf(out, "%s matches nothing in the new trace%s", buffer_str(&value),
			      str_starts(buffer_str(&value), "--symbols")
				      ? ": the function may have been inlined, renamed or stripped "
					"of its name"
				      : "");
	else if (!compared_is_in(total, NEW))
		buffer_puts(out, new->filter ? "nothing in the new trace passes the filters"
					     : "the new trace has no samples");
	return NULL;
}

struct error *explain_unlike(const struct comparison *comparison,
			     struct dataset *const datasets[SIDES],
			     const struct filter_options *options, struct buffer *out)
{
	if (explain_ends(datasets, out) || explain_gaps(comparison, datasets[OLD], OLD, out) ||
	    explain_gaps(comparison, datasets[NEW], NEW, out) || explain_windows(datasets, out))
		return NULL;
	if (datasets[NEW]->notes->has_loss) {
		buffer_puts(out, "a trace is cut or damaged");
		return NULL;
	}
	if (comparison->unlike_periods) {
		buffer_puts(out, "an event's periods count different things in the two traces");
		return NULL;
	}
	if (explain_sources(comparison, datasets, options, out))
		return NULL;
	TRY(explain_filters(comparison, datasets[NEW], options, out));
	return out->len || comparison->measured ? NULL : explain_simulators(datasets, out);
}
