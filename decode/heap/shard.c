#include "decode/heap/shard.h"

#include "base/buffer.h"
#include "base/cursor.h"
#include "base/parallel.h"

enum { SHARD_SIZE = 1 << SHARD_BITS, WORD = sizeof(uint64_t) };
/* A logged row starts with its offset and size, and below those these. */
enum { HAS_END = 1, HAS_TURN = 2, FLAG_BITS = 2 };
/* A block's fields. Times count from the shard's first, and an end from 1, as 0 is none. */
enum field { FIELD_START, FIELD_LAST, FIELD_STACK, FIELD_TIME, FIELD_END, FIELDS };

struct shard {
	uint64_t base;
	struct buffer bytes; /* the log; once indexed, the blocks */
	uint64_t time;	     /* of the last row; then the first time */
	uint32_t turn;	     /* of the last row */
	uint32_t node_count;
	uint64_t span;	  /* of its times */
	uint16_t *nodes;  /* those that have blocks, ascending */
	uint32_t *firsts; /* by node, and one more */
	uint16_t levels;  /* BIT() of each block's highest bit that varies */
	uint8_t offsets[FIELDS + 1];
};

struct shards {
	struct rowmap numbers; /* an address >> SHARD_BITS -> index in `all` */
	VEC(struct shard) all;
	size_t rows;
	u64_vec sorted; /* the numbers */
	bool is_indexed;
};

void shards_destroy(struct shards *shards)
{
	if (!shards)
		return;
	vec_for_each(shard, &shards->all) {
		buffer_deinit(&shard->bytes);
		free(shard->nodes);
		free(shard->firsts);
	}
	vec_deinit(&shards->all);
	vec_deinit(&shards->sorted);
	rowmap_deinit(&shards->numbers);
	free(shards);
}

/* The log is our own, so these need not check it. */
static inline uint8_t *put_varint(uint8_t *at, uint64_t value)
{
	for (; value >= 0x80; value >>= 7)
		*at++ = value | 0x80;
	*at = value;
	return at + 1;
}

static inline uint64_t take_varint(const uint8_t **at)
{
	uint64_t value = 0;
	for (unsigned shift = 0;; shift += 7) {
		uint8_t byte = *(*at)++;
		value |= (uint64_t)(byte & 0x7f) << shift;
		if (byte < 0x80)
			return value;
	}
}

void shards_add(struct shards **where, const struct life *row)
{
	enum { LONGEST_ROW = 48 };
	if (!*where) {
		*where = xcalloc(1, sizeof(**where));
		rowmap_init(&(*where)->numbers, 1, 0);
	}
	struct shards *shards = *where;
	uint64_t number = row->start >> SHARD_BITS;
	size_t index = rowmap_intern_n(&shards->numbers, &number, 1);
	if (index == shards->all.len)
		vec_push(&shards->all, (struct shard){ .base = number << SHARD_BITS });
	shards->rows++;

	struct shard *shard = &shards->all.at[index];
	unsigned flags = (row->size && row->end_time != VALUE_UNKNOWN ? HAS_END : 0) |
			 (row->turn != shard->turn ? HAS_TURN : 0);
	uint64_t step = row->time - shard->time;
	uint8_t *at = buffer_reserve(&shard->bytes, LONGEST_ROW);
	memcpy(at, &(uint16_t){ row->start }, sizeof(uint16_t));
	at = put_varint(at + sizeof(uint16_t), row->size << FLAG_BITS | flags);
	at = put_varint(at, step << 1 ^ -(step >> 63));
	if (row->size)
		at = put_varint(at, row->stack_id);
	if (flags & HAS_END)
		at = put_varint(at, MAX(row->end_time, row->time) - row->time);
	if (flags & HAS_TURN)
		at = put_varint(at, row->turn - shard->turn);
	shard->bytes.len = at - shard->bytes.data;
	shard->time = row->time;
	shard->turn = row->turn;
}

