#include "fmt/perf_data/scanner.h"

#include <inttypes.h>

#include "base/human.h"
#include "fmt/perf_abi/abi.h"
#include "fmt/perf_data/file_view.h"

/* One event's samples that have not been handed over. Those of a fixed size are only listed, and
 * then gathered together. */
struct pending {
	struct batch batch;
	size_t fixed_size, listed;
	uint32_t offsets[SCAN_ROWS];
};

struct perf_scanner {
	const struct trace *trace;
	const struct perf_reader *reader;
	struct file_view bytes;
	struct pending **pending; /* by event; each is made when first needed */

	/* The block in hand. */
	struct cursor block;
	struct leader_scan counters;
	uint64_t columns;
	batch_fn *receive;
	void *context;
	bool lacks_chains; /* a deferred one was not found */
};

void *perf_scanner_create(const struct trace *trace)
{
	struct perf_scanner *scanner = xcalloc(1, sizeof(*scanner));
	scanner->trace = trace;
	scanner->reader = trace->reader;
	scanner->bytes.maps = scanner->reader->decoder.copies_stacks;
	leader_scan_init(&scanner->counters);
	scanner->pending = xcalloc(scanner->reader->decoder.layouts.len, sizeof(*scanner->pending));
	return scanner;
}

static void drop_pending(struct perf_scanner *scanner)
{
	for (size_t i = 0; i < scanner->reader->decoder.layouts.len; i++) {
		if (scanner->pending[i])
			batch_deinit(&scanner->pending[i]->batch);
		free(scanner->pending[i]);
		scanner->pending[i] = NULL;
	}
}

void perf_scanner_destroy(void *scratch)
{
	struct perf_scanner *scanner = scratch;
	drop_pending(scanner);
	free(scanner->pending);
	leader_scan_deinit(&scanner->counters);
	file_view_deinit(&scanner->bytes);
	free(scanner);
}

/* For an event whose samples come from the records of `leader`, which is usually the same. */
static struct pending *pending_create(struct perf_scanner *scanner, size_t event, size_t leader)
{
	const struct perf_layout *layout = &scanner->reader->decoder.layouts.at[leader];
	uint64_t registers = layout->sample_type & PERF_SAMPLE_REGS_USER ? BIT(COL_REGISTERS) : 0;
	uint64_t columns = event == leader ? perf_layout_columns(layout)
					   : scanner->trace->sideband.events.at[event].columns;
	struct pending *pending = scanner->pending[event] = xcalloc(1, sizeof(*pending));
	batch_init(&pending->batch, event, scanner->columns & (columns | registers), SCAN_ROWS);
	pending->fixed_size = perf_fixed_sample_size(layout);
	return pending;
}

static struct error *hand_over(struct perf_scanner *scanner, struct pending *pending)
{
	struct batch *batch = &pending->batch;
	if (pending->listed)
		perf_gather_samples(&scanner->reader->decoder.layouts.at[batch->event],
				    &scanner->block, pending->offsets, pending->listed, batch);
	struct error *err = batch->rows ? scanner->receive(scanner->context, batch) : NULL;
	batch_clear(batch);
	pending->listed = 0;
	return err;
}

static void list_repeats(struct pending *pending, struct cursor *in,
			 const struct perf_record *record)
{
	size_t size = record->body.size + PERF_HEADER_BYTES, pos = in->pos;
	size_t repeats = perf_record_repeats(in, record, SCAN_ROWS - pending->listed);
	uint32_t *offsets = pending->offsets + pending->listed;
	for (size_t i = 0; i < repeats; i++)
		offsets[i] = pos + i * size;
	pending->listed += repeats;
	in->pos += repeats * size;
}

/* The record is one of `event`'s. */
static bool decode_sample(struct perf_scanner *scanner, size_t event,
			  const struct perf_record *record, struct batch *batch)
{
	if (!perf_decode_sample(&scanner->reader->decoder.layouts.at[event], record, batch))
		return false;
	scanner->lacks_chains |= !deferred_join(&scanner->reader->deferred, batch);
	return true;
}

