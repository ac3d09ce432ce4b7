// SPDX-License-Identifier: GPL-2.0-only
/* Arm's Statistical Profiling Extension, made of memory and a timer, below the real driver.
 *
 * Each tick stands for a fixed number of operations, all like the interrupted one. A program says
 * what that is: x19 holds MAGIC, plus 1 for a store, x20 the address, x21 the events, with the
 * operation's subclass from bit 32, x22 the data source and x23 the latency. The tick then clears
 * x24, for which the program waits. Anything else is a load from the stack that hits L1. The
 * physical address is the low bits of the virtual one. */
#include <asm/arch_timer.h>
#include <asm/irq_regs.h>
#include <linux/bitfield.h>
#include <linux/hrtimer.h>
#include <linux/interrupt.h>
#include <linux/irq.h>
#include <linux/perf/arm_pmu.h>
#include <linux/platform_device.h>

#include "fake_spe.h"

#define MAGIC 0x5eb5feed0000UL
#define ADDRESS_MASK GENMASK_ULL(55, 0)
#define PHYSICAL_MASK GENMASK_ULL(39, 0)
#define NON_SECURE BIT_ULL(63)
#define AT_EL1 BIT_ULL(61)

enum { TICK_NS = NSEC_PER_MSEC, OPERATIONS_PER_TICK = 1 << 17 };
enum { RECORD_ORDER = 6, RECORD_BYTES = 1 << RECORD_ORDER, TIMESTAMP_PACKET_BYTES = 9 };
enum { SUBCLASS_STORE = 1, EVENTS_OF_L1_HIT = 0x16, LATENCY_OF_L1_HIT = 5 };

enum { X_MAGIC = 19, X_ADDRESS, X_EVENTS, X_SOURCE, X_LATENCY, X_WAITING };

/* Bits 5:4 of a header give the size of its payload. */
enum header {
	HEADER_END = 0x01,
	HEADER_SOURCE = 0x43,
	HEADER_LOAD_STORE = 0x49,
	HEADER_EVENTS = 0x52,
	HEADER_CONTEXT = 0x64,
	HEADER_TIMESTAMP = 0x71,
	HEADER_TOTAL_LATENCY = 0x98,
	HEADER_ISSUE_LATENCY = 0x99,
	HEADER_TRANSLATION_LATENCY = 0x9a,
	HEADER_PC = 0xb0,
	HEADER_ADDRESS = 0xb2,
	HEADER_PHYSICAL_ADDRESS = 0xb3,
};

/* One CPU's. The registers have Arm's names. */
struct unit {
	u64 pmscr, pmsicr, pmsirr, pmsfcr, pmsevfr, pmslatfr, pmblimitr, pmbptr, pmbsr;
	struct hrtimer timer;
};

struct operation {
	u64 pc, subclass, address, events, source, latency;
	bool user;
};

static DEFINE_PER_CPU(struct unit, units);
static int irq;

static u64 *register_of(u32 name)
{
	struct unit *unit = raw_cpu_ptr(&units);

	switch (name) {
	case SYS_PMSCR_EL1:
		return &unit->pmscr;
	case SYS_PMSICR_EL1:
		return &unit->pmsicr;
	case SYS_PMSIRR_EL1:
		return &unit->pmsirr;
	case SYS_PMSFCR_EL1:
		return &unit->pmsfcr;
	case SYS_PMSEVFR_EL1:
		return &unit->pmsevfr;
	case SYS_PMSLATFR_EL1:
		return &unit->pmslatfr;
	case SYS_PMBLIMITR_EL1:
		return &unit->pmblimitr;
	case SYS_PMBPTR_EL1:
		return &unit->pmbptr;
	case SYS_PMBSR_EL1:
		return &unit->pmbsr;
	}
	panic("the fake SPE has no register %#x", name);
}

u64 fake_spe_read(u32 name)
{
	switch (name) {
	case SYS_ID_AA64DFR0_EL1:
		return SYS_FIELD_PREP_ENUM(ID_AA64DFR0_EL1, PMSVer, IMP);
	case SYS_PMBIDR_EL1:
		return FIELD_PREP(PMBIDR_EL1_ALIGN, RECORD_ORDER);
	case SYS_PMSIDR_EL1:
		return PMSIDR_EL1_FE | PMSIDR_EL1_FT | PMSIDR_EL1_FL | PMSIDR_EL1_LDS |
		       SYS_FIELD_PREP_ENUM(PMSIDR_EL1, INTERVAL, 1024) |
		       SYS_FIELD_PREP_ENUM(PMSIDR_EL1, COUNTSIZE, 12_BIT_SAT) |
		       FIELD_PREP(PMSIDR_EL1_MAXSIZE, RECORD_ORDER);
	}
	return *register_of(name);
}

void fake_spe_write(u32 name, u64 value)
{
	*register_of(name) = value;
}

static bool is_scripted(const struct pt_regs *regs)
{
	return user_mode(regs) && (regs->regs[X_MAGIC] & ~(u64)SUBCLASS_STORE) == MAGIC;
}

static struct operation operation_at(const struct pt_regs *regs)
{
	const u64 *x = regs->regs;

	if (is_scripted(regs))
		return (struct operation){ .pc = regs->pc,
					   .subclass = upper_32_bits(x[X_EVENTS]) |
						       (x[X_MAGIC] & SUBCLASS_STORE),
					   .address = x[X_ADDRESS],
					   .events = lower_32_bits(x[X_EVENTS]),
					   .source = x[X_SOURCE],
					   .latency = x[X_LATENCY],
					   .user = true };
	return (struct operation){ .pc = regs->pc,
				   .address = regs->sp,
				   .events = EVENTS_OF_L1_HIT,
				   .latency = LATENCY_OF_L1_HIT,
				   .user = user_mode(regs) };
}

