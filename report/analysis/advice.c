#include "report/analysis/advice.h"

#include <inttypes.h>
#include <math.h>

#include "base/human.h"
#include "report/analysis/name_list.h"

enum { NAMES_SHOWN = 4 };

static const struct {
	const char *name, *remedy;
} kinds[FINDING_KINDS] = {
	[FINDING_CHASE] = { "pointer-chase",
			    "Keep the elements in an array, in the order of the walk, or allocate "
			    "them in that order from an arena. "
			    "Failing that, put several in each node, or walk several chains at "
			    "once so that their misses overlap." },
	[FINDING_LARGE_STRIDE] = { "large-stride",
				   "Swap the loops so that the inner one moves along memory, or "
				   "transpose the data, or work in blocks that fit the cache." },
	[FINDING_SPARSE_LINE] = { "sparse-line",
				  "Put the fields that this loop uses side by side and move the "
				  "rest out, or give each of them an array of its own." },
	[FINDING_FALSE_SHARING] = { "false-sharing", "Give each thread's data a cache line of its "
						     "own, by padding or alignas, or work on a "
						     "local copy and store it at the end." },
	[FINDING_TRUE_SHARING] = { "true-sharing",
				   "Padding cannot help. Touch the shared data less often: keep a "
				   "copy for each thread and combine them later, or "
				   "claim work in batches." },
	[FINDING_REMOTE] = { "remote-memory",
			     "Let the thread that uses each part be the first to touch it, and pin "
			     "the threads; or, if all threads use all of it, "
			     "interleave it with numactl --interleave." },
	[FINDING_TLB] = { "tlb", "Back it with huge pages (madvise with MADV_HUGEPAGE), or order "
				 "the accesses so that neighbours in time share a page." },
};

const char *finding_name(enum finding_kind kind)
{
	return kinds[kind].name;
}

const char *finding_remedy(enum finding_kind kind)
{
	return kinds[kind].remedy;
}

void advice_deinit(struct advice *advice)
{
	vec_deinit(&advice->findings);
	scope_deinit(&advice->scope);
	remainder_deinit(&advice->remainder);
	sharing_deinit(&advice->sharing);
	arena_deinit(&advice->arena);
}

static bool was_tried(const struct advice *advice, enum finding_kind kind)
{
	vec_for_each(gap, &advice->scope.gaps)
		if (gap->rule && str_eq(gap->rule, finding_name(kind)) && gap->share >= 100)
			return false;
	return true;
}

const char *advice_describe_none(const struct advice *advice, struct arena *arena)
{
	bool tried = false;
	for (enum finding_kind kind = 0; kind < FINDING_KINDS; kind++)
		tried |= was_tried(advice, kind);
	if (!tried)
		return "No rule can be tried on these samples.";
	if (!scope_is_whole(&advice->scope))
		return "There is no finding, but not everything could be examined.";
	return arena_printf(arena, "No rule found a fault above %g%% of the %s.",
			    fmax(LEAST_SHARE, advice->percent_limit), scope_basis(&advice->scope));
}

double advice_unexplained(const struct advice *advice)
{
	return advice->scope.total.samples
		       ? scope_share_of_cost(&advice->scope, advice->remainder.cost)
		       : NAN;
}

bool advice_worth_telling(const struct advice *advice, struct tally part)
{
	double share = scope_share(&advice->scope, part);
	return part.samples >= FEWEST_SAMPLES && share > LEAST_SHARE &&
	       share >= advice->percent_limit;
}

void advice_locate(struct advice *advice, struct dataset *dataset, const uint64_t *symoff,
		   struct finding *finding)
{
	const struct key *srcline = key_named("srcline"), *symline = key_named("symline");
	struct site site = site_of_instruction(symoff);
	uint64_t inner = srcline_place_value(srcline, dataset, site),
		 own = srcline_place_value(symline, dataset, site);
	finding->symoff = key_keep_label(key_named("symoff"), dataset, symoff, &advice->arena);
	finding->srcline = key_keep_label(srcline, dataset, &inner, &advice->arena);
	finding->symline = key_keep_label(symline, dataset, &own, &advice->arena);
}

/* The lines of one object that are shared in one way. */
struct conflict {
	enum finding_kind kind;
	const char *object;
	struct tally tally;
	VEC(const struct shared_line *) lines;
	const struct line_access *busiest;
	struct name_list functions, data, threads;
};

static const char *object_of(struct dataset *dataset, const struct shared_line *line,
			     struct arena *arena)
{
	SCOPED(name_list_deinit) struct name_list objects = { 0 };
	vec_for_each(access, line)
		if (access->contention)
			name_list_add_value(&objects, dataset, "object", access->object,
					    tally_events(access->tally));
	const char *object = name_list_text(&objects, 1, arena);
	return object ? object : arena_printf(arena, "0x%" PRIx64, line->address);
}

