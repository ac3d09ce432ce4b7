#include "report/analysis/rules/idiom.h"

#include "decode/name/symbol_name.h"
#include "report/key/key.h"

#define MALLOC_HUGE_PAGES "run with GLIBC_TUNABLES=glibc.malloc.hugetlb=1."
#define ADVISE_HUGE_PAGES                                                                 \
	"Back the data with huge pages: align it to 2 MiB, and call madvise(data, size, " \
	"MADV_HUGEPAGE) before the first touch. For all that malloc returns, " MALLOC_HUGE_PAGES
#define MALLOC_KEEPS                                 \
	"To have glibc keep freed memory, run with " \
	"GLIBC_TUNABLES=glibc.malloc.mmap_max=0:glibc.malloc.trim_threshold=4294967295."
#define SYSTEM_HUGE_PAGES                                                                    \
	"Back the heap with huge pages: set /sys/kernel/mm/transparent_hugepage/enabled to " \
	"always."
#define EARLY_LOAD "a load whose value is only added to a spare sum"
#define ALIGN_IN_BYTES "Usually that means a wide value at an odd place in a buffer of bytes."

static const struct idiom c = {
	.own_line = { "alignas(", ")" },
	.wrap = "wrap it in a struct with",
	.part = "Start each thread's with",
	.aligns = true,
	.prefetch = "__builtin_prefetch",
	.to_align = "Usually that means dropping `packed`, or allocating with alignas or "
		    "aligned_alloc.",
	.huge_pages = ADVISE_HUGE_PAGES,
	.keep_memory = "Allocate the memory once and use it again, without free, munmap or "
		       "MADV_DONTNEED in between. " MALLOC_KEEPS,
};

static const struct idiom rust = {
	.own_line = { "a #[repr(align(", "))] struct" },
	.wrap = "wrap it in",
	.part = "Wrap each thread's in",
	.aligns = true,
	.prefetch = "a prefetch intrinsic of std::arch",
	.to_align = "Usually that means dropping #[repr(packed)], or adding #[repr(align)].",
	.huge_pages = ADVISE_HUGE_PAGES,
	.keep_memory = "Allocate the memory once and use it again: clear() a Vec, and do not drop "
		       "it. " MALLOC_KEEPS,
};

static const struct idiom fortran = {
	.own_line = { "", " bytes of unused elements or components" },
	.wrap = "put it in a derived type between",
	.part = "Follow each thread's with",
	.prefetch = "a C routine that calls __builtin_prefetch",
	.to_align = "Usually that means dropping `sequence`, or ordering a common block by size.",
	.huge_pages = "Back the data with huge pages: make it allocatable, and " MALLOC_HUGE_PAGES,
	.keep_memory = "Allocate the array once and use it again, without deallocate or an array "
		       "temporary in between. " MALLOC_KEEPS,
	.column_major = true,
};

static const struct idiom go = {
	.own_line = { "a field `_ [", "]byte`" },
	.wrap = "put it in a struct that starts and ends with",
	.part = "Follow each thread's with",
	.prefetch = EARLY_LOAD,
	.to_align = ALIGN_IN_BYTES,
	.huge_pages = SYSTEM_HUGE_PAGES,
	.keep_memory = "Allocate the memory once and use it again, as with s = s[:0] or a "
		       "sync.Pool. To have the collector keep more, raise GOGC.",
	.line_up_nodes = "Keep the nodes in one slice, in the order of the walk.",
};

static const struct idiom java = {
	.own_line = { "", " bytes of unused elements, or @Contended" },
	.wrap = "set it apart with",
	.part = "Follow each thread's with",
	.prefetch = EARLY_LOAD,
	.to_align = ALIGN_IN_BYTES,
	.huge_pages = "Back the heap with huge pages: run with -XX:+UseTransparentHugePages.",
	.keep_memory =
		"Have the JVM keep its heap: run with -Xms equal to -Xmx, and -XX:+AlwaysPreTouch.",
	.line_up_nodes =
		"Keep the nodes' fields in arrays of primitives, in the order of the walk.",
};

static const struct idiom javascript = {
	.own_line = { "", " bytes of unused elements" },
	.wrap = "set it apart with",
	.part = "Follow each thread's with",
	.prefetch = EARLY_LOAD,
	.to_align = ALIGN_IN_BYTES,
	.huge_pages = "Keep the data in a few large typed arrays, which can have huge pages, "
		      "and " MALLOC_HUGE_PAGES,
	.keep_memory = "Allocate the objects once and use them again. To have V8 keep more, raise "
		       "--min-semi-space-size.",
	.line_up_nodes = "Keep the nodes' fields in typed arrays, in the order of the walk.",
};

const struct idiom *idiom_of(struct dataset *dataset, const uint64_t *symoff, uint64_t object)
{
	const char *data = object == VALUE_UNKNOWN ? "" : dataset_name(dataset, object);
	if (str_eq(data, JAVA_HEAP))
		return &java;
	if (str_eq(data, V8_HEAP))
		return &javascript;
	if (str_eq(data, GO_HEAP))
		return &go;
	struct site code = site_of_instruction(symoff);
	if (code.binary == SITE_NONE)
		return &c;
	enum language language =
		language_at(binary_set_get(dataset->binaries, code.binary), code.vaddr);
	return language == LANGUAGE_RUST      ? &rust
	       : language == LANGUAGE_GO      ? &go
	       : language == LANGUAGE_FORTRAN ? &fortran
					      : &c;
}
