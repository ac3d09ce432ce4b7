/* Writes a synthetic trace to standard output: allocations BLOCKS LIVE SAMPLES.
 *
 * One process keeps LIVE blocks, and again and again frees one at random and allocates another in
 * its place. As in a recording, a block's row follows the sample that touched it, and a row of
 * size 0 ends it. The stacks lie in the functions of a binary that does not exist. */
#include <stdio.h>

#include "base/hash.h"
#include "fmt/native/writer.h"

enum { PID = 100, SITES = 100, SLOT_BYTES = 256, CODE = 0x400000, TICK = 10, LATE = 8 };
#define HEAP_START UINT64_C(0x10000000)
#define COLUMNS (BIT(COL_IP) | BIT(COL_PID) | BIT(COL_TID) | BIT(COL_TIME) | BIT(COL_ADDR))

static void check(struct error *err)
{
	if (!err)
		return;
	fprintf(stderr, "allocations: %s\n", err->message);
	exit(1);
}

static void describe(struct native_writer *writer)
{
	SCOPED(sideband_deinit) struct sideband head = { 0 };
	head.machine =
		(struct machine){ "synthetic", "x86_64", "", "", "", "", "", .line_size = 64 };
	vec_push(&head.events,
		 (struct event){ "synthetic", "", "", .columns = COLUMNS, .period = 1 });
	vec_push(&head.mappings,
		 (struct mapping){ 0, PID, CODE, 0x10000, .flags = MAPPING_READ | MAPPING_EXEC,
				   .path = "/synthetic", .build_id = "" });
	for (uint64_t site = 1; site <= SITES; site++)
		vec_push(&head.stack_frames,
			 (struct stack_frame){ site, 0, .ip = CODE + 16 * site });
	check(native_write_sideband(writer, &head));
}

int main(int argc, char **argv)
{
	uint64_t numbers[3] = { 0 };
	for (int i = 1; argc == 4 && i < argc; i++)
		numbers[i - 1] = strtoull(argv[i], NULL, 10);
	uint64_t blocks = numbers[0], live = numbers[1], samples = numbers[2];
	if (!live || !samples || blocks < samples)
		check(error_new(ERR_USAGE, "give BLOCKS, LIVE and at most BLOCKS SAMPLES"));
	struct native_writer *writer = native_writer_create(1);
	describe(writer);

	SCOPED(sideband_deinit) struct sideband rows = { 0 };
	SCOPED(batch_deinit) struct batch batch;
	batch_init(&batch, 0, COLUMNS, NATIVE_CHUNK_ROWS);
	for (uint64_t i = 0; i < blocks; i++) {
		uint64_t random = hash_mix(hash_mix(1, i), i), time = (i + LATE) * TICK;
		uint64_t start = HEAP_START + (i < live ? i : (random >> 32) % live) * SLOT_BYTES;
		struct allocation row = { time, VALUE_UNKNOWN, PID, .start = start };
		if (i >= live)
			vec_push(&rows.allocations, row);
		row.size = 16 * (1 + random % (SLOT_BYTES / 16));
		row.stack = 1 + (random >> 8) % SITES;
		vec_push(&rows.allocations, row);
		if (i % LATE == 0 && rows.allocations.len > LATE) {
			struct allocation *earlier = vec_last(&rows.allocations) - LATE;
			*vec_last(&rows.allocations) = earlier->size ? *earlier : row;
			*earlier = earlier->size ? row : *earlier;
		}
		if (i % (blocks / samples) == 0)
			batch_push(&batch,
				   (uint64_t[COLUMN_COUNT]){
					   [COL_IP] = CODE,
					   [COL_PID] = PID,
					   [COL_TID] = PID,
					   [COL_TIME] = time + 1,
					   [COL_ADDR] = start + (random >> 16) % row.size });
		if (rows.allocations.len + 2 > NATIVE_CHUNK_ROWS || i + 1 == blocks) {
			check(native_write_sideband(writer, &rows));
			rows.allocations.len = 0;
		}
		if (batch.rows == NATIVE_CHUNK_ROWS || (batch.rows && i + 1 == blocks)) {
			check(native_write_batch(writer, &batch));
			batch_clear(&batch);
		}
	}
	check(native_write_end(writer));
	native_writer_destroy(writer);
	return 0;
}
