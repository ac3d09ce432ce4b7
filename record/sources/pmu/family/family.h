/* What differs between the kinds of hardware that sample memory accesses.
 *
 * A family recognizes its PMUs, and names the events to sample when the user names none. Those then
 * take the same way as the user's: each is encoded, and the family adjusts it to the rules of the
 * hardware. So `-e cpu/mem-loads/` gets all that the default gets. */
#pragma once

#include "record/core/sample_options.h"
#include "record/os/target.h"
#include "record/sources/event/encode.h"
#include "record/sources/perf/event_open.h"

struct planning {
	const struct sample_options *sampling;
	const struct sysfs *host;
	struct plan *plan; /* for its arena and its notes */
	const struct target *target;
	uint64_t ruled_out; /* BIT() of the provenances that --source does not allow */
};

struct family {
	const char *name;
	bool (*owns)(const struct sysfs *host, const struct sysfs_pmu *pmu);
	/* Why the PMU's samples will lack what they are taken for, or NULL. May be NULL itself. */
	const char *(*why_no_levels)(const struct sysfs *host, const struct sysfs_pmu *pmu);
	/* Appends event strings. */
	void (*choose)(const struct planning *planning, const struct sysfs_pmu *pmu,
		       str_vec *events);
	/* Sees the event with the user's rate and modes, before a default rate is set. */
	struct error *(*adjust)(const struct planning *planning, struct draft *draft);
};

extern const struct family intel_family, amd_family, arm_family, power7_family, power_family;

/* sysfs_read() for those who ask the families. On this machine it includes intel_probe_pebs(). */
struct error *family_read_host(const struct machine_options *machine, struct sysfs *host);
/* Opens the load event for a moment, to learn what sysfs does not tell. Linux sets PEBS up when the
 * first hardware event since boot is opened, and until then gives a max_precise of 0. If the event
 * is refused, PEBS is taken to be there, so that the user hears the cause of the refusal. */
void intel_probe_pebs(struct sysfs *host, event_open_fn *open_event);
/* The kernel hands cycles:p and the like to IBS, whose rules then hold. This does so beforehand. */
void amd_forward_to_ibs(const struct planning *planning, struct draft *draft);

/* NULL if the PMU is NULL, or cannot sample memory accesses. */
const struct family *family_of(const struct sysfs *host, const struct sysfs_pmu *pmu);
/* NULL if some PMU can sample memory accesses, and else why none can. */
const char *family_why_none(const struct sysfs *host);
/* Why a PMU that samples memory accesses will tell nothing about them; else NULL. */
const char *family_why_no_levels(const struct sysfs *host, const struct sysfs_pmu *pmu);

/* For the families' use. */

static inline bool family_wants(const struct planning *planning, enum access_type type)
{
	return !planning->sampling->types || planning->sampling->types & type;
}

/* Appends "PMU/TERMS/". */
void family_add(const struct planning *planning, const struct sysfs_pmu *pmu, const char *terms,
		str_vec *events);
/* For a CPU whose load and store events need the same counter. */
void family_note_turns(const struct planning *planning);
/* The host's PEBS cannot sample a guest, and some kernels leave it on there unless told not to. */
void family_keep_pebs_from_guests(struct perf_event_attr *attr);
/* Sets the term from --ldlat unless the event's text has set it, and records the threshold. */
struct error *family_set_latency(const struct planning *planning, struct draft *draft,
				 const char *term, uint64_t least, uint64_t most);
/* Makes a period one that the hardware takes as it is, and says so if that changes it. */
void family_round_period(const struct planning *planning, struct draft *draft, uint64_t least,
			 uint64_t step);
