#include "tests/unit/machine.h"

#include <linux/perf_event.h>
#include <setjmp.h>
#include <stdarg.h>
#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <cmocka.h>

#if __has_include(<jansson.h>)
#define JANSSON_HEADER true
#else
#define JANSSON_HEADER false
#endif

#if __has_include(<Zydis/Disassembler.h>)
#define ZYDIS_HEADER true
#else
#define ZYDIS_HEADER false
#endif

static bool lists(const char *words, const char *name)
{
	for (size_t length; words && *words; words += length + !length) {
		length = strcspn(words, " \t\n");
		if (length == strlen(name) && !strncmp(words, name, length))
			return true;
	}
	return false;
}

static void need(const char *name, bool present)
{
	if (present)
		return;
	const char *may_lack = getenv("MEMREC_MAY_LACK");
	if (may_lack && !lists(may_lack, name))
		fail_msg("unexpected skip, as MEMREC_MAY_LACK lacks %s", name);
	print_message("needs %s\n", name);
	skip();
}

static void need_library(const char *name, bool has_header)
{
	need(name, has_header && !lists(getenv("WITHOUT"), name));
}

void need_json(void)
{
	need_library("jansson", JANSSON_HEADER);
}

void need_zydis(void)
{
	need_library("zydis", ZYDIS_HEADER);
}

void need_perf_events(void)
{
	struct perf_event_attr attr = { .type = PERF_TYPE_SOFTWARE,
					.size = sizeof(attr),
					.config = PERF_COUNT_SW_PAGE_FAULTS,
					.exclude_kernel = 1,
					.exclude_hv = 1 };
	long fd = syscall(SYS_perf_event_open, &attr, 0L, -1L, -1L, 0L);
	if (fd >= 0)
		close((int)fd);
	need("perf-events", fd >= 0);
}
