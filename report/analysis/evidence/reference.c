#include "report/analysis/evidence/reference.h"

/* A loop over few elements makes many odd steps, so strides need not agree as well as all else. */
#define STEADY_STRIDE 0.6
enum { MOST_SKIPPED = 64 }; /* rounds, by an access that has a condition */
enum { FEWEST_STEPS = 4, ENOUGH_FOR_SPAN = 20 /* samples */ };

static uint64_t size_of(const struct address *address, const void *context UNUSED, int64_t *value)
{
	*value = address->size;
	return 1;
}

static uint64_t stride_of(const struct address *address, const void *context UNUSED, int64_t *value)
{
	*value = address->stride;
	return address->period;
}

static uint64_t stride_of_miss(const struct address *address, const void *context UNUSED,
			       int64_t *value)
{
	*value = address->stride;
	return address->missed;
}

static uint64_t skips_rounds(const struct address *address, const void *context, int64_t *value)
{
	uint64_t step = magnitude(*(const int64_t *)context), stride = magnitude(address->stride);
	*value = stride % step == 0 && stride / step <= MOST_SKIPPED;
	return 1;
}

static uint64_t common_divisor(uint64_t a, uint64_t b)
{
	return b ? common_divisor(b, a % b) : a;
}

/* A short inner loop misses only as it starts, after a `jump` from where it last ended. The true
 * step is from one start to the next. */
static void step_over_inner_loop(struct reference *reference, int64_t jump, int64_t inner)
{
	uint64_t step = 0;
	const struct address *last = NULL;
	vec_for_each(address, &reference->addresses) {
		if (address->stride != jump)
			continue;
		if (last && last->space == address->space && last->block == address->block)
			step = common_divisor(step, address->addr - last->addr);
		last = address;
	}
	reference->step = jump;
	if (jump > 0 && inner > 0 && step > (uint64_t)jump && (step - jump) % inner == 0 &&
	    step - jump < reference->line_size * MOST_SKIPPED) {
		reference->step = (int64_t)step;
		reference->repeats = (step - jump) / inner + 1;
		reference->size *= reference->repeats;
	}
}

static enum motion motion_by_strides(struct reference *reference)
{
	int64_t usual, of_misses, skips;
	const address_vec *addresses = &reference->addresses;
	bool steady = addresses_vote(addresses, stride_of, NULL, &usual) >= STEADY_STRIDE;
	double agreement = addresses_vote(addresses, stride_of_miss, NULL, &of_misses);
	if (agreement ? agreement >= STEADY_STRIDE : steady) {
		reference->step = agreement ? of_misses : usual;
		/* With so few steps to a pass they are a hash's, which wraps round. */
		if (addresses_extent(addresses, reference->line_size).span <
			    FEWEST_STEPS * magnitude(reference->step) &&
		    addresses->len >= ENOUGH_FOR_SPAN &&
		    reference->along.kind == STRIDE_IRREGULAR) {
			reference->step = 0;
			return MOTION_SCATTERED;
		}
		if (steady && usual != reference->step)
			step_over_inner_loop(reference, of_misses, usual);
		return reference->step ? MOTION_STEPS : MOTION_FIXED;
	}
	const int64_t *step = &reference->along.bytes;
	if (*step && addresses_vote(addresses, skips_rounds, step, &skips) >= STEADY && skips) {
		reference->step = *step;
		return MOTION_STEPS;
	}
	return reference->along.kind == STRIDE_VARIABLE && !steady ? MOTION_VARIABLE_STEPS
								   : MOTION_SCATTERED;
}

static enum motion motion_by_code(struct reference *reference)
{
	struct stride stride =
		stride_is_zero(reference->along) ? reference->across : reference->along;
	reference->step = stride.bytes;
	/* A cursor, or a list whose nodes are in order, moves irregularly but is not scattered. */
	if (stride.kind == STRIDE_IRREGULAR)
		return addresses_sweeps(&reference->addresses) ? MOTION_UNKNOWN : MOTION_SCATTERED;
	return stride.kind == STRIDE_VARIABLE ? MOTION_VARIABLE_STEPS
	       : stride.bytes		      ? MOTION_STEPS
					      : MOTION_FIXED;
}

/* Leaves the flow in that region. */
static struct stride stride_in(struct flow *flow, size_t index, uint32_t region)
{
	if (!flow || !region)
		return (struct stride){ .kind = STRIDE_IRREGULAR };
	flow_enter(flow, region);
	return address_stride(flow, index);
}

