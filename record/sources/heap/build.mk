# The allocation shim. It is loaded into other people's programs, so it takes none of the project's
# CFLAGS or sanitizers, needs only libc, and keeps its copy of libgcc's unwinder to itself.

HEAP_SHIM := $(BUILD)/libexec/memrec/libmemrec-heap.so
HEAP_SHIM_SOURCES := $(wildcard record/sources/heap/shim/*.c)
HEAP_SHIM_OBJECTS := $(patsubst %.c,$(BUILD)/obj/shim/%.o,$(HEAP_SHIM_SOURCES))
FOREIGN += $(HEAP_SHIM_SOURCES)
PRODUCTS += $(HEAP_SHIM)

HEAP_SHIM_LANGUAGE = -std=gnu11 -D_GNU_SOURCE -I. \
	$(if $(VALGRIND_PLATFORM),-DWITH_SIMULATOR -isystem $(VALGRIND_INCLUDE))
HEAP_SHIM_CFLAGS := -O2 -g -fPIC -fvisibility=hidden -fno-builtin -fasynchronous-unwind-tables \
	-ftls-model=initial-exec

$(BUILD)/obj/shim/%.o: %.c $(BUILD)/config.mk record/sources/heap/build.mk
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(HEAP_SHIM_LANGUAGE) $(WARNINGS) $(HEAP_SHIM_CFLAGS) -MMD -MP -c $< -o $@

$(HEAP_SHIM): $(HEAP_SHIM_OBJECTS)
	@mkdir -p $(@D)
	$(call quiet,LD) $(CC) -shared -static-libgcc -pthread -Wl,--as-needed,-z,now,-z,defs \
		-Wl,--exclude-libs,ALL $^ -ldl -o $@

$(BUILD)/tidy/record/sources/heap/shim/%: TIDY_FLAGS = $(HEAP_SHIM_LANGUAGE)
-include $(HEAP_SHIM_OBJECTS:.o=.d)
