#include "fmt/spe/sample.h"

#include "fmt/perf_abi/abi.h"

enum { CONFIG_TIMESTAMPS = 1, CONFIG_PHYSICAL_ADDRESSES = 2, PERIOD_STEP = 256 };
enum { CLASS_LOAD_STORE = 1, OPERATION_STORE = 1 };

enum {
	EVENT_L1_ACCESS = 1 << 2,
	EVENT_L1_REFILL = 1 << 3,
	EVENT_TLB_ACCESS = 1 << 4,
	EVENT_TLB_WALK = 1 << 5,
	EVENT_LLC_ACCESS = 1 << 8,
	EVENT_LLC_MISS = 1 << 9,
	EVENT_REMOTE = 1 << 10,
	EVENT_L2_ACCESS = 1 << 19,
	EVENT_L2_MISS = 1 << 20,
	EVENT_MODIFIED = 1 << 21,
	EVENT_RECENTLY_FETCHED = 1 << 22,
	EVENT_SNOOPED = 1 << 23,
};

#define LEVEL(flag, number, outcome) \
	(PERF_MEM_S(LVL, flag) | PERF_MEM_S(LVLNUM, number) | PERF_MEM_S(LVL, outcome))
#define NO_LEVEL (PERF_MEM_S(LVL, NA) | PERF_MEM_S(LVLNUM, NA))
#define OTHER_CHIP (NO_LEVEL | PERF_MEM_S(REMOTE, REMOTE))
#define SNOOP_PEER BIT(39) /* headers before Linux 6.1 lack it */
#define OWN(flag, number) (LEVEL(flag, number, HIT) | PERF_MEM_S(SNOOP, NONE))
#define SYSTEM_CACHE (LEVEL(L3, L3, HIT) | PERF_MEM_S(SNOOP, HIT))
#define REMOTE(number) \
	(PERF_MEM_S(LVLNUM, number) | PERF_MEM_S(LVL, HIT) | PERF_MEM_S(REMOTE, REMOTE))
#define MODIFIED PERF_MEM_S(SNOOP, HITM)

/* The values of a Data Source packet are the CPU designer's choice. */
enum { SOURCES = 19 };

static const uint64_t arm_sources[SOURCES] = {
	[0x0] = OWN(L1, L1),
	[0x8] = OWN(L2, L2),
	[0x9] = LEVEL(L2, L2, HIT) | SNOOP_PEER, /* another core */
	[0xa] = LEVEL(L3, L3, HIT) | SNOOP_PEER, /* this cluster */
	[0xb] = SYSTEM_CACHE,
	[0xc] = LEVEL(L3, L3, HIT) | SNOOP_PEER, /* another cluster */
	[0xd] = OTHER_CHIP | SNOOP_PEER,
	[0xe] = OWN(LOC_RAM, RAM),
};

static const uint64_t ampere_sources[SOURCES] = {
	[0x0] = LEVEL(L2, L2, HIT) | SNOOP_PEER, /* a cache or a device on this chip */
	[0x3] = SYSTEM_CACHE,
	[0x5] = OTHER_CHIP | SNOOP_PEER,
	[0x7] = OWN(LOC_RAM, RAM),
	[0x8] = OWN(L1, L1),
	[0x9] = OWN(L2, L2),
};

static const uint64_t hisilicon_sources[SOURCES] = {
	[0] = LEVEL(L2, L2, HIT) | SNOOP_PEER, /* another core */
	[1] = LEVEL(L2, L2, HIT) | SNOOP_PEER | MODIFIED,
	[2] = SYSTEM_CACHE,
	[3] = LEVEL(L3, L3, HIT) | MODIFIED,
	[4] = LEVEL(L3, L3, HIT) | SNOOP_PEER, /* another cluster */
	[5] = LEVEL(L3, L3, HIT) | SNOOP_PEER | MODIFIED,
	[6] = REMOTE(ANY_CACHE) | SNOOP_PEER,
	[7] = REMOTE(ANY_CACHE) | SNOOP_PEER | MODIFIED,
	[8] = OWN(LOC_RAM, RAM),
	[9] = REMOTE(RAM) | PERF_MEM_S(SNOOP, NONE),
	[13] = LEVEL(IO, NA, HIT) | PERF_MEM_S(SNOOP, NONE),
	[16] = OWN(L2, L2),
	[17] = LEVEL(L2, L2, HIT) | MODIFIED,
	[18] = OWN(L1, L1),
};