/* Replaces the previous row, which starts as zeros, with the next. */
static inline bool read_row(const struct shard *shard, const uint8_t **at, struct life *row)
{
	if (*at == shard->bytes.data + shard->bytes.len)
		return false;
	uint16_t offset;
	memcpy(&offset, *at, sizeof(offset));
	*at += sizeof(offset);
	uint64_t head = take_varint(at), step = take_varint(at);
	row->start = shard->base + offset;
	row->size = head >> FLAG_BITS;
	row->time += step >> 1 ^ -(step & 1);
	row->stack_id = row->size ? take_varint(at) : 0;
	row->end_time = head & HAS_END ? row->time + take_varint(at) : VALUE_UNKNOWN;
	row->turn += head & HAS_TURN ? take_varint(at) : 0;
	return true;
}

static inline uint8_t *field_at(const struct shard *shard, size_t block, enum field field)
{
	return shard->bytes.data + block * shard->offsets[FIELDS] + shard->offsets[field];
}

static inline uint64_t field_mask(const struct shard *shard, enum field field)
{
	return UINT64_MAX >> (64 - 8 * (shard->offsets[field + 1] - shard->offsets[field]));
}

static inline uint64_t get_field(const struct shard *shard, size_t block, enum field field)
{
	return load_u64(field_at(shard, block, field), false) & field_mask(shard, field);
}

static inline void set_field(const struct shard *shard, size_t block, enum field field,
			     uint64_t value)
{
	uint8_t *at = field_at(shard, block, field);
	for (unsigned left = shard->offsets[field + 1] - shard->offsets[field]; left--; value >>= 8)
		*at++ = value;
}

static struct life get_block(const struct shard *shard, size_t block)
{
	uint64_t start = get_field(shard, block, FIELD_START),
		 end = get_field(shard, block, FIELD_END);
	return (struct life){ .time = shard->time + get_field(shard, block, FIELD_TIME),
			      .end_time = end ? shard->time + end - 1 : VALUE_UNKNOWN,
			      .start = shard->base + start,
			      .size = get_field(shard, block, FIELD_LAST) - start + 1,
			      .stack_id = get_field(shard, block, FIELD_STACK) };
}

void shards_visit(const struct shards *shards, void (*visit)(void *context, const struct life *row),
		  void *context)
{
	for (size_t i = 0; shards && i < shards->all.len; i++) {
		const struct shard *shard = &shards->all.at[i];
		struct life row = { 0 };
		for (const uint8_t *at = shard->bytes.data;
		     !shards->is_indexed && read_row(shard, &at, &row);)
			visit(context, &row);
		for (size_t block = 0;
		     shards->is_indexed && block < shard->firsts[shard->node_count]; block++) {
			row = get_block(shard, block);
			visit(context, &row);
		}
	}
}

/* As node_of(), within a shard. */
static inline uint16_t node_in_shard(uint16_t offset, unsigned bit)
{
	return (SHARD_SIZE | offset) >> 1 >> bit;
}

static inline unsigned bit_of_row(const struct life *row)
{
	return 63 - __builtin_clzll((row->start ^ (row->start + row->size - 1)) | 1);
}

/* The node's last block that began by then, or its first. The search spreads from where that would
 * be if the blocks came evenly, which reads fewer cache lines than halving. */
static size_t find_in_node(const struct shard *shard, size_t node, uint64_t since)
{
	enum { FIRST_STEP = 8 };
	size_t low = shard->firsts[node], high = shard->firsts[node + 1];
	double part = MIN((double)since / ((double)shard->span + 1), 1);
	size_t at = low + (size_t)(part * (double)(high - low - 1));
	for (size_t step = FIRST_STEP; at > low && at < high; step *= 2) {
		if (get_field(shard, at, FIELD_TIME) <= since) {
			low = at;
			at += step;
		} else {
			high = at;
			at -= MIN(at, step);
		}
	}
	for (size_t count = high - low; count > 1; count -= count / 2)
		low += get_field(shard, low + count / 2, FIELD_TIME) <= since ? count / 2 : 0;
	return low;
}

