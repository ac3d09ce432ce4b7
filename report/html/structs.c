/* The costliest structs as `memrep layout` draws them, and which functions and objects have them.
 */
#include "report/analysis/advice/advice.h"
#include "report/html/tables.h"
#include "report/view/layout/layout.h"

enum { MOST_STRUCTS = 40, MOST_PROPOSALS = 8 };

#define LEAST_STRUCT 0.001 /* of the cost of all accesses */

bool structs_query(const struct dataset *dataset, struct query *query)
{
	*query = type_profile_query(dataset);
	query_add_key(query, &keys[KEY_SYMOFF]);
	for (size_t id = 0; id < binary_set_count(dataset->binaries); id++)
		if (binary_status(binary_set_get(dataset->binaries, id)).dwarf_path)
			return dataset_has(dataset, CAP_DATA_ADDRESS);
	return false;
}

/* The cost of each detailed function's accesses to each offset. */
static void add_functions(const struct hotspots *hotspots, const struct field_evidence *evidence,
			  size_t index, struct document *document, struct table *table)
{
	const struct type_profile *profile = evidence->profile;
	SCOPED(rowmap_deinit) struct rowmap costs;
	rowmap_init(&costs, 2, 1);
	vec_for_each(access, &evidence->by_instruction) {
		if (access->place.type->shape != profile->structs.at[index].type->shape)
			continue;
		bool detailed = false;
		for (size_t event = 0; event < evidence->dataset->events.len; event++) {
			size_t row = hotspots_function_at(hotspots, event, access->instruction);
			detailed |= row != ROWMAP_ABSENT && hotspots->detailed[row];
		}
		if (detailed)
			*rowmap_at(
				&costs,
				(uint64_t[]){ hotspots_function_key(hotspots, access->instruction),
					      access->place.offset }) += (uint64_t)access->sum.cost;
	}
	for (size_t row = 0; row < costs.len; row++)
		table_add_row(document, table,
			      (struct cell[]){
				      cell_integer(index), cell_integer(rowmap_key(&costs, row)[0]),
				      cell_integer(rowmap_key(&costs, row)[1]),
				      cell_number(100 * (double)*rowmap_values(&costs, row) /
						  profile->whole) });
}

static void add_objects(struct dataset *dataset, const struct struct_use *use, size_t index,
			struct document *document, struct table *table)
{
	SCOPED(rowmap_deinit) struct rowmap seen;
	rowmap_init(&seen, 1, 0);
	vec_for_each(access, &use->accesses) {
		size_t known = seen.len;
		if (access->object != VALUE_UNKNOWN &&
		    rowmap_intern(&seen, &access->object) == known)
			table_add_row(document, table,
				      (struct cell[]){
					      cell_integer(index),
					      page_name(document,
							dataset_name(dataset, access->object)) });
	}
}

void page_put_structs(const struct result *types, const struct hotspots *hotspots,
		      const struct advice *advice, struct page *page)
{
	struct dataset *dataset = types->dataset;
	SCOPED(type_profile_deinit) struct type_profile profile = { 0 };
	/* It borrows the sharing. */
	struct field_evidence evidence = { dataset, &profile, .sharing = advice->sharing };
	type_profile_read_both(types, hotspots->step, &profile, &evidence.by_instruction);

	struct document *document = &page->samples;
	struct table *structs = page_table(document, "structs", "id name size line_size first end");
	struct table *functions =
		page_table(document, "struct_functions", "struct key offset share");
	struct table *objects = page_table(document, "struct_objects", "struct object");
	for (size_t i = 0; i < MIN(profile.structs.len, MOST_STRUCTS); i++) {
		const struct struct_use *use = &profile.structs.at[i];
		if (use->sum.cost < LEAST_STRUCT * profile.all.cost)
			break;
		size_t first = page->structs.tables.len;
		uint64_t line_size =
			layout_put_struct(&evidence, i, i < MOST_PROPOSALS, &page->structs);
		table_add_row(document, structs,
			      (struct cell[]){ cell_integer(i),
					       page_name(document, use->type->name),
					       cell_integer(use->type->size),
					       cell_integer(line_size), cell_integer(first),
					       cell_integer(page->structs.tables.len) });
		add_functions(hotspots, &evidence, i, document, functions);
		add_objects(dataset, use, i, document, objects);
	}
	vec_deinit(&evidence.by_instruction);
}