/* By the implementer and the part number in MIDR. `parts` ends with 0. */
static const struct design {
	const uint64_t *sources;
	uint16_t implementer, parts[11];
} designs[] = {
	/* Neoverse N1, N2, V1, V2 and V3 */
	{ arm_sources, 0x41, { 0xd0c, 0xd49, 0xd40, 0xd4f, 0xd84 } },
	/* Cortex-A78C, A715, A720, A720AE, A725, X1, X1C, X3, X4 and X925 */
	{ arm_sources,
	  0x41,
	  { 0xd4b, 0xd4d, 0xd81, 0xd89, 0xd87, 0xd44, 0xd4c, 0xd4e, 0xd82, 0xd85 } },
	{ arm_sources, 0x4e, { 0x010 } },	/* NVIDIA Olympus */
	{ arm_sources, 0x6d, { 0xd49 } },	/* Cobalt 100, which is an N2 */
	{ ampere_sources, 0xc0, { 0xac4 } },	/* AmpereOne AC04 */
	{ hisilicon_sources, 0x48, { 0xd06 } }, /* HIP12 */
};

/* For any CPU. A row applies if its event happened, and `unless` did not. The first one counts. */
struct event_level {
	uint64_t event, unless, level;
};

/* The nearest level that had the line, or else the farthest that did not. */
static const struct event_level load_levels[] = {
	{ EVENT_L1_ACCESS, EVENT_L1_REFILL, LEVEL(L1, L1, HIT) },
	{ EVENT_RECENTLY_FETCHED, 0, LEVEL(LFB, LFB, HIT) },
	{ EVENT_L2_ACCESS, EVENT_L2_MISS, LEVEL(L2, L2, HIT) },
	{ EVENT_LLC_ACCESS, EVENT_LLC_MISS, LEVEL(L3, L3, HIT) },
	{ EVENT_LLC_MISS, 0, LEVEL(L3, L3, MISS) },
	{ EVENT_L2_MISS, 0, LEVEL(L2, L2, MISS) },
	{ EVENT_L1_REFILL, 0, LEVEL(L1, L1, MISS) },
	{ 0, 0, NO_LEVEL },
};

/* The farthest level that it touched. */
static const struct event_level store_levels[] = {
	{ EVENT_LLC_MISS, 0, LEVEL(L3, L3, MISS) },
	{ EVENT_LLC_ACCESS, 0, LEVEL(L3, L3, HIT) },
	{ EVENT_L2_MISS, 0, LEVEL(L2, L2, MISS) },
	{ EVENT_L2_ACCESS, 0, LEVEL(L2, L2, HIT) },
	{ EVENT_L1_REFILL, 0, LEVEL(L1, L1, MISS) },
	{ EVENT_L1_ACCESS, 0, LEVEL(L1, L1, HIT) },
	{ 0, 0, NO_LEVEL },
};

/* NULL if the CPU's values are not known. */
static const uint64_t *sources_of(uint64_t midr)
{
	for (const struct design *row = designs; row < designs + ARRAY_LEN(designs); row++)
		for (const uint16_t *part = row->parts; *part; part++)
			if (*part == bit_field(midr, 4, 12) &&
			    row->implementer == bit_field(midr, 24, 8))
				return row->sources;
	return NULL;
}

static uint64_t level_by_events(uint64_t events, bool store)
{
	if (events & EVENT_REMOTE)
		return events & EVENT_SNOOPED ? REMOTE(ANY_CACHE) : OTHER_CHIP;
	const struct event_level *row = store ? store_levels : load_levels;
	while (row->event && (!(events & row->event) || events & row->unless))
		row++;
	return row->level;
}

/* That a line was not snooped is known only of a CPU that would have said so. */
static uint64_t snoop_by_events(uint64_t events, uint64_t known_events)
{
	if (events & EVENT_SNOOPED)
		return events & EVENT_MODIFIED ? MODIFIED : PERF_MEM_S(SNOOP, HIT);
	return known_events & EVENT_SNOOPED ? PERF_MEM_S(SNOOP, NONE) : PERF_MEM_S(SNOOP, NA);
}

static uint64_t level_of(const struct spe_record *record, const struct spe_setup *setup, bool store)
{
	const uint64_t source = record->field[SPE_SOURCE], events = record->field[SPE_EVENTS];
	const uint64_t *sources = sources_of(setup->midr);
	const uint64_t snoop = snoop_by_events(events, setup->known_events);
	/* These cores do not say where a store found its line. */
	if (sources && store && !(events & EVENT_REMOTE))
		return NO_LEVEL | (events & EVENT_SNOOPED ? snoop : PERF_MEM_S(SNOOP, NA));
	if (!sources || store || !spe_has(record, SPE_SOURCE) || source >= SOURCES ||
	    !sources[source])
		return level_by_events(events, store) | snoop;
	uint64_t level = sources[source] | (events & EVENT_REMOTE ? PERF_MEM_S(REMOTE, REMOTE) : 0);
	if (snoop == MODIFIED)
		return (level & ~(PERF_MEM_S(SNOOP, NONE) | PERF_MEM_S(SNOOP, HIT))) | MODIFIED;
	return level;
}

static uint64_t tlb_of(uint64_t events)
{
	if (events & EVENT_TLB_WALK)
		return PERF_MEM_S(TLB, WK) | PERF_MEM_S(TLB, MISS);
	if (events & EVENT_TLB_ACCESS)
		return PERF_MEM_S(TLB, L1) | PERF_MEM_S(TLB, L2) | PERF_MEM_S(TLB, HIT);
	return PERF_MEM_S(TLB, NA);
}

