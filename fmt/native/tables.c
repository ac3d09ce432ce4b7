#include "fmt/native/tables.h"

#define FIELD(row, name)                                                                           \
	{                                                                                          \
		offsetof(struct row, name), __builtin_types_compatible_p(                          \
						    typeof(((struct row *)0)->name), const char *) \
	}

static const struct stored_field machine_fields[] = {
	FIELD(machine, hostname),   FIELD(machine, arch),      FIELD(machine, release),
	FIELD(machine, cpuid),	    FIELD(machine, cpu_name),  FIELD(machine, command),
	FIELD(machine, recorder),   FIELD(machine, line_size), FIELD(machine, page_size),
	FIELD(machine, big_endian), FIELD(machine, started),   FIELD(machine, program),
	FIELD(machine, l1_size),    FIELD(machine, l2_size),   FIELD(machine, l3_size),
	FIELD(machine, attached),
};

static const struct stored_field cpu_place_fields[] = {
	FIELD(cpu_place, cpu),	FIELD(cpu_place, node),	    FIELD(cpu_place, socket),
	FIELD(cpu_place, core), FIELD(cpu_place, of_model),
};

static const struct stored_field event_fields[] = {
	FIELD(event, name),	   FIELD(event, pmu),	  FIELD(event, model),
	FIELD(event, provenance),  FIELD(event, columns), FIELD(event, type),
	FIELD(event, config),	   FIELD(event, config1), FIELD(event, config2),
	FIELD(event, precise_ip),  FIELD(event, period),  FIELD(event, frequency),
	FIELD(event, min_latency), FIELD(event, config3), FIELD(event, config4),
};

static const struct stored_field mapping_fields[] = {
	FIELD(mapping, time),	  FIELD(mapping, pid),	  FIELD(mapping, start),
	FIELD(mapping, size),	  FIELD(mapping, offset), FIELD(mapping, flags),
	FIELD(mapping, device),	  FIELD(mapping, inode),  FIELD(mapping, path),
	FIELD(mapping, build_id),
};

static const struct stored_field task_fields[] = {
	FIELD(task, time),	 FIELD(task, change),	  FIELD(task, pid),  FIELD(task, tid),
	FIELD(task, parent_pid), FIELD(task, parent_tid), FIELD(task, comm),
};

static const struct stored_field loss_fields[] = {
	FIELD(loss, time),
	FIELD(loss, kind),
	FIELD(loss, count),
	FIELD(loss, event),
};

static const struct stored_field saved_segment_fields[] = {
	FIELD(saved_segment, path),	 FIELD(saved_segment, build_id),
	FIELD(saved_segment, offset),	 FIELD(saved_segment, vaddr),
	FIELD(saved_segment, file_size), FIELD(saved_segment, memory_size),
	FIELD(saved_segment, flags),
};

static const struct stored_field saved_symbol_fields[] = {
	FIELD(saved_symbol, path),  FIELD(saved_symbol, build_id), FIELD(saved_symbol, kind),
	FIELD(saved_symbol, vaddr), FIELD(saved_symbol, size),	   FIELD(saved_symbol, name),
};

static const struct stored_field remark_fields[] = {
	FIELD(remark, text),
};

static const struct stored_field allocation_fields[] = {
	FIELD(allocation, time),  FIELD(allocation, end_time), FIELD(allocation, pid),
	FIELD(allocation, start), FIELD(allocation, size),     FIELD(allocation, stack),
	FIELD(allocation, kind),
};

static const struct stored_field stack_frame_fields[] = {
	FIELD(stack_frame, stack),
	FIELD(stack_frame, depth),
	FIELD(stack_frame, ip),
	FIELD(stack_frame, announces),
};

static const struct stored_field saved_call_fields[] = {
	FIELD(saved_call, path),  FIELD(saved_call, build_id), FIELD(saved_call, vaddr),
	FIELD(saved_call, depth), FIELD(saved_call, function), FIELD(saved_call, file),
	FIELD(saved_call, line),
};

