/* SAMPLE records: where their fields are, and copying those into a batch. */
#include "fmt/perf_abi/abi.h"
#include "fmt/perf_abi/record.h"

const uint64_t perf_column_fields[COLUMN_COUNT] = {
	[COL_IP] = PERF_SAMPLE_IP,
	[COL_PID] = PERF_SAMPLE_TID,
	[COL_TID] = PERF_SAMPLE_TID,
	[COL_TIME] = PERF_SAMPLE_TIME,
	[COL_CPU] = PERF_SAMPLE_CPU,
	[COL_PERIOD] = PERF_SAMPLE_PERIOD,
	[COL_ADDR] = PERF_SAMPLE_ADDR,
	[COL_PHYS_ADDR] = PERF_SAMPLE_PHYS_ADDR,
	[COL_PAGE_SIZE] = SAMPLE_DATA_PAGE_SIZE,
	[COL_DATA_SRC] = PERF_SAMPLE_DATA_SRC,
	[COL_WEIGHT1] = PERF_SAMPLE_WEIGHT,
	[COL_WEIGHT2] = SAMPLE_WEIGHT_STRUCT,
	[COL_WEIGHT3] = SAMPLE_WEIGHT_STRUCT,
	[COL_MMCRA] = PERF_SAMPLE_REGS_INTR,
	[COL_CHAIN] = PERF_SAMPLE_CALLCHAIN,
	[COL_CGROUP] = SAMPLE_CGROUP,
};

/* Which of the sampled interrupt registers is MMCRA, or -1. */
static int mmcra_index(const struct perf_layout *layout)
{
	if (!layout->power || !(layout->sample_type & PERF_SAMPLE_REGS_INTR))
		return -1;
	unsigned reg = layout->regs_intr & BIT(POWER_REG_MMCRA) ? POWER_REG_MMCRA : POWER_REG_DSISR;
	return layout->regs_intr & BIT(reg)
		       ? __builtin_popcountll(layout->regs_intr & (BIT(reg) - 1))
		       : -1;
}

uint64_t perf_layout_columns(const struct perf_layout *layout)
{
	uint64_t type = layout->sample_type, columns = BIT(COL_MODE);
	if (type & SAMPLE_WEIGHT_STRUCT)
		type |= PERF_SAMPLE_WEIGHT;
	if (layout->period)
		type |= PERF_SAMPLE_PERIOD;
	if (mmcra_index(layout) < 0)
		type &= ~(uint64_t)PERF_SAMPLE_REGS_INTR;
	bits_for_each(column, ALL_COLUMNS)
		if (type & perf_column_fields[column])
			columns |= BIT(column);
	/* Only x86 has the flag. POWER's sampled instructions are exact without it. */
	return layout->precise && !layout->power ? columns | BIT(COL_EXACT_IP) : columns;
}

bool perf_is_precise(enum provenance provenance, const char *pmu, uint64_t precise_ip)
{
	return provenance == FROM_HARDWARE && (precise_ip || (pmu && str_starts(pmu, "ibs_")));
}

static void skip_read_values(uint64_t format, struct cursor *in)
{
	uint64_t times = PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING;
	uint64_t members = format & PERF_FORMAT_GROUP ? cursor_u64(in) : 1;
	cursor_skip(in, __builtin_popcountll(format & times), PERF_WORD);
	cursor_skip(in, members,
		    PERF_WORD * (1 + __builtin_popcountll(format &
							  (PERF_FORMAT_ID | READ_FORMAT_LOST))));
}

static void skip_branches(uint64_t type, struct cursor *in)
{
	uint64_t count = cursor_u64(in);
	cursor_skip(in, (type & BRANCH_HW_INDEX) != 0, PERF_WORD);
	cursor_skip(in, count, PERF_WORD * (type & BRANCH_COUNTERS ? 4 : 3));
}

/* The registers, which follow only if the ABI is not "none". */
static struct cursor take_registers(uint64_t mask, struct cursor *in)
{
	return cursor_slice(in, cursor_u64(in) ? PERF_WORD * __builtin_popcountll(mask) : 0);
}

/* The fields of a sample that are more than one value. */
struct lists {
	struct cursor chain, registers;
	struct stack_copy stack;
	uint64_t abi; /* of the user registers; 0 if there are none */
};

/* The fields between the call chain and the weight. */
static void take_middle(const struct perf_layout *layout, struct cursor *in, struct lists *lists)
{
	uint64_t type = layout->sample_type;
	if (type & PERF_SAMPLE_RAW)
		cursor_skip(in, cursor_u32(in), 1);
	if (type & PERF_SAMPLE_BRANCH_STACK)
		skip_branches(layout->branch_sample_type, in);
	if (type & PERF_SAMPLE_REGS_USER) {
		struct cursor ahead = *in;
		lists->abi = cursor_u64(&ahead);
		lists->registers = take_registers(layout->regs_user, in);
	}
	if (type & PERF_SAMPLE_STACK_USER) {
		struct cursor room = cursor_slice(in, cursor_u64(in));
		uint64_t filled = room.size ? cursor_u64(in) : 0;
		lists->stack = (struct stack_copy){ room.data, MIN(filled, room.size), room.size };
	}
}

static inline uint64_t word_if(uint64_t present, struct cursor *in)
{
	return present ? cursor_u64(in) : 0;
}

