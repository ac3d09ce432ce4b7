#include "decode/symbol/region.h"

enum { SMALLEST_PAGE = 4 << 10, LARGEST_PAGE = 64 << 10 };

static void place_in_binary(struct region *region, const struct placement *image)
{
	region->binary = image->binary;
	region->bias = image->bias;
	region->symtab = binary_symtab(image->binary);
}

/* For a mapping whose place among a binary's own addresses is not known, if it has one. */
static void place_in_mapping(struct region *region, const struct placement *placement)
{
	if (!placement)
		return;
	const struct symtab *symtab = binary_symtab(placement->binary);
	region->binary = placement->binary;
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
	struct region region = { .valid = EXTENT_ALL };
	if (mode != MODE_UNKNOWN && mode != MODE_KERNEL && mode != MODE_USER)
		return region; /* the host's mappings say nothing of a guest or a hypervisor */

	/* The mode is that of the interrupt, which can come after the boundary was crossed. So it
	 * decides only where both sides have the address. */
	const struct placement *kernel = timeline_kernel_mapping(timeline, time, ip, &region.valid);
	const struct placement *found = timeline_mapping(timeline, pid, time, ip, &region.valid);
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

/* Whether an anonymous mapping, made after the image, is the part of a segment that the file does
 * not hold. No record tells of munmap(), so it could also have replaced an unloaded library. */
static bool is_bss(const struct placement *image, const struct mapping *anonymous, uint64_t addr,
		   struct span *valid)
{
	bool can_be_unloaded = strstr(path_base(binary_path(image->binary)), ".so");
	vec_for_each(segment, &binary_layout(image->binary)->segments) {
		uint64_t start = segment->vaddr + image->bias;
		uint64_t file_end = end_of(start, segment->file_size);
		if (!span_cut(valid, addr, file_end) ||
		    span_cut(valid, addr, end_of(start, segment->memory_size)))
			continue;
		/* The loader starts it at the page boundary next to the file's last byte. One that
		 * starts later may come from mprotect(). */
		uint64_t lowest =
			file_end & -(uint64_t)(segment->file_size ? SMALLEST_PAGE : LARGEST_PAGE);
		uint64_t highest = end_of(file_end, LARGEST_PAGE - 1) & -(uint64_t)LARGEST_PAGE;
		return !can_be_unloaded ||
		       (anonymous->start >= lowest && anonymous->start <= highest);
	}
	return false;
}

/* Whether the address is the image's, given what was last mapped there. */
static bool image_holds(const struct placement *image, const struct placement *found, uint64_t addr,
			struct span *valid)
{
	/* Without a later mapping, the trace has only the executable ones. */
	if (!found || found->order < image->order || found->binary == image->binary)
		return true;
	/* A build ID may have been recorded only for the executable mapping. */
	if (!*binary_build_id(found->binary) && image->mapping->path &&
	    str_eq(binary_path(found->binary), image->mapping->path))
		return true;
	return binary_kind(found->binary) == BINARY_ANONYMOUS &&
	       is_bss(image, found->mapping, addr, valid);
}

struct region region_of_data(const struct timeline *timeline, uint64_t pid, uint64_t time,
			     uint64_t addr)
{
	struct region region = { .valid = EXTENT_ALL };
	struct extent *valid = &region.valid;
	if (!span_cut(&valid->addr, addr, 1) || span_cut(&valid->addr, addr, VALUE_UNKNOWN))
		return region;

	const struct placement *found = timeline_mapping(timeline, pid, time, addr, valid);
	const struct placement *image = timeline_image(timeline, pid, time, addr, valid);
	if (image && image_holds(image, found, addr, &valid->addr))
		place_in_binary(&region, image);
	else
		place_in_mapping(&region,
				 found ? found : timeline_kernel_data(timeline, time, addr, valid));
	return region;
}