/* In a stripped binary all variables are one object, so its functions must tell the faults apart.
 * This is where the one with most contended accesses on the line ends, or 0 if that has a name. */
static uint64_t unnamed_culprit(struct dataset *dataset, const struct shared_line *line)
{
	const struct line_access *most = NULL;
	vec_for_each(access, line)
		if (access->contention &&
		    (!most || tally_events(access->tally) > tally_events(most->tally)))
			most = access;
	return most && most->sym == VALUE_UNKNOWN ? unnamed_function_end(dataset, most->symoff) : 0;
}

static uint64_t scaled(uint64_t value, double factor)
{
	return (uint64_t)((double)value * factor + 0.5);
}

/* Whether an access is a victim of this kind of sharing, or for false sharing its cause. */
static bool takes_part(const struct shared_line *line, const struct line_access *access,
		       enum finding_kind kind)
{
	if (!access->contention && (!access->store || line->both_sides_marked))
		return false;
	return kind == FINDING_TRUE_SHARING
		       ? access->shares_truly
		       : access->shares_falsely || access->store || access->locked;
}

/* Its events, if it suffers from this kind. */
static uint64_t suffering(const struct line_access *access, enum finding_kind kind)
{
	bool shares = kind == FINDING_TRUE_SHARING ? access->shares_truly : access->shares_falsely;
	return access->contention && shares ? tally_events(access->tally) : 0;
}

/* Fields' names, and where no instruction gave one, the place in the line. */
static void add_data(struct dataset *dataset, const struct shared_line *line,
		     struct conflict *conflict)
{
	SCOPED(free_ptr) bool *named = xcalloc(line->size, sizeof(*named));
	vec_for_each(access, line)
		if (takes_part(line, access, conflict->kind))
			named[access->addr % line->size] |=
				name_list_add_member(&conflict->data, dataset, access->field,
						     suffering(access, conflict->kind));
	vec_for_each(access, line) {
		if (!takes_part(line, access, conflict->kind) || named[access->addr % line->size])
			continue;
		SCOPED(buffer_deinit) struct buffer text = { 0 };
		uint64_t byte = access->addr % line->size;
		/* Without symbols, the object is a whole binary or mapping. */
		if (access->sym != VALUE_UNKNOWN &&
		    key_put_label(key_named("object"), dataset, access->object, &text))
			buffer_printf(&text, " at byte %" PRIu64 " of the line", byte);
		else
			buffer_printf(&text, "byte %" PRIu64 " of line 0x%" PRIx64, byte,
				      line->address);
		name_list_add(&conflict->data, buffer_str(&text),
			      suffering(access, conflict->kind));
	}
}

/* A line that is shared in both ways gives each finding its part. */
static struct tally part_of(const struct shared_line *line, enum finding_kind kind,
			    struct tally all)
{
	if (line->verdict != VERDICT_BOTH)
		return all;
	struct amount falsely = line->false_evidence, truly = line->true_evidence;
	struct amount own = kind == FINDING_FALSE_SHARING ? falsely : truly;
	double of_samples = own.samples / (falsely.samples + truly.samples);
	double of_events = own.events / (falsely.events + truly.events);
	return (struct tally){ .samples = scaled(all.samples, of_samples),
			       .weight = scaled(all.weight, of_samples),
			       .period = scaled(all.period, of_events),
			       .cost = scaled(all.cost, of_events) };
}

static void add_line(struct dataset *dataset, const struct shared_line *line,
		     struct conflict *conflict)
{
	tally_add(&conflict->tally, part_of(line, conflict->kind, line->contended));
	vec_push(&conflict->lines, line);
	add_data(dataset, line, conflict);
	vec_for_each(access, line) {
		if (!takes_part(line, access, conflict->kind))
			continue;
		uint64_t weight = suffering(access, conflict->kind);
		name_list_add_value(&conflict->functions, dataset, "sym", &access->sym, weight);
		name_list_add_value(&conflict->threads, dataset, "tid", &access->tid, weight);
		if (!conflict->busiest || weight > suffering(conflict->busiest, conflict->kind))
			conflict->busiest = access;
	}
}

static void tell_conflict(struct dataset *dataset, const struct conflict *conflict,
			  struct advice *advice)
{
	struct arena *arena = &advice->arena;
	const char *functions = name_list_text(&conflict->functions, NAMES_SHOWN, arena);
	const struct line_access *busiest = conflict->busiest;
	struct finding finding = {
		.kind = conflict->kind,
		.sym = key_keep_label(key_named("sym"), dataset, &busiest->sym, arena),
		.object = conflict->object,
		.tally = conflict->tally,
	};
	advice_locate(advice, dataset, busiest->symoff, &finding);
	finding.evidence = arena_printf(
		arena, "%s contended samples on %s line%s: %zu threads use %s, in %s: %s",
		human_count(conflict->tally.samples).text, human_count(conflict->lines.len).text,
		plural(conflict->lines.len), conflict->threads.weights.len,
		conflict->kind == FINDING_FALSE_SHARING ? "different bytes" : "the same bytes",
		functions ? functions : "unknown functions",
		name_list_text(&conflict->data, NAMES_SHOWN, arena));
	vec_push(&advice->findings, finding);
	vec_for_each(line, &conflict->lines)
		vec_for_each(access, *line)
			if (access->contention)
				remainder_explain(
					&advice->remainder, access->symoff, access->object[0],
					scope_cost(&advice->scope,
						   part_of(*line, conflict->kind, access->tally)));
}

