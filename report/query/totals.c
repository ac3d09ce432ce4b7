#include "report/query/totals.h"

#define TOTAL_COLUMNS \
	(CODE_COLUMNS | BIT(COL_TID) | BIT(COL_DATA_SRC) | BIT(COL_PERIOD) | BIT(COL_WEIGHT1))

/* By event. */
struct accesses {
	uint64_t *sampled, *counted;
	size_t events;
};

static struct error *add_periods(void *context, const struct batch *batch)
{
	struct accesses *accesses = context;
	for (size_t i = 0; i < batch->rows; i++)
		accesses->sampled[batch->event] += batch_value(batch, COL_PERIOD, i, 1);
	return NULL;
}

static struct error *add_totals(void *context, const struct sideband *part)
{
	struct accesses *accesses = context;
	vec_for_each(total, &part->totals)
		if (total->event < accesses->events)
			accesses->counted[total->event] += total->accesses;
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
		SCOPED(free_ptr) uint64_t *sums = xcalloc(2 * events + 1, sizeof(*sums));
		struct accesses accesses = { sums, sums + events, events };
		TRY(trace_scan(input->trace, BIT(COL_PERIOD), add_periods, &accesses));
		TRY(trace_scan_table(input->trace, TRACE_TOTALS, add_totals, &accesses));
		for (size_t i = 0; i < events; i++)
			*whole &= accesses.counted[i] >= accesses.sampled[i];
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

struct pass {
	const struct sweep *sweep;
	const struct input *input;
	struct slice slice;
	struct batch rows, kept;
};

static struct error *visit_rows(struct pass *pass)
{
	const struct filter *filter = pass->sweep->unfiltered ? NULL : pass->slice.dataset->filter;
	slice_move(&pass->slice, pass->input, &pass->rows);
	if (filter) {
		filter_apply(filter, &pass->slice, &pass->kept);
		slice_move(&pass->slice, pass->input, &pass->kept);
	}
	struct error *err =
		pass->slice.rows ? pass->sweep->visit(pass->sweep->context, 0, &pass->slice) : NULL;
	batch_clear(&pass->rows);
	return err;
}

static struct error *visit_part(void *context, const struct sideband *part)
{
	struct pass *pass = context;
	struct batch *rows = &pass->rows;
	vec_for_each(total, &part->totals) {
		if (total->event >= pass->input->trace->sideband.events.len)
			continue;
		if (rows->rows == SCAN_ROWS || (rows->rows && rows->event != total->event))
			TRY(visit_rows(pass));
		rows->event = total->event;
		batch_push(rows, (uint64_t[COLUMN_COUNT]){ [COL_IP] = total->ip,
							   [COL_PID] = total->pid,
							   [COL_TID] = total->pid,
							   [COL_TIME] = total->time,
							   [COL_MODE] = MODE_USER,
							   [COL_DATA_SRC] = total->data_src,
							   [COL_PERIOD] = total->accesses,
							   [COL_WEIGHT1] = total->cost });
	}
	return rows->rows ? visit_rows(pass) : NULL;
}

struct error *totals_sweep(struct dataset *dataset, const struct sweep *sweep)
{
	struct pass pass = { .sweep = sweep };
	slice_init(&pass.slice, dataset);
	batch_init(&pass.rows, 0, TOTAL_COLUMNS, SCAN_ROWS);
	struct error *err = NULL;
	for (size_t i = 0; !err && i < dataset->inputs.len; i++) {
		pass.input = &dataset->inputs.at[i];
		err = trace_scan_table(pass.input->trace, TRACE_TOTALS, visit_part, &pass);
	}
	batch_deinit(&pass.kept);
	batch_deinit(&pass.rows);
	slice_deinit(&pass.slice);
	return err;
}
