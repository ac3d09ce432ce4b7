#include "decode/process/code_place.h"

#include "decode/binary/jit.h"
#include "decode/binary/vdso.h"

struct code_place locate_in_timeline(void *context, uint64_t pid, uint64_t time, uint64_t ip)
{
	struct extent valid = EXTENT_ALL;
	const struct placement *found =
		timeline_find(context, LAYER_MAPPINGS, pid, time, ip, &valid);
	if (found && (found->is_image || binary_is_vdso(found->binary)))
		return (struct code_place){ CODE_IMAGE, found->binary, ip - found->bias,
					    valid.time };
	if (!found || !(found->mapping->flags & MAPPING_EXEC))
		return (struct code_place){ .kind = CODE_NONE };
	return (struct code_place){ jit_may_fill(found->mapping) ? CODE_GENERATED : CODE_MISSING,
				    found->binary, .lasting = valid.time };
}
