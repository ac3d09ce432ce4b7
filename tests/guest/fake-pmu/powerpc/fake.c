// SPDX-License-Identifier: GPL-2.0-only
/* The PMU registers of POWER7, POWER9 and POWER10, as memory. QEMU's PVR picks the driver. A timer
 * on each CPU advances the counters. When one overflows, it fills the sampling registers from what
 * tests/guest/inject.c holds in its own, and calls the driver's interrupt handler. */

#include <linux/cpuhotplug.h>
#include <linux/hrtimer.h>
#include <linux/percpu.h>

#include <asm/interrupt.h>
#include <asm/irq_regs.h>
#include <asm/pmc.h>

#include "isa207-common.h"

#include "fake.h"

enum { SPRS = 1024, COUNTERS = 6, PMC_INSTRUCTIONS = 5, PMC_CYCLES = 6, PMC_MARKED = 4 };
enum { TICK_NS = NSEC_PER_MSEC, CYCLES = 1000000, INSTRUCTIONS = 2000000, OTHERS = 10000 };
#define PMC_OVERFLOW BIT(31)

/* The low byte of an event's code. */
enum {
	SELECT_NOTHING = 0x00,
	SELECT_INST_CMPL = 0x02,
	SELECT_CYC = 0x1e,
	SELECT_MRK_GRP_CMPL = 0x30,
	SELECT_MRK_INST_CMPL = 0xe0,
	SELECT_MASK = 0xff,
};

/* Which instructions may be marked, in MMCRA, and what the marked one was, in SIER. */
enum { ELIGIBLE_LOADS = 5, ELIGIBLE_STORES = 7 };
enum type { TYPE_LOAD = 1, TYPE_STORE = 2, TYPE_OTHER = 3 };

/* The general registers of inject.c. The last three hold raw bits of their namesakes. */
enum { GPR_MAGIC = 14, GPR_SIAR, GPR_SDAR, GPR_SIER, GPR_MMCRA, GPR_SIER2 };
#define MAGIC_LOAD 0x5eb5feed0000UL
#define MAGIC_STORE (MAGIC_LOAD + 1)

struct fake_cpu {
	unsigned long spr[SPRS];
	struct hrtimer timer;
};

static DEFINE_PER_CPU(struct fake_cpu, fake_cpus);

unsigned long fake_mfspr(unsigned int number)
{
	return raw_cpu_ptr(&fake_cpus)->spr[number];
}

void fake_mtspr(unsigned int number, unsigned long value)
{
	raw_cpu_ptr(&fake_cpus)->spr[number] = value;
}

static bool is_power7(void)
{
	return !cpu_has_feature(CPU_FTR_ARCH_207S);
}

static enum type instruction_type(struct pt_regs *regs)
{
	if (user_mode(regs) && regs->gpr[GPR_MAGIC] == MAGIC_LOAD)
		return TYPE_LOAD;
	if (user_mode(regs) && regs->gpr[GPR_MAGIC] == MAGIC_STORE)
		return TYPE_STORE;
	return TYPE_OTHER;
}

static bool is_marked(struct pt_regs *regs)
{
	unsigned long mmcra = mfspr(SPRN_MMCRA);

	if (!(mmcra & MMCRA_SAMPLE_ENABLE))
		return false;
	switch (mmcra >> MMCRA_SAMP_ELIG_SHIFT & MMCRA_SAMP_ELIG_MASK) {
	case ELIGIBLE_LOADS:
		return instruction_type(regs) == TYPE_LOAD;
	case ELIGIBLE_STORES:
		return instruction_type(regs) == TYPE_STORE;
	default:
		return true;
	}
}

static bool is_frozen(int pmc, struct pt_regs *regs)
{
	unsigned long all = MMCR0_FC | (user_mode(regs) ? MMCR0_FCP : MMCR0_FCS);
	unsigned long own = user_mode(regs) ? MMCR2_FCP(pmc) : MMCR2_FCS(pmc);

	if (pmc >= PMC_INSTRUCTIONS)
		all |= MMCR0_FC56;
	return mfspr(SPRN_MMCR0) & all || mfspr(SPRN_MMCR2) & own;
}

