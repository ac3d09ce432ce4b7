# The Valgrind tool, which takes none of the project's CFLAGS or sanitizers. Where scripts/configure
# could not build it, VALGRIND_PLATFORM is empty and SIMULATOR_ABSENCE says why.

CONFIG_CFLAGS += -DVALGRIND_PLATFORM='"$(VALGRIND_PLATFORM)"' -DVALGRIND_BIN='"$(VALGRIND_BIN)"' \
	-DSIMULATOR_ABSENCE='"$(SIMULATOR_ABSENCE)"'
FOREIGN += $(wildcard record/sources/sim/tool/*.c record/sources/sim/tool/*/*.c)

# --calibrate counts on the instructions of its loops, whatever the rest is built with.
$(BUILD)/obj/record/sources/sim/calibrate/loops.o: override CFLAGS += -O2 -fno-sanitize=all

ifneq ($(VALGRIND_PLATFORM),)
SIM_TOOL := $(BUILD)/libexec/memrec/memrec-$(VALGRIND_PLATFORM)
PRODUCTS += $(SIM_TOOL)
build_simulator = CC='$(CC)' PKG_CONFIG='$(PKG_CONFIG)' scripts/build-simulator

$(SIM_TOOL): $(wildcard record/sources/sim/*.[ch] record/sources/sim/*/*.[ch] \
		record/sources/sim/tool/*/*.[ch]) record/sources/heap/event.h \
		record/sources/heap/watch.h record/core/window_state.h include/memrec.h \
		scripts/build-simulator scripts/place-simulator $(BUILD)/config.mk
	$(call quiet,LD) $(build_simulator) $@ $(WARNINGS)

$(BUILD)/tidy/record/sources/sim/tool/%: TIDY_FLAGS = $(shell $(build_simulator) --language)
endif
