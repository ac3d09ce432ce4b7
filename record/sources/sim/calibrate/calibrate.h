/* --calibrate: times small loops on this machine, and finds the settings with which the model takes
 * as long for them. A VM's sysfs describes a host that it shares with others, and no sysfs has the
 * costs. */
#pragma once

#include <stdio.h>

#include "record/sources/sim/geometry.h"

/* Starts from `geometry`, and takes a few seconds. Tells `log`, if there is one, what it finds as
 * it goes, and which settings it cannot measure. Those stay as they were. */
struct error *calibrate(struct sim_geometry *geometry, FILE *log);
