#include <inttypes.h>

#include "report/key/key.h"

enum { NANOSECONDS = 1000000000 };

void fill_time(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	for (size_t i = 0; i < slice->rows; i++) {
		uint64_t time = batch_value(slice->batch, COL_TIME, i, VALUE_UNKNOWN);
		out.at[i * out.stride] =
			time == VALUE_UNKNOWN ? time : time - time % slice->dataset->time_quantum;
	}
}

void fill_elapsed(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	const uint64_t *times = slice_is_rerun(slice) ? NULL : slice->batch->col[COL_TIME];
	for (size_t i = 0; i < slice->rows; i++) {
		uint64_t time = times ? times[i] - slice->input->start : 0;
		out.at[i * out.stride] = !times || times[i] == VALUE_UNKNOWN
						 ? VALUE_UNKNOWN
						 : time - time % slice->dataset->time_quantum;
	}
}

void put_seconds(uint64_t time, unsigned decimals, struct buffer *out)
{
	buffer_printf(out, "%" PRIu64 ".%09" PRIu64, time / NANOSECONDS, time % NANOSECONDS);
	out->len -= 9 - decimals;
}

void label_time(const struct key *key, struct dataset *dataset, const uint64_t *value,
		struct buffer *out)
{
	uint64_t step = dataset->time_quantum;
	put_seconds(*value,
		    step % 1000				       ? 9
		    : step % 1000000 || key->fill == fill_time ? 6
							       : 3,
		    out);
	buffer_puts(out, key == &time_for_people ? "s" : "");
}

const struct key time_for_people = {
	"time", NULL, "Time", .needs = BIT(COL_TIME), .fill = fill_elapsed, .label = label_time
};
