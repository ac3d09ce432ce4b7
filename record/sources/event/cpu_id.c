#include "record/sources/event/cpu_id.h"

#include <ctype.h>
#include <sys/utsname.h>

#include "base/file.h"
#include "base/parse.h"
#include "record/os/machine.h"

static bool parse_hex(const char *text, uint64_t *value)
{
	SCOPED(free_ptr) char *prefixed = xasprintf("0x%s", text);
	return parse_u64(str_starts_any_case(text, "0x") ? text : prefixed, value);
}

/* The family is decimal in both spellings. The stepping may be left out. */
static bool parse_x86(const str_vec *parts, bool hex, struct cpu_id *id)
{
	bool (*number)(const char *, uint64_t *) = hex ? parse_hex : parse_u64;
	id->vendor = !strcasecmp(parts->at[0], "GenuineIntel")	 ? CPU_INTEL
		     : !strcasecmp(parts->at[0], "AuthenticAMD") ? CPU_AMD
								 : CPU_OTHER_X86;
	return isalpha((uint8_t)parts->at[0][0]) && parse_u64(parts->at[1], &id->family) &&
	       number(parts->at[2], &id->model) &&
	       (parts->len == 3 || number(parts->at[3], &id->stepping));
}

/* A MIDR starts with its implementer, which is never 0; every PVR of a server starts with 0. */
static bool parse_register(const char *text, struct cpu_id *id)
{
	uint64_t value;
	if (!parse_hex(text, &value) || value >> 32 || !(value >> 16))
		return false;
	id->vendor = value >> 24 ? CPU_ARM : CPU_POWER;
	id->model = id->vendor == CPU_ARM ? value : value >> 16;
	return true;
}

static bool parse_parts(const str_vec *parts, bool dashes, struct cpu_id *id)
{
	uint64_t revision;
	switch (parts->len) {
	case 1:
		return parse_register(parts->at[0], id);
	case 2:
		id->vendor = CPU_POWER;
		return !dashes && parse_u64(parts->at[0], &id->model) &&
		       parse_u64(parts->at[1], &revision);
	case 3:
	case 4:
		return parse_x86(parts, dashes, id);
	default:
		return false;
	}
}

struct error *cpu_id_parse(const char *text, struct cpu_id *id)
{
	SCOPED(arena_deinit) struct arena arena = { 0 };
	SCOPED(str_vec_deinit) str_vec parts = { 0 };
	parse_split(text, "-,", &arena, &parts);
	*id = (struct cpu_id){ 0 };
	if (parse_parts(&parts, strchr(text, '-'), id))
		return NULL;
	*id = (struct cpu_id){ 0 };
	return error_new(ERR_USAGE,
			 "expected a CPU id such as GenuineIntel-6-8F, AuthenticAMD-25-1, "
			 "0x004e1202 (POWER) or 0x00000000410fd0c0 (Arm), not '%s'",
			 text);
}

char *cpu_id_native(void)
{
	struct utsname system = { 0 };
	uname(&system);
	SCOPED(free_ptr) char *cpuinfo = file_read_text("/proc/cpuinfo");
	return machine_cpuid(system.machine, cpuinfo, "/sys");
}
