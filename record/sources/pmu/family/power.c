/* IBM POWER: the core marks one instruction at a time, and marked events sample it. From POWER8 on
 * the kernel tells the data's source. On POWER7 it does not, but the source is in the register
 * MMCRA, which is recorded for memrep to read. */

#include "record/sources/event/power7.h"
#include "record/sources/pmu/family/family.h"

enum { MARK_BIT = 8 }; /* of an event's code, from POWER8 on */

static void power7_choose(const struct planning *planning, const struct sysfs_pmu *pmu,
			  str_vec *events)
{
	family_add(planning, pmu, "PM_MRK_GRP_CMPL", events);
}

/* The kernel turns marking on by an event's code, whatever its name: by the selector in bits 7:0,
 * together with the counter in bits 19:16 or the unit in bits 15:12. */
enum { ANY_COUNTER = 0x1f, ANY_UNIT = -1, MARKED_UNIT = 0xd };
static const struct marked_range {
	uint8_t first, last; /* selectors */
	uint8_t counters;    /* BIT() of each; 0 stands for an event that names none */
	int unit;
} power7_marked[] = {
	{ 0x20, 0x2f, BIT(2) | BIT(4), ANY_UNIT }, { 0x30, 0x3b, ANY_COUNTER, ANY_UNIT },
	{ 0x3c, 0x3d, BIT(1), ANY_UNIT },	   { 0x3e, 0x3f, ANY_COUNTER & ~BIT(2), ANY_UNIT },
	{ 0x40, 0x5f, ANY_COUNTER, MARKED_UNIT },  { 0x64, 0x65, BIT(3) | BIT(4), ANY_UNIT },
	{ 0x80, 0x8f, ANY_COUNTER, MARKED_UNIT },
};

static bool power7_is_marked(const struct draft *draft)
{
	uint64_t code = draft->event.attr.config, selector = bit_field(code, 0, 8);
	for (size_t i = 0; i < ARRAY_LEN(power7_marked); i++) {
		const struct marked_range *range = &power7_marked[i];
		if (selector >= range->first && selector <= range->last &&
		    range->counters & BIT(bit_field(code, 16, 4)) &&
		    (range->unit == ANY_UNIT || range->unit == (int)bit_field(code, 12, 4)))
			return draft->event.attr.type == draft->pmu->type;
	}
	return false;
}

/* With an event that is not marked, MMCRA tells of some other instruction. */
static struct error *power7_adjust(const struct planning *planning UNUSED, struct draft *draft)
{
	struct planned_event *event = &draft->event;
	if (power7_is_marked(draft)) {
		event->power = true;
		event->attr.sample_type |= PERF_SAMPLE_REGS_INTR;
		event->attr.sample_regs_intr = BIT(POWER_REG_MMCRA);
		event->optional_fields |= PERF_SAMPLE_REGS_INTR;
	}
	return NULL;
}

const struct family power7_family = { .name = "POWER7 marked events",
				      .owns = power7_is_pmu,
				      .choose = power7_choose,
				      .adjust = power7_adjust };

/* All are built on PM_MRK_INST_CMPL, whose code is 0x401e0. */
static bool owns(const struct sysfs *host UNUSED, const struct sysfs_pmu *pmu)
{
	const char *event = sysfs_lookup(&pmu->aliases, "mem-loads")
				    ?: sysfs_lookup(&pmu->aliases, "mem_access");
	return str_eq(pmu->name, "cpu") && event && strcasestr(event, "401e0");
}

static void choose(const struct planning *planning, const struct sysfs_pmu *pmu, str_vec *events)
{
	if (!sysfs_lookup(&pmu->aliases, "mem-loads")) {
		family_add(planning, pmu, "mem_access", events);
		return;
	}
	bool loads = family_wants(planning, ACCESS_LOAD),
	     stores = family_wants(planning, ACCESS_STORE);
	if (loads)
		family_add(planning, pmu, "mem-loads", events);
	if (stores && !sysfs_lookup(&pmu->aliases, "mem-stores")) {
		notes_add(&planning->plan->notes,
			  "cpu has no store event: only loads can be sampled");
	} else if (stores) {
		family_add(planning, pmu, "mem-stores", events);
		family_note_turns(planning);
	}
}

/* The source and the latency are those of the marked instruction. Where there is none, the kernel
 * drops any sample that asks for its source. */
static void leave_out_source(const struct planning *planning, struct planned_event *event)
{
	event->attr.sample_type &= ~(PERF_SAMPLE_DATA_SRC | SAMPLE_WEIGHT_STRUCT);
	event->optional_fields &= event->attr.sample_type;
	notes_add(&planning->plan->notes,
		  "%s is not a marked event, so its samples have no level and no latency",
		  event->name);
}

static struct error *adjust(const struct planning *planning, struct draft *draft)
{
	const struct perf_event_attr *attr = &draft->event.attr;
	if (attr->type != draft->pmu->type || !(attr->config & BIT(MARK_BIT)))
		leave_out_source(planning, &draft->event);
	if (encode_is_alias(draft->pmu, "mem-loads", &draft->event.attr))
		draft->types = ACCESS_LOAD;
	else if (encode_is_alias(draft->pmu, "mem-stores", &draft->event.attr))
		draft->types = ACCESS_STORE;
	return NULL;
}

const struct family power_family = {
	.name = "POWER marked events", .owns = owns, .choose = choose, .adjust = adjust
};
