#include "report/analysis/advice/needs.h"

#include <math.h>

#include "decode/binary/jit.h"
#include "report/analysis/advice/finding.h"
#include "report/analysis/name_list.h"

enum { NAMES_SHOWN = 3 };
/* An instruction with less than this percentage is taken to be as readable as its binary. */
#define SLIGHT_SHARE 0.1

static bool has_several_nodes(const struct dataset *dataset)
{
	vec_for_each(input, &dataset->inputs) {
		const struct sideband *sideband = &input->trace->sideband;
		if (!sideband->cpus.len)
			return true; /* as far as we know */
		vec_for_each(cpu, &sideband->cpus)
			if (cpu->node != sideband->cpus.at[0].node || cpu->node == VALUE_UNKNOWN)
				return true;
	}
	return false;
}

static void add_lacking(struct gaps *gaps, const char *rule, struct tally part, const char *what)
{
	gaps_add_part(gaps, rule, part,
		      arena_printf(&gaps->arena, "%s sample %s",
				   part.samples == gaps->total.samples ? "no" : "there, no", what));
}

static void add_code_name(struct name_list *names, struct dataset *dataset, uint64_t id,
			  uint64_t weight)
{
	const struct binary *binary =
		id == SITE_NONE ? NULL : binary_set_get(dataset->binaries, id);
	if (binary && binary_kind(binary) != BINARY_ANONYMOUS &&
	    jit_map_pid(binary_path(binary)) == VALUE_UNKNOWN)
		name_list_add_value(names, dataset, KEY_DSO, &id, weight);
	else
		name_list_add(names, binary ? "JIT code" : "unknown code", weight);
}

struct unreadable {
	bool sought;
	struct tally tally;
	const char *reason;
};

static struct unreadable find_unreadable(struct gaps *gaps, struct dataset *dataset,
					 const struct result *evidence)
{
	SCOPED(u64_vec_deinit) u64_vec readable = { 0 };
	SCOPED(name_list_deinit) struct name_list names = { 0 };
	struct tally unread = { 0 };
	const struct instruction_set *set = NULL;
	for (size_t row = 0; row < result_rows(evidence); row++) {
		const uint64_t *symoff = result_key(evidence, row, REFERENCE_SYMOFF);
		uint64_t binary = site_of_instruction(symoff).binary;
		struct tally tally = result_tally(evidence, row);
		bool only_work = tally.modelled && !tally.period;
		if (only_work || (cost_share(tally, gaps->total) < SLIGHT_SHARE &&
				  u64_vec_has(&readable, binary)))
			continue;
		SCOPED(disassembly_deinit) struct disassembly code = { 0 };
		decode_function_of(dataset, symoff, &code);
		if (!code.instructions.len) {
			if (binary != SITE_NONE)
				set = binary_instruction_set(
					binary_set_get(dataset->binaries, binary));
			tally_add(&unread, tally);
			add_code_name(&names, dataset, binary, cost_of(tally, gaps->total));
		} else if (!u64_vec_has(&readable, binary)) {
			vec_push(&readable, binary);
		}
	}
	if (!unread.samples)
		return (struct unreadable){ .sought = true };
	const char *reason =
		set && set->lacking
			? arena_printf(&gaps->arena,
				       "this build cannot read instructions: that needs %s",
				       set->lacking)
			: arena_printf(&gaps->arena,
				       "the instructions of %s cannot be read: that needs an "
				       "x86-64 or arm64 binary",
				       name_list_text(&names, NAMES_SHOWN, &gaps->arena));
	return (struct unreadable){ true, unread, reason };
}

static void add_unreadable_code(struct gaps *gaps, const char *rule, struct dataset *dataset,
				const struct result *evidence, struct unreadable *known)
{
	if (!known->sought)
		*known = find_unreadable(gaps, dataset, evidence);
	gaps_add_part(gaps, rule, known->tally, known->reason);
}

/* The evidence's sums, for all rules. */
struct survey {
	struct accesses all;
	/* The accesses of the events that have no such column. */
	struct tally no_stride, no_miss_kind, no_size;
	struct tally untyped; /* of code without DWARF, which may wait for a struct */
};

static struct survey survey_of(struct dataset *dataset, const struct result *evidence)
{
	struct survey survey = { 0 };
	for (size_t row = 0; row < result_rows(evidence); row++) {
		struct accesses accesses = evidence_of_row(dataset, evidence, row, false);
		accesses_add(&survey.all, &accesses);
		uint64_t columns = dataset->events.at[result_event(evidence, row)].columns;
		if (!(columns & BIT(COL_STRIDE)))
			tally_add(&survey.no_stride, accesses.of[SUBSET_ALL]);
		if (!(columns & BIT(COL_MISS_KIND)))
			tally_add(&survey.no_miss_kind, accesses.of[SUBSET_ALL]);
		if (!(columns & BIT(COL_ACCESS_SIZE)))
			tally_add(&survey.no_size, accesses.of[SUBSET_ALL]);
		struct tally waits = accesses.of[SUBSET_BEYOND_L1];
		tally_add(&waits, accesses.of[SUBSET_TIMER]);
		uint32_t binary =
			site_of_instruction(result_key(evidence, row, REFERENCE_SYMOFF)).binary;
		if (waits.samples &&
		    (binary == SITE_NONE ||
		     !binary_status(binary_set_get(dataset->binaries, binary)).dwarf_path))
			tally_add(&survey.untyped, waits);
	}
	return survey;
}

