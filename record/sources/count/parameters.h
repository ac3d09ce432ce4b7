/* What formulas ask about the machine with #NAME. What cannot be found out is left out. */
#pragma once

#include "record/os/target.h"
#include "record/sources/event/sysfs.h"

/* Adds the machine's parameters, those of the catalogue in their place or after them, and the PMUs'
 * identifiers. The strings are borrowed. */
void parameters_gather(const struct target *target, const struct sysfs *host,
		       const struct pmu_catalog *catalog, struct counts *facts);
