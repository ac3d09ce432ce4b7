#include "record/sources/heap/range_name.h"

#define MEMREC_DISABLE
#include "include/memrec.h"

void range_name_add(struct range_name row, struct sideband *out)
{
	static const char cut[] = "...";
	size_t len = strlen(row.name);
	bool is_whole = len < MEMREC_NAME_BYTES_;
	if (!is_whole)
		for (len = MEMREC_NAME_BYTES_ - sizeof(cut); len && (row.name[len] & 0xc0) == 0x80;)
			len--;
	SCOPED(free_ptr) char *text = xasprintf("%.*s%s", (int)len, row.name, is_whole ? "" : cut);
	row.name = sideband_keep(out, text);
	vec_push(&out->range_names, row);
}
