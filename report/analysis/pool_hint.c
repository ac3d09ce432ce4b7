#include "report/analysis/pool_hint.h"

#include "decode/heap/heap_site.h"
#include "decode/level/data_src.h"
#include "decode/name/demangle.h"
#include "decode/name/heap_wrapper.h"
#include "decode/type/pool_clues.h"
#include "decode/type/type_set.h"
#include "report/key/key.h"
#include "report/query/sweep.h"

#define LEAST_PART 0.4 /* of the cost of misses */

enum {
	MOST_READ = 2 << 20, /* bytes */
	MOST_COLLECTED = 1 << 18,
	MOST_MISSES = 20000, /* of those, to be judged */
	LEAST_BYTES = 4096,
	LEAST_OBJECTS = 4, /* of a type */
	MANY_TYPES = 3,	   /* two must also lie among each other */
	MANY_CHUNKS = 8,
	MOST_INSTRUCTIONS = 512,
	NEAR_CALLERS = 5,
	NAMED_TYPES = 3,
	BUSY_SAMPLES = 8,
	BUSY_PER_CHUNK = 64, /* accesses */
};

/* Chunks belong together by their name; or by the call and size, if a wrapper's callers name them.
 */
enum grouping { BY_NAME, BY_CALL, GROUPINGS };

/* A miss in a large block, variable or shared mapping. */
struct miss {
	uint64_t groups[GROUPINGS]; /* the first is a value of `object` */
	uint64_t addr, cost;
	uint64_t rank;		 /* a hash of the sample, but at least 2, so that halving ends */
	struct site code;	 /* has no binary if it may be another instruction's */
	struct heap_block block; /* only its start and size are set if it is no allocation */
	const struct input *input;
	bool allocated, counted; /* the latter: its event tells levels */
};
typedef VEC(struct miss) miss_vec;

struct collected {
	pthread_mutex_t lock;
	miss_vec misses;
	unsigned halvings;  /* of the misses, by rank: each that is left stands for several */
	struct rowmap work; /* a value of `sym`, one of `object` -> samples and periods, hits too */
	uint64_t cost[2];   /* of all misses, by `counted` */
};

static bool find_holder(struct slice *slice, size_t row, const uint64_t *shared, struct miss *miss)
{
	struct site data = slice_data(slice)[row];
	if (slice->input->trace->allocation_parts)
		miss->block = slice_blocks(slice)[row];
	miss->allocated = miss->block.size;
	if (!miss->allocated && data.symbol != SITE_NONE) {
		const struct symbol *variable = binary_symbol(
			binary_set_get(slice->dataset->binaries, data.binary), data.symbol);
		miss->block = (struct heap_block){ variable->vaddr, .size = variable->size };
		miss->addr = data.vaddr;
		/* One that is declared as structs is what it says. */
		struct place place = place_of_variable(slice, data);
		return variable->size >= LEAST_BYTES && place.type &&
		       place_innermost(place).type->size == 1;
	}
	if (!miss->allocated && *shared != VALUE_UNKNOWN &&
	    shared_memory_use_of(slice->dataset, shared).writable)
		miss->block.size = UINT64_MAX;
	return miss->block.size >= LEAST_BYTES;
}

/* What remains in the end does not depend on the order in which the misses came. */
static void keep(struct collected *collected, const struct miss *miss)
{
	miss_vec *misses = &collected->misses;
	while (misses->len == MOST_COLLECTED && miss->rank <= (UINT64_MAX >> collected->halvings)) {
		uint64_t bar = UINT64_MAX >> ++collected->halvings;
		size_t kept = 0;
		vec_for_each(old, misses)
			if (old->rank <= bar)
				misses->at[kept++] = *old;
		misses->len = kept;
	}
	if (miss->rank <= (UINT64_MAX >> collected->halvings))
		vec_push(misses, *miss);
}

