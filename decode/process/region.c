#include "decode/process/region.h"

static void place_in_binary(struct region *region, const struct placement *image)
{
	region->binary = binary_id(image->binary);
	region->bias = image->bias;
	region->symtab = binary_symtab(image->binary);
}

/* For a mapping whose place among a binary's own addresses is not known, if it has one. */
static void place_in_mapping(struct region *region, const struct placement *placement)
{
	if (!placement)
		return;
	const struct symtab *symtab = binary_symtab(placement->binary);
	region->binary = binary_id(placement->binary);
	if (binary_kind(placement->binary) == BINARY_FILE) {
		region->bias = placement->mapping->start - placement->mapping->offset;
	} else if (symtab->symbols.len) {
		region->symtab = symtab;
		region->bias = placement->bias;
		region->moves = true;
	}
}

struct region region_of_code(const struct timeline *timeline, uint64_t pid, uint64_t time,
			     enum cpu_mode mode, uint64_t ip)
{
	struct region region = { .valid = EXTENT_ALL, .binary = BINARY_NONE };
	if (mode != MODE_UNKNOWN && mode != MODE_KERNEL && mode != MODE_USER)
		return region; /* the host's mappings say nothing of a guest or a hypervisor */

	/* The mode is that of the interrupt, which can come after the boundary was crossed. So it
	 * decides only where both sides have the address. */
	const struct placement *kernel =
		timeline_find_kernel(timeline, LAYER_MAPPINGS, time, ip, &region.valid);
	const struct placement *found =
		timeline_find(timeline, LAYER_MAPPINGS, pid, time, ip, &region.valid);
	if (kernel && (!found || mode == MODE_KERNEL))
		found = kernel;
	bool upper_half = span_cut(&region.valid.addr, ip, BIT(63)) &&
			  !span_cut(&region.valid.addr, ip, VALUE_UNKNOWN);
	if (!found && (mode == MODE_KERNEL || (mode == MODE_UNKNOWN && upper_half)))
		found = timeline_unmapped_kernel(timeline);
	struct placement jit = { .binary = timeline_jit(timeline, found, pid, time, ip,
							&region.valid),
				 .is_image = true };
	if (jit.binary)
		found = &jit;
	if (found && found->is_image)
		place_in_binary(&region, found);
	else
		place_in_mapping(&region, found);
	return region;
}

static const struct placement *mapping_at(const struct timeline *timeline, uint64_t pid,
					  uint64_t time, uint64_t addr)
{
	return timeline_find(timeline, LAYER_MAPPINGS, pid, time, addr, &EXTENT_ALL);
}

/* mmap() and mprotect() leave the same record. If this one looks like mprotect()'s, gives the
 * mapping that it was cut from; else NULL. Nobody maps new memory only to read it, and the kernel
 * fills a hole from the top, leaving nothing of a library above. */
static const struct placement *cut_from(const struct timeline *timeline,
					const struct mapping *piece, uint64_t bss_end)
{
	const struct placement *before =
		mapping_at(timeline, piece->pid, piece->time - 1, piece->start);
	if (!before)
		return NULL;
	uint64_t flags = piece->flags, old_flags = before->mapping->flags;
	if (flags == old_flags) {
		/* It was opened again, and the kernel joined it with all down to the next guard. */
		const struct placement *below =
			mapping_at(timeline, piece->pid, piece->time, piece->start - 1);
		return below && flags & ~below->mapping->flags & MAPPING_WRITE ? below : NULL;
	}
	if (!(old_flags & MAPPING_WRITE) || (flags & MAPPING_READ && !(flags & MAPPING_WRITE)))
		return before;
	uint64_t end = end_of(piece->start, piece->size);
	return end < bss_end ? mapping_at(timeline, piece->pid, piece->time, end) : NULL;
}

/* No record tells of munmap(), so what lies over a library's .bss could have replaced it after it
 * was unloaded. The loader's own mapping starts at a page boundary next to the file's last byte. */
static bool descends_from_loader(const struct timeline *timeline, const struct placement *image,
				 const struct segment *segment, const struct placement *piece)
{
	enum { MOST_CUTS = 16 };
	uint64_t start = segment->vaddr + image->bias, file_end = end_of(start, segment->file_size);
	uint64_t lowest = file_end & -(uint64_t)(segment->file_size ? SMALLEST_PAGE : LARGEST_PAGE);
	uint64_t highest = end_of(file_end, LARGEST_PAGE - 1) & -(uint64_t)LARGEST_PAGE;
	for (int cuts = 0; cuts < MOST_CUTS && piece && piece->order > image->order &&
			   binary_kind(piece->binary) == BINARY_ANONYMOUS;
	     cuts++) {
		const struct mapping *mapping = piece->mapping;
		if (mapping->start < lowest)
			return false;
		/* Those of one time were listed together, when the recorder attached. */
		if (mapping->start <= highest || mapping->time == image->mapping->time)
			return true;
		piece = cut_from(timeline, mapping, end_of(start, segment->memory_size));
	}
	return false;
}

/* Whether an anonymous mapping, made after the image, is the part of a segment that the file does
 * not hold. */
static bool is_bss(const struct timeline *timeline, const struct placement *image,
		   const struct placement *anonymous, uint64_t addr, struct span *valid)
{
	bool can_be_unloaded = strstr(path_base(binary_path(image->binary)), ".so");
	vec_for_each(segment, &binary_segments(image->binary)->list) {
		uint64_t start = segment->vaddr + image->bias;
		if (span_cut(valid, addr, end_of(start, segment->file_size)) &&
		    !span_cut(valid, addr, end_of(start, segment->memory_size)))
			return !can_be_unloaded ||
			       descends_from_loader(timeline, image, segment, anonymous);
	}
	return false;
}

/* Whether the address is the image's, given what was last mapped there. */
static bool image_holds(const struct timeline *timeline, const struct placement *image,
			const struct placement *found, uint64_t addr, struct span *valid)
{
	/* Without a later mapping, the trace has only the executable ones. */
	if (!found || found->order < image->order || found->binary == image->binary)
		return true;
	/* A build ID may have been recorded only for the executable mapping. */
	if (!*binary_build_id(found->binary) && image->mapping->path &&
	    str_eq(binary_path(found->binary), image->mapping->path))
		return true;
	return binary_kind(found->binary) == BINARY_ANONYMOUS &&
	       is_bss(timeline, image, found, addr, valid);
}

struct region region_of_data(const struct timeline *timeline, uint64_t pid, uint64_t time,
			     uint64_t addr)
{
	struct region region = { .valid = EXTENT_ALL, .binary = BINARY_NONE };
	struct extent *valid = &region.valid;
	if (!span_cut(&valid->addr, addr, 1) || span_cut(&valid->addr, addr, VALUE_UNKNOWN))
		return region;

	const struct placement *found =
		timeline_find(timeline, LAYER_MAPPINGS, pid, time, addr, valid);
	const struct placement *image =
		timeline_find(timeline, LAYER_IMAGES, pid, time, addr, valid);
	if (image && image_holds(timeline, image, found, addr, &valid->addr)) {
		place_in_binary(&region, image);
		return region;
	}
	if (found && found->heap && span_cut(&valid->addr, addr, found->heap_part.first) &&
	    !span_cut(&valid->addr, addr, found->heap_part.last + 1)) {
		region.binary = binary_id(found->heap);
		return region;
	}
	for (enum space_layer layer = LAYER_MAPPINGS; !found && layer < LAYER_COUNT; layer++)
		found = timeline_find_kernel(timeline, layer, time, addr, valid);
	place_in_mapping(&region, found);
	return region;
}
