/* Keys about cache lines that threads share. */
#include "decode/arch/arch.h"
#include "decode/level/data_src.h"
#include "report/dataset/data_src_map.h"
#include "report/key/key.h"

enum { IN_KERNEL = 1, IN_FILE, IN_PROCESS, IN_PHYSICAL };

/* When the process last got a new address space: the same pid can have several in turn. */
static uint64_t birth_of(struct slice *slice, uint64_t pid, uint64_t time, struct span *valid)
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
		if (span_cut(valid, time, *born))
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

/* The memory that a range of a process's addresses is in, for a span of time. */
struct area {
	struct extent valid;
	uint64_t pid;
	uint64_t space, shift;	      /* the latter turns an address into its place there */
	uint64_t unmapped;	      /* a physical address says more, if there is one */
	const struct mapping *shared; /* NULL if it is private */
	uint64_t path;		      /* of that, as the ID of a name */
};

/* Areas are remembered by the region that was asked about and, as a region may hold many, by the
 * page. */
enum { AREA_SLOTS = 1024, REGION_SHIFT = 26, PAGE_SHIFT = 12 };

struct areas {
	struct area by_region[AREA_SLOTS], by_page[AREA_SLOTS];
};

static struct area find_area(struct slice *slice, uint64_t host, uint64_t pid, uint64_t time,
			     uint64_t addr)
{
	struct area area = { EXTENT_ALL, .pid = pid };
	const struct placement *placement =
		timeline_find(slice->input->timeline, LAYER_MAPPINGS, pid, time, addr, &area.valid);
	if (placement && placement->mapping->flags & MAPPING_SHARED) {
		area.space = shared_space(placement->mapping, host);
		area.shift = placement->mapping->offset - placement->mapping->start;
		area.shared = placement->mapping;
		area.path = dataset_name_id(slice->dataset, placement->mapping->path);
	} else if (!placement && span_cut(&area.valid.addr, addr, BIT(63))) {
		area.space = space_id(IN_KERNEL, host, 0, 0);
	} else {
		area.space = space_id(IN_PROCESS, dataset_index(slice->dataset, slice->input), pid,
				      birth_of(slice, pid, time, &area.valid.time));
		area.unmapped = !placement;
	}
	return area;
}

static inline bool area_has(const struct area *area, uint64_t pid, uint64_t time, uint64_t addr)
{
	return area->pid == pid && span_has(area->valid.addr, addr) &&
	       span_has(area->valid.time, time);
}

static inline const struct area *area_at(struct slice *slice, struct areas *areas,
					 const struct area *likely, uint64_t host, size_t row)
{
	uint64_t addr = slice->batch->col[COL_ADDR][row];
	uint64_t pid = batch_value(slice->batch, COL_PID, row, VALUE_UNKNOWN);
	uint64_t time = batch_value(slice->batch, COL_TIME, row, VALUE_UNKNOWN);
	if (area_has(likely, pid, time, addr))
		return likely;
	struct area *wide =
		&areas->by_region[hash_mix(pid << 40, addr >> REGION_SHIFT) % AREA_SLOTS];
	if (area_has(wide, pid, time, addr))
		return wide;
	struct area *near = &areas->by_page[hash_mix(pid << 40, addr >> PAGE_SHIFT) % AREA_SLOTS];
	if (!area_has(near, pid, time, addr))
		*wide = *near = find_area(slice, host, pid, time, addr);
	return near;
}

/* A blank area holds only the address 0, which is never looked up. */
static struct areas *areas_of(struct slice *slice)
{
	static const char owner;
	return (struct areas *)rowmap_at(
		slice_memo(slice, &owner, 1, sizeof(struct areas) / sizeof(uint64_t)),
		&(uint64_t){ 0 });
}

/* The value is the memory that the line is in, and the line's middle there. The lowest bit that is
 * set in that tells its size, so lines of different sizes differ. */
static void identify_lines(struct slice *slice, bool only_contended, struct key_out out)
{
	struct areas *areas = areas_of(slice);
	const struct machine *machine = &slice_sideband(slice)->machine;
	const uint64_t size = machine_line_size(machine), host = hash_text(machine->hostname);
	uint32_t rows[SCAN_ROWS];
	size_t count = 0;
	for (size_t i = 0, all = slice->rows; i < all; i++) {
		uint64_t *value = &out.at[i * out.stride];
		bool wanted = !only_contended || is_contention(value[0]);
		value[0] = VALUE_UNKNOWN;
		value[1] = 0;
		rows[count] = i;
		count += wanted;
	}
	const struct area *area = areas->by_region;
	for (size_t next = 0; next < count; next++) {
		size_t i = rows[next];
		if (!slice_uses_line(slice, i))
			continue;
		uint64_t *value = &out.at[i * out.stride], addr = slice->batch->col[COL_ADDR][i];
		area = area_at(slice, areas, area, host, i);
		uint64_t physical =
			area->unmapped ? batch_value(slice->batch, COL_PHYS_ADDR, i, 0) : 0;
		bool by_physical = physical && physical != VALUE_UNKNOWN;
		value[0] = by_physical ? space_id(IN_PHYSICAL, host, 0, 0) : area->space;
		value[1] = ((by_physical ? physical : addr + area->shift) & -size) + size / 2;
	}
}

uint64_t size_of_line(const uint64_t *identity)
{
	return 2 * (identity[1] & -identity[1]);
}

void fill_line_size(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	const uint64_t size = machine_line_size(&slice_sideband(slice)->machine);
	for (size_t i = 0; i < slice->rows; i++)
		out.at[i * out.stride] = size;
}

void fill_shared_memory(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	struct areas *areas = areas_of(slice);
	const uint64_t host = hash_text(slice_sideband(slice)->machine.hostname);
	for (size_t i = 0; i < slice->rows; i++) {
		uint64_t *value = &out.at[i * out.stride];
		uint64_t addr = batch_value(slice->batch, COL_ADDR, i, 0);
		const struct area *area = addr && addr != VALUE_UNKNOWN
						  ? area_at(slice, areas, areas->by_region, host, i)
						  : NULL;
		bool shared = area && area->shared;
		value[0] = shared ? area->space : VALUE_UNKNOWN;
		value[1] = shared ? area->path << 1 | !!(area->shared->flags & MAPPING_WRITE) : 0;
	}
}

struct shared_memory_use shared_memory_use_of(struct dataset *dataset, const uint64_t *value)
{
	return (struct shared_memory_use){ dataset_name(dataset, value[1] >> 1), value[1] & 1 };
}

void fill_line_identity(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	identify_lines(slice, false, out);
}

void fill_contended_line(const struct key *key, struct slice *slice, struct key_out out)
{
	fill_contention(key, slice, out);
	identify_lines(slice, true, out);
}

void fill_contention(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	data_src_map(slice, contention_of, out.at, out.stride);
}

bool is_contention(uint64_t value)
{
	return value != CONTENTION_NONE && value != VALUE_UNKNOWN;
}

void label_contention(const struct key *key UNUSED, struct dataset *dataset UNUSED,
		      const uint64_t *value, struct buffer *out)
{
	static const char *const names[CONTENTION_KINDS] = { "none", "local HITM", "remote HITM",
							     "peer", "contended",  "inferred" };
	buffer_puts(out, names[*value]);
}
