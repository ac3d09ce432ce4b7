#include "fmt/perf_data/encode.h"

#include <limits.h>
#include <sys/mman.h>

#include "fmt/perf_abi/abi.h"
#include "fmt/perf_abi/record.h"

enum {
	DEEPEST_CHAIN = 8000,	 /* what fits in a record */
	MOST_REPEATS = 1 << 20,	 /* of records that each stand for one loss */
	NO_SOFTWARE_EVENT = 255, /* a config that the kernel does not define */
};

#define DATA_SRC_NOT_AVAILABLE                                                                     \
	(PERF_MEM_S(OP, NA) | PERF_MEM_S(LVL, NA) | PERF_MEM_S(SNOOP, NA) | PERF_MEM_S(LOCK, NA) | \
	 PERF_MEM_S(TLB, NA))

static uint64_t sample_type_of(const struct event *event)
{
	uint64_t type = PERF_SAMPLE_IDENTIFIER;
	bits_for_each(column, event->columns & ALL_COLUMNS)
		type |= perf_column_fields[column];
	return type & SAMPLE_WEIGHT_STRUCT ? type & ~(uint64_t)PERF_SAMPLE_WEIGHT : type;
}

static const char *listed_path(const struct mapping *mapping)
{
	return str_starts(mapping->path, PERF_KERNEL_PATH) ? PERF_KERNEL_PATH : mapping->path;
}

/* The shortest that holds the event, since an older perf refuses a longer one. */
static size_t attr_bytes_needed(const struct event *event)
{
	if (event->config3 || event->config4)
		return event->config4 ? ATTR_BYTES_WITH_CONFIG4 : ATTR_BYTES_WITH_CONFIG3;
	if (event->columns & BIT(COL_MMCRA))
		return PERF_ATTR_SIZE_VER4;
	return event->config2 ? PERF_ATTR_SIZE_VER1 : PERF_ATTR_SIZE_VER0;
}

void perf_encoder_init(struct perf_encoder *encoder, const struct sideband *sideband)
{
	*encoder = (struct perf_encoder){ .sideband = sideband, .attr_size = PERF_ATTR_SIZE_VER0 };
	for (size_t i = sideband->events.len; i--;) {
		const struct event *event = &sideband->events.at[i];
		encoder->attr_size = MAX(encoder->attr_size, attr_bytes_needed(event));
		if (event->columns & BIT(COL_TIME))
			encoder->carrier = i;
	}
	vec_for_each(mapping, &sideband->mappings) {
		const char *path = listed_path(mapping);
		size_t id = strset_id(&encoder->paths, path, strlen(path));
		if (id == encoder->binaries.len)
			vec_push(&encoder->binaries,
				 (struct listed_binary){ mapping->build_id,
							 mapping->flags & MAPPING_KERNEL });
		else if (!str_eq(encoder->binaries.at[id].build_id, mapping->build_id))
			encoder->binaries.at[id].build_id = "";
	}
}

void perf_encoder_deinit(struct perf_encoder *encoder)
{
	strset_deinit(&encoder->paths);
	vec_deinit(&encoder->binaries);
}

size_t perf_begin_record(struct buffer *out, uint32_t type, uint16_t misc)
{
	buffer_put_le(out, type | (uint64_t)misc << 32, PERF_HEADER_BYTES);
	return out->len - PERF_HEADER_BYTES;
}

bool perf_end_record(struct buffer *out, size_t start)
{
	size_t size = out->len - start;
	out->data[start + 6] = size & 0xff;
	out->data[start + 7] = size >> 8 & 0xff;
	if (size > UINT16_MAX)
		out->len = start;
	return size <= UINT16_MAX;
}

static void put_if(uint64_t present, uint64_t value, struct buffer *out)
{
	if (present)
		buffer_put_le(out, value, PERF_WORD);
}

static uint64_t pair(uint64_t first, uint64_t second)
{
	return (uint32_t)first | second << 32;
}

static void put_words(struct buffer *out, const uint64_t *words, size_t count)
{
	for (size_t i = 0; i < count; i++)
		buffer_put_le(out, words[i], PERF_WORD);
}

static void put_name(struct buffer *out, const char *name)
{
	size_t len = strnlen(name, PATH_MAX - 1);
	buffer_put(out, name, len);
	buffer_fill(out, 0, PERF_WORD - len % PERF_WORD);
}

