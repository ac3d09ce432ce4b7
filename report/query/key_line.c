/* Keys about cache lines that threads share. */
#include "decode/level/data_src.h"
#include "decode/level/topology.h"
#include "report/query/key.h"

enum { IN_KERNEL = 1, IN_FILE, IN_PROCESS, IN_PHYSICAL };

/* When the process last got a new address space: the same pid can have several in turn. */
static uint64_t birth_of(struct slice *slice, uint64_t pid, uint64_t time)
{
	static const char owner;
	/* (pid, 0) -> how many births; (pid, n) -> the time of the nth. */
	struct rowmap *births = slice_memo(slice, &owner, 2, 1);
	if (!births->len) {
		rowmap_at(births, (uint64_t[]){ VALUE_UNKNOWN, 0 });
		vec_for_each(task, &slice_sideband(slice)->tasks) {
			if (task->change != TASK_EXEC &&
			    (task->change != TASK_FORK || task->pid == task->parent_pid))
				continue;
			uint64_t nth = ++*rowmap_at(births, (uint64_t[]){ task->pid, 0 });
			*rowmap_at(births, (uint64_t[]){ task->pid, nth }) = task->time;
		}
	}
	uint64_t latest = 0;
	const uint64_t *born;
	for (uint64_t nth = 1; (born = rowmap_get(births, (uint64_t[]){ pid, nth })); nth++)
		if (*born <= time)
			latest = MAX(latest, *born);
	return latest;
}

static uint64_t hash_text(const char *text)
{
	return hash_bytes(text, strlen(text));
}

static uint64_t space_id(uint64_t kind, uint64_t a, uint64_t b, uint64_t c)
{
	return rowmap_hash((uint64_t[]){ kind, a, b, c, kind }, 5) >> 1;
}

/* Shared memory is known by its file and offset, wherever each process has mapped it. */
static uint64_t shared_space(const struct mapping *mapping, uint64_t host)
{
	if (mapping->inode)
		return space_id(IN_FILE, host, mapping->device, mapping->inode);
	bool nameless =
		str_starts(mapping->path, "//anon") || str_starts(mapping->path, "/dev/zero");
	return space_id(IN_FILE, host, hash_text(mapping->path),
			nameless ? hash_mix(mapping->pid, mapping->start) : 0);
}

/* The value is the memory that the line is in, and the line's place there. */
void fill_line_identity(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	const struct batch *batch = slice->batch;
	const struct machine *machine = &slice_sideband(slice)->machine;
	const uint64_t mask = -machine_line_size(machine), host = hash_text(machine->hostname);
	const uint64_t file = slice->input - slice->dataset->inputs.at;
	for (size_t i = 0; i < slice->rows; i++) {
		uint64_t *value = &out.at[i * out.stride],
			 addr = batch_value(batch, COL_ADDR, i, 0);
		value[0] = VALUE_UNKNOWN;
		value[1] = 0;
		if (!addr || addr == VALUE_UNKNOWN)
			continue;
		uint64_t pid = batch_value(batch, COL_PID, i, VALUE_UNKNOWN);
		uint64_t time = batch_value(batch, COL_TIME, i, VALUE_UNKNOWN);
		uint64_t physical = batch_value(batch, COL_PHYS_ADDR, i, 0);
		struct extent valid = EXTENT_ALL;
		const struct placement *placement =
			timeline_mapping(slice->input->timeline, pid, time, addr, &valid);
		if (placement && placement->mapping->flags & MAPPING_SHARED) {
			value[0] = shared_space(placement->mapping, host);
			addr += placement->mapping->offset - placement->mapping->start;
		} else if (!placement && addr >= BIT(63)) {
			value[0] = space_id(IN_KERNEL, host, 0, 0);
		} else if (!placement && physical && physical != VALUE_UNKNOWN) {
			value[0] = space_id(IN_PHYSICAL, host, 0, 0);
			addr = physical;
		} else {
			value[0] = space_id(IN_PROCESS, file, pid, birth_of(slice, pid, time));
		}
		value[1] = addr & mask;
	}
}

void fill_contention(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	const uint64_t *data_src = slice_data_src(slice);
	for (size_t i = 0; i < slice->rows; i++)
		out.at[i * out.stride] = data_src_contention(data_src[i], slice_simulated(slice));
}

void label_contention(const struct key *key UNUSED, struct dataset *dataset UNUSED,
		      const uint64_t *value, struct buffer *out)
{
	static const char *const names[CONTENTION_KINDS] = { "none", "local HITM", "remote HITM",
							     "peer", "contended" };
	buffer_puts(out, names[*value]);
}
