/* Made-up traces with more contended lines, and more accesses to them, than are kept at once. */
#include <linux/perf_event.h>
#include <sys/mman.h>

#include "fmt/native/writer.h"
#include "report/analysis/sharing.h"
#include "tests/unit/unit.h"

#define COLUMNS (BIT(COL_IP) | BIT(COL_PID) | BIT(COL_TID) | BIT(COL_ADDR) | BIT(COL_DATA_SRC))
#define HITM                                                                 \
	(PERF_MEM_S(OP, LOAD) | PERF_MEM_S(LVL, HIT) | PERF_MEM_S(LVL, L3) | \
	 PERF_MEM_S(SNOOP, HITM))

enum { LINE = 64, HOT_LINES = 20, HOT_SAMPLES = 100 };

struct rig {
	struct notes notes;
	struct dataset *dataset;
	struct sharing sharing;
	uint64_t samples;
};

static void rig_deinit(struct rig *rig)
{
	sharing_deinit(&rig->sharing);
	dataset_close(rig->dataset);
	notes_deinit(&rig->notes);
}

/* Each sample has a thread of its own. The last lines are the hot ones, and the later the hotter.
 */
static void examine(struct rig *rig, uint64_t lines, uint64_t samples_each)
{
	SCOPED(close_fd) int fd = memfd_create("test", 0);
	struct native_writer *writer = native_writer_create(fd);
	SCOPED(sideband_deinit) struct sideband sideband = { .machine.arch = "x86_64" };
	vec_push(&sideband.events,
		 (struct event){ "made-up", .provenance = FROM_HARDWARE, COLUMNS });
	assert_ok(native_write_sideband(writer, &sideband));
	SCOPED(batch_deinit) struct batch batch;
	batch_init(&batch, 0, COLUMNS, NATIVE_CHUNK_ROWS);
	for (uint64_t line = 1; line <= lines; line++) {
		uint64_t count =
			lines - line < HOT_LINES ? HOT_SAMPLES - (lines - line) : samples_each;
		for (uint64_t tid = 1; tid <= count; tid++, rig->samples++) {
			if (batch.rows == batch.capacity) {
				assert_ok(native_write_batch(writer, &batch));
				batch_clear(&batch);
			}
			batch_push(&batch, (uint64_t[COLUMN_COUNT]){ [COL_IP] = 1,
								     [COL_PID] = 1,
								     [COL_TID] = tid,
								     [COL_ADDR] = line * LINE,
								     [COL_DATA_SRC] = HITM });
		}
	}
	assert_ok(native_write_batch(writer, &batch));
	assert_ok(native_write_end(writer));
	native_writer_destroy(writer);

	SCOPED(free_ptr) char *path = xasprintf("/proc/self/fd/%d", fd);
	assert_ok(dataset_open(&(str_vec){ (const char *[]){ path }, .len = 1 },
			       &(struct dataset_options){ .jobs = 3 }, &rig->notes, &rig->dataset));
	struct query query = sharing_query(rig->dataset, &rig->sharing);
	struct result *totals;
	assert_ok(aggregate(rig->dataset, &query, &totals));
	assert_ok(sharing_find(rig->dataset, totals, &rig->sharing));

	assert_int_equal(rig->sharing.line_count, lines);
	assert_int_equal(rig->sharing.contended.samples, rig->samples);
	assert_between(rig->sharing.lines.len, HOT_LINES, lines - 1);
	for (size_t i = 0; i < HOT_LINES; i++) {
		assert_int_equal(rig->sharing.lines.at[i].address, (lines - i) * LINE);
		assert_int_equal(rig->sharing.lines.at[i].contended.samples, HOT_SAMPLES - i);
	}
}

static uint64_t unexamined_samples(const struct rig *rig)
{
	uint64_t samples = rig->samples;
	vec_for_each(line, &rig->sharing.lines)
		samples -= line->contended.samples;
	return samples;
}

TEST(more_lines_than_can_be_summed_at_once_are_counted_exactly)
{
	SCOPED(rig_deinit) struct rig rig = { 0 };
	examine(&rig, 1100000, 1);
	assert_int_equal(rig.sharing.scattered.samples, unexamined_samples(&rig));
	assert_int_equal(rig.sharing.gaps.list.len, 0);
}

TEST(lines_whose_accesses_do_not_fit_are_a_gap)
{
	SCOPED(rig_deinit) struct rig rig = { 0 };
	examine(&rig, 42000, 8);
	for (size_t i = HOT_LINES; i < rig.sharing.lines.len; i++)
		assert_int_equal(rig.sharing.lines.at[i].contended.samples, 8);
	assert_int_equal(rig.sharing.scattered.samples, 0);
	assert_int_equal(rig.sharing.gaps.list.len, 1);
	assert_float_equal(rig.sharing.gaps.list.at->share,
			   100.0 * (double)unexamined_samples(&rig) / (double)rig.samples, 0.001);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(more_lines_than_can_be_summed_at_once_are_counted_exactly),
		cmocka_unit_test(lines_whose_accesses_do_not_fit_are_a_gap),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