static void add_unseen_faults(struct gaps *gaps, const char *rule, const struct dataset *dataset)
{
	if (!dataset_has_activities(dataset) || !gaps->total.time)
		gaps_add(
			gaps, rule, 100,
			"no sample has the time of a page fault: use memrec --source timer or sim");
	else
		gaps_add_part(gaps, rule,
			      (struct tally){ .time = dataset_unsampled_time(dataset).kernel },
			      "the kernel's time could not be sampled");
}

static void add_unseen_sharing(struct gaps *gaps, const char *rule, enum verdict verdict,
			       const struct sharing *sharing)
{
	vec_for_each(gap, &sharing->gaps.list)
		if (gap->rule)
			gaps_add(gaps, rule, gap->share, gap->reason);
	struct tally unclear = sharing->scattered, brief = { 0 };
	vec_for_each(line, &sharing->lines)
		if (line->verdict == VERDICT_UNCLEAR)
			tally_add(&unclear, line->contended);
		else if (line->at->timer && line->verdict & verdict)
			tally_add(&brief, line->contended);
	gaps_add_part(gaps, rule, unclear,
		      "those lines are contended, but too few samples tell why: see memrep c2c");
	if (brief.samples < FEWEST_INFERRED)
		gaps_add_part(gaps, rule, brief,
			      "memrep c2c shows sharing there, in too few samples for a finding: "
			      "record for longer, or with a higher -F");
}

static void add_costless_events(struct gaps *gaps, const struct dataset *dataset,
				const struct result *evidence)
{
	for (size_t event = 0; event < dataset->events.len; event++) {
		struct tally total = evidence->spans[event].total;
		if (total.samples && !cost_of(total, gaps->total) && !dataset_models_time(dataset))
			gaps_add(
				gaps, NULL, NAN,
				arena_printf(&gaps->arena,
					     "The samples of %s have no %s, so they are no part of "
					     "the %s, and a fault that only they show goes unseen.",
					     dataset->events.at[event].name,
					     total.period ? "latencies" : "periods",
					     cost_name(dataset, gaps->total)));
	}
}

void needs_find_gaps(struct dataset *dataset, const struct result *evidence,
		     const struct sharing *sharing, struct gaps *gaps)
{
	add_costless_events(gaps, dataset, evidence);
	const struct survey survey = survey_of(dataset, evidence);
	const struct accesses all = survey.all;
	bool misses = all.of[SUBSET_NO_MISSES].samples < all.of[SUBSET_ALL].samples;
	bool one_node = misses && !all.of[SUBSET_REMOTE_RAM].samples && !has_several_nodes(dataset);
	struct unreadable unreadable = { 0 };
	for (enum rule_id id = 0; id < RULE_COUNT; id++) {
		const char *rule = rules[id]->name;
		unsigned needs = rules[id]->needs;
		if (needs & NEED_STRIDES && survey.no_stride.samples)
			needs |= NEED_MISSES | NEED_CODE;
		if (!gaps->total.samples) {
			gaps_add(gaps, rule, 100,
				 dataset->filter ? "no sample passes the filters"
						 : "there are no samples");
			continue;
		}
		if (needs & NEED_NODES && one_node) {
			gaps_add(gaps, rule, 100,
				 "the machine has one node; memrec --numa-nodes 2 simulates two");
			vec_last(&gaps->list)->moot = true;
			continue;
		}
		if (needs & NEED_SHARING)
			add_unseen_sharing(gaps, rule, rules[id]->verdict, sharing);
		if (needs & NEED_LEVELS)
			add_lacking(gaps, rule, all.of[SUBSET_NO_LEVEL], "gives a memory level");
		if (needs & NEED_MISSES)
			add_lacking(gaps, rule, all.of[SUBSET_NO_MISSES],
				    dataset_has(dataset, CAP_STALLS) ? "gives an address"
								     : "gives a memory level");
		if (needs & NEED_CODE && (misses || !(needs & NEED_MISSES)))
			add_unreadable_code(gaps, rule, dataset, evidence, &unreadable);
		if (needs & NEED_MISS_KINDS && misses)
			gaps_add_part(gaps, rule, survey.no_miss_kind,
				      "only the simulator tells conflicts from other misses: use "
				      "memrec --source sim");
		if (needs & NEED_SIZES)
			add_lacking(gaps, rule, survey.no_size, "gives the size of its access");
		if (needs & NEED_FAULTS)
			add_unseen_faults(gaps, rule, dataset);
		if (needs & NEED_TYPES && misses)
			gaps_add_part(gaps, rule, survey.untyped,
				      "that code has no debug information to give its structs");
		if (needs & NEED_TLB)
			add_lacking(gaps, rule, all.of[SUBSET_NO_TLB],
				    "tells how its address was translated");
	}
}
