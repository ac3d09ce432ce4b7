#include <strings.h>

#include "decode/arch/arch.h"
#include "decode/level/data_src.h"
#include "report/key/key.h"

#define THREAD_COLUMNS (BIT(COL_PID) | BIT(COL_TID) | BIT(COL_TIME))

/* clang-format off */
#define COLUMN(column) .needs = BIT(column), .param = (column), .fill = fill_column
#define ASPECT(aspect) .needs = BIT(COL_DATA_SRC), .param = (aspect), .fill = fill_aspect, \
	.label = label_aspect
#define LATENCY(latency, column) .needs = BIT(column), .param = (latency), .fill = fill_latency
#define NONZERO(column) .needs = BIT(column), .param = (column), .fill = fill_nonzero_column
#define CPU_PLACE(member) .needs = BIT(COL_CPU), .param = offsetof(struct cpu_place, member), \
	.fill = fill_cpu_place
#define CODE .needs = CODE_COLUMNS, .param = OF_CODE
#define SRCLINE(part) .needs = CODE_COLUMNS, .param = (part), .fill = fill_srcline_place, \
	.label = label_name
#define TYPE(part) .needs = TYPE_COLUMNS, .param = (part), .fill = fill_type
#define DATA .needs = DATA_COLUMNS | ADDRESS_COLUMNS, .param = OF_DATA

