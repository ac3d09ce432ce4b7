#include "decode/level/topology.h"

enum { SMALLEST_LINE = 16, LARGEST_LINE = 1024, USUAL_PAGE = 4096 };

static bool is_power_of_two(uint64_t size)
{
	return __builtin_popcountll(size) == 1;
}

uint64_t machine_line_size(const struct machine *machine)
{
	uint64_t size = machine->line_size;
	if (is_power_of_two(size) && size >= SMALLEST_LINE && size <= LARGEST_LINE)
		return size;
	return str_starts(machine->arch, "ppc64")  ? 128
	       : str_starts(machine->arch, "s390") ? 256
						   : 64;
}

uint64_t machine_page_size(const struct machine *machine)
{
	if (is_power_of_two(machine->page_size))
		return machine->page_size;
	return str_starts(machine->arch, "ppc64") ? 1 << 16 : USUAL_PAGE;
}
