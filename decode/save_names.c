#include "decode/save_names.h"

#include "base/rowmap.h"
#include "decode/holder/data_name.h"

struct collector {
	struct resolver *resolver;
	struct rowmap touched; /* binary << 32 | symbol */
	struct site sites[SCAN_ROWS];
	site_vec callers;
	uint32_t cut_marker; /* a binary's ID, or SITE_NONE */
};

static void touch(struct collector *collector, struct site site)
{
	uint64_t key = (uint64_t)site.binary << 32 | site.symbol;
	if (site.binary != SITE_NONE)
		rowmap_intern_n(&collector->touched, &key, 1);
}

static void touch_chain(struct collector *collector, const struct batch *batch, size_t row)
{
	resolve_callers(collector->resolver, batch, row, &collector->callers);
	vec_for_each(site, &collector->callers)
		if (site->binary != collector->cut_marker)
			touch(collector, *site);
}

static struct error *collect(void *context, const struct batch *batch)
{
	struct collector *collector = context;
	resolve_code_batch(collector->resolver, batch, collector->sites);
	for (size_t row = 0; row < batch->rows; row++)
		touch(collector, collector->sites[row]);
	resolve_data_batch(collector->resolver, batch, collector->sites);
	for (size_t row = 0; row < batch->rows; row++) {
		touch(collector, collector->sites[row]);
		touch_chain(collector, batch, row);
	}
	return NULL;
}

static struct error *collect_totals(void *context, const struct sideband *part)
{
	struct collector *collector = context;
	vec_for_each(total, &part->totals)
		touch(collector, resolve_code(collector->resolver, total->pid, total->time,
					      MODE_USER, total->ip));
	return NULL;
}

static struct error *save_stacks(struct collector *collector, const struct trace *trace,
				 const struct timeline *timeline, struct binary_set *set,
				 struct sideband *out)
{
	struct heap *heap = heap_create(&trace->sideband);
	struct error *err = heap_read(heap, trace);
	struct heap_sites *sites = heap_sites_create(heap, &trace->sideband, timeline, set, out);
	for (size_t stack_id = 0; stack_id < heap_stack_count(heap); stack_id++) {
		heap_site_callers(sites, stack_id, &collector->callers);
		vec_for_each(site, &collector->callers)
			touch(collector, *site);
	}
	data_names_destroy(data_names_create(heap, sites, &trace->sideband, set, out));
	heap_sites_destroy(sites);
	heap_destroy(heap);
	return err;
}

static void save_touched(const struct rowmap *touched, const struct binary_set *set,
			 struct sideband *out)
{
	SCOPED(u64_vec_deinit) u64_vec keys = { 0 };
	for (size_t i = 0; i < touched->len; i++)
		vec_push(&keys, *rowmap_key(touched, i));
	u64_vec_sort_unique(&keys);

	const struct binary *previous = NULL;
	vec_for_each(key, &keys) {
		struct binary *binary = binary_set_get(set, *key >> 32);
		const char *path = sideband_keep(out, binary_path(binary));
		const char *build_id = sideband_keep(out, binary_build_id(binary));
		if (binary != previous)
			vec_for_each(part, &binary_segments(binary)->list)
				vec_push(&out->segments,
					 (struct saved_segment){ path, build_id, part->offset,
								 part->vaddr, part->file_size,
								 part->memory_size, part->flags });
		previous = binary;
		if ((uint32_t)*key == SITE_NONE)
			continue;
		const struct symbol *symbol = binary_symbol(binary, (uint32_t)*key);
		vec_push(&out->symbols,
			 (struct saved_symbol){ path, build_id, symbol->kind, symbol->vaddr,
						symbol->size, sideband_keep(out, symbol->name) });
	}
}

struct error *symbols_save(const struct trace *trace, struct binary_set *set, struct sideband *out)
{
	struct timeline *timeline = timeline_create(&trace->sideband, set);
	SCOPED(free_ptr) struct collector *collector = xcalloc(1, sizeof(*collector));
	collector->resolver = resolver_create(timeline);
	const struct binary *marker = timeline_cut_marker(timeline);
	collector->cut_marker = marker ? binary_id(marker) : SITE_NONE;
	rowmap_init(&collector->touched, 1, 0);

	struct error *err = trace_scan(trace, SITE_COLUMNS | BIT(COL_CHAIN), collect, collector);
	if (!err)
		err = trace_scan_table(trace, TRACE_TOTALS, collect_totals, collector);
	if (!err && trace->allocation_parts)
		err = save_stacks(collector, trace, timeline, set, out);
	if (!err)
		save_touched(&collector->touched, set, out);

	rowmap_deinit(&collector->touched);
	vec_deinit(&collector->callers);
	resolver_destroy(collector->resolver);
	timeline_destroy(timeline);
	return err;
}
