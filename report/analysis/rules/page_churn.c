/* Memory that goes back to the kernel, and is then faulted in again. */
#include <math.h>

#include "base/human.h"
#include "report/analysis/rules/facts.h"
#include "report/analysis/rules/rule.h"

enum { FEWEST_REPEATS = 3 };
#define FEWEST_SWEEPS 1.8
#define MANY_TIMES 30.0

/* Samples of a fault on a page that has had one before, and others since. */
static size_t count_repeats(const address_vec *faults)
{
	SCOPED(vec_release) address_vec in_order = addresses_by_time(faults);
	SCOPED(rowmap_deinit) struct rowmap pages;
	rowmap_init(&pages, 2, 0);
	size_t repeats = 0, latest = 0;
	vec_for_each(fault, &in_order) {
		size_t known = pages.len;
		size_t page = rowmap_intern(
			&pages, (uint64_t[]){ fault->space, fault->addr / SMALLEST_PAGE });
		repeats += page < known && page != latest;
		latest = page;
	}
	return repeats;
}

/* How often each page is faulted in. Slow sweeps can be counted; of others only chance shows that
 * they repeat. */
static double times_faulted(const struct walk *walk)
{
	const address_vec *addresses = &walk->leader->addresses;
	size_t most = 0;
	vec_for_each(reference, &walk->references) {
		size_t faults = (*reference)->accesses.of[SUBSET_FAULTS].samples;
		addresses = faults > most ? &(*reference)->addresses : addresses;
		most = MAX(most, faults);
	}
	SCOPED(vec_release) address_vec faults = { 0 };
	vec_for_each(address, addresses)
		if (address->faulted)
			vec_push(&faults, *address);
	double sweeps = addresses_sweeps(&faults);
	return sweeps >= FEWEST_SWEEPS			  ? sweeps
	       : count_repeats(&faults) >= FEWEST_REPEATS ? MANY_TIMES
							  : 1;
}

static bool judge(struct symptom *symptom)
{
	symptom->cost = (double)symptom->walk->accesses.of[SUBSET_FAULTS].time;
	symptom->saved = symptom->cost ? symptom->cost * (1 - 1 / times_faulted(symptom->walk)) : 0;
	return symptom->saved > 0;
}

/* The kernel's time for taking pages back, which only a timer sees, over its time for faults. */
static double release_over_faults(const struct walks *walks)
{
	double release = 0, faults = 0;
	SCOPED(buffer_deinit) struct buffer name = { 0 };
	vec_for_each(reference, &walks->references) {
		faults += (double)reference->accesses.of[SUBSET_FAULTS].time;
		uint64_t time = reference->accesses.of[SUBSET_KERNEL].time;
		name.len = 0;
		if (time && put_symbol_name(walks->dataset, reference->sym, &name) &&
		    (str_ends(buffer_str(&name), "munmap") ||
		     str_ends(buffer_str(&name), "madvise") || str_ends(buffer_str(&name), "brk")))
			release += (double)time;
	}
	return release / faults;
}

static bool tell(struct fault *fault)
{
	double release = release_over_faults(fault->walk->all);
	vec_for_each(symptom, &fault->symptoms)
		symptom->saved *= 1 + release;
	buffer_puts(&fault->why, "the same pages");
	if (fault->walk->extent.footprint)
		buffer_printf(&fault->why, ", about %s,",
			      human_size(fault->walk->extent.footprint).text);
	buffer_puts(&fault->why, " are given back to the kernel and faulted in again and again");
	buffer_puts(&fault->remedy, idiom_of_walk(fault->walk)->keep_memory);
	return true;
}

const struct rule page_churn_rule = {
	.name = "page-churn",
	.needs = NEED_FAULTS,
	.judge = judge,
	.about_other_time = true,
	.scope = SCOPE_DATA,
	.counts = SUBSET_FAULTS,
	.tell = tell,
};