static unsigned int events_in_tick(int pmc, struct pt_regs *regs)
{
	unsigned int marked = is_power7() ? SELECT_MRK_GRP_CMPL : SELECT_MRK_INST_CMPL, select;

	if (pmc >= PMC_INSTRUCTIONS)
		return pmc == PMC_CYCLES ? CYCLES : INSTRUCTIONS;
	select = mfspr(SPRN_MMCR1) >> MMCR1_PMCSEL_SHIFT(pmc) & SELECT_MASK;
	if (pmc == PMC_MARKED && select == marked)
		return is_marked(regs) ? OTHERS : 0;
	switch (select) {
	case SELECT_NOTHING:
		return 0;
	case SELECT_CYC:
		return CYCLES;
	case SELECT_INST_CMPL:
		return INSTRUCTIONS;
	default:
		return OTHERS;
	}
}

/* POWER7 has no SIER: it tells the privilege level, and whether SDAR is valid, in MMCRA. */
static void describe_instruction(struct pt_regs *regs)
{
	enum type type = instruction_type(regs);
	bool marked = is_marked(regs), access = marked && type != TYPE_OTHER;
	unsigned long sier = 0, mmcra = mfspr(SPRN_MMCRA);

	if (user_mode(regs)) {
		sier |= SIER_SIPR;
		mmcra |= is_power7() ? POWER6_MMCRA_SIPR : 0;
	}
	if (marked)
		sier |= SIER_SIAR_VALID | type << ISA207_SIER_TYPE_SHIFT;
	if (access) {
		sier |= SIER_SDAR_VALID | regs->gpr[GPR_SIER];
		mmcra |= (is_power7() ? POWER6_MMCRA_SDSYNC : 0) | regs->gpr[GPR_MMCRA];
	}
	mtspr(SPRN_SIAR, access ? regs->gpr[GPR_SIAR] : regs->nip);
	mtspr(SPRN_SDAR, access ? regs->gpr[GPR_SDAR] : 0);
	mtspr(SPRN_SIER2, access ? regs->gpr[GPR_SIER2] : 0);
	mtspr(SPRN_SIER, sier);
	mtspr(SPRN_MMCRA, mmcra);
}

/* The driver trusts SIAR only under the PMU's trap number, and it writes to the registers. */
static void interrupt(struct pt_regs *regs)
{
	struct pt_regs copy = *regs;
	unsigned long mmcra = mfspr(SPRN_MMCRA);

	describe_instruction(regs);
	set_trap(&copy, INTERRUPT_PERFMON);
	perf_irq(&copy);
	mtspr(SPRN_MMCRA, mmcra);
}

/* A counter stops where it overflows, as MMCR0[FCECE] has it: one sample a tick at most. */
static bool advance(int pmc, struct pt_regs *regs)
{
	unsigned int number = SPRN_PMC1 + pmc - 1;

	if (is_frozen(pmc, regs))
		return false;
	mtspr(number, min(mfspr(number) + events_in_tick(pmc, regs), PMC_OVERFLOW));
	return mfspr(number) == PMC_OVERFLOW;
}

static enum hrtimer_restart tick(struct hrtimer *timer)
{
	struct pt_regs *regs = get_irq_regs();
	bool overflow = false;

	hrtimer_forward_now(timer, TICK_NS);
	if (!regs)
		return HRTIMER_RESTART;
	for (int pmc = 1; pmc <= COUNTERS; pmc++)
		overflow |= advance(pmc, regs);
	if (overflow && mfspr(SPRN_MMCR0) & MMCR0_PMXE)
		interrupt(regs);
	/* Ends the program's loop, which so lasts one tick. */
	if (instruction_type(regs) != TYPE_OTHER)
		regs->ctr = 1;
	return HRTIMER_RESTART;
}

static int start_timer(unsigned int cpu)
{
	struct fake_cpu *fake = per_cpu_ptr(&fake_cpus, cpu);

	fake->spr[SPRN_MMCR0] |= MMCR0_FC;
	hrtimer_init(&fake->timer, CLOCK_MONOTONIC, HRTIMER_MODE_REL_PINNED_HARD);
	fake->timer.function = tick;
	hrtimer_start(&fake->timer, TICK_NS, HRTIMER_MODE_REL_PINNED_HARD);
	return 0;
}

static int stop_timer(unsigned int cpu)
{
	hrtimer_cancel(&per_cpu_ptr(&fake_cpus, cpu)->timer);
	return 0;
}

static int __init fake_init(void)
{
	int state = cpuhp_setup_state(CPUHP_AP_ONLINE_DYN, "fake-pmu", start_timer, stop_timer);

	return min(state, 0);
}
late_initcall(fake_init);