const struct key keys[KEY_COUNT] = {
	[KEY_MEM] = { "mem", NULL, "Memory access", "memory level that served the access",
	  .needs = BIT(COL_DATA_SRC), .fill = fill_place, .label = label_place },
	[KEY_SOURCE] = { "source", NULL, "Source", "POWER7's exact data source, such as L21_MOD",
	  .needs = BIT(COL_DATA_SRC), .fill = fill_power7_source, .label = label_power7_source },
	[KEY_OP] = { "op", NULL, "Operation", "load, store, prefetch or instruction fetch", ASPECT(ASPECT_OP) },
	[KEY_SNOOP] = { "snoop", NULL, "Snoop", "what other cores' caches answered", ASPECT(ASPECT_SNOOP) },
	[KEY_CONTENTION] = { "contention", NULL, "Contention", "whether the line was taken from another core",
	  .needs = BIT(COL_DATA_SRC), .fill = fill_contention, .label = label_contention },
	[KEY_TLB] = { "tlb", NULL, "TLB access", "how the address was translated", ASPECT(ASPECT_TLB) },
	[KEY_LOCKED] = { "locked", NULL, "Locked", "whether the access was atomic", ASPECT(ASPECT_LOCK) },
	[KEY_BLOCKED] = { "blocked", NULL, "Blocked", "what kept a load from being forwarded", ASPECT(ASPECT_BLOCK) },
	[KEY_HOPS] = { "hops", NULL, "Hops", "how far away a remote access was served", ASPECT(ASPECT_HOPS) },
	[KEY_REGION] = { "region", NULL, "Region", "memory region or caching agent", ASPECT(ASPECT_REGION) },

	[KEY_PREFETCHED] = { "prefetched", NULL, "Prefetched", "whether the simulated prefetcher had fetched the line",
	  .needs = BIT(COL_DATA_SRC), .fill = fill_prefetched, .label = label_yes_no },
	[KEY_ACTIVITY] = { "activity", NULL, "Activity", "whether the time is the code's own, or the kernel's on its behalf",
	  COLUMN(COL_ACTIVITY), .label = label_activity },
	[KEY_ADDR_KIND] = { "addr_kind", NULL, "Address found", "how the address was worked out from a timer's registers",
	  COLUMN(COL_ADDR_KIND), .label = label_addr_kind },
	[KEY_MISS_KIND] = { "miss_kind", NULL, "Miss kind", "cold, capacity, conflict or coherence (simulator only)",
	  COLUMN(COL_MISS_KIND), .label = label_miss_kind },
	[KEY_ACCESS_SIZE] = { "access_size", NULL, "Size", "bytes accessed (simulator and timer)", COLUMN(COL_ACCESS_SIZE) },
	[KEY_STRIDE] = { "stride", NULL, "Stride", "bytes from the instruction's previous access (simulator only)",
	  .needs = BIT(COL_STRIDE), .fill = fill_stride, .label = label_stride },

	[KEY_LOCAL_WEIGHT] = { "local_weight", NULL, "Latency", "the access's own latency, in cycles",
	  LATENCY(LATENCY_ACCESS, COL_WEIGHT1) },
	[KEY_INS_LAT] = { "ins_lat", "local_ins_lat", "Instr latency", "the instruction's latency, in cycles",
	  LATENCY(LATENCY_INSTRUCTION, COL_WEIGHT2) },
	[KEY_P_STAGE_CYC] = { "p_stage_cyc", "local_p_stage_cyc", "Dispatch cycles", "POWER10's dispatch cycles",
	  LATENCY(LATENCY_STAGE, COL_WEIGHT3) },
	[KEY_RETIRE_LAT] = { "retire_lat", "local_retire_lat", "Retire latency",
	  "Intel's cycles since the previous instruction retired",
	  LATENCY(LATENCY_RETIRE, COL_WEIGHT3) },

	[KEY_SYM] = { "sym", "symbol", "Symbol", "function that made the access",
	  CODE, .fill = fill_symbol, .label = label_symbol },
	[KEY_SYMOFF] = { "symoff", NULL, "Symbol+offset", "instruction that made the access",
	  CODE, .two_words = true, .fill = fill_symbol_offset, .label = label_symbol_offset },
	[KEY_SRCLINE] = { "srcline", NULL, "Source line", "line that made the access", SRCLINE(SRCLINE_LINE) },
	[KEY_SYMLINE] = { "symline", NULL, "Line in the function", "the same, but for inlined code the line of sym that calls it",
	  SRCLINE(SRCLINE_OWN_LINE) },
	[KEY_SRCFILE] = { "srcfile", NULL, "Source file", "file that has srcline", SRCLINE(SRCLINE_FILE) },
	[KEY_INLINE] = { "inline", NULL, "Inlined through", "srcline, and the inlined calls that led to it",
	  SRCLINE(SRCLINE_INLINE) },
	[KEY_DSO] = { "dso", NULL, "Shared object", "program or library that made the access",
	  CODE, .fill = fill_binary, .label = label_binary },
	[KEY_CALLER] = { "caller", NULL, "Caller", "function that called it",
	  .needs = CODE_COLUMNS | BIT(COL_CHAIN), .fill = fill_caller, .label = label_symbol },
	[KEY_CALLERS] = { "callers", NULL, "Callers", "the whole chain of callers, innermost first",
	  .needs = CODE_COLUMNS | BIT(COL_CHAIN), .fill = fill_callers, .label = label_callers,
	  .compare = compare_chains },

	[KEY_DATA] = { "data", NULL, "Data", "object, with the name that the program has for a heap block",
	  DATA, .fill = fill_object, .label = label_name },
	[KEY_OBJECT] = { "object", NULL, "Object", "variable, allocation site, thread's stack or mapping accessed",
	  DATA, .fill = fill_object, .label = label_name },
	[KEY_ALLOC] = { "alloc", NULL, "Allocation site", "call that allocated the block accessed",
	  DATA, .fill = fill_alloc, .label = label_name },
	[KEY_VAR] = { "var", NULL, "Variable", "global variable accessed, or else the mapping",
	  DATA, .fill = fill_variable, .label = label_symbol },
	[KEY_TYPE] = { "type", NULL, "Type", "outermost struct accessed, or else the scalar's type",
	  TYPE(TYPE_PART_NAME), .two_words = true, .label = label_name },
	[KEY_FIELD] = { "field", NULL, "Field", "member of that type",
	  TYPE(TYPE_PART_FIELD), .two_words = true, .label = label_name },
	[KEY_TYPE_SIZE] = { "type_size", NULL, "Type size", "bytes of that type", TYPE(TYPE_PART_SIZE) },
	[KEY_SYMBOL_DADDR] = { "symbol_daddr", NULL, "Data symbol", "variable and offset, or else the address",
	  DATA, .two_words = true, .fill = fill_symbol_offset, .label = label_symbol_offset },
	[KEY_DSO_DADDR] = { "dso_daddr", NULL, "Data object", "binary or mapping that holds the data",
	  DATA, .fill = fill_binary, .label = label_binary },
	[KEY_ADDR] = { "addr", "daddr", "Data address", "virtual address of the data",
	  .needs = ADDRESS_COLUMNS, .fill = fill_address, .label = label_hex },
	[KEY_DCACHELINE] = { "dcacheline", NULL, "Cache line", "virtual address of the data's cache line",
	  .needs = ADDRESS_COLUMNS, .fill = fill_line, .label = label_hex },
	[KEY_PAGE] = { "page", NULL, "Page", "virtual address of the data's page",
	  .needs = ADDRESS_COLUMNS | BIT(COL_PAGE_SIZE), .fill = fill_page, .label = label_hex },
	[KEY_HUGEPAGE] = { "hugepage", NULL, "2 MiB region", "virtual address of the 2 MiB that a huge page would cover",
	  .needs = ADDRESS_COLUMNS, .fill = fill_huge_page, .label = label_hex },
	[KEY_PHYS_DADDR] = { "phys_daddr", NULL, "Physical address", "physical address of the data",
	  NONZERO(COL_PHYS_ADDR), .label = label_hex },
	[KEY_DATA_PAGE_SIZE] = { "data_page_size", NULL, "Page size", "size of the data's page",
	  NONZERO(COL_PAGE_SIZE), .label = label_size },

	[KEY_COMM] = { "comm", NULL, "Command", "the thread's name",
	  .needs = THREAD_COLUMNS, .fill = fill_comm, .label = label_name },
	[KEY_PID] = { "pid", NULL, "PID", "process", COLUMN(COL_PID) },
	[KEY_TID] = { "tid", NULL, "TID", "thread", COLUMN(COL_TID) },
	[KEY_CGROUP] = { "cgroup", NULL, "Cgroup", "the thread's control group",
	  .needs = BIT(COL_CGROUP), .fill = fill_cgroup, .label = label_name },
	[KEY_CPU] = { "cpu", NULL, "CPU", "CPU that made the access", COLUMN(COL_CPU) },
	[KEY_NODE] = { "node", NULL, "Node", "that CPU's NUMA node", CPU_PLACE(node) },
	[KEY_SOCKET] = { "socket", NULL, "Socket", "that CPU's socket", CPU_PLACE(socket) },
	[KEY_TIME] = { "time", NULL, "Time", "when, in steps of --time-quantum; CSV and JSON have the recording's clock",
	  .needs = BIT(COL_TIME), .fill = fill_time, .label = label_time },
	[KEY_ELAPSED] = { "elapsed", NULL, "Elapsed", "the same, in seconds since the start in every format",
	  .needs = BIT(COL_TIME), .fill = fill_elapsed, .label = label_time },
	[KEY_FILE] = { "file", NULL, "File", "the trace that holds the sample", .fill = fill_file, .label = label_name },
};
/* clang-format on */

