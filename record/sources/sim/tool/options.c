/* The tool's command line. At exec, Valgrind starts afresh with the options that it has now, so
 * editing those is how one program hands things on to the next. */
#include "record/sources/sim/tool/tool.h"

#include <pub_tool_aspacemgr.h>
#include <pub_tool_clientstate.h>

#define LOG_OPTION "--log-fd="

enum { MAX_ARGV0 = 4096, HEX_DIGITS = 16 };

static union wire_settings_words given;
static const HChar *argv0 = "";

static const HChar *value_of(const HChar *option, const HChar *name)
{
	SizeT len = VG_(strlen)(name);
	return VG_(strncmp)(option, name, len) == 0 ? option + len : NULL;
}

static Bool parse_settings(const HChar *text)
{
	for (SizeT i = 0; i < WIRE_SETTINGS_WORDS; i++) {
		HChar *end;
		given.words[i] = VG_(strtoull16)(text, &end);
		if (*end != ',')
			return False;
		text = end + 1;
	}
	return !*text;
}

static Bool parse_option(const HChar *option)
{
	const HChar *value = value_of(option, WIRE_SETTINGS_OPTION);
	if (value)
		return parse_settings(value);
	value = value_of(option, WIRE_ARGV0_OPTION);
	if (value)
		argv0 = value;
	return value != NULL;
}

static void print_usage(void)
{
	VG_(printf)("    none: this tool is started by memrec\n");
}

void options_register(void)
{
	VG_(needs_command_line_options)(parse_option, print_usage, print_usage);
}

struct wire_settings *options_settings(void)
{
	if (given.settings.magic != WIRE_MAGIC) {
		VG_(fmsg)("this tool must be started by the memrec that it was built with\n");
		VG_(exit)(1);
	}
	return &given.settings;
}

Int options_inherited_socket(void)
{
	XArray *options = VG_(args_for_valgrind);
	for (Word i = 0; options && i < VG_(sizeXA)(options); i++) {
		const HChar *value = value_of(*(HChar **)VG_(indexXA)(options, i), LOG_OPTION);
		if (value)
			return (Int)VG_(strtoll10)(value, NULL);
	}
	return -1;
}

/* Valgrind replaces argv[0] by the program's path, which shows in error messages and misleads
 * programs that go by their name. The original is put back where it fits, as it nearly always does.
 */
void options_restore_argv0(void)
{
	/* The initial stack holds argc, the arguments, NULL and the environment. A script has more
	 * arguments than were given, and its interpreter's name is right as it is. */
	Word argc = 1 + VG_(sizeXA)(VG_(args_for_client));
	HChar **argv = VG_(client_envp) - 1 - argc;
	if (*argv0 && (Word)argv[-1] == argc && VG_(strlen)(argv0) <= VG_(strlen)(argv[0]))
		VG_(strcpy)(argv[0], argv0);
}

/* Replaces the option called `name`, or adds it. Keeps the pointer. */
static void pass_on(const HChar *name, HChar *option)
{
	XArray *options = VG_(args_for_valgrind);
	for (Word i = 0; i < VG_(sizeXA)(options); i++) {
		HChar **slot = VG_(indexXA)(options, i);
		if (value_of(*slot, name)) {
			*slot = option;
			return;
		}
	}
	VG_(addToXA)(options, &option);
}

static Bool readable(const void *start, SizeT size)
{
	return VG_(am_is_valid_for_client)((Addr)start, size, VKI_PROT_READ);
}

/* "" if the program's pointers are bad or the name is too long. */
static const HChar *first_argument(const HChar *const *argv)
{
	if (!readable(argv, sizeof(*argv)))
		return "";
	for (SizeT len = 0; len < MAX_ARGV0 && readable(argv[0] + len, 1); len++)
		if (!argv[0][len])
			return argv[0];
	return "";
}

static void pass_on_stack_limit(void)
{
	static HChar option[sizeof(WIRE_STACK_OPTION) + HEX_DIGITS];
	VG_(setrlimit)(VKI_RLIMIT_STACK, &VG_(client_rlimit_stack));
	ULong size = wire_stack_size(VG_(client_rlimit_stack).rlim_cur);
	VG_(sprintf)(option, WIRE_STACK_OPTION "%llu", size);
	pass_on(WIRE_STACK_OPTION, option);
}

void options_before_exec(Addr argv)
{
	static HChar
		settings[sizeof(WIRE_SETTINGS_OPTION) + WIRE_SETTINGS_WORDS * (HEX_DIGITS + 1)];
	static HChar log[sizeof(LOG_OPTION) + HEX_DIGITS];
	static HChar name[sizeof(WIRE_ARGV0_OPTION) + MAX_ARGV0];

	HChar *at = settings + VG_(sprintf)(settings, WIRE_SETTINGS_OPTION);
	for (SizeT i = 0; i < WIRE_SETTINGS_WORDS; i++)
		at += VG_(sprintf)(at, "%llx,", (ULong)given.words[i]);
	pass_on(WIRE_SETTINGS_OPTION, settings);
	VG_(sprintf)(log, LOG_OPTION "%d", (Int)given.settings.socket);
	pass_on(LOG_OPTION, log);
	VG_(sprintf)(name, WIRE_ARGV0_OPTION "%s", first_argument((const HChar *const *)argv));
	pass_on(WIRE_ARGV0_OPTION, name);
	pass_on_stack_limit();
}
