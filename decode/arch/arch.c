#include "decode/arch/arch.h"

#include <elf.h>
#include <fnmatch.h>

enum { SMALLEST_LINE = 16, LARGEST_LINE = 1024, USUAL_LINE = 64, USUAL_PAGE = 4096 };

/* The first row that matches counts. */
static const struct arch architectures[] = {
	{ "x86_64",
	  { EM_X86_64, EM_386 },
	  .sampler = SAMPLER_INTEL,
	  .third_latency = LATENCY_RETIRE,
	  .skids_unless_precise = true,
	  .instruction_set = &x86_64_instructions },
	{ "*86*",
	  { EM_386, EM_X86_64 },
	  .sampler = SAMPLER_INTEL,
	  .third_latency = LATENCY_RETIRE },
	{ "aarch64*",
	  { EM_AARCH64, EM_ARM },
	  .large_stack_guards = true,
	  .instruction_set = &arm64_instructions },
	{ "arm*", .elf_machines = { EM_ARM, EM_AARCH64 } },
	{ "ppc64*",
	  { EM_PPC64, EM_PPC },
	  .line_size = 128,
	  .page_size = 64 << 10,
	  .large_stack_guards = true,
	  .sampler = SAMPLER_POWER,
	  .third_latency = LATENCY_STAGE,
	  .chains_have_link_register = true,
	  .access_kind_of = power_access_kind },
	{ "p*pc*",
	  { EM_PPC, EM_PPC64 },
	  .sampler = SAMPLER_POWER,
	  .third_latency = LATENCY_STAGE,
	  .chains_have_link_register = true,
	  .access_kind_of = power_access_kind },
	{ "s390*", { EM_S390, EM_S390 }, .line_size = 256 },
	{ "riscv*", .elf_machines = { EM_RISCV, EM_RISCV } },
	{ "", .sampler = SAMPLER_INTEL }, /* the likeliest */
};

const struct arch *arch_of(const struct machine *machine)
{
	static const struct arch other;
	for (size_t i = 0; i < ARRAY_LEN(architectures); i++)
		if (fnmatch(architectures[i].pattern, machine->arch ?: "", 0) == 0)
			return &architectures[i];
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

uint64_t machine_private_cache(const struct machine *machine)
{
	enum { USUAL_L2 = 1 << 20 };
	return machine->l2_size ?: USUAL_L2;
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