/* Makes the record a sample of each event whose counter it found grown. */
static struct error *take_deltas(struct perf_scanner *scanner, size_t leader,
				 const struct perf_record *record, uint64_t *malformed)
{
	vec_for_each(delta, &scanner->counters.deltas) {
		struct pending *pending = scanner->pending[delta->event]
						  ?: pending_create(scanner, delta->event, leader);
		struct batch *batch = &pending->batch;
		if (!decode_sample(scanner, leader, record, batch)) {
			++*malformed;
			break;
		}
		if (batch->col[COL_PERIOD])
			batch->col[COL_PERIOD][batch->rows - 1] = delta->period;
		if (batch->rows == SCAN_ROWS)
			TRY(hand_over(scanner, pending));
	}
	return NULL;
}

static struct error *take_samples(struct perf_scanner *scanner, uint64_t *malformed)
{
	const struct perf_decoder *decoder = &scanner->reader->decoder;
	struct cursor in = scanner->block;
	struct perf_record record;
	for (size_t offset = 0; perf_record_next(&in, &record); offset = in.pos) {
		if (record.type != PERF_RECORD_SAMPLE)
			continue;
		size_t event = 0;
		if (decoder->layouts.len != 1 && !perf_record_event(decoder, &record, &event)) {
			++*malformed;
			continue;
		}
		if (decoder->reads_counters &&
		    leader_scan_sample(&scanner->counters, &scanner->reader->sampling, decoder,
				       event, &record)) {
			TRY(take_deltas(scanner, event, &record, malformed));
			continue;
		}
		struct pending *pending =
			scanner->pending[event] ?: pending_create(scanner, event, event);
		if (!pending->fixed_size)
			*malformed += !decode_sample(scanner, event, &record, &pending->batch);
		else if (record.body.size >= pending->fixed_size)
			pending->offsets[pending->listed++] = offset;
		else
			++*malformed;
		if (pending->listed && decoder->layouts.len == 1 &&
		    record.body.size >= pending->fixed_size)
			list_repeats(pending, &in, &record);
		if (pending->listed + pending->batch.rows == SCAN_ROWS)
			TRY(hand_over(scanner, pending));
	}
	scanner->block.pos = in.pos;
	for (size_t event = 0; event < decoder->layouts.len; event++)
		if (scanner->pending[event])
			TRY(hand_over(scanner, scanner->pending[event]));
	return NULL;
}

struct error *perf_scan_block(const struct trace *trace, void *scratch, size_t index,
			      uint64_t columns, const u64_vec *changes UNUSED, batch_fn *receive,
			      void *context)
{
	const struct perf_reader *reader = trace->reader;
	if (index >= reader->blocks.len)
		return auxtrace_scan(trace, &reader->aux.blocks.at[index - reader->blocks.len],
				     columns, receive, context);
	struct perf_scanner *scanner = scratch;
	const struct perf_block *block = &reader->blocks.at[index];
	leader_scan_start(&scanner->counters, index);
	if (scanner->columns != columns)
		drop_pending(scanner);
	scanner->columns = columns;
	scanner->receive = receive;
	scanner->context = context;
	scanner->lacks_chains = false;
	TRY(file_view_move(&scanner->bytes, block->fd, block->offset, block->size));
	scanner->block = cursor_make(scanner->bytes.data, scanner->bytes.len, reader->big_endian);

	uint64_t malformed = 0;
	TRY(take_samples(scanner, &malformed));
	if (scanner->block.pos != block->size)
		return error_new(ERR_FORMAT, "%s changed while it was being read", trace->path);
	if (scanner->lacks_chains)
		notes_add(
			trace->notes,
			"%s: some samples have no callers in user code, as the records with their "
			"deferred call chains are missing",
			trace->path);
	if (malformed)
		notes_add_loss(
			trace->notes,
			"%s is damaged after byte %" PRIu64 ": %s malformed sample%s left out",
			trace->path, block->offset, human_count(malformed).text, plural(malformed));
	return NULL;
}
