// SPDX-License-Identifier: GPL-2.0-only
/* What makes the fake PMU count and sample. Each millisecond, a timer on each CPU adds a fixed
 * amount to the counters that are on, and takes at most one sample for each.
 *
 * The interrupted program says what the sample holds. r12 has MAGIC, plus 1 for a store, and r13
 * the address. The timer clears rcx, which tells the program that it was seen.
 *
 *		r14		r15		rbx
 *	PEBS	data source	latency word	retire latency
 *	IBS	IbsOpData3	IbsOpData2	IbsOpData
 */
#include <asm/irq_regs.h>
#include <linux/hrtimer.h>

#include "perf_event.h"

#define MAGIC 0x5eb5feed0000UL
#define MSR(msr) (*fake_msr(msr))
#define COUNTER_RANGE BIT_ULL(48)
#define DATA_BLOCKED BIT(6) /* in a PEBS data source */
#define IBS_COUNT_SHIFT 32

enum { INTEL_COUNTERS = 10, AMD_COUNTERS = 6 };
/* In one tick. */
enum { CYCLES = 1000000, INSTRUCTIONS = 2 * CYCLES, SLOTS = 6 * CYCLES, ACCESSES = 10000 };

/* Event codes, with the unit mask. */
enum {
	INTEL_CYCLES = 0x003c,
	AMD_CYCLES = 0x0076,
	REFERENCE_CYCLES = 0x0300,
	RETIRED_INSTRUCTIONS = 0x00c0,
	PRECISE_INSTRUCTIONS = 0x0100,
	TOPDOWN_SLOTS = 0x0400,
	NEHALEM_LOAD_LATENCY = 0x100b,
	LOAD_LATENCY = 0x01cd,
	ATOM_LOAD_LATENCY = 0x05d0,
	STORE_SAMPLE = 0x02cd,
	ALL_STORES = 0x82d0,
	ATOM_STORE_LATENCY = 0x06d0,
	STORE_FORWARD_BLOCKS = 0x8203, /* which is also mem-loads-aux */
};

static const u16 fixed_events[] = { RETIRED_INSTRUCTIONS, INTEL_CYCLES, REFERENCE_CYCLES,
				    TOPDOWN_SLOTS };

/* What the interrupted code does. All is 0 for code that does not say. */
struct access {
	bool load, store;
	u64 address, words[3];
};
enum { PEBS_SOURCE, PEBS_LATENCY, PEBS_RETIRE_LATENCY };
enum { IBS_DATA3, IBS_DATA2, IBS_DATA };

/* Formats 1, 2 and 3 end after `latency`, `tsx` and `tsc`. */
struct fixed_record {
	u64 flags, ip, ax, bx, cx, dx, si, di, bp, sp, r8_to_r15[8];
	u64 counters, address, source, latency, exact_ip, tsx, tsc;
};

static DEFINE_PER_CPU(struct hrtimer, timers);

static struct access take_access(struct pt_regs *regs)
{
	if (!user_mode(regs) || (regs->r12 & ~1UL) != MAGIC)
		return (struct access){};
	regs->cx = 0;
	return (struct access){ .load = regs->r12 == MAGIC,
				.store = regs->r12 != MAGIC,
				.address = regs->r13,
				.words = { regs->r14, regs->r15, regs->bx } };
}

static u64 events_in_tick(u16 event, const struct access *access)
{
	/* From Alder Lake on, the access's latency has moved up, and the instruction's is below. */
	u64 word = access->words[PEBS_LATENCY], latency = (u16)(word >> 32) ?: (u16)word;

	switch (event) {
	case INTEL_CYCLES:
	case AMD_CYCLES:
	case REFERENCE_CYCLES:
		return CYCLES;
	case RETIRED_INSTRUCTIONS:
	case PRECISE_INSTRUCTIONS:
		return INSTRUCTIONS;
	case TOPDOWN_SLOTS:
		return SLOTS;
	case NEHALEM_LOAD_LATENCY:
	case LOAD_LATENCY:
	case ATOM_LOAD_LATENCY:
		return access->load && latency > MSR(MSR_PEBS_LD_LAT_THRESHOLD) ? ACCESSES : 0;
	case STORE_SAMPLE:
	case ALL_STORES:
	case ATOM_STORE_LATENCY:
		return access->store ? ACCESSES : 0;
	case STORE_FORWARD_BLOCKS:
		return access->words[PEBS_SOURCE] & DATA_BLOCKED ? ACCESSES : 0;
	default:
		return access->load || access->store ? ACCESSES : 0;
	}
}