static uint64_t data_src_of(const struct spe_record *record, const struct spe_setup *setup)
{
	uint64_t operation = record->field[SPE_OPERATION];
	bool store = operation & OPERATION_STORE;
	/* In the subclass 0b000xxx1x, bit 2 marks an atomic and bit 3 an exclusive access. */
	bool locked = (operation & 0xe2) == 0x02 && operation & 0x0c;
	return (store ? PERF_MEM_S(OP, STORE) : PERF_MEM_S(OP, LOAD)) |
	       (locked ? PERF_MEM_S(LOCK, LOCKED) : 0) | level_of(record, setup, store) |
	       tlb_of(record->field[SPE_EVENTS]);
}

/* The top byte of a packet holds flags or the pointer's tag. Bit 55 tells the kernel's half. */
static uint64_t virtual_address(const struct spe_record *record, enum spe_field field)
{
	uint64_t address = bit_field(record->field[field], 0, 56);
	if (!spe_has(record, field))
		return VALUE_UNKNOWN;
	return address & BIT(55) ? address | ~(BIT(56) - 1) : address;
}

static struct thread_id thread_of(const struct spe_setup *setup, const struct spe_record *record,
				  uint64_t time)
{
	struct thread_id running = setup->tid != VALUE_UNKNOWN
					   ? schedule_thread(setup->schedule, setup->tid)
					   : schedule_running(setup->schedule, setup->cpu, time);
	enum spe_field context =
		spe_has(record, SPE_CONTEXT_EL2) ? SPE_CONTEXT_EL2 : SPE_CONTEXT_EL1;
	if (!spe_has(record, context) || record->field[context] == running.tid)
		return running;
	/* In a PID namespace the packet has the host's number, which no other record uses. */
	struct thread_id named = schedule_thread(setup->schedule, record->field[context]);
	return named.pid == VALUE_UNKNOWN && running.tid != VALUE_UNKNOWN ? running : named;
}

uint64_t counter_clock_time(const struct counter_clock *clock, uint64_t ticks)
{
	if (!clock->mult || clock->shift >= 64)
		return VALUE_UNKNOWN;
	if (clock->mask)
		ticks = clock->cycles + ((ticks - clock->cycles) & clock->mask);
	/* In two parts, as the whole product needs more than 64 bits. */
	uint64_t whole = ticks >> clock->shift, fraction = bit_field(ticks, 0, clock->shift);
	return clock->zero + whole * clock->mult + (fraction * clock->mult >> clock->shift);
}

bool spe_sample(const struct spe_setup *setup, const struct spe_record *record,
		uint64_t values[COLUMN_COUNT])
{
	const uint64_t *field = record->field;
	if (field[SPE_OPERATION] >> 8 != CLASS_LOAD_STORE)
		return false;
	values[COL_IP] = virtual_address(record, SPE_PC);
	values[COL_MODE] = bit_field(field[SPE_PC], 61, 2) ? MODE_KERNEL : MODE_USER;
	values[COL_ADDR] = virtual_address(record, SPE_DATA_ADDRESS);
	values[COL_PHYS_ADDR] = spe_has(record, SPE_PHYSICAL_ADDRESS)
					? bit_field(field[SPE_PHYSICAL_ADDRESS], 0, 56)
					: VALUE_UNKNOWN;
	values[COL_TIME] = field[SPE_TIMESTAMP]
				   ? counter_clock_time(&setup->clock, field[SPE_TIMESTAMP])
				   : VALUE_UNKNOWN;
	struct thread_id thread = thread_of(setup, record, values[COL_TIME]);
	values[COL_PID] = thread.pid;
	values[COL_TID] = thread.tid;
	values[COL_CPU] = setup->cpu;
	values[COL_PERIOD] = setup->period;
	values[COL_DATA_SRC] = data_src_of(record, setup);
	values[COL_WEIGHT1] = field[SPE_TOTAL_LATENCY];
	return true;
}

uint64_t spe_columns(uint64_t config)
{
	return BIT(COL_IP) | BIT(COL_MODE) | BIT(COL_PID) | BIT(COL_TID) | BIT(COL_CPU) |
	       BIT(COL_PERIOD) | BIT(COL_ADDR) | BIT(COL_DATA_SRC) | BIT(COL_WEIGHT1) |
	       (config & CONFIG_TIMESTAMPS ? BIT(COL_TIME) : 0) |
	       (config & CONFIG_PHYSICAL_ADDRESSES ? BIT(COL_PHYS_ADDR) : 0);
}

uint64_t spe_period(uint64_t period)
{
	return MAX(MIN(period, UINT32_MAX) / PERIOD_STEP, 1) * PERIOD_STEP;
}

uint64_t spe_midr(const char *cpuid)
{
	return cpuid && str_starts(cpuid, "0x") ? strtoull(cpuid, NULL, 16) : 0;
}