void perf_encode_attr(const struct perf_encoder *encoder, size_t index, struct buffer *out)
{
	const struct event *event = &encoder->sideband->events.at[index];
	uint64_t flags = BIT(ATTR_SAMPLE_ID_ALL) | (event->frequency ? BIT(ATTR_FREQ) : 0) |
			 (event->precise_ip & 3) << ATTR_PRECISE_IP;
	if (index == encoder->carrier)
		flags |= BIT(ATTR_MMAP) | BIT(ATTR_MMAP2) | BIT(ATTR_MMAP_DATA) | BIT(ATTR_COMM) |
			 BIT(ATTR_COMM_EXEC) | BIT(ATTR_TASK);
	/* A simulated event must not pass for a PMU's, and perf refuses a tracepoint that comes
	 * without its format. Both go by their names alone. */
	bool simulated = event->provenance == FROM_SIMULATOR;
	bool by_name = simulated || event->type == PERF_TYPE_TRACEPOINT;
	const uint64_t words[ATTR_BYTES_WITH_CONFIG4 / PERF_WORD] = {
		pair(by_name ? PERF_TYPE_SOFTWARE : event->type, encoder->attr_size),
		by_name ? NO_SOFTWARE_EVENT : event->config,
		event->frequency ? event->frequency : event->period,
		sample_type_of(event),
		[5] = flags,
		[7] = simulated ? event->min_latency : event->config1,
		[8] = event->config2,
		[12] = event->columns & BIT(COL_MMCRA) ? BIT(POWER_REG_MMCRA) : 0,
		[16] = event->config3,
		[17] = event->config4,
	};
	put_words(out, words, encoder->attr_size / PERF_WORD);
}

static size_t build_id_size(const char *hex)
{
	return MIN(strspn(hex, "0123456789abcdef") / 2, BUILD_ID_BYTES);
}

static void put_build_id(struct buffer *out, const char *hex)
{
	size_t size = build_id_size(hex);
	for (size_t i = 0; i < size; i++)
		buffer_putc(out, (int)strtol((char[]){ hex[2 * i], hex[2 * i + 1], 0 }, NULL, 16));
	buffer_fill(out, 0, BUILD_ID_BYTES - size);
}

void perf_encode_build_ids(const struct perf_encoder *encoder, struct buffer *out)
{
	for (size_t i = 0; i < encoder->binaries.len; i++) {
		const struct listed_binary *binary = &encoder->binaries.at[i];
		if (!*binary->build_id)
			continue;
		size_t start = perf_begin_record(
			out, RECORD_BUILD_ID,
			MISC_BUILD_ID_SIZE | (binary->kernel ? MODE_KERNEL : MODE_USER));
		buffer_put_le(out, UINT32_MAX, 4); /* the host, not a guest */
		put_build_id(out, binary->build_id);
		buffer_put_le(out, build_id_size(binary->build_id), 4);
		put_name(out, encoder->paths.strings.at[i]);
		buffer_fill(out, 0, 4); /* keeps what follows aligned */
		perf_end_record(out, start);
	}
}

static void end_with_trailer(const struct perf_encoder *encoder, size_t event, uint64_t thread,
			     uint64_t time, size_t start, struct buffer *out)
{
	uint64_t type = sample_type_of(&encoder->sideband->events.at[event]);
	put_if(type & PERF_SAMPLE_TID, thread, out);
	put_if(type & PERF_SAMPLE_TIME, time, out);
	put_if(type & PERF_SAMPLE_CPU, 0, out);
	buffer_put_le(out, perf_event_id(event), PERF_WORD);
	perf_end_record(out, start);
}

static void put_task(const struct perf_encoder *encoder, const struct task *task,
		     struct buffer *out)
{
	uint64_t thread = pair(task->pid, task->tid);
	size_t start;
	if (task->change == TASK_NAME || task->change == TASK_EXEC) {
		start = perf_begin_record(out, PERF_RECORD_COMM,
					  task->change == TASK_EXEC ? PERF_RECORD_MISC_COMM_EXEC
								    : 0);
		buffer_put_le(out, thread, PERF_WORD);
		put_name(out, task->comm);
	} else {
		start = perf_begin_record(
			out, task->change == TASK_FORK ? PERF_RECORD_FORK : PERF_RECORD_EXIT, 0);
		const uint64_t words[] = { pair(task->pid, task->parent_pid),
					   pair(task->tid, task->parent_tid), task->time };
		put_words(out, words, ARRAY_LEN(words));
	}
	end_with_trailer(encoder, encoder->carrier, thread, task->time, start, out);
}

