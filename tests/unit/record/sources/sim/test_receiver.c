/* The tool's packets, received into a sink that only collects. */
#include "record/sources/sim/receiver.h"
#include "tests/unit/unit.h"

struct sink {
	struct sideband sideband;
	struct batch batch;
};

struct sideband *sink_sideband(struct sink *sink)
{
	return &sink->sideband;
}

struct batch *sink_batch(struct sink *sink, size_t event UNUSED)
{
	return &sink->batch;
}

void sink_discard(struct sink *sink)
{
	batch_clear(&sink->batch);
}

static uint16_t epoch;

static void put(struct buffer *packet, enum wire_kind kind, const void *body, size_t size)
{
	struct wire_header header = {
		.kind = kind, .body_size = size, .epoch = epoch, .pid = 7, .tid = 8
	};
	if (!packet->len)
		buffer_put(packet, &(uint64_t){ WIRE_MAGIC }, sizeof(uint64_t));
	buffer_put(packet, &header, sizeof(header));
	buffer_put(packet, body, size);
}

TEST(test_unsampled_accesses_join_a_neighbouring_period)
{
	struct wire_sample sample = { .op = SIM_LOAD, .period = 100 };
	struct wire_unsampled rest = { .op = SIM_LOAD, .count = 5 };
	SCOPED(buffer_deinit) struct buffer packet = { 0 };
	put(&packet, WIRE_UNSAMPLED, &rest, sizeof(rest));
	for (int i = 0; i < 3; i++)
		put(&packet, WIRE_SAMPLE, &sample, sizeof(sample));
	put(&packet, WIRE_UNSAMPLED, &rest, sizeof(rest));
	put(&packet, WIRE_END, NULL, 0);

	SCOPED(sim_receiver_deinit)
	struct sim_receiver receiver = { .streams[SIM_LOAD].wanted = true, .command = 7 };
	struct sink sink = { 0 };
	batch_init(&sink.batch, 0, SIM_COLUMNS, 8);
	assert_ok(sim_receiver_take(&receiver, packet.data, packet.len, &sink));
	sim_receiver_flush(&receiver, &sink);
	static const uint64_t periods[] = { 105, 100, 105 };
	assert_int_equal(sink.batch.rows, ARRAY_LEN(periods));
	assert_memory_equal(sink.batch.col[COL_PERIOD], periods, sizeof(periods));
	assert_true(receiver.command_ended);
	batch_deinit(&sink.batch);
	sideband_deinit(&sink.sideband);
}

TEST(test_a_discard_also_drops_what_slower_processes_send_later)
{
	static const uint16_t epochs[] = { 0, 0, 1, 0, 1 };
	SCOPED(buffer_deinit) struct buffer packet = { 0 };
	for (size_t i = 0; i < ARRAY_LEN(epochs); i++) {
		epoch = epochs[i];
		put(&packet, WIRE_SAMPLE, &(struct wire_sample){ .period = i },
		    sizeof(struct wire_sample));
	}
	epoch = 0;

	SCOPED(sim_receiver_deinit)
	struct sim_receiver receiver = { .streams[SIM_LOAD].wanted = true, .command = 7 };
	struct sink sink = { 0 };
	batch_init(&sink.batch, 0, SIM_COLUMNS, 8);
	assert_ok(sim_receiver_take(&receiver, packet.data, packet.len, &sink));
	sim_receiver_flush(&receiver, &sink);
	static const uint64_t periods[] = { 2, 4 };
	assert_int_equal(sink.batch.rows, ARRAY_LEN(periods));
	assert_memory_equal(sink.batch.col[COL_PERIOD], periods, sizeof(periods));
	batch_deinit(&sink.batch);
	sideband_deinit(&sink.sideband);
}

TEST(test_text_is_the_log_and_a_cut_record_is_an_error)
{
	SCOPED(sim_receiver_deinit) struct sim_receiver receiver = { 0 };
	assert_ok(sim_receiver_take(&receiver, "==7== \n", 7, NULL));
	assert_string_equal(buffer_str(&receiver.log), "==7== \n");

	SCOPED(buffer_deinit) struct buffer packet = { 0 };
	put(&packet, WIRE_MAPPING, &(struct wire_mapping){ 0 }, sizeof(struct wire_mapping));
	for (size_t size = sizeof(uint64_t) + 1; size < packet.len; size++)
		assert_fails(sim_receiver_take(&receiver, packet.data, size, NULL), "damaged");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(test_unsampled_accesses_join_a_neighbouring_period),
		cmocka_unit_test(test_a_discard_also_drops_what_slower_processes_send_later),
		cmocka_unit_test(test_text_is_the_log_and_a_cut_record_is_an_error),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
