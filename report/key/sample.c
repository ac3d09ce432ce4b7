#include <inttypes.h>

#include "decode/arch/arch.h"
#include "report/key/key.h"

void fill_column(const struct key *key, struct slice *slice, struct key_out out)
{
	for (size_t i = 0; i < slice->rows; i++)
		out.at[i * out.stride] = batch_value(slice->batch, key->param, i, VALUE_UNKNOWN);
}

/* For columns in which 0 stands for "not given". `column` may be NULL. */
static void copy_nonzero(const uint64_t *column, size_t rows, struct key_out out)
{
	for (size_t i = 0; i < rows; i++)
		out.at[i * out.stride] = column && column[i] ? column[i] : VALUE_UNKNOWN;
}

void fill_nonzero_column(const struct key *key, struct slice *slice, struct key_out out)
{
	copy_nonzero(slice->batch->col[key->param], slice->rows, out);
}

void fill_latency(const struct key *key, struct slice *slice, struct key_out out)
{
	enum column column;
	bool exists = latency_column(&slice_sideband(slice)->machine, key->param, &column);
	copy_nonzero(exists ? slice->batch->col[column] : NULL, slice->rows, out);
}

void fill_comm(const struct key *key, struct slice *slice, struct key_out out)
{
	const struct batch *batch = slice->batch;
	struct rowmap *ids = slice_memo(slice, key, 1, 1); /* the name's address -> its ID + 1 */
	for (size_t i = 0; i < slice->rows; i++) {
		const char *comm = timeline_comm(slice->input->timeline,
						 batch_value(batch, COL_PID, i, VALUE_UNKNOWN),
						 batch_value(batch, COL_TID, i, VALUE_UNKNOWN),
						 batch_value(batch, COL_TIME, i, VALUE_UNKNOWN));
		uint64_t *id = rowmap_at(ids, &(uint64_t){ (uintptr_t)comm });
		if (comm && !*id)
			*id = dataset_name_id(slice->dataset, comm) + 1;
		out.at[i * out.stride] = comm ? *id - 1 : VALUE_UNKNOWN;
	}
}

void fill_cgroup(const struct key *key, struct slice *slice, struct key_out out)
{
	struct rowmap *names = slice_memo(slice, key, 1, 1);
	if (!names->len)
		vec_for_each(cgroup, &slice_sideband(slice)->cgroups)
			*rowmap_at(names, &cgroup->id) =
				*cgroup->path ? dataset_name_id(slice->dataset, cgroup->path)
					      : VALUE_UNKNOWN;
	const uint64_t *ids = slice->batch->col[COL_CGROUP];
	for (size_t i = 0; i < slice->rows; i++) {
		const uint64_t *name = ids ? rowmap_get(names, &ids[i]) : NULL;
		out.at[i * out.stride] = name ? *name : VALUE_UNKNOWN;
	}
}

void fill_file(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	uint64_t id = dataset_name_id(slice->dataset, slice->input->trace->path);
	for (size_t i = 0; i < slice->rows; i++)
		out.at[i * out.stride] = id;
}

/* `param` is the offset of a member of struct cpu_place. Samples need not have a CPU where all of
 * the machine's give the same answer. */
void fill_cpu_place(const struct key *key, struct slice *slice, struct key_out out)
{
	/* By of_model and CPU. */
	struct rowmap *by_cpu = slice_memo(slice, key, 2, 1);
	const struct sideband *sideband = slice_sideband(slice);
	for (size_t i = 0, known = by_cpu->len; !known && i < sideband->cpus.len; i++) {
		const struct cpu_place *place = &sideband->cpus.at[i];
		uint64_t value, any[] = { place->of_model, VALUE_UNKNOWN };
		memcpy(&value, (const char *)place + key->param, sizeof(value));
		const uint64_t *so_far = rowmap_get(by_cpu, any);
		uint64_t of_any = !so_far || *so_far == value ? value : VALUE_UNKNOWN;
		*rowmap_at(by_cpu, (uint64_t[]){ place->of_model, place->cpu }) = value;
		*rowmap_at(by_cpu, any) = of_any;
	}
	bool of_model = sideband->events.at[slice->batch->event].provenance == FROM_SIMULATOR &&
			rowmap_get(by_cpu, (uint64_t[]){ true, VALUE_UNKNOWN });
	for (size_t i = 0; i < slice->rows; i++) {
		const uint64_t *value = rowmap_get(
			by_cpu, (uint64_t[]){ of_model, batch_value(slice->batch, COL_CPU, i,
								    VALUE_UNKNOWN) });
		out.at[i * out.stride] = value ? *value : VALUE_UNKNOWN;
	}
}

