# The Valgrind tool: a static executable that holds Valgrind's core and no libc. So it takes none of
# the project's CFLAGS or sanitizers. Without Valgrind it is left out, and VALGRIND_PLATFORM is "".

PKG_CONFIG ?= pkg-config
valgrind_pc = $(if $(filter valgrind,$(FEATURES)),$(shell $(PKG_CONFIG) $(1) valgrind 2>/dev/null))
VALGRIND_PLATFORM := $(call valgrind_pc,--variable=platform)
VALGRIND_BIN := $(call valgrind_pc,--variable=exec_prefix)/bin
CONFIG_CFLAGS += -DVALGRIND_PLATFORM='"$(VALGRIND_PLATFORM)"' -DVALGRIND_BIN='"$(VALGRIND_BIN)"'

SIM_TOOL_SOURCES := $(wildcard record/sim/tool/*.c)
FOREIGN += $(SIM_TOOL_SOURCES)

ifneq ($(VALGRIND_PLATFORM),)
SIM_TOOL := $(BUILD)/libexec/memrec/memrec-$(VALGRIND_PLATFORM)
SIM_SHARED_SOURCES := $(patsubst %,record/sim/%.c,model cores cache sharing numa program)
SIM_TOOL_OBJECTS := $(patsubst %.c,$(BUILD)/obj/tool/%.o,$(SIM_TOOL_SOURCES) $(SIM_SHARED_SOURCES))
PRODUCTS += $(SIM_TOOL)

valgrind_arch := $(call valgrind_pc,--variable=arch)
valgrind_os := $(call valgrind_pc,--variable=os)
SIM_TOOL_LANGUAGE := -std=gnu11 -I. -isystem $(call valgrind_pc,--variable=includedir) \
	-DVGA_$(valgrind_arch)=1 -DVGO_$(valgrind_os)=1 -DVGP_$(valgrind_arch)_$(valgrind_os)=1 \
	-DVGPV_$(valgrind_arch)_$(valgrind_os)_vanilla=1 -DVERSION='"$(VERSION)"'
SIM_TOOL_CFLAGS := -O2 -g -fno-strict-aliasing -fno-builtin -fno-stack-protector -fno-pie

# tool/overrides.c says why these functions are replaced. They are internal to Valgrind.
SIM_TOOL_OVERRIDES := di_notify_mmap make_coredump mkstemp unlink \
	should_we_trace_this_child pre_exec_check do_syscall
SIM_TOOL_LDFLAGS := -static -nodefaultlibs -nostartfiles -u _start \
	$(SIM_TOOL_OVERRIDES:%=-Wl,--wrap=vgPlain_%) \
	-Wl,-Ttext-segment=$(call valgrind_pc,--variable=valt_load_address)

$(BUILD)/obj/tool/%.o: %.c $(BUILD)/config.mk record/sim/build.mk
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) $(SIM_TOOL_LANGUAGE) $(WARNINGS) $(SIM_TOOL_CFLAGS) -MMD -MP -c $< -o $@

$(SIM_TOOL): $(SIM_TOOL_OBJECTS)
	@mkdir -p $(@D)
	$(call quiet,LD) $(CC) $(SIM_TOOL_LDFLAGS) $^ \
		-Wl,--start-group $(call valgrind_pc,--libs) -Wl,--end-group -o $@

$(BUILD)/tidy/record/sim/tool/%: TIDY_FLAGS = $(SIM_TOOL_LANGUAGE)
-include $(SIM_TOOL_OBJECTS:.o=.d)
endif
