/* The samples that the rules of patterns.c cannot judge, because their evidence is missing. */
#include "decode/arch/arch.h"
#include "decode/binary/jit.h"
#include "report/analysis/advice.h"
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

static void add_gap(struct scope *scope, enum finding_kind kind, struct tally lacking,
		    const char *what)
{
	SCOPED(free_ptr)
	char *reason = xasprintf(
		"%s sample %s", lacking.samples == scope->total.samples ? "no" : "there, no", what);
	scope_add_part(scope, finding_name(kind), lacking, reason);
}

static const char *name_of_code(struct dataset *dataset, uint64_t binary, struct arena *arena)
{
	if (binary == SITE_NONE)
		return "unknown code";
	const struct binary *found = binary_set_get(dataset->binaries, binary);
	if (binary_kind(found) == BINARY_ANONYMOUS ||
	    jit_map_pid(binary_path(found)) != VALUE_UNKNOWN)
		return "JIT code";
	return key_keep_label(key_named("dso"), dataset, &binary, arena);
}

static void add_unreadable_code(struct dataset *dataset, const struct result *result, size_t symoff,
				struct scope *scope)
{
	/* By binary, and last for code that is in none. */
	size_t count = binary_set_count(dataset->binaries);
	SCOPED(free_ptr) bool *readable = xcalloc(count + 1, sizeof(*readable));
	SCOPED(free_ptr) struct tally *unread = xcalloc(count + 1, sizeof(*unread));
	for (size_t row = 0; row < result_rows(result); row++) {
		const uint64_t *place = result_key(result, row, symoff);
		size_t binary = MIN(site_of_instruction(place).binary, count);
		struct tally tally = result_tally(result, row);
		if (readable[binary] && scope_share(scope, tally) < SLIGHT_SHARE)
			continue;
		SCOPED(disassembly_deinit) struct disassembly code = { 0 };
		decode_function_of(dataset, place, &code);
		if (code.instructions.len)
			readable[binary] = true;
		else
			tally_add(&unread[binary], tally);
	}
	SCOPED(name_list_deinit) struct name_list names = { 0 };
	struct tally all = { 0 };
	for (size_t binary = 0; binary <= count; binary++) {
		tally_add(&all, unread[binary]);
		if (unread[binary].samples)
			name_list_add(&names,
				      name_of_code(dataset, binary < count ? binary : SITE_NONE,
						   &scope->arena),
				      scope_cost(scope, unread[binary]));
	}
	if (!all.samples)
		return;
	SCOPED(free_ptr)
	char *reason =
		xasprintf("the instructions of %s cannot be read: that needs an x86-64 binary",
			  name_list_text(&names, NAMES_SHOWN, &scope->arena));
	scope_add_part(scope, finding_name(FINDING_CHASE), all,
		       HAVE_ZYDIS ? reason
				  : "this build cannot read instructions: that needs Zydis "
				    "(libzydis-dev)");
}

void add_pattern_gaps(struct dataset *dataset, const struct result *result, size_t symoff,
		      struct scope *scope)
{
	const struct key *mem = key_named("mem"), *tlb = key_named("tlb");
	struct tally no_level = { 0 }, no_stride = { 0 }, no_translation = { 0 };
	bool remote = false;
	for (size_t row = 0; row < result_rows(result); row++) {
		struct facet_bins places = result_facet(result, row, mem);
		vec_for_each(bin, &places) {
			if (place_tier(bin->value[0]) == TIER_UNKNOWN)
				tally_add(&no_level, bin->tally);
			remote |= place_tier(bin->value[0]) == TIER_REMOTE_RAM ||
				  place_level(bin->value[0]) == LEVEL_REMOTE;
		}
		struct facet_bins translations = result_facet(result, row, tlb);
		vec_for_each(bin, &translations)
			if (!bin->value[0])
				tally_add(&no_translation, bin->tally);
		if (!event_has(&dataset->events.at[result_event(result, row)], CAP_STRIDES))
			tally_add(&no_stride, result_tally(result, row));
	}
	bool levels = no_level.samples < scope->total.samples;
	add_gap(scope, FINDING_CHASE, no_level, "gives a memory level");
	if (levels)
		add_unreadable_code(dataset, result, symoff, scope);
	const char *only_simulated = "only the simulator records strides: use memrec --source sim";
	scope_add_part(scope, finding_name(FINDING_LARGE_STRIDE), no_stride, only_simulated);
	scope_add_part(scope, finding_name(FINDING_SPARSE_LINE), no_stride, only_simulated);
	if (levels && !remote && !has_several_nodes(dataset))
		scope_add(scope,
			  (struct gap){
				  finding_name(FINDING_REMOTE),
				  "the machine has one node; memrec --numa-nodes 2 simulates two",
				  .share = 100, .moot = true });
	else
		add_gap(scope, FINDING_REMOTE, no_level, "gives a memory level");
	add_gap(scope, FINDING_TLB, no_translation, "tells how its address was translated");
}