static void put_mapping(const struct perf_encoder *encoder, const struct mapping *mapping,
			struct buffer *out)
{
	size_t binary = strset_find(&encoder->paths, listed_path(mapping));
	bool own_id = *mapping->build_id && !*encoder->binaries.at[binary].build_id;
	bool kernel = mapping->flags & MAPPING_KERNEL;
	size_t start = perf_begin_record(
		out, PERF_RECORD_MMAP2,
		(kernel ? MODE_KERNEL : MODE_USER) | (own_id ? MISC_MMAP_BUILD_ID : 0) |
			(mapping->flags & MAPPING_EXEC ? 0 : PERF_RECORD_MISC_MMAP_DATA));
	uint64_t thread = kernel ? pair(UINT32_MAX, 0) : pair(mapping->pid, mapping->pid);
	put_words(out, (uint64_t[]){ thread, mapping->start, mapping->size, mapping->offset }, 4);
	if (own_id) {
		buffer_put_le(out, build_id_size(mapping->build_id), 4);
		put_build_id(out, mapping->build_id);
	} else {
		uint64_t device = pair(mapping->device >> 32, mapping->device);
		put_words(out, (uint64_t[]){ device, mapping->inode, 0 }, 3);
	}
	buffer_put_le(out, mapping->flags & (MAPPING_READ | MAPPING_WRITE | MAPPING_EXEC), 4);
	buffer_put_le(out, mapping->flags & MAPPING_SHARED ? MAP_SHARED : MAP_PRIVATE, 4);
	put_name(out, mapping->path);
	end_with_trailer(encoder, encoder->carrier, thread, mapping->time, start, out);
}

/* `spare` is how many more records all losses together may take, beyond one each. */
static void put_loss(const struct perf_encoder *encoder, const struct loss *loss, uint64_t *spare,
		     struct buffer *out)
{
	bool known = loss->event < encoder->sideband->events.len;
	size_t event = known ? loss->event : encoder->carrier;
	uint64_t id = perf_event_id(event), repeats = MIN(loss->count, *spare + 1);
	const struct {
		uint64_t type, repeats, count, words[3];
	} forms[LOSS_KIND_COUNT] = {
		[LOSS_RING] = { PERF_RECORD_LOST, 1, 2, { known ? id : 0, loss->count } },
		[LOSS_SAMPLES] = { PERF_RECORD_LOST_SAMPLES, 1, 1, { loss->count } },
		[LOSS_THROTTLE] = { PERF_RECORD_THROTTLE, repeats, 3, { loss->time, id, id } },
		[LOSS_TRUNCATED] = { PERF_RECORD_AUX,
				     repeats,
				     3,
				     { 0, 0, PERF_AUX_FLAG_TRUNCATED } },
		[LOSS_COLLISION] = { PERF_RECORD_AUX,
				     repeats,
				     3,
				     { 0, 0, PERF_AUX_FLAG_COLLISION } },
	};
	for (uint64_t i = 0; loss->kind < LOSS_KIND_COUNT && i < forms[loss->kind].repeats; i++) {
		*spare -= i > 0;
		size_t start = perf_begin_record(out, forms[loss->kind].type, 0);
		put_words(out, forms[loss->kind].words, forms[loss->kind].count);
		end_with_trailer(encoder, event, UINT64_MAX, loss->time, start, out);
	}
}

/* Rows are numbered through the tasks and then the mappings, so that at equal times an exec comes
 * before what it maps. */
struct moment {
	uint64_t time, row;
};

void perf_encode_sideband(const struct perf_encoder *encoder, struct buffer *out)
{
	const struct sideband *sideband = encoder->sideband;
	vec_for_each(cgroup, &sideband->cgroups) {
		size_t start = perf_begin_record(out, RECORD_CGROUP, 0);
		buffer_put_le(out, cgroup->id, PERF_WORD);
		put_name(out, cgroup->path);
		end_with_trailer(encoder, encoder->carrier, 0, 0, start, out);
	}
	VEC(struct moment) moments = { 0 };
	vec_for_each(task, &sideband->tasks)
		vec_push(&moments, (struct moment){ task->time, moments.len });
	vec_for_each(mapping, &sideband->mappings)
		vec_push(&moments, (struct moment){ mapping->time, moments.len });
	vec_sort(&moments, compare_u64_pairs);
	vec_for_each(moment, &moments) {
		if (moment->row < sideband->tasks.len)
			put_task(encoder, &sideband->tasks.at[moment->row], out);
		else
			put_mapping(encoder,
				    &sideband->mappings.at[moment->row - sideband->tasks.len], out);
	}
	vec_deinit(&moments);
	uint64_t spare = MOST_REPEATS;
	vec_for_each(loss, &sideband->losses)
		put_loss(encoder, loss, &spare, out);
}