static struct error *visit(void *context, size_t worker UNUSED, struct slice *slice)
{
	struct collected *collected = context;
	uint64_t objects[SCAN_ROWS], places[SCAN_ROWS], shared[SCAN_ROWS][2];
	keys[KEY_OBJECT].fill(&keys[KEY_OBJECT], slice, (struct key_out){ objects, 1 });
	keys[KEY_MEM].fill(&keys[KEY_MEM], slice, (struct key_out){ places, 1 });
	fill_shared_memory(NULL, slice, (struct key_out){ *shared, 2 });
	const struct site *code = slice_code(slice);
	pthread_mutex_lock(&collected->lock);
	for (size_t i = 0; i < slice->rows; i++) {
		struct miss miss = { .groups[BY_NAME] = objects[i],
				     .addr = batch_value(slice->batch, COL_ADDR, i, 0),
				     .code = code[i],
				     .input = slice->input,
				     .counted = slice->capabilities & CAP_LEVELS };
		uint64_t *work = rowmap_at(&collected->work,
					   (uint64_t[]){ symbol_value(miss.code), objects[i] });
		work[0]++;
		work[1] += miss.counted ? batch_value(slice->batch, COL_PERIOD, i, 1) : 0;
		if (objects[i] == VALUE_UNKNOWN ||
		    (places[i] != VALUE_UNKNOWN && place_tier(places[i]) == TIER_L1))
			continue;
		uint64_t latency = batch_value(slice->batch, COL_WEIGHT1, i, 0);
		miss.cost = batch_value(slice->batch, COL_PERIOD, i, 1) *
			    (latency && latency != VALUE_UNKNOWN ? latency : 1);
		collected->cost[miss.counted] += miss.cost;
		if (!slice_ip_is_exact(slice, i))
			miss.code.binary = SITE_NONE;
		miss.rank = hash_mix(hash_mix(1, miss.addr),
				     batch_value(slice->batch, COL_TIME, i, 0)) |
			    BIT(1);
		if (find_holder(slice, i, shared[i], &miss))
			keep(collected, &miss);
	}
	pthread_mutex_unlock(&collected->lock);
	return NULL;
}

static void list_callers(struct dataset *dataset, const struct miss *miss, site_vec *out)
{
	out->len = 0;
	if (miss->allocated)
		heap_site_callers(dataset_objects(dataset, miss->input)->sites,
				  miss->block.stack_id, out);
	out->len = MIN(out->len, NEAR_CALLERS);
}

static void group_by_call(struct dataset *dataset, miss_vec *misses)
{
	SCOPED(vec_release) site_vec callers = { 0 };
	SCOPED(rowmap_deinit) struct rowmap calls;
	rowmap_init(&calls, 2, 1);
	vec_for_each(miss, misses) {
		miss->groups[BY_CALL] = VALUE_UNKNOWN;
		if (!miss->allocated)
			continue;
		uint64_t *call = rowmap_at(
			&calls, (uint64_t[]){ (uintptr_t)miss->input, miss->block.stack_id });
		if (!*call) {
			list_callers(dataset, miss, &callers);
			*call = callers.len ? hash_mix(callers.at->binary + 1, callers.at->vaddr)
					    : VALUE_UNKNOWN;
		}
		if (*call != VALUE_UNKNOWN)
			miss->groups[BY_CALL] = hash_mix(*call, miss->block.size);
	}
}

/* So that nothing depends on how threads ran. */
static int compare_misses(const void *left, const void *right)
{
	const struct miss *a = left, *b = right;
	return COMPARE(a->input, b->input) ?: COMPARE(a->block.time, b->block.time) ?:
	       COMPARE(a->block.start, b->block.start) ?: COMPARE(a->addr, b->addr) ?:
	       COMPARE(a->code.vaddr, b->code.vaddr) ?: COMPARE(a->code.binary, b->code.binary);
}

