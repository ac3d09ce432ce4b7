/* Structs that are used whole, and are larger than they need be: by their padding, or by bulk that
 * is only moved about. */
#include <inttypes.h>
#include <math.h>

#include "decode/type/packing.h"
#include "report/analysis/rules/facts.h"
#include "report/analysis/rules/rule.h"

#define MOST_LEFT 0.85 /* of its size, in the best order */
#define MOSTLY 0.6
/* A scattered access still fetches a whole line, and a copy is not all of a loop's work. */
#define DISCOUNT 0.7
enum { WIDE_ACCESS = 16, HANDLE_BYTES = 16 /* a key and an index */ };

/* Of each record, in accesses of at least that size. */
static uint64_t bytes_touched(const struct walk *walk, uint64_t least)
{
	uint64_t bytes[2] = { 0 };
	vec_for_each(reference, &walk->references)
		if ((*reference)->size >= least)
			bytes[(*reference)->stores] += (*reference)->size;
	return MAX(bytes[0], bytes[1]);
}

/* As a sort, a shuffle or a heap does. */
static bool moves_records(const struct walk *walk)
{
	uint64_t size = walk->record->size;
	double stores = accesses_part(&walk->accesses, SUBSET_STORES, SUBSET_ALL);
	return size > 2 * (uint64_t)HANDLE_BYTES && walk->leader->counted &&
	       !walk->leader->loop->shape.computes &&
	       (double)bytes_touched(walk, WIDE_ACCESS) >= MOSTLY * (double)size &&
	       (walk->leader->motion == MOTION_SCATTERED || (stores > 0.1 && stores < STEADY));
}

static double saving_of_order(const struct walk *walk)
{
	const struct type *record = walk->record;
	double size = (double)record->size, left = (double)type_reordered_size(record) / size;
	double needed = MOSTLY * (size - (double)type_padding(record));
	if (left > MOST_LEFT)
		return 0;
	if (walk->leader->motion == MOTION_STEPS)
		return walk->step == record->size && (double)walk->used >= needed
			       ? walk_saving_of_lines(walk, left)
			       : 0;
	return walk->leader->motion == MOTION_SCATTERED && (double)bytes_touched(walk, 0) >= needed
		       ? DISCOUNT * walk->wait * (1 - left)
		       : 0;
}

static bool judge(struct symptom *symptom)
{
	const struct walk *walk = symptom->walk;
	if (!walk->record || !walk->record->size || walk->column || walk_sets_up(walk))
		return false;
	symptom->saved = saving_of_order(walk);
	if (moves_records(walk))
		symptom->saved = fmax(symptom->saved,
				      DISCOUNT * walk->cost *
					      (1 - HANDLE_BYTES / (double)walk->record->size));
	return symptom->saved > 0;
}

static bool tell(struct fault *fault)
{
	const struct walk *walk = fault->walk;
	const struct type *record = walk->record;
	const char *name = record_name(walk, fault->arena);
	uint64_t padding = type_padding(record), reordered = type_reordered_size(record);
	bool moves = moves_records(walk);
	buffer_printf(&fault->why, "it %s each %s, which has %" PRIu64 " bytes",
		      moves ? "moves the whole of" : "uses most of", name, record->size);
	if (padding)
		buffer_printf(&fault->why, ", %" PRIu64 " of them padding", padding);
	if (reordered < record->size) {
		buffer_printf(&fault->remedy,
			      "Order the fields of %s by size, which makes it %" PRIu64
			      " bytes, and narrow those that can be.",
			      name, reordered);
		put_layout_hint(walk, &fault->remedy);
	}
	if (moves)
		buffer_printf(&fault->remedy,
			      "%s only the key with an index or a pointer, and leave the rest of "
			      "each record where it is.",
			      fault->remedy.len ? " Or move" : "Move");
	return true;
}

const struct rule fat_struct_rule = {
	.name = "fat-struct",
	.needs = NEED_MISSES | NEED_TYPES,
	.judge = judge,
	.supersedes = BIT(sparse_line_id) | BIT(repeated_pass_id) | BIT(tlb_id),
	.scope = SCOPE_DATA,
	.counts = SUBSET_ALL,
	.tell = tell,
};
