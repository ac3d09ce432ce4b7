#include "report/analysis/diff/unmatched_filter.h"

#include "report/analysis/diff/stable_names.h"
#include "report/query/sweep.h"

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

struct error *find_unmatched(const struct filter_options *options, struct dataset *dataset,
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