/* Lists the misses of the costliest group; of very many, a part. */
static void find_dominant(const struct collected *all, enum grouping grouping, miss_vec *out)
{
	bool counted = all->cost[true];
	SCOPED(rowmap_deinit) struct rowmap costs;
	rowmap_init(&costs, 1, 1);
	vec_for_each(miss, &all->misses)
		if (miss->counted == counted)
			*rowmap_at(&costs, &miss->groups[grouping]) += miss->cost;
	uint64_t group = VALUE_UNKNOWN,
		 most = (uint64_t)(LEAST_PART * (double)(all->cost[counted] >> all->halvings));
	for (size_t i = 0; i < costs.len; i++) {
		uint64_t cost = *rowmap_values(&costs, i);
		if (cost >= most) /* a tie has no winner */
			group = cost > most ? *rowmap_key(&costs, i) : VALUE_UNKNOWN;
		most = MAX(most, cost);
	}
	uint64_t step = all->misses.len / MOST_MISSES + 1;
	vec_for_each(miss, &all->misses)
		if (group != VALUE_UNKNOWN && miss->groups[grouping] == group &&
		    (hash_mix(0, miss->addr) >> 32) % step == 0)
			vec_push(out, *miss);
}

struct use {
	struct pool_type of;
	uint64_t cost;
	uint64_t objects, last_object;
	uint64_t met; /* BIT() of each that came just before it in a block */
};

struct contents {
	struct use uses[MOST_POOL_TYPES];
	size_t count, chunks;
	bool one_size;
};

/* The struct that the miss was in, by its instruction alone. */
static struct place place_of(struct dataset *dataset, struct rowmap *known, struct site code)
{
	const uint64_t key[] = { code.binary, code.vaddr };
	uint64_t *value = rowmap_get(known, key);
	if (value)
		return place_of_value(value);
	if (code.binary == SITE_NONE || known->len == MOST_INSTRUCTIONS)
		return (struct place){ 0 };
	struct binary *binary = binary_set_get(dataset->binaries, code.binary);
	struct place place = { 0 };
	if (!wrapper_binary(binary_path(binary)) && binary_status(binary).dwarf_path)
		place = type_set_accessed(dataset->types, code);
	place = place.type ? place_fold(place) : place;
	if (place.type && place.type->kind != TYPE_STRUCT)
		place.type = NULL;
	value = rowmap_at(known, key);
	value[0] = (uintptr_t)place.type;
	value[1] = place.offset;
	return place;
}

static struct use *use_of(struct contents *contents, const struct type *type, struct site code)
{
	for (size_t i = 0; i < contents->count; i++)
		if (contents->uses[i].of.type->shape == type->shape)
			return &contents->uses[i];
	if (contents->count == MOST_POOL_TYPES)
		return NULL;
	contents->uses[contents->count].of = (struct pool_type){ type, code };
	return &contents->uses[contents->count++];
}

static void read_contents(struct dataset *dataset, miss_vec *misses, struct contents *contents)
{
	SCOPED(rowmap_deinit) struct rowmap places;
	rowmap_init(&places, 2, 2);
	vec_sort(misses, compare_misses);
	const struct use *before = NULL;
	contents->one_size = true;
	vec_for_each(miss, misses) {
		if (miss == misses->at || miss->block.start != miss[-1].block.start ||
		    miss->block.time != miss[-1].block.time) {
			contents->chunks++;
			contents->one_size &= miss->block.size == misses->at->block.size;
			before = NULL;
		}
		struct place place = place_of(dataset, &places, miss->code);
		struct use *use =
			place.type && place.type->size <=
						miss->block.size / (2 * (uint64_t)LEAST_OBJECTS)
				? use_of(contents, place.type, miss->code)
				: NULL;
		if (!use)
			continue;
		use->cost += miss->cost;
		use->objects += miss->addr - place.offset != use->last_object;
		use->last_object = miss->addr - place.offset;
		use->met |= before && before != use ? BIT(before - contents->uses) : 0;
		before = use;
	}
}

static int compare_uses(const void *left, const void *right)
{
	const struct use *a = *(const struct use *const *)left,
			 *b = *(const struct use *const *)right;
	return COMPARE(b->cost, a->cost) ?: COMPARE(a, b);
}

