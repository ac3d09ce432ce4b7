/* What differs between architectures. It is always the one that recorded a trace that counts, never
 * the one that reads it. Nothing in this folder does I/O. */
#pragma once

#include "decode/arch/insn.h"
#include "fmt/trace/batch.h"
#include "fmt/trace/sideband.h"

enum sampler { SAMPLER_OTHER, SAMPLER_INTEL, SAMPLER_IBS, SAMPLER_SPE, SAMPLER_POWER };

/* What a sample's three weight fields may be. A field that is 0 was not given. */
enum latency {
	LATENCY_ACCESS,	     /* the load's or store's own: perf's "weight" */
	LATENCY_INSTRUCTION, /* Intel: dispatch to retirement; AMD: tag to retire; POWER: finish */
	LATENCY_STAGE,	     /* POWER10: dispatch cycles */
	LATENCY_RETIRE,	     /* Intel: cycles since the previous instruction retired */
	LATENCY_COUNT
};

enum access_kind { ACCESS_NONE, ACCESS_LOAD, ACCESS_STORE };

/* What an architecture lacks, or has like most others, is 0 or NULL. */
struct arch {
	const char *pattern;	       /* for what `uname -m` says */
	uint16_t elf_machines[2];      /* of the programs that its kernel may run */
	uint32_t line_size, page_size; /* the usual ones, for a trace that has none */
	enum sampler sampler;	       /* of its cores, unless the trace names another vendor's */
	enum latency third_latency;
	bool large_stack_guards;   /* glibc allows for pages of 64 KiB */
	bool skids_unless_precise; /* elsewhere, an event can be exact without being called so */
	bool chains_have_link_register; /* the kernel's do: see decode/process/link_register.h */
	const struct instruction_set *instruction_set;
	/* For a CPU that does not tell whether a sampled instruction loaded or stored. */
	enum access_kind (*access_kind_of)(uint32_t instruction);
};

/* For the table in arch.c, each from the file of its architecture. */
extern const struct instruction_set x86_64_instructions, arm64_instructions;
enum access_kind power_access_kind(uint32_t instruction);

bool power_reads_link_register(uint32_t instruction);
bool power_makes_frame(uint32_t instruction);

/* Never NULL. */
const struct arch *arch_of(const struct machine *machine);

/* Both are powers of two. */
uint64_t machine_line_size(const struct machine *machine);
uint64_t machine_page_size(const struct machine *machine);

/* Data that ranges over more bytes than this does not stay in a core's own caches. */
uint64_t machine_private_cache(const struct machine *machine);

/* False if that architecture has no such latency. */
bool latency_column(const struct machine *machine, enum latency latency, enum column *column);
/* perf's name for it: "weight", "ins_lat", "p_stage_cyc", "retire_lat". */
const char *latency_name(enum latency latency);