static const struct stored_field saved_tail_call_fields[] = {
	FIELD(saved_tail_call, path),	       FIELD(saved_tail_call, build_id),
	FIELD(saved_tail_call, vaddr),	       FIELD(saved_tail_call, inner),
	FIELD(saved_tail_call, depth),	       FIELD(saved_tail_call, jump_path),
	FIELD(saved_tail_call, jump_build_id), FIELD(saved_tail_call, jump),
};

static const struct stored_field saved_data_name_fields[] = {
	FIELD(saved_data_name, pid),   FIELD(saved_data_name, time),  FIELD(saved_data_name, stack),
	FIELD(saved_data_name, name),  FIELD(saved_data_name, frame), FIELD(saved_data_name, depth),
	FIELD(saved_data_name, alone),
};

static const struct stored_field counting_fields[] = {
	FIELD(counting, start), FIELD(counting, interval), FIELD(counting, by_cpu),
	FIELD(counting, cpuid), FIELD(counting, subject),  FIELD(counting, metrics),
};

static const struct stored_field counter_fields[] = {
	FIELD(counter, id),	  FIELD(counter, kind),	 FIELD(counter, refused),
	FIELD(counter, sources),  FIELD(counter, name),	 FIELD(counter, pmu),
	FIELD(counter, unit),	  FIELD(counter, scale), FIELD(counter, metrics),
	FIELD(counter, per_task),
};

static const struct stored_field counter_reading_fields[] = {
	FIELD(counter_reading, time),	 FIELD(counter_reading, counter),
	FIELD(counter_reading, part),	 FIELD(counter_reading, cpu),
	FIELD(counter_reading, value),	 FIELD(counter_reading, enabled),
	FIELD(counter_reading, running),
};

static const struct stored_field saved_parameter_fields[] = {
	FIELD(saved_parameter, name),
	FIELD(saved_parameter, value),
};

static const struct stored_field pmu_identity_fields[] = {
	FIELD(pmu_identity, name),
	FIELD(pmu_identity, identifier),
};

static const struct stored_field saved_definition_fields[] = {
	FIELD(saved_definition, kind),
	FIELD(saved_definition, entry),
	FIELD(saved_definition, key),
	FIELD(saved_definition, value),
};

static const struct stored_field outcome_fields[] = {
	FIELD(outcome, kind),
	FIELD(outcome, value),
	FIELD(outcome, text),
};

static const struct stored_field code_total_fields[] = {
	FIELD(code_total, time),  FIELD(code_total, pid),      FIELD(code_total, ip),
	FIELD(code_total, event), FIELD(code_total, data_src), FIELD(code_total, accesses),
	FIELD(code_total, cost),  FIELD(code_total, duration), FIELD(code_total, stall),
};

static const struct stored_field unsampled_time_fields[] = {
	FIELD(unsampled_time, event),
	FIELD(unsampled_time, kernel),
	FIELD(unsampled_time, page_faults),
	FIELD(unsampled_time, other),
};

static const struct stored_field recorded_window_fields[] = {
	FIELD(recorded_window, simulated), FIELD(recorded_window, origin),
	FIELD(recorded_window, start),	   FIELD(recorded_window, end),
	FIELD(recorded_window, count),	   FIELD(recorded_window, length),
	FIELD(recorded_window, causes),
};

static const struct stored_field cgroup_name_fields[] = {
	FIELD(cgroup_name, id),
	FIELD(cgroup_name, path),
};

static const struct stored_field range_name_fields[] = {
	FIELD(range_name, time), FIELD(range_name, pid),  FIELD(range_name, start),
	FIELD(range_name, size), FIELD(range_name, name),
};