/* Rounds each data address down to `sizes[row]` where that is given, and else to `size`. */
static void align_addresses(const struct slice *slice, const uint64_t *sizes, uint64_t size,
			    struct key_out out)
{
	for (size_t i = 0; i < slice->rows; i++) {
		uint64_t addr = slice_address(slice, i);
		uint64_t unit = sizes && __builtin_popcountll(sizes[i]) == 1 ? sizes[i] : size;
		out.at[i * out.stride] = addr ? addr & -unit : VALUE_UNKNOWN;
	}
}

void fill_address(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	align_addresses(slice, NULL, 1, out);
}

void fill_line(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	align_addresses(slice, NULL, machine_line_size(&slice_sideband(slice)->machine), out);
}

void fill_page(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	align_addresses(slice, slice->batch->col[COL_PAGE_SIZE],
			machine_page_size(&slice_sideband(slice)->machine), out);
}

void fill_huge_page(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	align_addresses(slice, NULL, 2 << 20, out);
}

/* As perf spells page sizes: "4K", "2M". */
void label_size(const struct key *key UNUSED, struct dataset *dataset UNUSED, const uint64_t *value,
		struct buffer *out)
{
	unsigned unit = MIN(__builtin_ctzll(*value) / 10, 3);
	buffer_printf(out, "%" PRIu64 "%c", *value >> 10 * unit, "BKMG"[unit]);
}

/* With the sign bit flipped, so that strides sort in order and -1 is not "unknown". */
void fill_stride(const struct key *key UNUSED, struct slice *slice, struct key_out out)
{
	const uint64_t *strides = slice->batch->col[COL_STRIDE];
	for (size_t i = 0; i < slice->rows; i++)
		out.at[i * out.stride] = strides ? strides[i] ^ BIT(63) : VALUE_UNKNOWN;
}

void label_stride(const struct key *key UNUSED, struct dataset *dataset UNUSED,
		  const uint64_t *value, struct buffer *out)
{
	buffer_printf(out, "%" PRId64, stride_of_value(*value));
}

void label_yes_no(const struct key *key UNUSED, struct dataset *dataset UNUSED,
		  const uint64_t *value, struct buffer *out)
{
	buffer_puts(out, *value ? "Yes" : "No");
}

void label_activity(const struct key *key UNUSED, struct dataset *dataset UNUSED,
		    const uint64_t *value, struct buffer *out)
{
	static const char *const names[ACTIVITIES] = { "user", "page fault", "system call",
						       "kernel" };
	buffer_puts(out, names[MIN(*value, ACTIVITY_KERNEL)]);
}

void label_addr_kind(const struct key *key UNUSED, struct dataset *dataset UNUSED,
		     const uint64_t *value, struct buffer *out)
{
	static const char *const names[ADDR_KINDS] = { "none", "exact", "next node", "base only" };
	buffer_puts(out, *value < ADDR_KINDS ? names[*value] : "other");
}

void label_miss_kind(const struct key *key UNUSED, struct dataset *dataset UNUSED,
		     const uint64_t *value, struct buffer *out)
{
	static const char *const names[MISS_KINDS] = { "cold", "capacity", "conflict",
						       "coherence" };
	buffer_puts(out, *value < MISS_KINDS ? names[*value] : "other");
}

void label_hex(const struct key *key UNUSED, struct dataset *dataset UNUSED, const uint64_t *value,
	       struct buffer *out)
{
	buffer_put_hex(out, *value);
}

void label_name(const struct key *key UNUSED, struct dataset *dataset, const uint64_t *value,
		struct buffer *out)
{
	buffer_puts(out, dataset_name(dataset, *value));
}