static enum lead lead_of(struct reference *reference, struct flow *flow, size_t focus,
			 struct origin origin)
{
	const struct insn *code = flow->function->instructions.at;
	bool indexed = insn_memory(&code[focus])->index != REGISTER_NONE;
	switch (origin.kind) {
	case ORIGIN_CHASED:
		if (origin.source == SIZE_MAX)
			return LEAD_CHASED;
		reference->bucket = code[origin.source].vaddr;
		return LEAD_BUCKET;
	case ORIGIN_LOADED:
		if (origin.hashed ||
		    stride_in(flow, origin.source, origin.region).kind == STRIDE_IRREGULAR)
			return LEAD_HASH;
		return !indexed && insn_memory(&code[origin.source])->size == sizeof(uint64_t)
			       ? LEAD_POINTERS
			       : LEAD_INDICES;
	case ORIGIN_COMPUTED:
		return origin.hashed ? LEAD_HASH : LEAD_SEARCH;
	default:
		return indexed || origin.hashed ? LEAD_HASH : LEAD_UNKNOWN;
	}
}

/* The flow is still in the innermost loop. */
static void find_parts(struct reference *reference, struct flow *flow)
{
	uint64_t step = magnitude(reference->step);
	for (size_t i = 0; i < flow->function->instructions.len; i++) {
		const struct insn *instruction = &flow->function->instructions.at[i];
		const struct operand *memory = insn_memory(instruction);
		if (flow->steps[i].depth < flow->loops || !memory ||
		    instruction->kind == INSN_PREFETCH)
			continue;
		struct stride stride = address_stride(flow, i);
		if (stride.bytes != reference->step)
			continue;
		uint64_t distance = (uint64_t)stride.offset - (uint64_t)reference->along.offset;
		if (stride.base == reference->along.base)
			vec_push(&reference->parts,
				 (struct part){ (int64_t)distance < 0 ? step - -distance % step
								      : distance,
						memory->size ?: reference->size });
	}
}

void reference_find_motion(struct reference *reference, struct flow *flow, size_t focus,
			   bool matters)
{
	int64_t size;
	if (addresses_vote(&reference->addresses, size_of, NULL, &size) >= STEADY)
		reference->size = size;
	if (flow && !reference->size)
		reference->size = insn_memory(&flow->function->instructions.at[focus])->size;
	reference->repeats = 1;
	uint32_t loops = flow ? flow->loops : 0;
	reference->across = stride_in(flow, focus, loops - (loops > 0));
	reference->along = stride_in(flow, focus, loops);
	if (reference->addresses.len && reference->addresses.at->has_stride)
		reference->motion = motion_by_strides(reference);
	else if (flow)
		reference->motion = motion_by_code(reference);
	if (!flow || !matters)
		return;
	/* What an even inner loop misses is its start. Without strides, a member array is taken so.
	 */
	bool inner = loops && reference->along.kind != STRIDE_IRREGULAR;
	struct place place = reference_place(reference);
	bool member = inner && !reference->counted && place.type &&
		      place.type->kind == TYPE_STRUCT &&
		      reference->across.kind == STRIDE_IRREGULAR && loops > 1 &&
		      magnitude(reference->step) < place.type->size;
	if (reference->motion == MOTION_STEPS && reference->step == reference->along.bytes &&
	    !member)
		find_parts(reference, flow);
	bool leaps = reference->motion == MOTION_STEPS && loops && !inner &&
		     magnitude(reference->step) >= reference->line_size;
	if (!member && !leaps && reference->motion != MOTION_SCATTERED)
		return;
	/* Steps may be even by the way: in a list whose nodes were made in order, or modulo a size.
	 */
	struct origin origin = address_origin(flow, focus, loops - inner);
	if (leaps && origin.kind == ORIGIN_CHASED)
		reference->lead = LEAD_CHASED;
	if (leaps && (origin.kind == ORIGIN_CHASED || !origin.wraps))
		return;
	reference->motion = MOTION_SCATTERED;
	reference->step = 0;
	reference->lead = lead_of(reference, flow, focus, origin);
}

struct place reference_place(const struct reference *reference)
{
	uint64_t all = 0, most = 0;
	struct place place = { 0 };
	vec_for_each(bin, &reference->places) {
		place = bin->tally.samples > most ? place_of_value(bin->value) : place;
		most = MAX(most, bin->tally.samples);
		all += bin->tally.samples;
	}
	return 2 * most > all ? place : (struct place){ 0 };
}

static uint64_t offset_of(const struct address *address, const void *context, int64_t *value)
{
	const struct reference *reference = context;
	*value = (int64_t)((address->addr - address->block) % magnitude(reference->step));
	return reference->repeats == 1 ||
	       magnitude(address->stride) > reference->size / reference->repeats;
}

bool reference_offset(const struct reference *reference, uint64_t *offset)
{
	int64_t winner;
	double agreement = addresses_vote(&reference->addresses, offset_of, reference, &winner);
	*offset = winner;
	return !agreement || agreement >= STEADY;
}