/* Returns whether the counter overflowed. It then stops at 0, and the tick's other events are lost.
 */
static bool count(u64 *counter, u64 select, struct pt_regs *regs, const struct access *access)
{
	u64 mode = user_mode(regs) ? ARCH_PERFMON_EVENTSEL_USR : ARCH_PERFMON_EVENTSEL_OS;

	if (!(select & ARCH_PERFMON_EVENTSEL_ENABLE) || !(select & mode))
		return false;
	u64 sum = *counter % COUNTER_RANGE + events_in_tick(select & INTEL_ARCH_EVENT_MASK, access);

	*counter = sum < COUNTER_RANGE ? sum : 0;
	return sum >= COUNTER_RANGE;
}

/* Each of these two fills `out`, and returns the record's size. */
static size_t fixed_record(void *out, int format, int bit, struct pt_regs *r,
			   const struct access *access)
{
	*(struct fixed_record *)out = (struct fixed_record){
		r->flags,
		r->ip,
		r->ax,
		r->bx,
		r->cx,
		r->dx,
		r->si,
		r->di,
		r->bp,
		r->sp,
		{ r->r8, r->r9, r->r10, r->r11, r->r12, r->r13, r->r14, r->r15 },
		.counters = BIT_ULL(bit),
		.address = access->address,
		.source = access->words[PEBS_SOURCE],
		.latency = access->words[PEBS_LATENCY],
		.exact_ip = r->ip,
		.tsc = rdtsc(),
	};
	if (format == 1)
		return offsetofend(struct fixed_record, latency);
	return format == 2 ? offsetofend(struct fixed_record, tsx) : sizeof(struct fixed_record);
}

static size_t adaptive_record(void *out, u64 groups, int bit, struct pt_regs *r,
			      const struct access *access)
{
	void *end = out + sizeof(struct pebs_basic);

	if (groups & PEBS_DATACFG_MEMINFO) {
		*(struct pebs_meminfo *)end = (struct pebs_meminfo){
			.address = access->address,
			.aux = access->words[PEBS_SOURCE],
			.mem_latency = access->words[PEBS_LATENCY],
		};
		end += sizeof(struct pebs_meminfo);
	}
	if (groups & PEBS_DATACFG_GP) {
		*(struct pebs_gprs *)end =
			(struct pebs_gprs){ r->flags, r->ip,  r->ax,  r->cx,  r->dx,  r->bx,
					    r->sp,    r->bp,  r->si,  r->di,  r->r8,  r->r9,
					    r->r10,   r->r11, r->r12, r->r13, r->r14, r->r15 };
		end += sizeof(struct pebs_gprs);
	}
	*(struct pebs_basic *)out = (struct pebs_basic){
		.format_group = groups & (PEBS_DATACFG_MEMINFO | PEBS_DATACFG_GP),
		.retire_latency = access->words[PEBS_RETIRE_LATENCY],
		.format_size = end - out,
		.ip = r->ip,
		.applicable_counters = BIT_ULL(bit),
		.tsc = rdtsc(),
	};
	return end - out;
}

/* Appends a record to the debug store, and returns the value that the counter starts again with. */
static u64 write_pebs(int bit, u64 select, struct pt_regs *regs, const struct access *access)
{
	struct debug_store *store = this_cpu_read(cpu_hw_events.ds);
	int format = x86_pmu.intel_cap.pebs_format;
	u64 record[32], groups = select & ICL_EVENTSEL_ADAPTIVE ? MSR(MSR_PEBS_DATA_CFG) : 0;
	size_t size = format < 4 ? fixed_record(record, format, bit, regs, access)
				 : adaptive_record(record, groups, bit, regs, access);

	if (store->pebs_index + size <= store->pebs_absolute_maximum) {
		memcpy((void *)store->pebs_index, record, size);
		store->pebs_index += size;
	}
	if (store->pebs_index >= store->pebs_interrupt_threshold)
		MSR(MSR_CORE_PERF_GLOBAL_STATUS) |= GLOBAL_STATUS_BUFFER_OVF;
	if (bit >= INTEL_PMC_IDX_FIXED && format < 5)
		return store->pebs_event_reset[MAX_PEBS_EVENTS_FMT4 + bit - INTEL_PMC_IDX_FIXED];
	return store->pebs_event_reset[bit];
}