struct life shards_find(const struct shards *shards, uint64_t time, uint64_t addr)
{
	struct life last = { 0 };
	uint32_t slot =
		shards ? *rowmap_slot(&shards->numbers, &(uint64_t){ addr >> SHARD_BITS }, 1) : 0;
	if (!slot || time < shards->all.at[slot - 1].time)
		return last;
	const struct shard *shard = &shards->all.at[slot - 1];
	const uint64_t since = time - shard->time;
	for (unsigned levels = shard->levels, bit; levels; levels ^= 1U << bit) {
		bit = 31 - __builtin_clz(levels);
		size_t node = 0, wanted = node_in_shard(addr, bit);
		for (size_t count = shard->node_count; count > 1; count -= count / 2)
			node += shard->nodes[node + count / 2] <= wanted ? count / 2 : 0;
		if (shard->nodes[node] != wanted)
			continue;
		struct life life = get_block(shard, find_in_node(shard, node, since));
		if (life.time > time || addr - life.start >= life.size)
			continue;
		if (time < life.end_time)
			return life;
		last = life;
	}
	return last;
}

/* A set of a shard's offsets or nodes. */
struct bits {
	uint64_t words[SHARD_SIZE / 64], used[SHARD_SIZE / 64 / 64];
};

static inline void bits_add(struct bits *bits, size_t number)
{
	bits->words[number / 64] |= BIT(number % 64);
	bits->used[number / 4096] |= BIT(number / 64 % 64);
}

static inline void bits_remove(struct bits *bits, size_t number)
{
	bits->words[number / 64] &= ~BIT(number % 64);
	bits->used[number / 4096] &= ~((uint64_t)!bits->words[number / 64] << number / 64 % 64);
}

/* The largest member up to `number`, or -1. */
static inline int bits_up_to(const struct bits *bits, size_t number)
{
	size_t word = number / 64;
	uint64_t members = bits->words[word] & UINT64_MAX >> (63 - number % 64);
	if (!members) {
		size_t group = word / 64;
		uint64_t used = bits->used[group] & (BIT(word % 64) - 1);
		while (!used && group)
			used = bits->used[--group];
		if (!used)
			return -1;
		word = 64 * group + 63 - __builtin_clzll(used);
		members = bits->words[word];
	}
	return (int)(64 * word + 63 - __builtin_clzll(members));
}

/* One thread's memory. The sets are empty and `places` is 0 between shards. */
struct sweeper {
	struct bits nodes, starts;
	uint32_t places[SHARD_SIZE]; /* by node: how many blocks it has, and then where the next
					goes */
	struct open_block {
		uint32_t id; /* among the shard's blocks, or those that cross */
		uint16_t last;
		bool crosses;
	} open[SHARD_SIZE]; /* by start */
	life_vec late;	    /* rows that were logged out of order */
	struct shard packed;
	struct life *crossing;
};

struct indexing {
	struct shards *shards;
	const struct heap *heap;
	life_vec *crossing;
	uint32_t *met;	/* by shard, the crossing blocks that it meets */
	size_t *starts; /* in `met`, by the shard's place among the sorted */
	struct sweeper **sweepers;
};

/* The places among the sorted shards of those that a block meets. */
static struct span shards_met(const struct shards *shards, const struct heap *heap,
			      const struct life *life)
{
	uint64_t first = life->start >> SHARD_BITS, last = last_of(heap, life) >> SHARD_BITS;
	const u64_vec *sorted = &shards->sorted;
	return (struct span){ first ? count_up_to(sorted->at, sorted->len, first - 1) : 0,
			      count_up_to(sorted->at, sorted->len, last) };
}

bool shards_can_index(struct shards *shards, const struct heap *heap, const life_vec *crossing)
{
	enum { MEETINGS_A_ROW = 4 };
	for (size_t i = 0; i < shards->numbers.len; i++)
		vec_push(&shards->sorted, *rowmap_key(&shards->numbers, i));
	vec_radix_sort(&shards->sorted);
	uint64_t meetings = 0;
	vec_for_each(life, crossing) {
		struct span met = shards_met(shards, heap, life);
		meetings += met.last - met.first;
	}
	return meetings <= MEETINGS_A_ROW * (shards->rows + crossing->len);
}

static unsigned bytes_for(uint64_t value)
{
	return (71 - __builtin_clzll(value | 1)) / 8;
}

/* Finds the late rows, and gives `packed` room for the blocks. No end is after `last_time`, unless
 * a row of the log has it. */
