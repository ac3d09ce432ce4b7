/* Draws a bounded number of samples of each reference.
 *
 * A sample's rank is a hash of it, and those of the lowest ranks are kept. So the choice is fair,
 * and the same however threads ran. Soon nearly all samples rank too high, and cost little. */
#pragma once

#include "report/analysis/evidence/addresses.h"
#include "report/query/sweep.h"

/* For these rows of the evidence. A row with less than `least` percent of the cost gets fewer
 * addresses, if such rows would take much memory. */
struct address_draw *address_draw_create(struct dataset *dataset, const struct result *evidence,
					 const u64_vec *rows, double least);
void address_draw_destroy(struct address_draw *draw);

/* For the caller to run, before address_draw_finish(). */
const struct sweep *address_draw_sweep(const struct address_draw *draw);
struct error *address_draw_finish(struct address_draw *draw);
/* Hands over the addresses of rows->at[index]. */
address_vec address_draw_take(struct address_draw *draw, size_t index);
