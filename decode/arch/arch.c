#include "decode/arch/arch.h"

#include <elf.h>
#include <fnmatch.h>

enum { SMALLEST_LINE = 16, LARGEST_LINE = 1024, USUAL_LINE = 64, USUAL_PAGE = 4096 };

/* By what `uname -m` says. The first row that matches counts. One without code needs no file. */
static const struct {
	const char *pattern;
	const struct arch *arch;
} architectures[] = {
	{ "x86_64", &arch_x86_64 },
	{ "x86*", &arch_i386 },
	{ "i*86", &arch_i386 },
	{ "aarch64*", &(const struct arch){ { EM_AARCH64, EM_ARM }, .large_stack_guards = true } },
	{ "arm*", &(const struct arch){ .elf_machines = { EM_ARM, EM_AARCH64 } } },
	{ "ppc64*", &arch_ppc64 },
	{ "ppc*", &arch_ppc },
	{ "powerpc*", &arch_ppc },
	{ "s390*", &(const struct arch){ { EM_S390, EM_S390 }, .line_size = 256 } },
	{ "riscv*", &(const struct arch){ .elf_machines = { EM_RISCV, EM_RISCV } } },
	{ "", &(const struct arch){ .sampler = SAMPLER_INTEL } }, /* the likeliest */
};

const struct arch *arch_of(const struct machine *machine)
{
	static const struct arch other;
	for (size_t i = 0; i < ARRAY_LEN(architectures); i++)
		if (fnmatch(architectures[i].pattern, machine->arch ?: "", 0) == 0)
			return architectures[i].arch;
	return &other;
}

static bool is_power_of_two(uint64_t size)
{
	return __builtin_popcountll(size) == 1;
}

uint64_t machine_line_size(const struct machine *machine)
{
	uint64_t size = machine->line_size;
	if (is_power_of_two(size) && size >= SMALLEST_LINE && size <= LARGEST_LINE)
		return size;
	return arch_of(machine)->line_size ?: USUAL_LINE;
}

uint64_t machine_page_size(const struct machine *machine)
{
	if (is_power_of_two(machine->page_size))
		return machine->page_size;
	return arch_of(machine)->page_size ?: USUAL_PAGE;
}

bool latency_column(const struct machine *machine, enum latency latency, enum column *column)
{
	*column = COL_WEIGHT1 + MIN(latency, LATENCY_STAGE);
	return *column != COL_WEIGHT3 || latency == arch_of(machine)->third_latency;
}

const char *latency_name(enum latency latency)
{
	static const char *const names[LATENCY_COUNT] = { "weight", "ins_lat", "p_stage_cyc",
							  "retire_lat" };
	return names[latency];
}