typedef VEC(const struct use *) use_vec;

/* The unrelated types of which it has many objects, the costliest first. */
static void list_kinds(struct dataset *dataset, const struct contents *contents,
		       const site_vec *callers, use_vec *out)
{
	for (const struct use *use = contents->uses; use < contents->uses + contents->count; use++)
		if (use->objects >= LEAST_OBJECTS)
			vec_push(out, use);
	if (out->len < 2)
		return;
	vec_sort(out, compare_uses);
	struct pool_type types[MOST_POOL_TYPES];
	for (size_t i = 0; i < out->len; i++)
		types[i] = out->at[i]->of;
	uint64_t unrelated = pool_unrelated_types(dataset->binaries, types, out->len, callers);
	out->len = 0;
	bits_for_each(i, unrelated)
		out->at[out->len++] = out->at[i];
}

static bool are_mixed(const struct contents *contents, const use_vec *kinds)
{
	if (kinds->len < 2)
		return false;
	if (contents->one_size && contents->chunks >= MANY_CHUNKS * kinds->len / 2)
		return true;
	size_t meeting = 0;
	vec_for_each(use, kinds)
		meeting += (*use)->met != 0;
	/* In each block the first type meets none, unless it comes again. */
	return meeting >= MAX(kinds->len, MANY_TYPES) - 1 || meeting >= MANY_TYPES;
}

/* Chunks are made when a block is asked for, so the allocator is among their callers. */
static const struct site *find_among_callers(struct dataset *dataset,
					     const struct contents *contents,
					     const site_vec *callers, struct buffer *out)
{
	for (size_t i = callers->len; contents->chunks > 1 && i--;) {
		if (pool_function_at(dataset->binaries, callers->at[i], out) &&
		    (i || !strcasestr(buffer_str(out), "malloc")))
			return &callers->at[i];
		out->len = 0;
	}
	return NULL;
}

/* Whether the call that made the miss's block has made a small one too, as a plain wrapper's does.
 */
static bool makes_small_blocks(struct dataset *dataset, const struct miss *miss, struct site call)
{
	const struct objects *objects = dataset_objects(dataset, miss->input);
	SCOPED(vec_release) site_vec callers = { 0 };
	for (size_t id = 0; id < heap_stack_count(objects->heap); id++) {
		if (heap_stack(objects->heap, id)->size >= LEAST_BYTES)
			continue;
		heap_site_callers(objects->sites, id, &callers);
		if (callers.len && callers.at->binary == call.binary &&
		    callers.at->vaddr == call.vaddr)
			return true;
	}
	return false;
}

/* With its own records: neither the stack nor the chunks, which it may clear. */
static bool is_busy(struct dataset *dataset, const struct rowmap *work, struct site function,
		    const miss_vec *misses, size_t chunks)
{
	SCOPED(rowmap_deinit) struct rowmap names;
	rowmap_init(&names, 1, 0);
	vec_for_each(miss, misses)
		rowmap_intern(&names, &miss->groups[BY_NAME]);
	uint64_t samples = 0, accesses = 0;
	for (size_t i = 0; function.symbol != SITE_NONE && i < work->len; i++) {
		const uint64_t *key = rowmap_key(work, i);
		if (key[0] != symbol_value(function) || key[1] == VALUE_UNKNOWN ||
		    rowmap_find(&names, &key[1]) != ROWMAP_ABSENT ||
		    str_starts(dataset_name(dataset, key[1]), "[stack"))
			continue;
		samples += rowmap_values(work, i)[0];
		accesses += rowmap_values(work, i)[1];
	}
	return samples >= BUSY_SAMPLES && accesses >= BUSY_PER_CHUNK * chunks;
}

/* A pool that is made beforehand is likely to have its allocator in the same file. */
static bool find_beside(struct dataset *dataset, const site_vec *callers, struct site user,
			struct buffer *out)
{
	for (size_t i = 0; i < MIN(callers->len, 2); i++)
		if (pool_function_beside(dataset->binaries, callers->at[i], out))
			return true;
	return pool_function_beside(dataset->binaries, user, out);
}

