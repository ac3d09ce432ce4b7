/* Where the watched functions of allocators are. The tool reads no symbols: it asks memrec about
 * each file that is mapped as code, and waits for the answer.
 *
 * A function stays known when its mapping goes, since a program may copy its code to huge pages at
 * the same addresses. Its first bytes tell whether it is still there. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_libcfile.h>
#include <pub_tool_xarray.h>

struct entry {
	Addr addr;
	UInt code;
	const struct watch *watch; /* lasts for ever, since translations point to it */
};

static XArray *entries; /* by address, and then as memrec gave them */
static Bool has_malloc;

static Bool read_code(Addr addr, UInt *code)
{
	Bool readable = VG_(am_is_valid_for_client)(addr, sizeof(*code), VKI_PROT_READ);
	if (readable)
		VG_(memcpy)(code, (const void *)addr, sizeof(*code));
	return readable;
}

static const struct entry *entry_at(Word index)
{
	return entries && index < VG_(sizeXA)(entries) ? VG_(indexXA)(entries, index) : NULL;
}

static Word first_from(Addr addr)
{
	Word low = 0;
	for (Word high = entries ? VG_(sizeXA)(entries) : 0; low < high;) {
		Word middle = (low + high) / 2;
		if (entry_at(middle)->addr < addr)
			low = middle + 1;
		else
			high = middle;
	}
	return low;
}

static void add_entry(Addr addr, const struct watch *watch)
{
	struct entry entry = { addr, .watch = watch };
	entries = entries ?: VG_(newXA)(VG_(malloc), "memrec.watches", VG_(free), sizeof(entry));
	if (read_code(addr, &entry.code))
		VG_(insertIndexXA)(entries, first_from(addr + 1), &entry);
}

static void add_watch(const struct wire_mapping *mapping, const struct watch *given)
{
	Addr offset = given->offset - mapping->offset;
	if (offset >= mapping->size || (given->is_shimmed && !heap_shim_has_started()))
		return;
	struct watch *watch = VG_(perm_malloc)(sizeof(*watch), _Alignof(struct watch));
	*watch = *given;
	add_entry(mapping->start + offset, watch);
	if (watch->lead)
		add_entry(mapping->start + offset - watch->lead, watch);
	has_malloc |= watch->action == WATCH_ALLOC;
}

static Bool read_watch(Int fd, struct watch *watch)
{
	for (Int done = 0; done < (Int)sizeof(*watch);) {
		Int size = VG_(read)(fd, (HChar *)watch + done, (Int)sizeof(*watch) - done);
		if (size <= 0 && size != -VKI_EINTR)
			return False;
		done += VG_MAX(size, 0);
	}
	return True;
}

void watches_ask(const struct wire_mapping *mapping)
{
	Word first = first_from(mapping->start);
	while (entry_at(first) && entry_at(first)->addr - mapping->start < mapping->size)
		VG_(removeIndexXA)(entries, first);
	Int fd = channel_flush_for_answer();
	if (fd < 0)
		return;
	Bool was_away = turns_set_away(False);
	for (struct watch watch; read_watch(fd, &watch);)
		add_watch(mapping, &watch);
	turns_set_away(was_away);
	VG_(close)(fd);
	if (has_malloc)
		heap_begin();
}

const struct watch *watches_at(Addr addr, UInt ordinal)
{
	const struct entry *entry = entry_at(first_from(addr) + ordinal);
	UInt code;
	return entry && entry->addr == addr && read_code(addr, &code) && code == entry->code
		       ? entry->watch
		       : NULL;
}

Bool watches_have_malloc(void)
{
	return has_malloc;
}
