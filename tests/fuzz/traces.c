/* The targets for binary input. */
#include "fmt/native/stream.h"
#include "fmt/spe/sample.h"
#include "report/live/picture.h"
#include "report/live/window.h"
#include "tests/fuzz/fuzz.h"

/* A native chunk is summed by its codes for the first few, and read row by row for the others. */
static const char *const reports[] = {
	"report -s mem,sym",
	"report -s comm,pid,tid,cpu,node,socket,dso --format json",
	"report",
	"report -s object,alloc,var,region",
	"report -s time,op,snoop,tlb,locked,blocked,hops,local_weight,ins_lat --format csv",
	"report -s addr,dcacheline,page,phys_daddr,data_page_size,stride,access_size -F period",
	"report -s symoff,srcline,symline,caller,type,field,symbol_daddr,dso_daddr -H",
	"report -s sym -g --time 10%-90%",
	"report -D",
	"c2c",
	"advise",
	"info",
	"layout",
	"stat",
	"stat --counts --format json",
	"html -o -",
	"export --to memrec -o -",
	"export --to perf -o copy",
	"export --to pprof -o -",
	"export --to folded -o -",
	"export --to csv -o -",
	"diff trace trace",
	"report -s cgroup,data,activity,addr_kind,miss_kind,elapsed --time 0s,1s",
	"report -s sym,callers --children -G",
	"script",
	"annotate",
};

static struct error *take_picture(struct window *window)
{
	static const struct settings settings = {
		.dataset = { .search = { .symfs = "empty", .buildid_dir = "empty" }, .jobs = 1 }
	};
	SCOPED(picture_source_deinit) struct picture_source source = { .settings = &settings };
	struct picture *picture;
	struct error *err = picture_create(&source, window, "trace", &picture);
	if (!err) {
		picture_attach(picture, &source);
		err = picture_prepare(picture);
	}
	picture_destroy(picture);
	return err;
}

/* As top reads a trace that grows, and forgets its older part. */
static struct error *follow(struct cursor in)
{
	enum { PIECE = 333, WINDOW_NS = 500 };
	SCOPED(chunk_stream_deinit) struct chunk_stream stream = { 0 };
	SCOPED(window_deinit) struct window window;
	TRY(window_init(&window, WINDOW_NS));
	while (!window.ended) {
		struct chunk chunk;
		struct cursor body;
		TRY(chunk_stream_next(&stream, &chunk, &body));
		if (body.data) {
			TRY(window_add(&window, &chunk, body));
			continue;
		}
		struct cursor piece = cursor_slice(&in, MIN(PIECE, cursor_left(&in)));
		if (!piece.size)
			break;
		buffer_put(&stream.bytes, piece.data, piece.size);
	}
	return take_picture(&window);
}

void fuzz_reports(const struct fuzz_input *input, const void *trace, size_t size)
{
	fuzz_write("trace", trace, size);
	if (fuzz_picks(input, ARRAY_LEN(reports), ARRAY_LEN(reports) + 1))
		error_free(follow(cursor_le(trace, size)));
	for (size_t i = 0; i < ARRAY_LEN(reports); i++) {
		if (!fuzz_picks(input, i, ARRAY_LEN(reports) + 1))
			continue;
		SCOPED(free_ptr)
		char *command = xasprintf("%s %s", reports[i],
					  str_starts(reports[i], "diff") ? "" : "-i trace");
		fuzz_memrep(command);
	}
}

static bool is_perf_data(const struct fuzz_input *input)
{
	return str_starts(input->text, "PERFILE2") || str_starts(input->text, "2ELIFREP");
}

/* Also files that are compressed as a whole. */
void fuzz_native(const struct fuzz_input *input)
{
	if (!is_perf_data(input))
		fuzz_reports(input, input->data, input->size);
}

void fuzz_perf_data(const struct fuzz_input *input)
{
	if (is_perf_data(input))
		fuzz_reports(input, input->data, input->size);
}

/* Appends the rows that the packets give when they arrive `step` bytes at a time. */
static void decode_packets(const struct spe_setup *setup, struct cursor in, size_t step,
			   u64_vec *rows)
{
	struct spe_stream stream = { 0 };
	while (cursor_left(&in)) {
		struct cursor piece = cursor_slice(&in, MIN(step, cursor_left(&in)));
		for (struct spe_record record; spe_stream_next(&stream, &piece, &record);) {
			uint64_t values[COLUMN_COUNT] = { 0 };
			if (spe_sample(setup, &record, values))
				for (size_t i = 0; i < COLUMN_COUNT; i++)
					vec_push(rows, values[i]);
		}
	}
	spe_stream_restart(&stream, 0);
	vec_push(rows, stream.damage);
}

/* A MIDR, a piece's size and a clock come before the packets. Where they are cut must not matter.
 */
void fuzz_spe(const struct fuzz_input *input)
{
	struct cursor in = cursor_le(input->data, input->size);
	SCOPED(schedule_deinit) struct schedule schedule;
	schedule_init(&schedule);
	struct spe_setup setup = {
		.midr = cursor_u32(&in), .period = 1024, .tid = VALUE_UNKNOWN, .schedule = &schedule
	};
	size_t step = cursor_u8(&in) + 1;
	setup.clock.shift = cursor_u8(&in);
	setup.clock.mult = cursor_u32(&in);
	setup.clock.mask = cursor_u32(&in);

	SCOPED(u64_vec_deinit) u64_vec whole = { 0 }, pieced = { 0 };
	decode_packets(&setup, in, SIZE_MAX, &whole);
	decode_packets(&setup, in, step, &pieced);
	if (whole.len != pieced.len ||
	    memcmp(whole.at, pieced.at, whole.len * sizeof(*whole.at)) != 0)
		abort();
}
