# `make fuzz` builds everything again, instrumented, in $(BUILD)/fuzz. `make test` replays the
# regression inputs with whatever compiler and sanitizers it has.

.PHONY: fuzz fuzz-replay

FUZZ_SECONDS ?= 600
FUZZ_SOURCES := $(wildcard tests/fuzz/*.c)
FUZZ_SHARED := $(call objects,$(filter-out %/libfuzzer.c %/replay.c,$(FUZZ_SOURCES))) $(BUILD)/libmem.a
FUZZ_CONFINED := -Wl,--wrap=file_open_regular,--wrap=file_read

$(BUILD)/fuzz-replay: $(call objects,tests/fuzz/replay.c) $(FUZZ_SHARED)
	$(call quiet,LD) $(LINK) $(FUZZ_CONFINED) $^ $(LIBS) -o $@

$(BUILD)/fuzzer: $(call objects,tests/fuzz/libfuzzer.c) $(FUZZ_SHARED)
	$(call quiet,LD) $(LINK) -fsanitize=fuzzer $(FUZZ_CONFINED) $^ $(LIBS) -o $@

test: fuzz-replay
fuzz-replay: $(BUILD)/fuzz-replay
	@$< tests/fuzz/regressions

fuzz: $(BUILD)/memrep
	@scripts/deps clang libclang-rt-dev
	$(MAKE) BUILD=$(BUILD)/fuzz CC=clang CFLAGS='-O1 -g -fsanitize=fuzzer-no-link' \
		SANITIZE=address,undefined $(BUILD)/fuzz/fuzzer
	tests/fuzz/seeds $(BUILD)/memrep $(BUILD)/fuzz/corpus
	tests/fuzz/run $(BUILD)/fuzz/fuzzer $(BUILD)/fuzz/corpus $(FUZZ_SECONDS) $(FUZZ_ONLY)

-include $(patsubst %.o,%.d,$(call objects,$(FUZZ_SOURCES)))