/* A fixed counter's settings, as a general one's would be. */
static u64 fixed_select(int number)
{
	u64 control = MSR(MSR_CORE_PERF_FIXED_CTR_CTRL) >> INTEL_FIXED_BITS_STRIDE * number;

	return fixed_events[number] | ARCH_PERFMON_EVENTSEL_ENABLE |
	       (control & INTEL_FIXED_0_KERNEL ? ARCH_PERFMON_EVENTSEL_OS : 0) |
	       (control & INTEL_FIXED_0_USER ? ARCH_PERFMON_EVENTSEL_USR : 0) |
	       (control & INTEL_FIXED_0_ENABLE_PMI ? ARCH_PERFMON_EVENTSEL_INT : 0) |
	       (control & ICL_FIXED_0_ADAPTIVE ? ICL_EVENTSEL_ADAPTIVE : 0);
}

/* `bit` is the counter's in GLOBAL_CTRL. */
static void tick_intel_counter(int bit, u64 *counter, u64 select, struct pt_regs *regs,
			       const struct access *access)
{
	if (!(MSR(MSR_CORE_PERF_GLOBAL_CTRL) & BIT_ULL(bit)) ||
	    !count(counter, select, regs, access))
		return;
	if (MSR(MSR_IA32_PEBS_ENABLE) & BIT_ULL(bit))
		*counter = write_pebs(bit, select, regs, access);
	else if (select & ARCH_PERFMON_EVENTSEL_INT)
		MSR(MSR_CORE_PERF_GLOBAL_STATUS) |= BIT_ULL(bit);
	if (MSR(MSR_CORE_PERF_GLOBAL_STATUS))
		fake_interrupt(regs);
}

static void tick_intel(struct pt_regs *regs, const struct access *access)
{
	for (int i = 0; i < INTEL_COUNTERS; i++)
		tick_intel_counter(i, fake_msr(MSR_IA32_PMC0 + i),
				   MSR(MSR_ARCH_PERFMON_EVENTSEL0 + i), regs, access);
	for (int i = 0; i < ARRAY_SIZE(fixed_events); i++)
		tick_intel_counter(INTEL_PMC_IDX_FIXED + i, fake_msr(MSR_CORE_PERF_FIXED_CTR0 + i),
				   fixed_select(i), regs, access);
}

static void tick_ibs(struct pt_regs *regs, const struct access *access)
{
	u64 control = MSR(MSR_AMD64_IBSOPCTL),
	    counted = (control >> IBS_COUNT_SHIFT) + INSTRUCTIONS;
	u64 period = (control & IBS_OP_MAX_CNT) << 4 | (control & IBS_OP_MAX_CNT_EXT_MASK);

	if (!(control & IBS_OP_ENABLE) || control & IBS_OP_VAL)
		return;
	if (counted < period) {
		MSR(MSR_AMD64_IBSOPCTL) = (u32)control | counted << IBS_COUNT_SHIFT;
		return;
	}
	MSR(MSR_AMD64_IBSOPCTL) = (u32)control | IBS_OP_VAL;
	MSR(MSR_AMD64_IBSOPRIP) = regs->ip;
	MSR(MSR_AMD64_IBSOPDATA) = access->words[IBS_DATA];
	MSR(MSR_AMD64_IBSOPDATA2) = access->words[IBS_DATA2];
	MSR(MSR_AMD64_IBSOPDATA3) = access->words[IBS_DATA3];
	MSR(MSR_AMD64_IBSDCLINAD) = access->address;
	fake_interrupt(regs);
}

static void tick_amd(struct pt_regs *regs, const struct access *access)
{
	for (int i = 0; i < AMD_COUNTERS; i++)
		if (count(fake_msr(MSR_F15H_PERF_CTR + 2 * i), MSR(MSR_F15H_PERF_CTL + 2 * i), regs,
			  access))
			fake_interrupt(regs);
	tick_ibs(regs, access);
}

static enum hrtimer_restart tick(struct hrtimer *timer)
{
	struct pt_regs *regs = get_irq_regs();

	if (regs) {
		struct access access = take_access(regs);

		if (boot_cpu_data.x86_vendor == X86_VENDOR_AMD)
			tick_amd(regs, &access);
		else
			tick_intel(regs, &access);
	}
	hrtimer_forward_now(timer, NSEC_PER_MSEC);
	return HRTIMER_RESTART;
}

static void start_timer(void *unused)
{
	struct hrtimer *timer = this_cpu_ptr(&timers);

	hrtimer_init(timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
	timer->function = tick;
	hrtimer_start(timer, NSEC_PER_MSEC, HRTIMER_MODE_REL_PINNED_HARD);
}

static int __init start_timers(void)
{
	on_each_cpu(start_timer, NULL, 1);
	return 0;
}
late_initcall(start_timers);