#define TABLE(chunk_kind, member, row)                                         \
	.kind = (chunk_kind), .vec_offset = offsetof(struct sideband, member), \
	.row_size = sizeof(struct row), .fields = row##_fields,                \
	.field_count = ARRAY_LEN(row##_fields)

const struct stored_table stored_tables[] = {
	{ TABLE(CHUNK_MACHINE, machine, machine), .vital = true },
	{ TABLE(CHUNK_CPUS, cpus, cpu_place) },
	{ TABLE(CHUNK_EVENTS, events, event), .vital = true },
	{ TABLE(CHUNK_TASKS, tasks, task) },
	{ TABLE(CHUNK_MAPPINGS, mappings, mapping) },
	{ TABLE(CHUNK_LOSSES, losses, loss) },
	{ TABLE(CHUNK_SEGMENTS, segments, saved_segment) },
	{ TABLE(CHUNK_SYMBOLS, symbols, saved_symbol) },
	{ TABLE(CHUNK_REMARKS, remarks, remark) },
	{ TABLE(CHUNK_STACK_FRAMES, stack_frames, stack_frame) },
	{ TABLE(CHUNK_ALLOCATIONS, allocations, allocation) },
	{ TABLE(CHUNK_CALLS, calls, saved_call) },
	{ TABLE(CHUNK_TAIL_CALLS, tail_calls, saved_tail_call) },
	{ TABLE(CHUNK_DATA_NAMES, data_names, saved_data_name) },
	{ TABLE(CHUNK_COUNTINGS, countings, counting) },
	{ TABLE(CHUNK_COUNTERS, counters, counter) },
	{ TABLE(CHUNK_READINGS, readings, counter_reading) },
	{ TABLE(CHUNK_PARAMETERS, parameters, saved_parameter) },
	{ TABLE(CHUNK_IDENTITIES, identities, pmu_identity) },
	{ TABLE(CHUNK_DEFINITIONS, definitions, saved_definition) },
	{ TABLE(CHUNK_OUTCOMES, outcomes, outcome) },
	{ TABLE(CHUNK_TOTALS, totals, code_total) },
	{ TABLE(CHUNK_UNSAMPLED, unsampled, unsampled_time) },
	{ TABLE(CHUNK_WINDOWS, windows, recorded_window) },
	{ TABLE(CHUNK_CGROUPS, cgroups, cgroup_name) },
	{ TABLE(CHUNK_RANGE_NAMES, range_names, range_name) },
};
const size_t stored_table_count = ARRAY_LEN(stored_tables);

const struct stored_table *stored_table_find(uint64_t kind)
{
	for (size_t i = 0; i < stored_table_count; i++)
		if (stored_tables[i].kind == kind)
			return &stored_tables[i];
	return NULL;
}

/* Every VEC has this layout. It is copied in and out, as the pointer's type differs. */
typedef VEC(char) any_vec;

const void *stored_table_rows(const struct stored_table *table, const struct sideband *sideband,
			      size_t *count)
{
	if (table->kind == CHUNK_MACHINE) {
		*count = sideband->machine.arch != NULL;
		return &sideband->machine;
	}
	any_vec vec;
	memcpy(&vec, (const char *)sideband + table->vec_offset, sizeof(vec));
	*count = vec.len;
	return vec.at;
}

static void make_blank(const struct stored_table *table, char *row)
{
	static const char *const empty = "";
	memset(row, 0, table->row_size);
	for (size_t i = 0; i < table->field_count; i++)
		if (table->fields[i].is_string)
			memcpy(row + table->fields[i].offset, &empty, sizeof(empty));
}

void *stored_table_extend(const struct stored_table *table, struct sideband *sideband, size_t count)
{
	char *member = (char *)sideband + table->vec_offset;
	if (table->kind == CHUNK_MACHINE) {
		if (!sideband->machine.arch)
			make_blank(table, member);
		return member;
	}
	any_vec vec;
	memcpy(&vec, member, sizeof(vec));
	if (count > vec.cap)
		vec.at = vec_grow(vec.at, &vec.cap, count, table->row_size);
	bool has_strings = false;
	for (size_t i = 0; i < table->field_count; i++)
		has_strings |= table->fields[i].is_string;
	if (!has_strings && vec.len < count)
		memset(vec.at + vec.len * table->row_size, 0, (count - vec.len) * table->row_size);
	for (size_t row = vec.len; has_strings && row < count; row++)
		make_blank(table, vec.at + row * table->row_size);
	vec.len = MAX(vec.len, count);
	memcpy(member, &vec, sizeof(vec));
	return vec.at;
}
