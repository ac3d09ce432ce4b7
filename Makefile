# `make` builds build/memrec and build/memrep. docs/building.md lists the targets and variables.

VERSION := 0.2.0
BUILD ?= build
CFLAGS ?= -O2 -g
PKG_CONFIG ?= pkg-config
PYTEST ?= $(firstword $(shell command -v pytest-3 pytest) pytest)

.DEFAULT_GOAL := all
.DELETE_ON_ERROR:
.SECONDARY:
.PHONY: all deps demo check-levels bench bench-sim bench-truth bench-timer bench-services bench-heap test unit-test command-test cross-test clean FORCE

# What this machine has is probed on every run, and after `deps` where that is asked for, so that
# `make deps test` sees the packages that it has just installed.
ifneq ($(filter-out clean deps distro-test,$(or $(MAKECMDGOALS),all)),)
include $(BUILD)/config.mk
endif
$(BUILD)/config.mk: $(if $(MAKE_RESTARTS),,FORCE $(filter deps,$(MAKECMDGOALS)))
	@CC='$(CC)' PKG_CONFIG='$(PKG_CONFIG)' scripts/configure $@

deps:
	@$(if $(MAKE_RESTARTS),:,scripts/deps)

WARNINGS := -Wall -Wextra -Wshadow -Wstrict-prototypes -Wmissing-prototypes -Wformat=2 -Wvla \
	-Wundef -Wno-format-nonliteral $(if $(WERROR),-Werror)
SANITIZERS := $(if $(SANITIZE),-fsanitize=$(SANITIZE) -fno-sanitize-recover=all)
LANGUAGE := -std=gnu11 -D_GNU_SOURCE -D_FILE_OFFSET_BITS=64 -DVERSION='"$(VERSION)"' -I.
COMPILE = $(CC) $(LANGUAGE) $(CONFIG_CFLAGS) $(WARNINGS) $(SANITIZERS) -pthread $(CPPFLAGS) $(CFLAGS)
LINK = $(CC) $(SANITIZERS) -pthread -Wl,--as-needed $(CFLAGS) $(LDFLAGS)
LIBS = $(CONFIG_LIBS) -lm $(LDLIBS)
quiet = $(if $(V),,@printf '  %-4s %s\n' $(1) $@;)

# A fragment adds what it builds to PRODUCTS, and sources with rules of their own to FOREIGN.
PRODUCTS := $(BUILD)/memrec $(BUILD)/memrep
FOREIGN :=
include $(wildcard record/sources/*/build.mk report/*/build.mk)

