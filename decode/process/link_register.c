#include "decode/process/link_register.h"

#include "base/cursor.h"
#include "decode/arch/arch.h"

void leaf_frames_init(struct leaf_frames *frames, const struct timeline *timeline)
{
	frames->timeline = timeline;
	rowmap_init(&frames->by_function, 2, 1);
}

void leaf_frames_deinit(struct leaf_frames *frames)
{
	rowmap_deinit(&frames->by_function);
}

/* The address from which a function has a frame, if it never saves the link register. Else, and
 * without its code, VALUE_UNKNOWN. */
static uint64_t find_leaf_frame(struct binary *binary, const struct symbol *function)
{
	SCOPED(buffer_deinit) struct buffer code = { 0 };
	uint64_t start = VALUE_UNKNOWN;
	if (binary_kind(binary) != BINARY_FILE ||
	    !binary_read(binary, function->vaddr, function->size, &code))
		return start;
	for (size_t at = 0; at + sizeof(uint32_t) <= code.len; at += sizeof(uint32_t)) {
		uint32_t instruction = load_u32(code.data + at, binary_machine(binary)->big_endian);
		if (power_reads_link_register(instruction))
			return VALUE_UNKNOWN;
		if (start == VALUE_UNKNOWN && power_makes_frame(instruction))
			start = function->vaddr + at + sizeof(uint32_t);
	}
	return start;
}

static bool is_in_leaf_frame(struct leaf_frames *frames, struct site site)
{
	if (site.symbol == SITE_NONE)
		return false;
	uint64_t *start = rowmap_at(&frames->by_function, (uint64_t[]){ site.binary, site.symbol });
	if (!*start) {
		struct binary *binary =
			binary_set_get(timeline_binaries(frames->timeline), site.binary);
		*start = find_leaf_frame(binary, binary_symbol(binary, site.symbol));
	}
	return site.vaddr >= *start;
}

static void remove_site(site_vec *sites, size_t index)
{
	sites->len--;
	memmove(sites->at + index, sites->at + index + 1,
		(sites->len - index) * sizeof(*sites->at));
}

void link_register_prune(struct leaf_frames *frames, struct site own, site_vec *sites,
			 size_t in_register)
{
	size_t on_stack = in_register + 1;
	if (in_register >= sites->len)
		return;
	struct site link = sites->at[in_register];
	bool is_stale =
		link.binary == SITE_NONE ||
		(own.symbol != SITE_NONE && link.binary == own.binary && link.symbol == own.symbol);
	if (on_stack < sites->len) {
		struct site saved = sites->at[on_stack];
		bool is_copy = saved.binary == link.binary && saved.vaddr == link.vaddr;
		if (!is_stale &&
		    (is_copy || saved.binary == SITE_NONE || is_in_leaf_frame(frames, own)))
			remove_site(sites, on_stack);
	}
	if (is_stale)
		remove_site(sites, in_register);
}
