#include "report/analysis/advice/advice.h"

#include <math.h>

#include "report/analysis/advice/judge.h"
#include "report/analysis/advice/needs.h"
#include "report/analysis/evidence/walks.h"

void advice_deinit(struct advice *advice)
{
	vec_deinit(&advice->findings.list);
	rowmap_deinit(&advice->findings.explained);
	arena_deinit(&advice->findings.arena);
	gaps_deinit(&advice->gaps);
	sharing_deinit(&advice->sharing);
}

const char *advice_describe_none(const struct advice *advice, struct arena *arena)
{
	SCOPED(strset_deinit) struct strset untried = { 0 };
	vec_for_each(gap, &advice->gaps.list)
		if (gap->rule && gap->share >= 100)
			strset_keep(&untried, gap->rule);
	if (untried.strings.len == RULE_COUNT)
		return "No rule can be tried on these samples.";
	if (!gaps_allow_all_clear(&advice->gaps))
		return "There is no finding, but not everything could be examined.";
	return arena_printf(arena, "No rule found a fault worth %g%% of the %s.",
			    fmax(LEAST_GAIN, advice->findings.percent_limit),
			    cost_name(advice->findings.dataset, advice->findings.total));
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;
	int order = COMPARE(b->gain, a->gain) ?: COMPARE(b->share, a->share) ?: COMPARE(a->rule, b->rule);
	return order ?: strcmp(a->evidence, b->evidence);
}

/* Takes the largest out of `costs`, whose rows are a value of the key and its cost. */
static struct unexplained_parts take_largest(struct findings *findings, const struct key *key,
					     struct rowmap *costs)
{
	struct unexplained_parts parts = { .len = MIN(costs->len, UNEXPLAINED_NAMES) };
	vec_for_each(part, &parts) {
		uint64_t *largest = rowmap_key(costs, 0);
		for (size_t i = 1; i < costs->len; i++) {
			uint64_t *row = rowmap_key(costs, i);
			int order = COMPARE(largest[1], row[1]);
			if ((order ?: key_compare(key, findings->dataset, row, largest)) < 0)
				largest = row;
		}
		part->name = key_keep_label(key, findings->dataset, largest, &findings->arena);
		part->share = cost_percent((double)largest[1], findings->total);
		largest[1] = 0;
	}
	return parts;
}

static void find_unexplained(struct advice *advice, const struct result *evidence)
{
	struct findings *findings = &advice->findings;
	SCOPED(rowmap_deinit) struct rowmap functions, objects;
	rowmap_init(&functions, 1, 1);
	rowmap_init(&objects, 1, 1);
	uint64_t sum = 0;
	for (size_t row = 0; row < result_rows(evidence); row++) {
		const uint64_t *symoff = result_key(evidence, row, REFERENCE_SYMOFF);
		const uint64_t *object = result_key(evidence, row, REFERENCE_OBJECT);
		uint64_t cost = cost_of(result_tally(evidence, row), findings->total);
		uint64_t *explained = rowmap_get(&findings->explained,
						 (uint64_t[]){ symoff[0], symoff[1], *object });
		if (explained) {
			uint64_t taken = MIN(*explained, cost);
			*explained -= taken;
			cost -= taken;
		}
		if (!cost)
			continue;
		sum += cost;
		*rowmap_at(&functions, result_key(evidence, row, REFERENCE_SYM)) += cost;
		*rowmap_at(&objects, object) += cost;
	}
	advice->unexplained =
		findings->total.samples ? cost_percent((double)sum, findings->total) : NAN;
	advice->unexplained_functions = take_largest(findings, &keys[KEY_SYM], &functions);
	advice->unexplained_objects = take_largest(findings, &keys[KEY_DATA], &objects);
}

struct error *advice_make(struct dataset *dataset, double percent_limit, struct advice *advice)
{
	return advice_make_with(dataset, percent_limit, NULL, 0, NULL, advice);
}

struct error *advice_make_with(struct dataset *dataset, double percent_limit,
			       const struct query *more, size_t count, struct result **answers,
			       struct advice *advice)
{
	enum { OWN = 2 };
	SCOPED(free_ptr) struct query *queries = xcalloc(OWN + count, sizeof(*queries));
	SCOPED(free_ptr) struct result **results = xcalloc(OWN + count, sizeof(struct result *));
	queries[0] = sharing_query(dataset, &advice->sharing);
	queries[1] = evidence_query(dataset);
	for (size_t i = 0; i < count; i++)
		queries[OWN + i] = more[i];
	TRY(aggregate_all(dataset, queries, OWN + count, results));
	for (size_t i = 0; i < count; i++)
		answers[i] = results[OWN + i];
	SCOPED(result_release) struct result *evidence = results[1];
	SCOPED(walks_deinit) struct walks walks;
	advice->sharing.beside = walks_begin(dataset, evidence, &walks);
	TRY(sharing_find(dataset, results[0], &advice->sharing));

	struct findings *findings = &advice->findings;
	*findings = (struct findings){ dataset, evidence_total(dataset, evidence),
				       .percent_limit = percent_limit };
	rowmap_init(&findings->explained, 3, 1);
	for (enum rule_id id = 0; id < RULE_COUNT; id++)
		if (rules[id]->verdict)
			judge_lines(findings, id, &advice->sharing);
	TRY(judge_walks(findings, evidence, &walks));
	vec_sort(&findings->list, compare_findings);
	find_unexplained(advice, evidence);
	gaps_init(&advice->gaps, dataset, findings->total);
	needs_find_gaps(dataset, evidence, &advice->sharing, &advice->gaps);
	return NULL;
}