SOURCES := $(filter-out $(FOREIGN),$(sort $(shell find base fmt decode record report -name '*.c')))
objects = $(patsubst %.c,$(BUILD)/obj/%.o,$(1))
UNIT_SOURCES := $(sort $(shell find tests/unit -name 'test_*.c'))
UNIT_HELPERS := $(filter-out $(UNIT_SOURCES),$(wildcard tests/unit/*.c))
unit_named = $(or $(filter %/test_$(1).c tests/unit/$(1)/%,$(UNIT_SOURCES)),\
	$(error UNIT_ONLY: tests/unit has no test or folder called $(1)))
UNIT_RUNS := $(patsubst tests/unit/%.c,$(BUILD)/tests/%.run,\
	$(if $(UNIT_ONLY),$(foreach name,$(UNIT_ONLY),$(call unit_named,$(name))),$(UNIT_SOURCES)))

all: $(PRODUCTS)

$(BUILD)/obj/%.o: %.c $(BUILD)/config.mk Makefile
	@mkdir -p $(@D)
	$(call quiet,CC) $(COMPILE) -MMD -MP -c $< -o $@

# The directories are prerequisites too, so that removing a file is noticed.
CATALOG := $(sort $(shell find catalog -name '*.json' -o -name mapfile.csv))
$(BUILD)/builtin_catalog.c: scripts/embed $(CATALOG) $(sort $(dir $(CATALOG)))
	$(call quiet,GEN) scripts/embed decode/event/catalog_tree.h 'catalog_file builtin_catalog' \
		catalog $(CATALOG) >$@

$(BUILD)/obj/builtin_catalog.o: $(BUILD)/builtin_catalog.c decode/event/catalog_tree.h
	@mkdir -p $(@D)
	$(call quiet,CC) $(COMPILE) -c $< -o $@

# One archive for everything but main(): each program and test links only what it calls.
$(BUILD)/libmem.a: $(call objects,$(filter-out %/main.c,$(SOURCES))) $(BUILD)/obj/builtin_catalog.o
	@rm -f $@
	$(call quiet,AR) $(AR) qcs $@ $^

$(BUILD)/memrec: $(call objects,record/main.c) $(BUILD)/libmem.a
	$(call quiet,LD) $(LINK) $^ $(LIBS) -o $@

$(BUILD)/memrep: $(call objects,report/main.c) $(BUILD)/libmem.a
	$(call quiet,LD) $(LINK) $^ $(LIBS) -o $@

$(BUILD)/tests/%: $(BUILD)/obj/tests/unit/%.o $(call objects,$(UNIT_HELPERS)) $(BUILD)/libmem.a
	@mkdir -p $(@D)
	$(call quiet,LD) $(LINK) $^ $(LIBS) -lcmocka -o $@

$(BUILD)/steps $(BUILD)/scatter: $(BUILD)/%: $(BUILD)/obj/tests/bench/%.o $(BUILD)/libmem.a
	$(call quiet,LD) $(LINK) $^ $(LIBS) -o $@

$(BUILD)/examples/%: examples/%.c
	@mkdir -p $(@D)
	$(call quiet,CC) $(CC) -O1 -g -pthread $< -o $@

demo: all $(BUILD)/examples/levels
	$(BUILD)/memrec -d -o $(BUILD)/demo.data $(BUILD)/examples/levels
	$(BUILD)/memrep -i $(BUILD)/demo.data

.PHONY: fleet-demo
fleet-demo: all $(BUILD)/examples/levels $(BUILD)/examples/faults
	@test -x /usr/sbin/clickhouse-server || echo "fleet-demo: Debian's package also starts a system" \
		"service, which this does not use: systemctl disable --now clickhouse-server"
	@scripts/deps clickhouse-server clickhouse-client
	examples/fleet/demo.py $(BUILD) $(TRACES)

check-levels: all $(BUILD)/examples/levels
	tests/tools/check-levels $(BUILD) $(SOURCE)

PERF ?= perf
bench: all $(BUILD)/scatter
	@scripts/deps linux-perf time sqlite3 redis-tools >&2
	@tests/bench/report.py --build $(BUILD) --perf $(PERF) $(BENCH_FLAGS)
	@tests/bench/record.py --build $(BUILD) --perf $(PERF)
	@tests/bench/scale.py --build $(BUILD) --perf $(PERF) --alone
	@tests/bench/unwind.py --build $(BUILD) --perf $(PERF)

bench-sim: all
	@scripts/deps sqlite3 >&2
	@tests/bench/sim.py --build $(BUILD) $(BENCH_FLAGS)

bench-truth: all
	@scripts/deps linux-perf g++ clang >&2
	@tests/bench/truth.py --build $(BUILD) --perf $(PERF) $(BENCH_FLAGS)

bench-timer: all $(BUILD)/steps
	@scripts/deps sqlite3 redis-tools linux-perf >&2
	@tests/bench/timer.py --build $(BUILD) $(BENCH_FLAGS)

bench-services: all
	@tests/bench/services.py --build $(BUILD) $(BENCH_FLAGS)

bench-heap: all
	@scripts/deps heaptrack >&2
	@tests/bench/heap.py --build $(BUILD) $(BENCH_FLAGS)

test: unit-test command-test

# What was asked of the build. The tests' probes go by this, and never by what the build made.
ASKED = CC='$(CC)' PKG_CONFIG='$(PKG_CONFIG)' WITHOUT='$(WITHOUT)' SANITIZE='$(SANITIZE)'

unit-test: $(UNIT_RUNS)

# A target for each program, so that -j runs them side by side. Each one's output is kept together.
$(BUILD)/tests/%.run: $(BUILD)/tests/% FORCE
	@said=$$($(ASKED) $(UNIT_RUNNER) $< 2>&1); status=$$?; printf '%s\n' "$$said"; exit $$status

command-test: all $(BUILD)/steps
	$(ASKED) MEMREC_BUILD='$(abspath $(BUILD))' \
		$(PYTEST) -q -rfEs -p no:cacheprovider tests/command $(PYTEST_FLAGS)

.PHONY: tsan-test
tsan-test:
	+$(MAKE) BUILD=$(BUILD)/tsan CC=clang CFLAGS='-O1 -g' SANITIZE=thread all
	tests/tools/check-races $(BUILD)/tsan

cross-test: all
	+BUILD='$(BUILD)' scripts/cross

.PHONY: distro-test
SUITES ?= trixie sid
distro-test:
	BUILD='$(BUILD)' scripts/distro $(SUITES)

.PHONY: arch-test
arch-test:
	+BUILD='$(BUILD)' tests/arch/run $(ARCHES)

.PHONY: guest-test
guest-test: all
	+GUESTS='$(GUESTS)' MEMREC_BUILD='$(abspath $(BUILD))' PYTHONPATH=tests/command \
		$(PYTEST) -q -rfE -p no:cacheprovider tests/guest $(PYTEST_FLAGS)

clean:
	rm -rf $(BUILD)

include scripts/install.mk
include scripts/lint.mk
include tests/fuzz/build.mk
-include $(patsubst %.o,%.d,$(call objects,$(SOURCES) $(UNIT_SOURCES) $(UNIT_HELPERS) \
	tests/bench/steps.c tests/bench/scatter.c))
