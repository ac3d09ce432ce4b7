/* Parameters: what a formula calls #NAME and only the user knows, such as a board's DDR clock.
 * They come from board files and --param, written as people write them. What could be read in two
 * ways is an error. */
#pragma once

#include "decode/event/catalog.h"

/* Fills the catalogue's parameters. Each name is there once, with the value given last. */
struct error *board_read_parameters(const struct pmu_catalog_options *options, struct notes *notes,
				    struct pmu_catalog *catalog);