static inline struct lists take_fields(const struct perf_layout *layout, struct cursor *in,
				       uint64_t values[COLUMN_COUNT])
{
	const uint64_t type = layout->sample_type;
	word_if(type & PERF_SAMPLE_IDENTIFIER, in);
	values[COL_IP] = word_if(type & PERF_SAMPLE_IP, in);
	if (type & PERF_SAMPLE_TID) {
		values[COL_PID] = perf_take_id(in);
		values[COL_TID] = perf_take_id(in);
	}
	values[COL_TIME] = word_if(type & PERF_SAMPLE_TIME, in);
	values[COL_ADDR] = word_if(type & PERF_SAMPLE_ADDR, in);
	word_if(type & PERF_SAMPLE_ID, in);
	word_if(type & PERF_SAMPLE_STREAM_ID, in);
	if (type & PERF_SAMPLE_CPU) {
		values[COL_CPU] = perf_take_id(in);
		cursor_u32(in);
	}
	values[COL_PERIOD] = type & PERF_SAMPLE_PERIOD ? cursor_u64(in) : layout->period;
	if (type & PERF_SAMPLE_READ)
		skip_read_values(layout->read_format, in);
	struct lists lists = { 0 };
	if (type & PERF_SAMPLE_CALLCHAIN) {
		uint64_t depth = cursor_u64(in);
		lists.chain = cursor_slice(in, PERF_WORD * MIN(depth, UINT16_MAX));
	}
	take_middle(layout, in, &lists);

	uint64_t weight = word_if(type & (PERF_SAMPLE_WEIGHT | SAMPLE_WEIGHT_STRUCT), in);
	values[COL_WEIGHT1] = type & SAMPLE_WEIGHT_STRUCT ? (uint32_t)weight : weight;
	values[COL_WEIGHT2] = bit_field(weight, 32, 16);
	values[COL_WEIGHT3] = weight >> 48;
	values[COL_DATA_SRC] = word_if(type & PERF_SAMPLE_DATA_SRC, in);
	word_if(type & PERF_SAMPLE_TRANSACTION, in);
	if (type & PERF_SAMPLE_REGS_INTR) {
		struct cursor registers = take_registers(layout->regs_intr, in);
		cursor_skip(&registers, mmcra_index(layout), PERF_WORD);
		uint64_t mmcra = cursor_u64(&registers);
		values[COL_MMCRA] = registers.overrun ? VALUE_UNKNOWN : mmcra;
	}
	values[COL_PHYS_ADDR] = word_if(type & PERF_SAMPLE_PHYS_ADDR, in);
	values[COL_CGROUP] = word_if(type & SAMPLE_CGROUP, in);
	values[COL_PAGE_SIZE] = word_if(type & SAMPLE_DATA_PAGE_SIZE, in);
	word_if(type & SAMPLE_CODE_PAGE_SIZE, in);
	if (type & PERF_SAMPLE_AUX)
		cursor_skip(in, cursor_u64(in), 1);
	return lists;
}

/* The kernel does not always lay out a branch stack as the attr says: it adds counters if any event
 * of the group has asked for them, and leaves the index out if the driver gave no stack. Only the
 * sample's size tells. */
static struct lists take_fitting_fields(const struct perf_layout *layout, struct cursor *in,
					uint64_t values[COLUMN_COUNT])
{
	static const uint64_t surprises[] = { 0, BRANCH_COUNTERS, BRANCH_HW_INDEX };
	bool in_doubt = layout->sample_type & PERF_SAMPLE_BRANCH_STACK &&
			!(layout->sample_type & ~SAMPLE_KNOWN_BITS);
	for (size_t i = 0; in_doubt && i < ARRAY_LEN(surprises); i++) {
		struct perf_layout tried = *layout;
		tried.branch_sample_type ^= surprises[i];
		struct cursor rest = *in;
		struct lists lists = take_fields(&tried, &rest, values);
		if (!rest.overrun && !cursor_left(&rest)) {
			*in = rest;
			return lists;
		}
	}
	return take_fields(layout, in, values);
}

bool perf_sample_size(const struct perf_layout *layout, const struct perf_record *record,
		      size_t *size)
{
	uint64_t values[COLUMN_COUNT];
	struct cursor in = record->body;
	take_fitting_fields(layout, &in, values);
	*size = in.pos;
	return !in.overrun;
}

bool perf_decode_sample(const struct perf_layout *layout, const struct perf_record *record,
			struct batch *batch)
{
	uint64_t values[COLUMN_COUNT];
	struct cursor in = record->body;
	struct lists lists = take_fitting_fields(layout, &in, values);
	if (in.overrun)
		return false;
	values[COL_MODE] = record->misc & PERF_RECORD_MISC_CPUMODE_MASK;
	values[COL_EXACT_IP] = (record->misc & PERF_RECORD_MISC_EXACT_IP) != 0;
	while (batch->col[COL_CHAIN] && cursor_left(&lists.chain))
		vec_push(&batch->frames, cursor_u64(&lists.chain));
	if (batch->col[COL_REGISTERS] && lists.abi) {
		vec_push(&batch->registers, lists.abi);
		vec_push(&batch->registers, layout->regs_user);
		while (cursor_left(&lists.registers))
			vec_push(&batch->registers, cursor_u64(&lists.registers));
	}
	if (batch->col[COL_REGISTERS] && layout->sample_type & PERF_SAMPLE_STACK_USER)
		vec_push(&batch->stacks, lists.stack);
	batch_push(batch, values);
	return true;
}