/* `otherwise` is how perf says that it does not know. */
static uint64_t known(const struct batch *batch, enum column column, size_t row, uint64_t otherwise)
{
	uint64_t value = batch_value(batch, column, row, VALUE_UNKNOWN);
	return value == VALUE_UNKNOWN ? otherwise : value;
}

static uint64_t weight_struct(const struct batch *batch, size_t row)
{
	return MIN(known(batch, COL_WEIGHT1, row, 0), UINT32_MAX) |
	       MIN(known(batch, COL_WEIGHT2, row, 0), UINT16_MAX) << 32 |
	       MIN(known(batch, COL_WEIGHT3, row, 0), UINT16_MAX) << 48;
}

void perf_encode_samples(const struct perf_encoder *encoder, const struct batch *batch,
			 struct buffer *out)
{
	const struct event *event = &encoder->sideband->events.at[batch->event];
	const uint64_t type = sample_type_of(event);
	const bool exact = event_promises_exact_ip(event);
	for (size_t row = 0; row < batch->rows; row++) {
		uint64_t mode = known(batch, COL_MODE, row, MODE_UNKNOWN);
		size_t start = perf_begin_record(out, PERF_RECORD_SAMPLE,
						 (mode & PERF_RECORD_MISC_CPUMODE_MASK) |
							 (known(batch, COL_EXACT_IP, row, exact)
								  ? PERF_RECORD_MISC_EXACT_IP
								  : 0));
		buffer_put_le(out, perf_event_id(batch->event), PERF_WORD);
		put_if(type & PERF_SAMPLE_IP, known(batch, COL_IP, row, 0), out);
		put_if(type & PERF_SAMPLE_TID,
		       pair(known(batch, COL_PID, row, UINT32_MAX),
			    known(batch, COL_TID, row, UINT32_MAX)),
		       out);
		put_if(type & PERF_SAMPLE_TIME, batch_value(batch, COL_TIME, row, VALUE_UNKNOWN),
		       out);
		/* Nothing could say that an address is only its object's base. */
		bool is_base = known(batch, COL_ADDR_KIND, row, ADDR_EXACT) == ADDR_BASE_ONLY;
		put_if(type & PERF_SAMPLE_ADDR, is_base ? 0 : known(batch, COL_ADDR, row, 0), out);
		put_if(type & PERF_SAMPLE_CPU, (uint32_t)known(batch, COL_CPU, row, UINT32_MAX),
		       out);
		put_if(type & PERF_SAMPLE_PERIOD, known(batch, COL_PERIOD, row, event->period),
		       out);
		if (type & PERF_SAMPLE_CALLCHAIN) {
			size_t depth;
			const uint64_t *frames = batch_chain(batch, row, &depth);
			buffer_put_le(out, MIN(depth, DEEPEST_CHAIN), PERF_WORD);
			put_words(out, frames, MIN(depth, DEEPEST_CHAIN));
		}
		put_if(type & PERF_SAMPLE_WEIGHT, known(batch, COL_WEIGHT1, row, 0), out);
		put_if(type & SAMPLE_WEIGHT_STRUCT, weight_struct(batch, row), out);
		put_if(type & PERF_SAMPLE_DATA_SRC,
		       known(batch, COL_DATA_SRC, row, DATA_SRC_NOT_AVAILABLE), out);
		if (type & PERF_SAMPLE_REGS_INTR) {
			uint64_t mmcra = batch_value(batch, COL_MMCRA, row, VALUE_UNKNOWN);
			bool sampled = mmcra != VALUE_UNKNOWN;
			buffer_put_le(out, sampled ? PERF_SAMPLE_REGS_ABI_64 : 0, PERF_WORD);
			put_if(sampled, mmcra, out);
		}
		put_if(type & PERF_SAMPLE_PHYS_ADDR, known(batch, COL_PHYS_ADDR, row, 0), out);
		put_if(type & SAMPLE_CGROUP, known(batch, COL_CGROUP, row, 0), out);
		put_if(type & SAMPLE_DATA_PAGE_SIZE, known(batch, COL_PAGE_SIZE, row, 0), out);
		perf_end_record(out, start);
	}
}