static void lay_out(struct sweeper *sweeper, const struct shard *shard, uint64_t last_time)
{
	struct shard *packed = &sweeper->packed;
	*packed = (struct shard){ .base = shard->base, .time = UINT64_MAX };
	struct life row = { 0 }, latest = { 0 };
	uint32_t stacks = 0, blocks = 0;
	sweeper->late.len = 0;
	for (const uint8_t *at = shard->bytes.data; read_row(shard, &at, &row);) {
		if (life_precedes(&row, &latest))
			vec_push(&sweeper->late, row);
		else
			latest = row;
		if (!row.size)
			continue;
		blocks++;
		stacks |= row.stack_id;
		packed->time = MIN(packed->time, row.time);
		last_time = MAX(last_time, row.end_time == VALUE_UNKNOWN ? 0 : row.end_time);
		packed->levels |= BIT(bit_of_row(&row));
		uint16_t node = node_in_shard(row.start, bit_of_row(&row));
		if (!sweeper->places[node]++) {
			bits_add(&sweeper->nodes, node);
			packed->node_count++;
		}
	}
	sort_by_time(&sweeper->late);

	uint64_t span = packed->span = MAX(last_time, latest.time) - packed->time;
	unsigned time_bytes = bytes_for(span | (span + 1));
	const unsigned widths[FIELDS] = { 2, 2, bytes_for(stacks), time_bytes, time_bytes };
	for (enum field field = 0; field < FIELDS; field++)
		packed->offsets[field + 1] = packed->offsets[field] + widths[field];
	packed->bytes.data = xcalloc((size_t)blocks * packed->offsets[FIELDS] + WORD, 1);
	packed->nodes = xcalloc(packed->node_count, sizeof(*packed->nodes));
	packed->firsts = xcalloc(packed->node_count + 1, sizeof(*packed->firsts));
	packed->firsts[packed->node_count] = blocks;
	for (size_t i = packed->node_count, node = SHARD_SIZE - 1; i--;) {
		node = packed->nodes[i] = bits_up_to(&sweeper->nodes, node);
		bits_remove(&sweeper->nodes, node);
		blocks -= sweeper->places[node];
		packed->firsts[i] = sweeper->places[node] = blocks;
	}
}

static inline void end_block(struct sweeper *sweeper, size_t start, uint64_t time)
{
	struct open_block block = sweeper->open[start];
	bits_remove(&sweeper->starts, start);
	if (!block.crosses) {
		set_field(&sweeper->packed, block.id, FIELD_END, time - sweeper->packed.time + 1);
		return;
	}
	/* Other shards may end it too. */
	uint64_t *end = &sweeper->crossing[block.id].end_time;
	for (uint64_t known = __atomic_load_n(end, __ATOMIC_RELAXED); time < known;)
		if (__atomic_compare_exchange_n(end, &known, time, true, __ATOMIC_RELAXED,
						__ATOMIC_RELAXED))
			break;
}

/* Ends what is under the new block. */
static inline void begin_block(struct sweeper *sweeper, uint16_t start, struct open_block block,
			       uint64_t time, bool is_open)
{
	for (int other; (other = bits_up_to(&sweeper->starts, block.last)) >= 0 &&
			sweeper->open[other].last >= start;)
		end_block(sweeper, other, time);
	if (is_open) {
		bits_add(&sweeper->starts, start);
		sweeper->open[start] = block;
	}
}

static inline void sweep_row(struct sweeper *sweeper, const struct life *row)
{
	const struct shard *packed = &sweeper->packed;
	const uint16_t start = row->start, last = start + row->size - 1;
	if (!row->size) {
		const struct open_block *block = &sweeper->open[start];
		if (sweeper->starts.words[start / 64] & BIT(start % 64) &&
		    (!block->crosses || sweeper->crossing[block->id].start == row->start))
			end_block(sweeper, start, row->time);
		return;
	}
	uint32_t id = sweeper->places[node_in_shard(start, bit_of_row(row))]++;
	set_field(packed, id, FIELD_START, start);
	set_field(packed, id, FIELD_LAST, last);
	set_field(packed, id, FIELD_STACK, row->stack_id);
	set_field(packed, id, FIELD_TIME, row->time - packed->time);
	if (row->end_time != VALUE_UNKNOWN)
		set_field(packed, id, FIELD_END, row->end_time - packed->time + 1);
	begin_block(sweeper, start, (struct open_block){ id, last, false }, row->time,
		    row->end_time == VALUE_UNKNOWN);
}