void key_list(struct words *out)
{
	for (const struct key *key = keys; key < keys + KEY_COUNT; key++)
		words_add(out, key->name, key->help);
}

const struct key *key_find(const char *name)
{
	for (const struct key *key = keys; key < keys + KEY_COUNT; key++)
		if (!strcasecmp(name, key->name) || (key->alias && !strcasecmp(name, key->alias)))
			return key;
	return NULL;
}

const char *key_spelling(const struct key *key, const char *typed)
{
	return strcasecmp(typed, key->name) ? key->alias : key->name;
}

bool key_put_label(const struct key *key, struct dataset *dataset, const uint64_t *value,
		   struct buffer *out)
{
	if (value[0] == VALUE_UNKNOWN)
		return false;
	if (key->label)
		key->label(key, dataset, value, out);
	else
		buffer_put_decimal(out, value[0]);
	return true;
}

const char *key_keep_label(const struct key *key, struct dataset *dataset, const uint64_t *value,
			   struct arena *arena)
{
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	return key_put_label(key, dataset, value, &text) ? arena_strdup(arena, buffer_str(&text))
							 : NULL;
}

bool key_has_names(const struct key *key)
{
	return key->compare || key->label == label_name || key->label == label_binary ||
	       key->label == label_symbol || key->label == label_symbol_offset;
}

static uint64_t as_symbol(const struct key *key, uint64_t word)
{
	return key->label == label_binary ? binary_value(word) : word;
}

const char *key_name_of(const struct key *key, struct dataset *dataset, uint64_t word,
			struct arena *arena)
{
	if (word == VALUE_UNKNOWN)
		return NULL;
	if (key->label == label_name)
		return dataset_name(dataset, word);
	if (key->compare)
		return key_keep_label(key, dataset, &word, arena);
	SCOPED(buffer_deinit) struct buffer text = { 0 };
	return put_symbol_name(dataset, as_symbol(key, word), &text)
		       ? arena_strdup(arena, buffer_str(&text))
		       : NULL;
}

int key_compare(const struct key *key, struct dataset *dataset, const uint64_t *a,
		const uint64_t *b)
{
	if (a[0] == b[0])
		return key->two_words ? COMPARE(a[1], b[1]) : 0;
	if (!key_has_names(key) || a[0] == VALUE_UNKNOWN || b[0] == VALUE_UNKNOWN)
		return COMPARE(a[0], b[0]);
	if (key->compare)
		return key->compare(key, dataset, a[0], b[0]);
	if (key->label == label_name)
		return strcmp(dataset_name(dataset, a[0]), dataset_name(dataset, b[0]));
	return compare_symbol_values(dataset, as_symbol(key, a[0]), as_symbol(key, b[0]));
}