static bool is_profiling(const struct unit *unit, const struct operation *operation)
{
	return unit->pmblimitr & PMBLIMITR_EL1_E && !(unit->pmbsr & PMBSR_EL1_S) &&
	       unit->pmscr & (operation->user ? PMSCR_EL1_E0SPE : PMSCR_EL1_E1SPE);
}

static bool passes_filters(const struct unit *unit, const struct operation *operation)
{
	u64 type = operation->subclass & SUBCLASS_STORE ? PMSFCR_EL1_ST : PMSFCR_EL1_LD;

	return (!(unit->pmsfcr & PMSFCR_EL1_FT) || unit->pmsfcr & type) &&
	       (!(unit->pmsfcr & PMSFCR_EL1_FE) || !(unit->pmsevfr & ~operation->events)) &&
	       (!(unit->pmsfcr & PMSFCR_EL1_FL) || operation->latency >= unit->pmslatfr);
}

static u8 *put_packet(u8 *at, enum header header, u64 payload)
{
	size_t size = 1 << (header >> 4 & 3);
	__le64 bytes = cpu_to_le64(payload);

	*at++ = header;
	memcpy(at, &bytes, size);
	return at + size;
}

/* Padding comes before the last packet, as on an Ampere Altra. */
static void write_record(u8 *record, u64 pmscr, const struct operation *operation)
{
	u8 *at = memset(record, 0, RECORD_BYTES);

	at = put_packet(at, HEADER_PC,
			(operation->pc & ADDRESS_MASK) | NON_SECURE |
				(operation->user ? 0 : AT_EL1));
	if (pmscr & PMSCR_EL1_CX)
		at = put_packet(at, HEADER_CONTEXT, read_sysreg(contextidr_el1));
	at = put_packet(at, HEADER_LOAD_STORE, operation->subclass);
	at = put_packet(at, HEADER_EVENTS, operation->events);
	at = put_packet(at, HEADER_ISSUE_LATENCY, operation->latency / 2);
	at = put_packet(at, HEADER_TOTAL_LATENCY, operation->latency);
	at = put_packet(at, HEADER_ADDRESS, operation->address & ADDRESS_MASK);
	at = put_packet(at, HEADER_TRANSLATION_LATENCY, 1);
	if (pmscr & PMSCR_EL1_PA)
		at = put_packet(at, HEADER_PHYSICAL_ADDRESS,
				(operation->address & PHYSICAL_MASK) | NON_SECURE);
	if (!(operation->subclass & SUBCLASS_STORE))
		put_packet(at, HEADER_SOURCE, operation->source);
	if (pmscr & PMSCR_EL1_TS)
		put_packet(record + RECORD_BYTES - TIMESTAMP_PACKET_BYTES, HEADER_TIMESTAMP,
			   __arch_counter_get_cntvct());
	else
		record[RECORD_BYTES - 1] = HEADER_END;
}

static void take_sample(struct unit *unit, const struct operation *operation)
{
	if (!passes_filters(unit, operation))
		return;
	write_record((u8 *)unit->pmbptr, unit->pmscr, operation);
	unit->pmbptr += RECORD_BYTES;
	if (unit->pmbptr + RECORD_BYTES > (unit->pmblimitr & PMBLIMITR_EL1_LIMIT)) {
		unit->pmbsr = PMBSR_EL1_S | PMBSR_EL1_BUF_BSC_FULL;
		generic_handle_irq(irq);
	}
}

static void execute(struct unit *unit, const struct operation *operation)
{
	for (u64 left = OPERATIONS_PER_TICK; left && is_profiling(unit, operation);) {
		u64 count = unit->pmsicr ?: unit->pmsirr & PMSIRR_EL1_INTERVAL_MASK;
		u64 step = min(left, count);

		left -= step;
		unit->pmsicr = count - step;
		if (!unit->pmsicr)
			take_sample(unit, operation);
	}
}

static enum hrtimer_restart tick(struct hrtimer *timer)
{
	struct pt_regs *regs = get_irq_regs();
	struct operation operation = operation_at(regs);

	execute(container_of(timer, struct unit, timer), &operation);
	if (is_scripted(regs))
		regs->regs[X_WAITING] = 0;
	hrtimer_forward_now(timer, TICK_NS);
	return HRTIMER_RESTART;
}

static void start_timer(void *unused)
{
	struct hrtimer *timer = &this_cpu_ptr(&units)->timer;

	hrtimer_init(timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
	timer->function = tick;
	hrtimer_start(timer, TICK_NS, HRTIMER_MODE_REL_PINNED_HARD);
}

/* The device that ACPI firmware would describe, with an interrupt that only we raise. */
static int __init add_device(void)
{
	irq = irq_alloc_desc(NUMA_NO_NODE);
	if (irq < 0 || irq_set_percpu_devid(irq))
		panic("the fake SPE has no interrupt");
	irq_set_chip_and_handler(irq, &dummy_irq_chip, handle_percpu_devid_irq);
	on_each_cpu(start_timer, NULL, true);
	return PTR_ERR_OR_ZERO(platform_device_register_simple(
		ARMV8_SPE_PDEV_NAME, PLATFORM_DEVID_NONE, &DEFINE_RES_IRQ(irq), 1));
}
late_initcall(add_device);