static void put_types(const use_vec *kinds, struct buffer *out)
{
	size_t named = MIN(kinds->len, NAMED_TYPES);
	for (size_t i = 0; i < named; i++) {
		buffer_puts(out, !i ? "" : i + 1 < kinds->len ? ", " : " and ");
		demangle_abridge(kinds->at[i]->of.type->name, out);
	}
	if (named < kinds->len)
		buffer_puts(out, " and other types");
}

static void put_name(struct dataset *dataset, const miss_vec *misses, struct buffer *out)
{
	bool one_name = true;
	vec_for_each(miss, misses)
		one_name &= miss->groups[BY_NAME] == misses->at->groups[BY_NAME];
	demangle_abridge(dataset_name(dataset, misses->at->groups[BY_NAME]), out);
	buffer_puts(out, one_name ? "" : ", with blocks like it,");
}

static const char *judge(struct dataset *dataset, const struct rowmap *work, miss_vec *misses,
			 struct arena *arena)
{
	struct contents contents = { 0 };
	read_contents(dataset, misses, &contents);
	if (contents.count < 2 && contents.chunks < 2)
		return NULL;
	SCOPED(vec_release) site_vec callers = { 0 };
	SCOPED(vec_release) use_vec kinds = { 0 };
	SCOPED(buffer_deinit) struct buffer function = { 0 };
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	list_callers(dataset, vec_last(misses), &callers);
	list_kinds(dataset, &contents, &callers, &kinds);
	/* The function that made a pool's block is not the one that divides it further. */
	bool is_carved = misses->at->block.kind >= ALLOCATION_CARVED;
	const struct site *maker =
		is_carved ? NULL : find_among_callers(dataset, &contents, &callers, &function);
	bool is_mixed = are_mixed(&contents, &kinds);
	if (!is_mixed && (!maker || !is_busy(dataset, work, *maker, misses, contents.chunks) ||
			  makes_small_blocks(dataset, vec_last(misses), callers.at[0])))
		return NULL;
	if (!maker && !is_carved)
		find_beside(dataset, &callers, kinds.at[0]->of.code, &function);
	put_name(dataset, misses, &text);
	buffer_puts(&text, " looks like a pool: it has the largest part of the misses' cost, and ");
	buffer_puts(&text, is_mixed ? "holds " : "is chunks that an allocator divides up");
	if (is_mixed)
		put_types(&kinds, &text);
	buffer_puts(&text, ". To tell its objects apart, record with --alloc-fn ");
	if (function.len)
		buffer_printf(&text, "%s, if that is what hands them out.", buffer_str(&function));
	else
		buffer_puts(&text, "NAME[:SIZE_ARGUMENT], for the function that hands them out.");
	return arena_strdup(arena, buffer_str(&text));
}

struct error *pool_hint_find(struct dataset *dataset, struct arena *arena, const char **hint)
{
	*hint = NULL;
	struct collected all = { .lock = PTHREAD_MUTEX_INITIALIZER };
	struct sweep sweep = { .columns = keys[KEY_OBJECT].needs | keys[KEY_MEM].needs |
					  own_field_key.needs | BIT(COL_PERIOD) | BIT(COL_WEIGHT1),
			       .visit = visit,
			       .context = &all };
	sweep.columns |= LINE_COLUMNS;
	rowmap_init(&all.work, 2, 2);
	struct error *err = sweep_some(dataset, &sweep, MOST_READ);
	group_by_call(dataset, &all.misses);
	for (enum grouping grouping = BY_NAME; !err && !*hint && grouping < GROUPINGS; grouping++) {
		SCOPED(vec_release) miss_vec misses = { 0 };
		find_dominant(&all, grouping, &misses);
		*hint = judge(dataset, &all.work, &misses, arena);
	}
	vec_deinit(&all.misses);
	rowmap_deinit(&all.work);
	return err;
}
