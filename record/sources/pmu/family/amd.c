/* AMD Instruction-Based Sampling: the ibs_op PMU tags operations of every kind. Those that touch no
 * memory come with no address and no source, and memrep keeps them out of the levels. */
#include <inttypes.h>

#include "base/file.h"
#include "record/sources/pmu/family/family.h"

enum { LEAST_PERIOD = 144, PERIOD_STEP = 16, LEAST_LDLAT = 128, MOST_LDLAT = 2048 };
/* The core's events that IBS can stand for, and up to which precise_ip. */
enum { CORE_CYCLES = 0x76, CORE_OPERATIONS = 0xc1, IBS_PRECISE = 2 };

static bool owns(const struct sysfs *host UNUSED, const struct sysfs_pmu *pmu)
{
	return str_eq(pmu->name, "ibs_op");
}

/* Only kernels from 5.19 on have caps/, so an older one with it has newer IBS code backported. */
static const char *why_no_levels(const struct sysfs *host, const struct sysfs_pmu *pmu)
{
	bool backported = host->kernel < KERNEL_RELEASE(5, 19) && file_exists("%s/caps", pmu->dir);
	if (!host->kernel || host->kernel >= KERNEL_RELEASE(6, 1) || backported)
		return NULL;
	return "IBS gives no levels, data addresses or latencies before Linux 6.1";
}

void amd_forward_to_ibs(const struct planning *planning, struct draft *draft)
{
	struct perf_event_attr *attr = &draft->event.attr;
	bool raw = attr->type == PERF_TYPE_RAW, operations = raw && attr->config == CORE_OPERATIONS;
	bool cycles =
		raw ? attr->config == CORE_CYCLES
		    : attr->type == PERF_TYPE_HARDWARE && attr->config == PERF_COUNT_HW_CPU_CYCLES;
	if (!(cycles || operations) || !attr->precise_ip || attr->precise_ip > IBS_PRECISE)
		return;
	vec_for_each(pmu, &planning->host->pmus) {
		if (!owns(planning->host, pmu))
			continue;
		draft->pmu = pmu;
		draft->event.pmu = "ibs_op";
		draft->unit_chosen = cycles;
		attr->type = pmu->type;
		attr->config = attr->precise_ip = 0;
	}
}

static void choose(const struct planning *planning, const struct sysfs_pmu *pmu, str_vec *events)
{
	family_add(planning, pmu, sysfs_has_term(pmu, "cnt_ctl") ? "cnt_ctl=1" : "", events);
}

/* The hardware cannot tell modes apart. Newer kernels can drop samples by mode afterwards. */
static struct error *adjust_modes(struct draft *draft)
{
	struct perf_event_attr *attr = &draft->event.attr;
	if (attr->exclude_idle || attr->exclude_host || attr->exclude_guest)
		return error_new(ERR_UNSUPPORTED, "IBS takes none of the modifiers I, G and H");
	/* Also when all modes are asked for, so that a refusal can fall back to user mode. */
	if (sysfs_has_term(draft->pmu, "swfilt"))
		return sysfs_set_term(draft->pmu, "swfilt", 1, attr);
	if (attr->exclude_user || attr->exclude_kernel)
		return error_new(ERR_UNSUPPORTED,
				 "this kernel's IBS cannot sample user or kernel mode "
				 "alone (it has no swfilt term): leave out --all-user, "
				 "--all-kernel, :u and :k");
	attr->exclude_hv = 0;
	draft->event.modes_chosen = true;
	return NULL;
}

static struct error *adjust_latency(const struct planning *planning, struct draft *draft)
{
	TRY(family_set_latency(planning, draft, "ldlat", LEAST_LDLAT, MOST_LDLAT));
	uint64_t ldlat = draft->event.min_latency;
	if (!ldlat)
		return NULL;
	if (ldlat < LEAST_LDLAT || ldlat > MOST_LDLAT)
		return error_new(ERR_USAGE,
				 "ldlat=%" PRIu64 " is out of this CPU's range, %d to %d cycles",
				 ldlat, LEAST_LDLAT, MOST_LDLAT);
	draft->types = ACCESS_LOAD;
	notes_add(&planning->plan->notes, "with a latency threshold, IBS samples no stores");
	return NULL;
}

static struct error *adjust(const struct planning *planning, struct draft *draft)
{
	family_round_period(planning, draft, LEAST_PERIOD, PERIOD_STEP);
	TRY(adjust_modes(draft));
	/* Else the period counts cycles, and operations that follow a stall are favoured. */
	if (!draft->unit_chosen && sysfs_has_term(draft->pmu, "cnt_ctl"))
		TRY(sysfs_set_term(draft->pmu, "cnt_ctl", 1, &draft->event.attr));
	return sysfs_has_term(draft->pmu, "ldlat") ? adjust_latency(planning, draft) : NULL;
}

const struct family amd_family = { .name = "AMD IBS",
				   .owns = owns,
				   .why_no_levels = why_no_levels,
				   .choose = choose,
				   .adjust = adjust };
