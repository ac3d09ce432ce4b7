# Formatters and linters. clang-tidy runs a file at a time, so -j spreads it and a clean file is
# not read again. A fragment sets TIDY_FLAGS for those of its files that need other flags.

.PHONY: format lint lint-includes lint-format lint-tidy lint-scripts lint-page

C_FILES := $(sort $(shell find include base fmt decode record report tests examples \
	-name '*.[ch]' -o -name '*.cc'))
# The fake PMUs need a kernel's headers.
TIDY_STAMPS := $(patsubst %,$(BUILD)/tidy/%.ok,$(filter-out %.h tests/guest/fake-pmu/%,$(C_FILES)))
TIDY_FLAGS = $(if $(filter %.cc,$<),-std=c++17,$(LANGUAGE) -Iinclude $(CONFIG_CFLAGS))

# With its default budget for each function, the analyser alone would take CI past ten minutes.
TIDY_BUDGET ?= -Xclang -analyzer-config -Xclang max-nodes=10000

format:
	clang-format -i $(C_FILES)

lint: lint-includes lint-format lint-tidy lint-scripts lint-page

lint-includes:
	@scripts/check-includes

lint-format:
	@clang-format --dry-run --Werror $(C_FILES)

lint-tidy: $(TIDY_STAMPS)

$(BUILD)/tidy/%.ok: % .clang-tidy $(filter %.h,$(C_FILES))
	@mkdir -p $(@D)
	$(call quiet,TIDY) clang-tidy --quiet $< -- $(TIDY_FLAGS) $(TIDY_BUDGET) \
		>$@.log 2>&1 || { cat $@.log; exit 1; }
	@touch $@

lint-scripts:
	shellcheck .ci/run packaging/completion/memrec.bash \
		$(shell grep -rlE '^#!/(usr/)?bin/(env )?(ba)?sh' scripts tests)
	flake8 .
	mypy --strict --cache-dir $(BUILD)/mypy examples/fleet/demo.py

# A node that is not Debian's needs the path to find the modules of Debian's eslint.
lint-page:
	NODE_PATH=/usr/share/nodejs eslint --format unix report/html/web
	tsc --allowJs --checkJs --noEmit --strict --skipLibCheck --target es2019 report/html/web/*.js