static void sweep_crossing(struct sweeper *sweeper, const struct heap *heap, uint32_t id)
{
	const struct life *life = &sweeper->crossing[id];
	uint64_t base = sweeper->packed.base,
		 last = MIN(last_of(heap, life) - base, SHARD_SIZE - 1);
	begin_block(sweeper, MAX(life->start, base) - base, (struct open_block){ id, last, true },
		    life->time, life->came_open);
}

static struct error *index_shard(void *context, size_t worker, size_t place)
{
	const struct indexing *indexing = context;
	const struct shards *shards = indexing->shards;
	struct shard *shard =
		&shards->all.at[rowmap_find(&shards->numbers, &shards->sorted.at[place])];
	struct sweeper *sweeper = indexing->sweepers[worker] =
		indexing->sweepers[worker] ?: xcalloc(1, sizeof(*sweeper));
	const struct life *crossing = sweeper->crossing = indexing->crossing->at;
	const uint32_t *met = indexing->met + indexing->starts[place];
	const uint32_t *met_end = indexing->met + indexing->starts[place + 1];
	lay_out(sweeper, shard, met < met_end ? crossing[met_end[-1]].time : 0);

	/* Merges the log, its late rows and the crossing blocks. */
	const uint8_t *at = shard->bytes.data;
	struct life row = { 0 }, latest = { 0 };
	for (size_t late = 0, more = true; more;) {
		more = read_row(shard, &at, &row);
		if (more && life_precedes(&row, &latest))
			continue;
		latest = row;
		for (;;) {
			const struct life *next = more ? &row : NULL;
			bool takes_late = late < sweeper->late.len &&
					  (!next || life_precedes(&sweeper->late.at[late], next));
			next = takes_late ? &sweeper->late.at[late] : next;
			if (met < met_end && (!next || life_precedes(&crossing[*met], next))) {
				sweep_crossing(sweeper, indexing->heap, *met++);
				continue;
			}
			if (next)
				sweep_row(sweeper, next);
			if (!takes_late)
				break;
			late++;
		}
	}

	for (int start = SHARD_SIZE - 1; (start = bits_up_to(&sweeper->starts, start)) >= 0;)
		bits_remove(&sweeper->starts, start);
	for (size_t i = 0; i < sweeper->packed.node_count; i++)
		sweeper->places[sweeper->packed.nodes[i]] = 0;
	buffer_deinit(&shard->bytes);
	*shard = sweeper->packed;
	return NULL;
}

void shards_index(struct shards *shards, const struct heap *heap, life_vec *crossing,
		  struct sweeper **sweepers, size_t jobs)
{
	enum { ROWS_A_THREAD = 1 << 14 };
	const size_t count = shards->all.len;
	SCOPED(free_ptr) size_t *starts = xcalloc(count + 2, sizeof(*starts));
	vec_for_each(life, crossing)
		for (struct span met = shards_met(shards, heap, life); met.first < met.last;
		     met.first++)
			starts[met.first + 2]++;
	for (size_t place = 0; place < count; place++)
		starts[place + 2] += starts[place + 1];
	SCOPED(free_ptr) uint32_t *all_met = xcalloc(starts[count + 1], sizeof(*all_met));
	vec_for_each(life, crossing)
		for (struct span met = shards_met(shards, heap, life); met.first < met.last;
		     met.first++)
			all_met[starts[met.first + 1]++] = life - crossing->at;

	parallel_for(MIN(jobs, shards->rows / ROWS_A_THREAD + 1), count, index_shard,
		     &(struct indexing){ shards, heap, crossing, all_met, starts, sweepers });
	vec_deinit(&shards->sorted);
	shards->is_indexed = true;
}

void sweepers_destroy(struct sweeper **sweepers, size_t jobs)
{
	for (size_t i = 0; i < jobs; i++) {
		if (sweepers[i])
			vec_deinit(&sweepers[i]->late);
		free(sweepers[i]);
	}
	free(sweepers);
}