static void add_sharing_gaps(enum finding_kind kind, struct advice *advice)
{
	vec_for_each(gap, &advice->sharing.scope.gaps)
		if (gap->rule)
			scope_add(&advice->scope, (struct gap){ finding_name(kind), gap->reason,
								.share = gap->share });
	struct tally unclear = { 0 };
	vec_for_each(line, &advice->sharing.lines)
		if (line->verdict == VERDICT_UNCLEAR)
			tally_add(&unclear, line->contended);
	scope_add_part(&advice->scope, finding_name(kind), unclear,
		       "those lines are contended, but too few samples tell why: see memrep c2c");
}

static void advise_on_sharing(struct dataset *dataset, enum finding_kind kind,
			      struct advice *advice)
{
	bool falsely = kind == FINDING_FALSE_SHARING;
	add_sharing_gaps(kind, advice);
	SCOPED(strset_deinit) struct strset objects = { 0 };
	VEC(struct conflict) conflicts = { 0 };
	vec_for_each(line, &advice->sharing.lines) {
		if (line->verdict != VERDICT_BOTH &&
		    line->verdict != (falsely ? VERDICT_FALSE : VERDICT_TRUE))
			continue;
		const char *object = object_of(dataset, line, &advice->arena);
		SCOPED(free_ptr)
		char *identity =
			xasprintf("%" PRIx64 " %s", unnamed_culprit(dataset, line), object);
		size_t id = strset_id(&objects, identity, strlen(identity));
		if (id >= conflicts.len)
			vec_push(&conflicts, (struct conflict){ .kind = kind, .object = object });
		add_line(dataset, line, &conflicts.at[id]);
	}
	vec_for_each(conflict, &conflicts) {
		if (conflict->busiest && advice_worth_telling(advice, conflict->tally))
			tell_conflict(dataset, conflict, advice);
		vec_deinit(&conflict->lines);
		name_list_deinit(&conflict->functions);
		name_list_deinit(&conflict->data);
		name_list_deinit(&conflict->threads);
	}
	vec_deinit(&conflicts);
}

static int compare_findings(const void *left, const void *right)
{
	const struct finding *a = left, *b = right;
	if (a->share != b->share)
		return COMPARE(b->share, a->share);
	return a->kind != b->kind ? COMPARE(a->kind, b->kind) : strcmp(a->evidence, b->evidence);
}

static void add_costless_events(const struct dataset *dataset, struct advice *advice)
{
	struct scope *scope = &advice->scope;
	for (size_t event = 0; event < dataset->events.len; event++) {
		struct tally total = result_span(advice->sharing.totals, event).total;
		if (!total.samples || scope_cost(scope, total))
			continue;
		SCOPED(free_ptr)
		char *reason =
			xasprintf("The samples of %s have no %s, so they are no part of the "
				  "%s, and a fault that only they show goes unseen.",
				  dataset->events.at[event].name,
				  total.period ? "latencies" : "periods", scope_basis(scope));
		scope_add(scope, (struct gap){ .reason = reason, .share = NAN });
	}
}

struct error *advice_make(struct dataset *dataset, struct advice *advice)
{
	remainder_init(&advice->remainder);
	TRY(sharing_find(dataset, &advice->sharing));
	struct scope *scope = &advice->scope;
	scope_start(scope, dataset, advice->sharing.totals);
	if (!scope->total.samples) {
		const char *why =
			dataset->filter ? "no sample passes the filters" : "there are no samples";
		for (enum finding_kind kind = 0; kind < FINDING_KINDS; kind++)
			scope_add(scope, (struct gap){ finding_name(kind), why, .share = 100 });
		return NULL;
	}
	add_costless_events(dataset, advice);
	advise_on_sharing(dataset, FINDING_FALSE_SHARING, advice);
	advise_on_sharing(dataset, FINDING_TRUE_SHARING, advice);
	TRY(advise_on_patterns(dataset, advice));
	vec_for_each(finding, &advice->findings)
		finding->share = scope_share(scope, finding->tally);
	vec_sort(&advice->findings, compare_findings);
	advice->remaining_functions =
		remainder_largest(&advice->remainder, dataset, "sym", &advice->arena);
	advice->remaining_objects =
		remainder_largest(&advice->remainder, dataset, "object", &advice->arena);
	return NULL;
}
