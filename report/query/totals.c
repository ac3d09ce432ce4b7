#include "report/query/totals.h"

#define TOTAL_COLUMNS                                                                           \
	(CODE_COLUMNS | BIT(COL_TID) | BIT(COL_DATA_SRC) | BIT(COL_PERIOD) | BIT(COL_WEIGHT1) | \
	 BIT(COL_DURATION) | BIT(COL_STALL))

struct scan {
	size_t events;
	batch_fn *receive;
	void *context;
	struct batch rows;
};

static struct error *flush(struct scan *scan)
{
	struct error *err = scan->receive(scan->context, &scan->rows);
	batch_clear(&scan->rows);
	return err;
}

static struct error *scan_part(void *context, const struct sideband *part)
{
	struct scan *scan = context;
	struct batch *rows = &scan->rows;
	vec_for_each(total, &part->totals) {
		if (total->event >= scan->events)
			continue;
		if (rows->rows == SCAN_ROWS || (rows->rows && rows->event != total->event))
			TRY(flush(scan));
		rows->event = total->event;
		batch_push(rows, (uint64_t[COLUMN_COUNT]){ [COL_IP] = total->ip,
							   [COL_PID] = total->pid,
							   [COL_TID] = total->pid,
							   [COL_TIME] = total->time,
							   [COL_MODE] = MODE_USER,
							   [COL_DATA_SRC] = total->data_src,
							   [COL_PERIOD] = total->accesses,
							   [COL_WEIGHT1] = total->cost,
							   [COL_DURATION] = total->duration,
							   [COL_STALL] = total->stall });
	}
	return rows->rows ? flush(scan) : NULL;
}

struct error *totals_scan(const struct trace *trace, batch_fn *receive, void *context)
{
	struct scan scan = { trace->sideband.events.len, receive, .context = context };
	batch_init(&scan.rows, 0, TOTAL_COLUMNS, SCAN_ROWS);
	struct error *err = trace_scan_table(trace, TRACE_TOTALS, scan_part, &scan);
	batch_deinit(&scan.rows);
	return err;
}

static struct error *add_periods(void *context, const struct batch *batch)
{
	uint64_t *by_event = context;
	for (size_t i = 0; i < batch->rows; i++)
		by_event[batch->event] += batch_value(batch, COL_PERIOD, i, 1);
	return NULL;
}

struct error *totals_are_whole(struct dataset *dataset, bool *whole)
{
	*whole = true;
	vec_for_each(input, &dataset->inputs) {
		*whole &= input->trace->total_parts > 0;
		if (!*whole)
			break;
		size_t events = input->trace->sideband.events.len;
		SCOPED(free_ptr) uint64_t *sampled = xcalloc(2 * events + 1, sizeof(*sampled));
		uint64_t *counted = sampled + events;
		TRY(trace_scan(input->trace, BIT(COL_PERIOD), add_periods, sampled));
		TRY(totals_scan(input->trace, add_periods, counted));
		for (size_t i = 0; i < events; i++)
			*whole &= counted[i] >= sampled[i] ||
				  event_has(&input->trace->sideband.events.at[i], CAP_CLOCK);
	}
	return NULL;
}

static bool renames_threads(const struct dataset *dataset)
{
	vec_for_each(input, &dataset->inputs)
		vec_for_each(task, &input->trace->sideband.tasks)
			if (task->change == TASK_NAME)
				return true;
	return false;
}

bool totals_know_key(const struct dataset *dataset, const struct key *key)
{
	if (key == &keys[KEY_COMM])
		return !renames_threads(dataset);
	return !key->needs || key->needs == CODE_COLUMNS || key == &keys[KEY_PID] ||
	       key == &keys[KEY_OP];
}

bool totals_know_filter(const struct dataset *dataset, const struct filter *filter)
{
	for (size_t i = 0; filter && i < filter->conditions.len; i++)
		if (!totals_know_key(dataset, filter->conditions.at[i].key))
			return false;
	return true;
}
